"""A table for each namespace, searched exactly."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import Any

import filelock
import lancedb  # type: ignore[import-untyped, unused-ignore]
import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]

from omstore import ConfigError, NotFoundError, OmstoreError, UnavailableError
from omstore.plugin import Capabilities, Neighbour, Point, VectorDriver, folder_in

_LOCK_SECONDS = 60
# Every write adds a file and a version, and a search opens every file.
_WRITES_BETWEEN_COMPACTIONS = 32
_GRACE = timedelta(minutes=10)  # For others who still work on an old version.
_NO_GRACE = timedelta(milliseconds=1)  # At zero, LanceDB warns of what the lock rules out.


class LanceDriver(VectorDriver):
    capabilities = Capabilities(max_dimensions=65_536, max_batch=5000)

    def __init__(self, url: str, *, client: lancedb.DBConnection | None = None) -> None:
        if not isinstance(client, lancedb.DBConnection | None):
            raise ConfigError("client must be what lancedb.connect returns.")
        self._database: Any = client
        self._folder = folder_in(url) if client is None else None
        if client is None and not self._folder:
            raise ConfigError("A Lance URL looks like lance:///relative or lance:////absolute.")
        self._opening, self._writers = threading.Lock(), threading.Lock()

    def create_namespace(self, namespace: str, dimensions: int) -> None:
        # Without this mark, writers that race to insert one key both succeed.
        primary = {"lance-schema:unenforced-primary-key": "true"}
        fields = [
            pa.field("key", pa.string(), nullable=False, metadata=primary),
            pa.field("vector", pa.list_(pa.float32(), dimensions)),
            pa.field("labels", pa.list_(pa.string())),
            pa.field("payload", pa.string()),
        ]
        with self._writing():
            if self.dimensions(namespace) is None:
                self._connected().create_table(namespace, schema=pa.schema(fields), exist_ok=True)

    def dimensions(self, namespace: str) -> int | None:
        try:
            return int(self._table(namespace).schema.field("vector").type.list_size)
        except NotFoundError:
            return None

    def delete_namespace(self, namespace: str) -> None:
        with self._writing():
            self._connected().drop_table(namespace, ignore_missing=True)

    def upsert(self, namespace: str, points: Sequence[Point]) -> None:
        with self._changing(namespace) as table:
            rows = pa.Table.from_pylist([point._asdict() for point in points], table.schema)
            merge = table.merge_insert("key").when_matched_update_all()
            merge.when_not_matched_insert_all().execute(rows)

    def search(
        self, namespace: str, vector: list[float], labels: Sequence[str], limit: int
    ) -> list[Neighbour]:
        query = self._table(namespace).search(vector, "vector").distance_type("cosine")
        if labels:
            query = query.where(_having(labels), prefilter=True)
        rows = query.select(["payload", "_distance"]).limit(limit).to_list()
        return [Neighbour(1 - row["_distance"], row["payload"]) for row in rows]

    def delete(self, namespace: str, keys: Sequence[str]) -> None:
        with self._changing(namespace) as table:
            table.delete(f"key IN ({_listed(keys)})")

    def delete_labelled(self, namespace: str, labels: Sequence[str]) -> None:
        with self._changing(namespace) as table:
            table.delete(_having(labels))

    def scrub(self, namespace: str) -> None:
        # Only the lock on a folder shows that no writer needs an old version. A reader retries.
        with self._writing():
            self._table(namespace).optimize(
                cleanup_older_than=_NO_GRACE if self._folder else _GRACE,
                delete_unverified=bool(self._folder),
                compaction_options={"materialize_deletions_threshold": 0.0},
            )

    def _connected(self) -> Any:
        with self._opening:
            if self._database is None:
                assert self._folder
                try:
                    self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                except OSError as error:
                    problem = f"Lance cannot use the folder {self._folder}: {error.strerror}."
                    raise ConfigError(problem) from None
                self._database = lancedb.connect(self._folder)
            return self._database

    def _table(self, namespace: str) -> Any:
        """Opened anew, to see the latest version, also of a table that was made again."""
        try:
            return self._connected().open_table(namespace)
        except ValueError as error:
            if "was not found" not in str(error):
                raise
            raise NotFoundError("The namespace was deleted while it was in use.") from None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._connected()
        processes: AbstractContextManager[object] = nullcontext()
        if self._folder:
            processes = filelock.FileLock(self._folder / "omstore.lock", _LOCK_SECONDS)
        with self._writers, processes:
            yield

    @contextmanager
    def _changing(self, namespace: str) -> Iterator[Any]:
        with self._writing():
            table = self._table(namespace)
            # By the stored version, so that short-lived processes do their share.
            if table.version % _WRITES_BETWEEN_COMPACTIONS == 0:
                table.optimize(cleanup_older_than=_GRACE)
            yield table

    def translate(self, error: Exception) -> OmstoreError | None:
        if isinstance(error, filelock.Timeout):
            return UnavailableError("Another process keeps the Lance folder locked.")
        if not isinstance(error, OSError | RuntimeError | ValueError):
            return None
        problem = str(error).lower()
        if "permission denied" in problem or "read-only file system" in problem:
            return ConfigError(f"Lance may not write there: {error}")
        # A rival committed first, or removed the files of the version that was being read.
        passing = any(sign in problem for sign in ("conflict", "concurrent", "not found"))
        return UnavailableError(f"Lance failed: {error}", retryable=passing)

    def close(self) -> None:
        self._database = None


def _listed(words: Sequence[str]) -> str:
    """Keys and labels hold no quotes."""
    return ", ".join(f"'{word}'" for word in words)


def _having(labels: Sequence[str]) -> str:
    return f"array_has_all(labels, [{_listed(labels)}])"
