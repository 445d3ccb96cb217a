"""Threads: a body that seldom changes, a small head that every append rewrites, and an order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.errors import AccessDeniedError, NotFoundError
from omstore.models.conversations import Thread, ThreadObservation
from omstore.storage.claims import claim_threads, refuse_foreign_thread
from omstore.storage.life import COUNTER, Counter, ResourceTransaction
from omstore.storage.resource import Resource
from omstore.storage.transaction import numbered
from omstore.values.checks import check_id, check_type
from omstore.values.codec import Json, check_object, check_value, merge_patch
from omstore.values.names import digest
from omstore.values.times import check_time, from_stamp, stamp

UNSET: Any = type("Unset", (), {"__repr__": lambda _: "UNSET"})()
"""The default of an argument for which None has a meaning."""

TITLED_BELOW = (Kind.COUNTERS, "titles")
"""The threads below this rank have been considered for a title. Activity lifts one above it."""


@dataclass
class Head:
    seq: int
    """That of the last message, or 0."""
    rank: int
    updated_at: str


def thread_key(thread_id: Any) -> str:
    return digest(check_id(thread_id, "thread_id"))


def body_at(key: str) -> Address:
    return Kind.THREADS, key


def head_at(key: str) -> Address:
    return Kind.THREAD_HEADS, key


def order_at(rank: int) -> Address:
    return Kind.THREAD_ORDER, numbered(rank)


def no_such_thread() -> NotFoundError:
    return NotFoundError("No such thread. A thread is created by its first message.")


def to_thread(body: Json, head: Json) -> Thread:
    om = body["om"]
    return Thread._trusted(
        id=body["id"],
        resource_id=body["resource_id"],
        title=body["title"],
        metadata=body["metadata"],
        created_at=from_stamp(body["created_at"]),
        updated_at=from_stamp(head["updated_at"]),
        om=ThreadObservation._trusted(
            current_task=om.get("current_task"),
            suggested_response=om.get("suggested_response"),
            last_observed_at=from_stamp(om.get("last_observed_at")),
            last_reflected_at=from_stamp(om.get("last_reflected_at")),
        ),
    )


def create(
    resource: Resource,
    tx: ResourceTransaction,
    thread_id: str,
    at: datetime,
    details: Json | None = None,
) -> Json:
    """Write a new thread's body. The caller has seen no head, and must claim and `touch` it."""
    key = digest(thread_id)
    resource.enlist(tx)
    body: Json = {
        "id": thread_id,
        "resource_id": resource.id,
        "title": None,
        "metadata": {},
        "created_at": stamp(at),
        "om": {},
        "derived": [],  # The fields that the engine wrote, which go when their sources do.
        **(details or {}),
    }
    tx.put(body_at(key), body)
    return body


def touch(
    tx: ResourceTransaction, counter: Counter, key: str, at: datetime, seq: int | None = None
) -> Json:
    """Make the thread the resource's latest, and store the counter. Gives the new head."""
    stored = tx.get(head_at(key))
    head = Head(**stored) if stored else Head(0, -1, "")
    if head.rank != counter.rank:
        if stored:
            tx.delete(order_at(head.rank))
        head.rank = counter.rank = counter.rank + 1
        tx.put(order_at(head.rank), key)
    head.seq = head.seq if seq is None else seq
    head.updated_at = stamp(at)
    tx.put(head_at(key), vars(head))
    tx.put(COUNTER, vars(counter))
    return vars(head)


def save(resource: Resource, thread: Thread) -> Thread:
    """Create the thread, or replace its title and metadata. An empty `om` changes nothing."""
    key = thread_key(thread.id)
    fields = {"title": _check_title(thread.title), "metadata": _check_metadata(thread.metadata)}
    om = _om_patch(thread.om.model_dump(exclude_none=True))

    def write(tx: ResourceTransaction) -> Thread:
        tx.fetch(COUNTER, body_at(key), head_at(key))
        now = resource.tenant.now()
        if (body := tx.get(body_at(key))) is None:
            given = thread.model_fields_set
            created = thread.created_at if "created_at" in given else now
            body = create(resource, tx, thread.id, check_time(created, "created_at"))
            claim_threads(resource.tenant, tx, [key])
            now = check_time(thread.updated_at, "updated_at") if "updated_at" in given else now
        _apply(body, fields, om)
        tx.put(body_at(key), body)
        return to_thread(body, touch(tx, tx.counter(), key, now))

    return resource.write(write)


def ensure(resource: Resource, thread_id: str, details: Json) -> bool:
    """Create the thread with these fields of its body. False if it exists."""
    key, now = thread_key(thread_id), resource.tenant.now()

    def write(tx: ResourceTransaction) -> bool:
        tx.fetch(COUNTER, head_at(key))
        if is_new := tx.get(head_at(key)) is None:
            create(resource, tx, thread_id, now, details)
            claim_threads(resource.tenant, tx, [key])
            touch(tx, tx.counter(), key, now)
        return is_new

    return resource.write(write)


def is_taken(resource: Resource, thread_id: str, alias: str) -> bool:
    """Whether another resource has the id, or this one has the alias that it got when it did."""
    try:
        refuse_foreign_thread(resource.tenant, digest(thread_id), resource.partition.name)
    except AccessDeniedError:
        return True
    return resource.tenant.peek(resource.partition.name, *head_at(digest(alias))) is not None


class Change:
    """A checked update. `metadata` and `om` are merge patches."""

    def __init__(self, title: Any = UNSET, metadata: Any = None, om: Any = None) -> None:
        self._fields = {} if title is UNSET else {"title": _check_title(title)}
        self._metadata = _check_metadata(metadata)
        self._om = _om_patch(om)

    def apply(self, tx: ResourceTransaction, key: str, now: datetime) -> Thread | None:
        tx.fetch(COUNTER, body_at(key), head_at(key))
        if (body := tx.get(body_at(key))) is None:
            return None
        merged = _check_metadata(merge_patch(body["metadata"], self._metadata))
        _apply(body, {**self._fields, "metadata": merged}, self._om)
        tx.put(body_at(key), body)
        return to_thread(body, touch(tx, tx.counter(), key, now))


def _apply(body: Json, fields: Json, om: Json) -> None:
    # Saving a thread as it was read does not make the engine's words the caller's.
    changed = [name for name, new in fields.items() if body[name] != new]
    changed += [name for name, new in om.items() if body["om"].get(name) != new]
    body.update(fields, om=merge_patch(body["om"], om))
    body["derived"] = [name for name in body["derived"] if name not in changed]


def derive(tx: ResourceTransaction, key: str, **fields: str | None) -> None:
    """Store what the engine found: a title, or fields of `om`. This is no activity."""
    if (body := tx.get(body_at(key))) is None:
        return
    for name, value in fields.items():
        (body if name == "title" else body["om"])[name] = value
    written = {name for name in fields if not name.endswith("_at")}
    body["derived"] = sorted({*body["derived"], *written})
    tx.put(body_at(key), body)


def drop_derived(tx: ResourceTransaction, key: str) -> None:
    if (body := tx.get(body_at(key))) is not None and body["derived"]:
        for name in body["derived"]:
            (body if name == "title" else body["om"])[name] = None
        tx.put(body_at(key), {**body, "derived": []})
        if "title" in body["derived"]:
            tx.put(
                TITLED_BELOW,
                min(tx.get(TITLED_BELOW) or 0, (tx.peek(head_at(key)) or {"rank": 0})["rank"]),
            )


def load(tx: ResourceTransaction, key: str) -> Thread | None:
    body, head = tx.peek_all([body_at(key), head_at(key)])
    return to_thread(body, head) if body else None


def ranked(
    tx: ResourceTransaction, below: int | None, limit: int
) -> list[tuple[int, Thread | None]]:
    """The next ranks down, each with its thread unless that was deleted just now."""
    span = Span(Kind.THREAD_ORDER, "", None if below is None else numbered(below), limit, True)
    (order,) = tx.fetch(span)
    tx.fetch(*(address(key) for _, key in order for address in (body_at, head_at)))
    return [(int(rank), load(tx, key)) for rank, key in order]


def latest_first(tx: ResourceTransaction) -> list[Thread]:
    # By key, which never changes: a thread that becomes active between pages is still found.
    spans = Span(Kind.THREAD_HEADS), Span(Kind.THREADS)
    pages = tx.fetch(*spans)
    heads, bodies = (dict(tx.scan(span, page)) for span, page in zip(spans, pages, strict=True))
    keys = sorted(heads.keys() & bodies.keys(), key=lambda key: -heads[key]["rank"])
    return [to_thread(bodies[key], heads[key]) for key in keys]


def all_keys(tx: ResourceTransaction) -> Iterator[str]:
    return (key for key, _ in tx.scan(Span(Kind.THREAD_HEADS)))


def _check_title(title: Any) -> str | None:
    if title is not None:
        check_value(check_type(title, str, "title"), "title")
    return title  # type: ignore[no-any-return]


def _check_metadata(metadata: Any) -> Json:
    checked = check_object(metadata, "metadata")
    check_value(checked, "metadata")
    return checked


def _om_patch(om: Any) -> Json:
    if om is None:
        return {}
    if isinstance(om, Mapping):
        om = ThreadObservation(**{str(name): value for name, value in om.items()})
    patch = check_type(om, ThreadObservation, "om").model_dump(exclude_unset=True)
    patch = {name: stamp(v) if isinstance(v, datetime) else v for name, v in patch.items()}
    check_value(patch, "om")
    return patch
