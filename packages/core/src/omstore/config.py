"""Finds the store when no URL is given: in the environment, then in a config file."""

import os
from pathlib import Path
from typing import Any

from omstore.errors import ConfigError

_KEYS = ("url", "store")


def configured_url() -> str | None:
    """The URL that `Memory()` would open, if there is one."""
    if url := os.environ.get("OMSTORE_URL"):
        return url
    try:
        here = Path.cwd()
    except OSError:  # It was deleted, so no file is in it or above it.
        return None
    for folder in (here, *here.parents):
        for name, table in (("omstore.toml", ()), ("pyproject.toml", ("tool", "omstore"))):
            if (settings := _read(folder / name, table)) is not None:
                return _url_in(settings, folder / name)
    return None


def require_url() -> str:
    if (url := configured_url()) is None:
        raise ConfigError(
            'No store is configured. Pass a URL, as in Memory("memory.db"), set OMSTORE_URL, '
            'or write url = "..." in omstore.toml or under [tool.omstore] in pyproject.toml.'
        )
    return url


def _read(path: Path, table: tuple[str, ...]) -> Any:
    try:
        if not path.is_file():
            return None
        import tomllib

        settings: Any = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from None
    for name in table:
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings


def _url_in(settings: Any, path: Path) -> str:
    if not (
        isinstance(settings, dict)
        and settings
        and all(key in _KEYS and isinstance(it, str) and it for key, it in settings.items())
    ):
        raise ConfigError(f'{path} takes url = "..." or store = "...", and nothing else.')
    url: str = settings.get("url") or f"{settings.get('store')}://"
    # A path is relative to the file, so that every working directory finds the same database.
    try:
        return url if "://" in url else str(path.parent / Path(url).expanduser())
    except RuntimeError:
        raise ConfigError(f"The url in {path} names a home folder that does not exist.") from None
