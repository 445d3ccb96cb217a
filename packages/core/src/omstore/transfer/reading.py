"""The records of one JSON file, and which of them are conversations."""

from collections.abc import Callable, Generator
from typing import Any

from omstore.transfer.conversation import Conversation
from omstore.transfer.files import Part
from omstore.transfer.formats import chat, chatgpt, claude, sharegpt
from omstore.transfer.json_stream import JsonStream, Record
from omstore.values.codec import Json

Placed = tuple[Record, int]
"""A record, and how many bytes were read to reach its end."""

# Each format, by the field that only its records have.
_READERS = {
    "mapping": chatgpt.read,
    "chat_messages": claude.read,
    "messages": chat.read,
    "conversations": sharegpt.read,
}


def records_in(part: Part) -> Generator[Placed, None, None]:
    with part.open() as file:
        for record in JsonStream(file):
            yield record, file.tell()


def starts_an_export(record: Json) -> bool:
    return record.get("type") == "omstore"


def reader_of(record: Json) -> Callable[[Json], Conversation] | None:
    return next((read for field, read in _READERS.items() if field in record), None)


def wrapped_in(record: Json) -> list[Any] | None:
    """The conversations in an object that only holds a list of them."""
    for items in record.values():
        first = items[0] if isinstance(items, list) and items else None
        if isinstance(first, dict) and "role" not in first and first.keys() & _READERS:
            return list(items)
    return None
