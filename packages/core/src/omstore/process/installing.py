"""Says how to install a missing part of omstore into the running environment.

omstore is on no package index, where a stranger could publish under its names. So a command never
asks an index for one of omstore's packages: it takes them from where core itself came from.
"""

import json
import os
import shlex
import sys
from importlib import metadata, util
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

# A root install from git builds core in a temporary clone, so only the root's record is of use.
_DISTRIBUTIONS = ("omstore", "omstore-workspace")
_NEEDS = {"stores/upstash": ["stores/redis"]}


def extra_hint(extra: str) -> str:
    """A sentence with the command for an extra of core that holds only other makers' packages."""
    try:
        declared = (it.partition(";") for it in metadata.requires("omstore") or ())
    except metadata.PackageNotFoundError:
        return _from_a_checkout(extra)
    wanted = [
        name.strip() for name, _, marker in declared if f"'{extra}'" in marker.replace('"', "'")
    ]
    return _with_installer(wanted) if wanted else _from_a_checkout(extra)


def plugin_hint(folder: str) -> str:
    """A sentence with the command for the package in this folder, such as "stores/redis"."""
    for origin in filter(None, map(_origin_of, _DISTRIBUTIONS)):
        sources = [_source(origin, each) for each in (folder, *_NEEDS.get(folder, ()))]
        if all(sources):
            return _with_installer([argument for source in sources for argument in source])
    return _from_a_checkout(Path(folder).name)


def _origin_of(distribution: str) -> dict[str, Any] | None:
    """What the installer recorded in `direct_url.json`."""
    try:
        recorded = metadata.distribution(distribution).read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    return json.loads(recorded) if recorded else None


def _source(origin: dict[str, Any], folder: str) -> list[str]:
    """The installer's arguments for one package, or none if the origin does not have it."""
    from urllib.request import url2pathname  # It is slow to import.

    package, url = f"omstore-{Path(folder).name}", _without_credentials(origin["url"])
    if vcs := origin.get("vcs_info"):
        return [f"{package} @ {vcs['vcs']}+{url}@{vcs['commit_id']}#subdirectory={folder}"]
    path = Path(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None
    if url.endswith(".whl"):
        place, _, wheel = url.rpartition("/")
        sibling = wheel.replace("omstore", package.replace("-", "_"), 1)
        return _if_present(path.with_name(sibling)) if path else [f"{place}/{sibling}"]
    if path and "dir_info" in origin:
        root = path.parents[1] if path.parts[-2:] == ("packages", "core") else path
        found = _if_present(root / folder)
        return ["-e", *found] if found and origin["dir_info"].get("editable") else found
    is_of_the_repository = (
        not url.rpartition("/")[2].startswith("omstore-") or "subdirectory" in origin
    )
    return [f"{package} @ {url}#subdirectory={folder}"] if is_of_the_repository else []


def _if_present(path: Path) -> list[str]:
    return [str(path)] if path.exists() else []


def _without_credentials(url: str) -> str:
    parts = urlsplit(url)
    user = "git@" if parts.username == "git" and parts.scheme == "ssh" else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"


def _with_installer(arguments: list[str]) -> str:
    if util.find_spec("pip"):
        command = [sys.executable, "-m", "pip", "install"]
    elif (metadata.distribution("omstore").read_text("INSTALLER") or "").strip() == "uv":
        command = ["uv", "pip", "install", "--python", sys.executable]
    else:
        command = ["pip", "--python", sys.executable, "install"]
    return f"Install it with: {' '.join(map(_quoted, [*command, *arguments]))}"


def _quoted(argument: str) -> str:
    if os.name != "nt":
        return shlex.quote(argument)
    return f'"{argument}"' if set(argument) & set(" <>&") else argument


def _from_a_checkout(extra: str) -> str:
    return f'Install it from the folder of a checkout of omstore with: pip install ".[{extra}]"'
