"""What each type of record must hold. An import checks it, since a file may hold anything."""

from datetime import date, datetime
from functools import cache
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from omstore.errors import InvalidInputError
from omstore.models.base import problems_in
from omstore.models.memories import Visibility
from omstore.models.observations import Priority
from omstore.models.options import Instructions, Language, Timezone
from omstore.values.checks import check_id
from omstore.values.codec import Json
from omstore.values.filters import compile_filter
from omstore.values.times import check_time, to_iso


def _stamp(text: str) -> str:
    return to_iso(check_time(datetime.fromisoformat(text), "A time"))


def _condition(where: Json) -> Json:
    compile_filter(where)
    return where


Id = Annotated[str, AfterValidator(lambda text: check_id(text, "An id"))]
Stamp = Annotated[str, AfterValidator(_stamp)]
Day = Annotated[str, AfterValidator(lambda text: date.fromisoformat(text).isoformat())]
Number = Annotated[int, Field(ge=0, lt=10**12 - 1)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


class _Strict(TypedDict):
    __pydantic_config__ = ConfigDict(strict=True, extra="forbid")  # type: ignore[misc]


class Embedder(_Strict):
    name: str | None
    dimensions: Annotated[int, Field(gt=0)]


class Resource(_Strict):
    seq: Number
    rank: Number
    messages: Number
    episodes: Number


class Head(_Strict):
    seq: Number
    rank: Number
    updated_at: Stamp


class ThreadFields(_Strict, total=False):
    current_task: str | None
    suggested_response: str | None


class ThreadObservation(ThreadFields, total=False):
    last_observed_at: Stamp | None
    last_reflected_at: Stamp | None


class Thread(_Strict):
    id: Id
    resource_id: Id
    title: str | None
    metadata: Json
    created_at: Stamp
    om: ThreadObservation
    derived: list[Literal["title", "current_task", "suggested_response"]]
    head: Head
    private: NotRequired[bool]
    family: NotRequired[Digest]


class Message(_Strict):
    id: Id
    thread_id: Id
    resource_id: Id
    role: Id
    name: NotRequired[str]
    created_at: Stamp
    parts: list[Json]
    metadata: NotRequired[Json]
    envelope: NotRequired[Json]
    annotations: NotRequired[Json]
    tokens: Number


class Tombstone(_Strict, total=False):
    private: bool
    messages: list[str]


class Failure(_Strict):
    error: str
    attempts: Number
    at: Stamp


class SetAside(_Strict):
    seq: Number
    thread_id: Id
    message_id: Id
    at: Stamp


class ObservationState(_Strict):
    version: Number
    lineage: str
    generation: Number
    tokens: int
    reflected: bool
    cursor: Number
    buffered_to: Number
    active_batches: Number
    batches: Number
    redo: list[Annotated[tuple[Number, Digest, Number], Field(strict=False), AfterValidator(list)]]
    rewrites: Number
    due_through: Number
    idle_through: NotRequired[Number]
    flags: dict[str, str]
    failures: dict[str, Failure]
    set_aside: NotRequired[list[SetAside]]


class Note(_Strict):
    id: Id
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


class Generation(_Strict):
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


class NoteBatch(_Strict):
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


class Value(_Strict):
    value: Any
    expires: Stamp | None


class WorkingMemory(Value):
    thread_id: Id | None


class Episode(_Strict):
    id: Id
    resource_id: Id
    content: Any
    type: Id
    outcome: str | None
    timestamp: Stamp
    metadata: Json


class Settings(_Strict, total=False):
    instructions: Instructions
    timezone: Timezone
    language: Language


class Use(_Strict):
    accessed_at: Stamp | None
    accesses: Number
    uses: Number
    successes: Number


class Knowledge(Value):
    id: str
    key: Id
    tags: list[Id]
    type: Id
    fingerprint: Id | None
    owner: Id | None
    visibility: Visibility
    team: Id | None
    copy: bool
    created_at: Stamp
    updated_at: Stamp
    use: Use


class Heuristic(_Strict):
    id: Digest
    name: Id
    condition: Annotated[Json, AfterValidator(_condition)]
    action: Any
    confidence: Annotated[int | float, Field(ge=0, le=1)]
    created_at: Stamp
    updated_at: Stamp


PendingTokens = Annotated[tuple[Id, int], Field(strict=False), AfterValidator(list)]


@cache
def _adapter(schema: Any) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def validated(schema: Any, data: Any) -> Any:
    try:
        checked = _adapter(schema).validate_python(data)
    except ValidationError as error:
        raise InvalidInputError(problems_in(error)) from None
    return _in_order_of(data, checked)


def _in_order_of(given: Any, checked: Any) -> Any:
    """Validation sorts fields as the schema does, but a row is to come back as it was written."""
    if checked is given:
        return checked
    if isinstance(given, dict):
        return {name: _in_order_of(value, checked[name]) for name, value in given.items()}
    if isinstance(given, list):
        return [_in_order_of(*pair) for pair in zip(given, checked, strict=True)]
    return checked
