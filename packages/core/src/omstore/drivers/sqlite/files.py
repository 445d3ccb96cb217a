"""Creates a database's file for its owner alone, and keeps two engines from sharing it."""

import threading
import weakref
from contextlib import suppress
from pathlib import Path

from omstore.errors import ConfigError

_creating = threading.Lock()
_claims: "weakref.WeakValueDictionary[int, Claim]" = weakref.WeakValueDictionary()


def create_if_missing(path: Path) -> None:
    """SQLite gives the -wal and -shm files the mode of this one."""
    # Closing a file drops the process's locks on it, so no thread may connect meanwhile.
    # If the file cannot be created, connecting reports why.
    with _creating, suppress(OSError):
        path.resolve().touch(mode=0o600, exist_ok=False)


class Claim:
    """Records that an engine has a file open in this process, until it is released or dropped."""

    def __init__(self, path: Path, engine: object) -> None:
        self._path, self._engine = path.resolve(), engine
        _claims[id(self)] = self
        for other in filter(None, (reference() for reference in _claims.valuerefs())):
            if other._path == self._path and other._engine != engine:
                self.release()
                raise ConfigError(
                    f"This process has {path} open through another copy of SQLite, and the two "
                    "would release each other's locks. Use one URL for it, or close the other."
                )

    def release(self) -> None:
        _claims.pop(id(self), None)
