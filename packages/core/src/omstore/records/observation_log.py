"""The rows of observational memory for one scope: a whole resource, or one of its threads.

The Observer's notes are kept for good, in numbered batches. A generation's text is its base,
which has absorbed the batches before `upto`, followed by the later active batches.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from omstore.db import writes
from omstore.db.keys import prefix_span, sortable_int
from omstore.db.resource import Resource
from omstore.db.resource_status import ResourceTransaction, save_status
from omstore.db.transaction import TornRead
from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.process.once import once
from omstore.records import due_marks, observed_tokens, threads
from omstore.records.due_rule import DueRule
from omstore.records.leases import LEASE
from omstore.records.messages import TimelineEntry, entries_after
from omstore.records.note_batches import NoteBatch, StoredNote
from omstore.records.observation_state import ObservationState, state_key
from omstore.records.scopes import WHOLE_RESOURCE
from omstore.text.tokens import count_tokens
from omstore.values.names import new_id
from omstore.values.times import to_iso


@dataclass
class Generation:
    """The field names are stored, so they never change."""

    id: str
    resource_id: str
    thread_id: str | None
    number: int
    version: int
    created_at: str
    updated_at: str
    base: str = ""
    by_caller: bool = False
    upto: int = 0
    end: int = 0
    """The text holds the batches before this one."""
    pinned: list[StoredNote] = field(default_factory=list)
    """The absorbed notes that the user corrected, which every reflection repeats."""
    patterns: list[str] = field(default_factory=list)
    text: str = ""
    tokens: int = 0
    current_notes: dict[str, list[str]] = field(default_factory=dict)
    """By the `seq` of a message whose notes were replaced, where the notes are that hold now."""

    def set_text(self, text: str) -> None:
        self.text, self.tokens = text, count_tokens(text)


class ObservationLog:
    def __init__(self, tx: ResourceTransaction, scope: str) -> None:
        self.tx = tx
        self.scope = scope
        self.thread_key = None if scope == WHOLE_RESOURCE else scope
        self._is_announced = False

    @property
    def exists(self) -> bool:
        return self.tx.get(state_key(self.scope)) is not None

    @once
    def state(self) -> ObservationState:
        """The stored state, or a new one in which nothing is observed."""
        stored = self.tx.get(state_key(self.scope))
        return (
            ObservationState(**stored) if stored else ObservationState(self.tx.status.version_floor)
        )

    def is_unchanged_since(self, planned: "ObservationLog") -> bool:
        """Whether model work that was based on `planned` may still be stored."""
        return self.exists and self.state.position == planned.state.position

    def save_state(self) -> None:
        writes.put(self.tx, state_key(self.scope), vars(self.state))
        # The holder of the lease reviews the marks itself, when it is done.
        if not self._is_announced and LEASE not in self.tx.writes:
            self._is_announced = True
            due_marks.announce_work(self.tx, self.scope, self._has_new_work)

    def _has_new_work(self, rule: DueRule) -> bool:
        state = self.state
        is_due = max(state.due_through, state.idle_through) > state.cursor
        return is_due or bool(state.redo) or state.needs_reflection(rule)

    def initialize(self, resource: Resource, thread_id: str | None, now: datetime) -> None:
        if not self.exists:
            resource.register(self.tx)
            at = to_iso(now)
            self._store_newest(Generation(new_id(), resource.id, thread_id, 0, 0, at, at), now)

    def ensure(self, resource: Resource) -> bool:
        """Initialize the scope if need be. Returns False if its thread is gone."""
        thread_id = None
        if self.thread_key:
            if (body := self.tx.get(threads.body_key(self.thread_key))) is None:
                return False
            thread_id = body["id"]
        self.initialize(resource, thread_id, resource.tenant.now())
        return True

    def remove(self) -> None:
        if self.exists:
            status = self.tx.status
            status.version_floor = max(status.version_floor, self.state.version + 1)
            save_status(self.tx, status)
            writes.delete(self.tx, state_key(self.scope))
            observed_tokens.remove(self.tx, self.scope)
            for kind in (Kind.RECORDS, Kind.NOTES, Kind.BUFFERS):
                writes.delete_span(self.tx, prefix_span(kind, self.scope, limit=100))

    # Generations

    def generation_key(self, number: int) -> Address:
        return Kind.RECORDS, f"{self.scope}/{sortable_int(number)}"

    def newest_span(self) -> Span:
        return prefix_span(Kind.RECORDS, self.scope, limit=1, reverse=True)

    def current(self) -> Generation:
        if (generation := self.generation(self.state.generation)) is None:
            raise TornRead
        return generation

    def generation(self, number: int) -> Generation | None:
        stored = self.tx.peek(self.generation_key(number))
        return None if stored is None else Generation(**stored)

    def generations(self) -> Iterator[Generation]:
        """Oldest first."""
        rows = self.tx.scan(prefix_span(Kind.RECORDS, self.scope, limit=50))
        return (Generation(**body) for _, body in rows)

    def successor(self, of: Generation, now: datetime, **changes: Any) -> Generation:
        fresh = {"id": new_id(), "number": self.state.generation + 1, "created_at": to_iso(now)}
        return Generation(**{**vars(of), **fresh, **changes})

    def publish(self, generation: Generation, now: datetime) -> None:
        """Store the newest generation, as the next version."""
        self.state.next_version()
        self._store_newest(generation, now)

    def _store_newest(self, generation: Generation, now: datetime) -> None:
        self.state.point_to(generation.number, generation.tokens)
        generation.version, generation.updated_at = self.state.version, to_iso(now)
        generation.end = self.state.active_batches
        self.save_generation(generation)
        self.save_state()

    def save_generation(self, generation: Generation) -> None:
        body = dict(vars(generation))
        if not generation.current_notes:
            del body["current_notes"]
        writes.put(self.tx, self.generation_key(generation.number), body)

    def delete_generation(self, generation: Generation) -> None:
        writes.delete(self.tx, self.generation_key(generation.number))

    # Batches

    def batch_key(self, batch: NoteBatch) -> Address:
        return Kind.NOTES, f"{self.scope}/{batch.key}"

    def batch(self, key: str) -> NoteBatch | None:
        stored = self.tx.peek((Kind.NOTES, f"{self.scope}/{key}"))
        return None if stored is None else NoteBatch(**stored)

    def save_batch(self, batch: NoteBatch) -> None:
        body = dict(vars(batch))
        if not batch.seen_with:
            del body["seen_with"]
        writes.put(self.tx, self.batch_key(batch), body)

    def delete_batch(self, batch: NoteBatch) -> None:
        writes.delete(self.tx, self.batch_key(batch))

    def active_batches(self) -> Iterator[NoteBatch]:
        return self.batches(0, self.state.active_batches)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[NoteBatch]:
        stop = self.state.batches if stop is None else stop
        if start < stop:
            first, last = (f"{self.scope}/{sortable_int(number)}" for number in (start, stop))
            for _, body in self.tx.scan(Span(Kind.NOTES, first, last, 100)):
                yield NoteBatch(**body)

    def buffered(self) -> Iterator[NoteBatch]:
        return self.batches(self.state.active_batches)

    # Messages

    def redo(self) -> list[TimelineEntry]:
        return [TimelineEntry(*entry) for entry in self.state.redo]

    def has_pending(self) -> bool:
        later = entries_after(self.tx, self.state.cursor, self.thread_key, first_page=1)
        return bool(self.state.redo) or next(later, None) is not None

    def pending(self) -> Iterator[TimelineEntry]:
        """The messages that the active notes do not cover, oldest first."""
        yield from self.redo()
        yield from entries_after(self.tx, self.state.cursor, self.thread_key)


def all_logs(tx: ResourceTransaction) -> list[ObservationLog]:
    scopes = [scope for scope, _ in tx.scan(Span(Kind.STATES))]
    tx.fetch(*map(state_key, scopes))
    return [ObservationLog(tx, scope) for scope in scopes]
