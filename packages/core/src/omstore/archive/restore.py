"""Reads the export format back. It overwrites nothing, and a second run finishes the first."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from operator import itemgetter

from omstore.archive import schemas
from omstore.archive.export import FORMAT
from omstore.archive.row_types import TYPES, Row, numbers_in, to_row, write
from omstore.drivers.interface import Span
from omstore.drivers.kinds import Kind
from omstore.errors import AccessDeniedError, ConfigError, InvalidInputError, UnsupportedError
from omstore.recall.spaces import Space, join_space
from omstore.storage import life
from omstore.storage.claims import claim_threads
from omstore.storage.life import COUNTER, DELETIONS, ResourceTransaction
from omstore.storage.resource import Resource
from omstore.storage.segments import counter_at, progress_at
from omstore.storage.tenant import Tenant
from omstore.storage.transaction import Transaction
from omstore.values.checks import check_id
from omstore.values.codec import Json, canonical, content_size

# Present while a resource is being restored. Only then may rows join it: its sequence numbers
# are those of the export, and would collide with any history of its own.
_RESTORING = (Kind.COUNTERS, "restoring")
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
        self._space: Space | None = None
        self._resource_id: str | None = None
        self._partition: str | None = None
        self._batch: list[tuple[str, Row]] = []
        self._bytes = 0
        self._count: int | None = None
        self._complete = True
        self.added: Counter[str] = Counter()
        self.unchanged: Counter[str] = Counter()

    @property
    def is_open(self) -> bool:
        """Whether an export has begun and not ended."""
        return self._count is not None

    def take(self, position: str, record: Json) -> None:
        type = record.get("type")
        if type == "omstore":
            if record.get("format") != FORMAT:
                raise UnsupportedError(
                    f"This release reads export format {FORMAT}. Upgrade omstore."
                )
            self._count = 0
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
        self._leave_resource()
        self._count = None

    def problem(self, position: str, cause: str) -> None:
        self._complete = False
        self._report(position, cause)

    def _take(self, position: str, type: str, record: Json) -> None:
        data = record.get("data")
        if type == "embedder":
            name, size = itemgetter("name", "dimensions")(schemas.validated(schemas.Embedder, data))
            tenant, unstored = self._tenant, Space("", name, size, False)
            self._space = join_space(tenant, name, size, external=False) if tenant else unstored
        elif type == "resource":
            self._leave_resource()
            summary = schemas.validated(schemas.Resource, data)
            self._resource_id = check_id(record.get("resource_id"), "resource_id")
            if resource := self._resource():
                resource.write(partial(_begin, resource, summary), repeatable=True)
        elif type not in TYPES:
            raise InvalidInputError("This is no type of record that an export has.")
        else:
            if (partition := TYPES[type].partition) != self._partition:
                self._flush()
                self._partition = partition
            owner = self._resource_id if record.get("resource_id") == self._resource_id else None
            self._batch.append(
                (position, to_row(type, record.get("key"), data, owner, self._space))
            )
            self._bytes += content_size(data)
            if len(self._batch) >= _BATCH_ROWS or self._bytes >= _BATCH_BYTES:
                self._flush()

    def _resource(self) -> Resource | None:
        return (
            Resource(self._tenant, self._resource_id)
            if self._tenant and self._resource_id
            else None
        )

    def _leave_resource(self) -> None:
        self._flush()
        if resource := self._resource():
            resource.write(partial(_end, self._complete), repeatable=True)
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
            return self._tenant.transact(self._partition, partial(_put_missing, rows))
        resource = Resource(self._tenant, self._resource_id)
        try:
            return resource.write(partial(_put_in_resource, resource, rows))
        except AccessDeniedError as error:
            return (
                [str(error)] * len(rows)
                if len(rows) == 1
                else [o for r in rows for o in self._store([r])]
            )


def _begin(resource: Resource, summary: Json, tx: ResourceTransaction) -> None:
    if not tx.life.listed:
        resource.enlist(tx)
        epoch = tx.life.epoch
        seq = max(summary["seq"], epoch)
        tx.put(_RESTORING, summary)
        if summary["seq"] or summary["rank"]:
            tx.put(COUNTER, vars(life.Counter(seq, epoch, 0, summary["rank"])))
            tx.put(DELETIONS, seq - epoch - summary["messages"])
        tx.put(counter_at("episodes"), {"seq": summary["episodes"]})
    elif (unfinished := tx.get(_RESTORING)) not in (None, summary):
        raise InvalidInputError(
            f"Another export of this resource, with {unfinished['messages']} messages, is half "
            "imported. Finish that one, or erase the resource."
        )


def _end(complete: bool, tx: ResourceTransaction) -> None:
    if tx.get(_RESTORING) is not None:
        # A search in the meantime has indexed only what had arrived.
        tx.put(DELETIONS, tx.get(DELETIONS) or 0)
        tx.delete_span(Span(Kind.SEGMENTS))
        tx.delete_span(Span(Kind.TERMS))
        tx.delete(progress_at("messages"))
        tx.delete(progress_at("episodes"))
        if complete:
            tx.delete(_RESTORING)


def _put_missing(rows: list[Row], tx: Transaction, may_add: bool = True) -> list[bool | str]:
    tx.fetch(*(row.address for row in rows))
    outcomes: list[bool | str] = []
    for row in rows:
        if (stored := tx.get(row.address)) is None and may_add:
            write(tx, row)
            outcomes.append(True)
        elif canonical(stored) == canonical(row.body):
            outcomes.append(False)
        elif stored is None:
            outcomes.append("The resource has a history of its own here. Erase it first.")
        else:
            outcomes.append(f"The store holds another version of this {row.type}, which stays.")
    return outcomes


def _put_in_resource(
    resource: Resource, rows: list[Row], tx: ResourceTransaction
) -> list[bool | str]:
    needs = {row.address: _parent_of(row) for row in rows}
    tx.fetch(_RESTORING, *needs, *filter(None, needs.values()))
    outcomes: list[bool | str] = []
    for row in rows:
        if row.type == "state":
            row = row._replace(
                body={**row.body, "version": max(row.body["version"], tx.life.version_floor)}
            )
        if (parent := needs[row.address]) and tx.get(parent) is None:
            outcomes.append(
                f"The {'thread' if row.type == 'message' else 'generation'} is missing."
            )
        else:
            outcomes += _put_missing([row], tx, tx.get(_RESTORING) is not None)
    new = [
        row.address[1]
        for row, it in zip(rows, outcomes, strict=True)
        if it is True and row.type == "thread"
    ]
    claim_threads(resource.tenant, tx, new)
    _count_past(tx, [row for row, it in zip(rows, outcomes, strict=True) if it is True])
    return outcomes


def _count_past(tx: ResourceTransaction, rows: list[Row]) -> None:
    """An export is no snapshot. Its later rows may use numbers that its summary has not reached,
    and those must never be given out again.
    """
    if not rows:
        return
    seq, rank, episode = map(max, zip(*map(numbers_in, rows), strict=True))
    tx.fetch(COUNTER, DELETIONS, episodes := counter_at("episodes"))
    counter = tx.counter()
    if seq > counter.seq or rank > counter.rank:
        tx.put(DELETIONS, (tx.get(DELETIONS) or 0) + max(seq - counter.seq, 0))
        counter.seq, counter.rank = max(seq, counter.seq), max(rank, counter.rank)
        tx.put(COUNTER, vars(counter))
    if episode > tx.get(episodes)["seq"]:
        tx.put(episodes, {"seq": episode})


def _parent_of(row: Row) -> tuple[Kind, str] | None:
    key = row.address[1]
    if row.type == "state":
        return Kind.RECORDS, f"{key}/{row.body['generation']:012d}"
    return (Kind.THREADS, key.partition("/")[0]) if row.type == "message" else None
