"""Reads the export format back. It overwrites nothing, and a second run finishes the first."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from operator import itemgetter

from omstore.archive.export import FORMAT
from omstore.db.resource import Resource
from omstore.db.tenant import Tenant
from omstore.errors import AccessDeniedError, ConfigError, InvalidInputError, UnsupportedError
from omstore.migrations import old_rows
from omstore.migrations.notes import converted
from omstore.migrations.old_rows import OldRows
from omstore.records.exports import schemas
from omstore.records.exports.imported_rows import TYPES, Row, to_row
from omstore.records.exports.restoring import (
    begin_restore,
    end_restore,
    put_in_resource,
    put_missing,
)
from omstore.records.scopes import WHOLE_RESOURCE
from omstore.records.search.embedding_space import EmbeddingSpace, join_space
from omstore.values.checks import check_id
from omstore.values.codec import Json, content_size, decode, encode
from omstore.workers.review import review

_BATCH_ROWS = 500
_BATCH_BYTES = 4 * 1024 * 1024


class Restore:
    """Attributes:
    added: How many records of each type were written.
    unchanged: How many were there already.
    """

    def __init__(self, tenant: Tenant | None, report: Callable[[str, str], None]) -> None:
        """Without a tenant it only checks. `report` takes a problem's position and cause."""
        self._tenant, self._report = tenant, report
        self._space: EmbeddingSpace | None = None
        self._resource_id: str | None = None
        self._partition: str | None = None
        self._batch: list[tuple[str, Row]] = []
        self._bytes = 0
        self._count: int | None = None
        self._complete = True
        self._format = FORMAT
        self._old_rows: OldRows = defaultdict(dict)
        """The resource's notes in an older format, which are converted once all have come."""
        self.added: Counter[str] = Counter()
        self.unchanged: Counter[str] = Counter()

    @property
    def is_open(self) -> bool:
        """Whether an export has begun and not ended."""
        return self._count is not None

    def take(self, position: str, record: Json) -> None:
        type = record.get("type")
        if type == "omstore":
            if record.get("format") not in range(1, FORMAT + 1):
                raise UnsupportedError(
                    f"This release reads export formats up to {FORMAT}. Upgrade omstore."
                )
            self._count, self._format = 0, record["format"]
        elif type == "end":
            if record.get("records") != self._count:
                self.problem(position, f"It counts other records than the {self._count} before it.")
            self._leave_resource()
            self._count = None
        else:
            self._count = (self._count or 0) + 1
            try:
                self._take(position, str(type), record)
            except (InvalidInputError, ConfigError) as error:
                self.problem(position, str(error))

    def finish(self, position: str) -> None:
        if self.is_open:
            self.problem(position, "The export is cut off. Import the whole file to complete it.")
            self._old_rows.clear()  # Converting a part would give other records than the whole.
        self._leave_resource()
        self._count = None

    def problem(self, position: str, cause: str) -> None:
        self._complete = False
        self._report(position, cause)

    def _take(self, position: str, type: str, record: Json) -> None:
        data = record.get("data")
        if type == "embedder":
            name, size = itemgetter("name", "dimensions")(schemas.validated(schemas.Embedder, data))
            tenant, unstored = self._tenant, EmbeddingSpace("", name, size, False)
            self._space = join_space(tenant, name, size, external=False) if tenant else unstored
        elif type == "resource":
            self._leave_resource()
            summary = schemas.validated(schemas.Resource, data)
            self._resource_id = check_id(record.get("resource_id"), "resource_id")
            if resource := self._resource():
                resource.write(partial(begin_restore, resource, summary), idempotent=True)
        elif self._format < FORMAT and type in old_rows.TYPES:
            self._keep_old(type, record)
        elif type not in TYPES:
            raise InvalidInputError("This is no type of record that an export has.")
        else:
            owner = self._resource_id if record.get("resource_id") == self._resource_id else None
            self._queue(position, to_row(type, record.get("key"), data, owner, self._space), data)

    def _queue(self, position: str, row: Row, data: object) -> None:
        if (partition := TYPES[row.type].partition) != self._partition:
            self._flush()
            self._partition = partition
        self._batch.append((position, row))
        self._bytes += content_size(data)
        if len(self._batch) >= _BATCH_ROWS or self._bytes >= _BATCH_BYTES:
            self._flush()

    def _keep_old(self, type: str, record: Json) -> None:
        (_, pattern, schema), key = old_rows.TYPES[type], check_id(record.get("key"), "key")
        if not re.fullmatch(pattern, key) or record.get("resource_id", 0) != self._resource_id:
            raise InvalidInputError("Its key, its resource and its data do not agree.")
        self._old_rows[type][key] = schemas.validated(schema, record.get("data"))

    def _convert_old(self) -> None:
        rows, self._old_rows = self._old_rows, defaultdict(dict)
        position = f"The notes of {self._resource_id}"
        for type, key, data in converted(rows):
            try:
                body = decode(encode(data))
                self._queue(position, to_row(type, key, body, self._resource_id, None), body)
            except InvalidInputError as error:
                self.problem(position, str(error))

    def _resource(self) -> Resource | None:
        return (
            Resource(self._tenant, self._resource_id)
            if self._tenant and self._resource_id
            else None
        )

    def _leave_resource(self) -> None:
        self._convert_old()
        self._flush()
        if resource := self._resource():
            resource.write(partial(end_restore, self._complete), idempotent=True)
            review(resource, WHOLE_RESOURCE)
        self._resource_id, self._complete = None, True

    def _flush(self) -> None:
        batch, self._batch, self._bytes = self._batch, [], 0
        rows = [row for _, row in batch]
        for (position, row), outcome in zip(batch, self._store(rows) if rows else [], strict=True):
            if isinstance(outcome, bool):
                (self.added if outcome else self.unchanged)[row.type] += 1
            else:
                self.problem(position, outcome)

    def _store(self, rows: list[Row]) -> list[bool | str]:
        """For each row, whether it was written, or why it cannot be."""
        if self._tenant is None:
            return [True] * len(rows)
        if self._partition:
            return self._tenant.transact(self._partition, partial(put_missing, rows))
        resource = Resource(self._tenant, self._resource_id)
        try:
            return resource.write(partial(put_in_resource, resource, rows))
        except AccessDeniedError as error:
            return (
                [str(error)] * len(rows)
                if len(rows) == 1
                else [o for r in rows for o in self._store([r])]
            )
