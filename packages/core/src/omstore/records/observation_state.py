"""How far one scope has been observed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from omstore.drivers.interface import Address
from omstore.drivers.kinds import Kind
from omstore.models.conversations import Message
from omstore.records.due_rule import DueRule
from omstore.records.messages import TimelineEntry
from omstore.records.scopes import WHOLE_RESOURCE
from omstore.records.threads import thread_key
from omstore.values.codec import Json
from omstore.values.names import new_id
from omstore.values.times import to_iso

_MOST_SET_ASIDE = 100


def scope_of(thread_id: Any) -> str:
    return WHOLE_RESOURCE if thread_id is None else thread_key(thread_id)


def state_key(scope: str) -> Address:
    return Kind.STATES, scope


@dataclass
class ObservationState:
    """A small row that every change to the scope rewrites. Only its methods assign to it.

    The field names are stored, so they never change.
    """

    version: int
    lineage: str = field(default_factory=new_id)
    """Tells this scope from one that was cleared."""
    generation: int = 0
    tokens: int = 0
    """The size of the active notes."""
    reflected: bool = False
    """Whether the active notes are the Reflector's, with nothing added since."""
    cursor: int = 0
    """The active notes cover every message up to here, except those in `redo`."""
    buffered_to: int = 0
    active_batches: int = 0
    batches: int = 0
    redo: list[list[Any]] = field(default_factory=list)
    """The timeline entries of messages whose notes went with a deleted message."""
    rewrites: int = 0
    """Rises when text is removed or replaced, which voids model work in flight."""
    due_through: int = 0
    """A context left out messages up to here, so they are due whatever their tokens."""
    idle_through: int = 0
    """A long pause followed the messages up to here, so they are due, and the later ones not."""
    flags: dict[str, str] = field(default_factory=dict)
    """When each of the caller's flags expires."""
    failures: dict[str, Json] = field(default_factory=dict)
    set_aside: list[Json] = field(default_factory=list)
    """The latest messages that the model would not read."""

    @property
    def position(self) -> tuple[object, ...]:
        """Model work that began at another position must not be stored."""
        return self.lineage, self.rewrites, self.generation, self.batches, self.active_batches

    @property
    def has_buffered_notes(self) -> bool:
        return self.batches > self.active_batches

    def needs_reflection(self, rule: DueRule) -> bool:
        return not self.reflected and rule.notes_are_full(self.tokens, self.batches)

    def is_observed(self, seq: int) -> bool:
        return seq <= self.cursor and all(entry[0] != seq for entry in self.redo)

    def add_batch(self, last_seq: int) -> None:
        self.batches += 1
        self.buffered_to = max(self.buffered_to, last_seq)
        self.redo = [entry for entry in self.redo if entry[0] > last_seq]
        self.failures.pop("observe", None)

    def activate_batches(self) -> None:
        self.cursor, self.active_batches = self.buffered_to, self.batches
        self.reflected = False

    def drop_batches(self, first: int, buffered_to: int) -> None:
        """Go back to before the buffered batch with the number `first`."""
        self.batches, self.buffered_to = first, buffered_to
        self.rewrites += 1

    def observe_again(self, entries: Iterable[TimelineEntry]) -> None:
        by_seq = {entry[0]: list(entry) for entry in (*self.redo, *entries)}
        self.redo = sorted(by_seq.values())
        self.set_aside = [each for each in self.set_aside if each["seq"] not in by_seq]

    def skip_deleted(self, seqs: Collection[int]) -> None:
        self.redo = [entry for entry in self.redo if entry[0] not in seqs]
        self.set_aside = [each for each in self.set_aside if each["seq"] not in seqs]

    def set_messages_aside(self, messages: Iterable[Message], now: datetime) -> None:
        by_seq = {each["seq"]: each for each in self.set_aside}
        for message in messages:
            ids = {"seq": message.seq, "thread_id": message.thread_id, "message_id": message.id}
            by_seq[message.seq] = {**ids, "at": to_iso(now)}
        self.set_aside = list(by_seq.values())[-_MOST_SET_ASIDE:]

    def start_after(self, seq: int) -> None:
        self.cursor = self.buffered_to = seq

    def make_due(self, seq: int) -> None:
        self.due_through = max(self.due_through, seq)

    def note_pause_after(self, seq: int) -> None:
        self.idle_through = max(self.idle_through, seq)

    def add_stated_batch(self) -> None:
        """A batch that covers no message."""
        self.batches += 1

    def void_work_in_flight(self) -> None:
        self.rewrites += 1

    def mark_rewritten(self) -> None:
        self.rewrites += 1
        self.reflected = False

    def mark_reflected(self, *, completely: bool) -> None:
        self.reflected = completely
        self.failures.pop("reflect", None)

    def next_version(self) -> None:
        self.version += 1

    def point_to(self, generation: int, tokens: int) -> None:
        self.generation, self.tokens = generation, tokens

    def record_failure(self, purpose: str, error: str, now: datetime) -> None:
        attempts = self.failed_runs(purpose) + 1
        self.failures[purpose] = {"error": error, "attempts": attempts, "at": to_iso(now)}

    def failed_runs(self, purpose: str) -> int:
        return int(self.failures.get(purpose, {}).get("attempts", 0))

    def set_flag(self, name: str, until: datetime | None) -> None:
        self.flags[name] = to_iso(until) if until else ""
