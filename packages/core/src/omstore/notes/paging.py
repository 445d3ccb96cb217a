"""Pages through notes: pinned ones first, then the newest."""

import base64
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from omstore.errors import InvalidInputError
from omstore.records.notes.note import StoredNote
from omstore.values.codec import decode, encode

_Position = tuple[bool, str, str, int]


def page_of(
    notes: Sequence[StoredNote], limit: int, cursor: str | None
) -> tuple[list[StoredNote], str | None]:
    """A page of notes that are sorted by `rank`, and the cursor of the next."""
    stop = len(notes) if cursor is None else bisect_left(notes, _read(cursor), key=rank)
    start = max(stop - limit, 0)
    return list(reversed(notes[start:stop])), _cursor(notes[start]) if start else None


def rank(note: StoredNote) -> _Position:
    return note.pinned, *note.position


def _cursor(note: StoredNote) -> str:
    return base64.urlsafe_b64encode(encode(rank(note)).encode()).decode()


def _read(cursor: Any) -> _Position:
    with suppress(ValueError, TypeError, RecursionError):
        match decode(base64.urlsafe_b64decode(cursor).decode()):
            case [bool(pinned), str(day), str(at), int(number)]:
                return pinned, day, at, number
    raise InvalidInputError("cursor must be one that an earlier page gave.")
