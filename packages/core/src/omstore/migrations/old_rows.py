"""The rows in which formats 1 and 2 kept notes. Both have the same, but for optional fields."""

from typing import Any, Literal, NotRequired

from omstore.drivers.kinds import Kind
from omstore.models.observations import Priority
from omstore.records.exports.schemas import Strict, ThreadFields
from omstore.records.fields import Day, Digest, Id, NoteId, Number, Stamp
from omstore.records.notes.state import ObservationState


class Note(Strict):
    id: NoteId
    date: Day
    priority: Priority
    text: str
    seqs: list[Number]
    sources: list[Id]
    corrected: bool
    at: NotRequired[Stamp]
    replaces: NotRequired[list[str]]
    replaced_by: NotRequired[Id]
    pinned: NotRequired[bool]


class Generation(Strict):
    id: Id
    resource_id: Id
    thread_id: Id | None
    number: Number
    version: Number
    created_at: Stamp
    updated_at: Stamp
    base: str
    by_caller: bool
    upto: Number
    end: Number
    pinned: list[Note]
    patterns: list[str]
    text: str
    tokens: int
    current_notes: NotRequired[dict[str, list[Id]]]


class NoteBatch(Strict):
    batch: Number
    after: Number
    thread_id: Id | Literal[""]
    thread_key: Digest
    first: Number
    seqs: list[Number]
    exact: bool
    notes: list[Note]
    thread_fields: ThreadFields
    seen_with: NotRequired[list[Number]]


STANDING_NOTES = (Kind.LOOKUPS, "standing-notes")
_SCOPE, _NUMBER = "(?:all|[0-9a-f]{32})", "[0-9]{12}"
TYPES: dict[str, tuple[Kind, str, Any]] = {
    "generation": (Kind.RECORDS, f"{_SCOPE}/{_NUMBER}", Generation),
    "notes": (Kind.NOTES, f"{_SCOPE}/{_NUMBER}/{_NUMBER}", NoteBatch),
    "state": (Kind.STATES, _SCOPE, ObservationState),
    "amendment": (Kind.AMENDMENTS, _NUMBER, str),
    "standing_notes": (*STANDING_NOTES, list[Note]),
}
"""The kind, the key's pattern and the schema of each, by its type in an export."""

OldRows = dict[str, dict[str, Any]]
"""One resource's rows, by type and key."""
