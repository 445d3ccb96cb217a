"""The table of roots, in its two forms."""

import os
import threading
import time
from collections.abc import Sequence

from omstore import ConfigError
from omstore.plugin import StoredRoot, vacant_root
from omstore_clickhouse.connection import Connection, code_of, lists_of, quoted

ROOTS = "omstore_roots"
DURABLE = (
    "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, "
    "old_parts_lifetime = 60"
)

_THROWN, _KEEPER = 395, 999
_CONFLICTS = ("Bad version", "Node exists")
_NO_KEEPER = ("keeper_map_path_prefix", "no Zookeeper configuration")


class KeeperRoots:
    """In strict mode, Keeper applies an update only if the row is still as it was read."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, path: str) -> None:
        try:
            self._connection.run(
                f"CREATE TABLE IF NOT EXISTS {ROOTS} (key String, stamp String, text String) "
                f"ENGINE = KeeperMap({quoted(path)}) PRIMARY KEY key"
            )
        except Exception as error:
            if not any(sign in str(error) for sign in _NO_KEEPER):
                raise
            raise ConfigError(
                "ClickHouse needs Keeper to keep writers from overwriting each other. Add "
                "<zookeeper> and <keeper_map_path_prefix> to the server's configuration. Or, if "
                "only one process will ever write, add ?single_writer=true to the URL."
            ) from None

    def get(self, key: str) -> StoredRoot | None:
        rows = self._connection.rows(f"SELECT text, stamp FROM {ROOTS} WHERE key = {quoted(key)}")
        return StoredRoot(*rows[0]) if rows else None

    def swap(self, key: str, text: str, stamp: str, expected: str | None) -> bool:
        try:
            if expected is None:
                self._connection.insert(ROOTS, [(key, stamp, text)])
            else:
                # An update reports no row count, so a conflict has to raise.
                self._connection.run(
                    f"ALTER TABLE {ROOTS} UPDATE "
                    f"stamp = if(throwIf(stamp != {quoted(expected)}), '', {quoted(stamp)}), "
                    f"text = {quoted(text)} WHERE key = {quoted(key)}"
                )
        except Exception as error:
            code = code_of(error)
            if code == _THROWN or (code == _KEEPER and any(c in str(error) for c in _CONFLICTS)):
                return False
            raise
        return True

    def delete(self, keys: Sequence[str]) -> None:
        # The rows stay, because an update of a missing row succeeds in silence.
        text, stamp = vacant_root()
        for start in range(0, len(keys), 500):  # Keeper takes 1 MB a request.
            rows = [(key, stamp, text) for key in keys[start : start + 500]]
            self._connection.insert(ROOTS, rows, keeper_map_strict_mode=0)

    def purge(self, prefix: str) -> None:
        """An update leaves no earlier row."""


class SingleWriterRoots:
    """Checks and then inserts, which is atomic only among the threads of one process."""

    _turn = threading.Lock()

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, path: str) -> None:
        self._connection.run(
            f"CREATE TABLE IF NOT EXISTS {ROOTS} "
            "(key String, stamp String, text String, version UInt64) "
            "ENGINE = ReplacingMergeTree(version) ORDER BY key "
            f"SETTINGS index_granularity = 16, {DURABLE}"
        )

    def _latest(self, key: str) -> tuple[StoredRoot | None, int]:
        rows = self._connection.rows(
            f"SELECT text, stamp, version FROM {ROOTS} WHERE key = {quoted(key)} "
            "ORDER BY version DESC LIMIT 1"
        )
        return (StoredRoot(*rows[0][:2]), int(rows[0][2])) if rows else (None, 0)

    def get(self, key: str) -> StoredRoot | None:
        return self._latest(key)[0]

    def swap(self, key: str, text: str, stamp: str, expected: str | None) -> bool:
        with self._turn:
            stored, version = self._latest(key)
            if (stored.token if stored else None) != expected:
                return False
            # With the time, an insert that timed out and lands late loses to those after it.
            version = max(version + 1, time.time_ns())
            self._connection.insert(ROOTS, [(key, stamp, text, version)])
            return True

    def delete(self, keys: Sequence[str]) -> None:
        with self._turn:
            for listed in lists_of(keys):
                self._connection.run(f"ALTER TABLE {ROOTS} DELETE WHERE key IN {listed}")

    def purge(self, prefix: str) -> None:
        for key, version in self._connection.rows(
            f"SELECT key, max(version) FROM {ROOTS} WHERE startsWith(key, {quoted(prefix)}) "
            "GROUP BY key HAVING count() > 1"
        ):
            earlier = f"key = {quoted(key)} AND version < {int(version)}"
            self._connection.run(f"ALTER TABLE {ROOTS} DELETE WHERE {earlier}")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        after_in_child=lambda: setattr(SingleWriterRoots, "_turn", threading.Lock())
    )
