"""What every format is turned into, and how their loose fields are read."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Any

from omstore.errors import InvalidInputError
from omstore.models.parts import result_in
from omstore.values.codec import Json

RawMessage = Json
"""The fields of a `Message`, unchecked."""

REVISED = "revised"
"""In a raw message: an earlier release may have stored it with other content."""
OBSERVED = "observed"
"""In a raw message: it comes with notes, so the Observer will not read it."""

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(
        ("assistant", "gpt", "chatgpt", "ai", "bot", "model", "bard", "bing"), "assistant"
    ),
}
_FLAGS = {"true": True, "1": True, "false": False, "0": False, "": False}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"-?\d{9,19}(\.\d+)?([eE]\+?\d+)?|\d\.\d+[eE]\+?\d+", re.ASCII)


@dataclass
class Conversation:
    """Attributes:
    dialect: What the report calls the format, if it is more specific.
    id: None where the format has no ids that are unique beyond one file.
    user: Whose it is, in a format whose exports may hold several users.
    is_snapshot: Whether it is the copy of a conversation that was made to share it by link.
    remember: False if its source was told to keep it out of memory.
    messages: Each with its position in the record.
    faults: The position and the cause for each message that cannot be read.
    skipped: What was left out on purpose, by reason.
    """

    format: str
    dialect: str | None = None
    id: str | None = None
    resource_id: str | None = None
    user: str | None = None
    is_snapshot: bool = False
    remember: bool = True
    title: str | None = None
    metadata: Json = field(default_factory=dict)
    created_at: datetime | None = None
    messages: list[tuple[str, RawMessage]] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def read(self, position: str, read: Callable[..., Iterable[RawMessage]], *raw: Any) -> None:
        try:
            self.messages += [(position, message) for message in read(*raw)]
        except InvalidInputError as error:
            self.faults.append((position, str(error)))


def an_object(value: Any, what: str) -> Json:
    """Null counts as empty."""
    if not isinstance(value, dict) and value is not None:
        raise InvalidInputError(f"{what} must be an object, not {type(value).__name__}.")
    return value or {}


def a_list(value: Any, what: str) -> list[Any]:
    """Null counts as empty, and one item as a list of it."""
    if isinstance(value, dict | str):
        return [value]
    if not isinstance(value, list | None):
        raise InvalidInputError(f"{what} must be a list, not {type(value).__name__}.")
    return value or []


def a_text(value: Any, what: str) -> str:
    """Null counts as empty, and a number as its digits."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        raise InvalidInputError(f"{what} must be text, not {type(value).__name__}.")
    return "" if value is None else str(value)


def a_keyword(value: Any, what: str) -> str:
    """One of a format's fixed words, however it was typed."""
    return unicodedata.normalize("NFKC", a_text(value, what)).strip().strip(".:").lower()


def a_flag(value: Any, what: str) -> bool:
    """Null counts as false. A spreadsheet or a database may have turned it into text or 0 and 1."""
    if (word := a_keyword(value, what)) not in _FLAGS:
        raise InvalidInputError(f"{what} must be true or false, not {value!a:.60}.")
    return _FLAGS[word]


def a_role(value: Any) -> str:
    if not (role := a_keyword(value, "The role")):
        raise InvalidInputError("The message has no role.")
    return _ROLES.get(role, role)


def a_time(value: Any) -> datetime | None:
    """A time keeps its offset, which tells the speaker's day. Without one it counts as UTC."""
    if value is None or value == "":
        return None
    try:
        moment = value if isinstance(value, datetime) else _parse_time(value)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        moment.astimezone(UTC)  # It raises for a time that UTC cannot hold.
        return moment
    except (ValueError, TypeError, ArithmeticError):
        problem = (
            f"The time {value!a:.60} is invalid or ambiguous. Write it as 2024-03-08T14:00:00Z."
        )
        raise InvalidInputError(problem) from None


def _parse_time(value: Any) -> datetime:
    if not isinstance(value, str) or _NUMBER.fullmatch(value := value.strip()):
        seconds = float(value)
        while 1e11 <= abs(seconds) < 1e20:  # From milliseconds, microseconds or nanoseconds.
            seconds /= 1000
        return _EPOCH + timedelta(0, seconds)
    try:
        return datetime.fromisoformat(value)
    except ValueError:
        from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int | None:
        if name and offset is None:
            raise ValueError  # An abbreviation such as CST has several meanings.
        return offset

    # It must not matter whether the day is read first, or what fills in a missing part.
    day_first = not re.match(r"\d{4}", value)
    readings = {
        parser.parse(value[:100], dayfirst=first, default=default, tzinfos=zone)
        for first, default in ((False, datetime(2000, 1, 1)), (day_first, datetime(2004, 3, 2)))
    }
    (moment,) = readings
    return moment


def a_message(
    id: str, role: str, parts: list[Json], at: datetime | None, **fields: Any
) -> RawMessage:
    return {"id": id, "role": role, "parts": parts, "created_at": at, **fields}


def split_at_results(
    id: str, role: str, parts: list[Json], at: datetime | None, **fields: Any
) -> Iterator[RawMessage]:
    """A turn that holds its own tool results, as the messages that providers expect.

    The last keeps the id and the fields, and the earlier ones get `#1`, `#2` and so on.
    """
    groups = [
        (is_result, list(group))
        for is_result, group in groupby(parts, lambda it: bool(result_in(it)))
    ]
    for number, (is_result, group) in enumerate(groups or [(False, [])], 1):
        is_last = number >= len(groups)
        own_id, own_fields = (id, fields) if is_last else (f"{id}#{number}", {})
        yield a_message(own_id, "tool" if is_result else role, group, at, **own_fields)


def revised(turns: Iterable[RawMessage]) -> Iterator[RawMessage]:
    return ({**turn, REVISED: True} for turn in turns)


def branch_to(leaf: str | None, parents: dict[str, str | None]) -> list[str]:
    """The ids from the root of a tree to one of its nodes."""
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents:
        if leaf in branch:
            raise InvalidInputError("Its messages are each other's parents, in a circle.")
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))
