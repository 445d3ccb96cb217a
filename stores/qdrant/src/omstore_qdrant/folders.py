"""Local mode allows one client for a folder, and one call at a time. Drivers share it here."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from qdrant_client import QdrantClient

from omstore import ConfigError

_REMEDY = "Qdrant's local mode serves one process. For more, run a Qdrant server."
_folders: dict[tuple[int, Path], "Folder"] = {}


class Folder:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._client: QdrantClient | None = None
        self._users: set[object] = set()

    @staticmethod
    def at(path: Path) -> "Folder":
        # By process, so that a forked child meets the lock on the folder like any other.
        return _folders.setdefault((os.getpid(), path), Folder(path))

    @contextmanager
    def lend(self, user: object) -> Iterator[QdrantClient]:
        with self._lock:
            self._client = self._client or self._open()
            self._users.add(user)
            yield self._client

    def release(self, user: object) -> None:
        with self._lock:
            self._users.discard(user)
            if self._client and not self._users:
                self._client.close()
                self._client = None

    def vacuum(self, collection: str) -> None:
        file = self._path / "collection" / collection / "storage.sqlite"
        with self._lock:
            if file.exists():
                with closing(sqlite3.connect(file)) as database:
                    database.execute("VACUUM")

    def _open(self) -> QdrantClient:
        try:
            self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
            return QdrantClient(path=str(self._path), force_disable_check_same_thread=True)
        except OSError as error:
            raise ConfigError(f"Qdrant cannot use {self._path}: {error.strerror}.") from None
        except RuntimeError as error:
            if "already accessed" not in str(error):
                raise
            raise ConfigError(f"Another client has {self._path} open. {_REMEDY}") from None
