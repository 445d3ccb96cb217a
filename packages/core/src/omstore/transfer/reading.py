"""The records of one JSON file, and which of them are conversations."""

from collections.abc import Callable, Generator
from typing import Any

from omstore.errors import InvalidInputError
from omstore.transfer.conversation import Conversation
from omstore.transfer.files import Part
from omstore.transfer.formats import chat, chatgpt, claude, open_webui, sharegpt
from omstore.transfer.formats.claude_code import ClaudeCodeLog
from omstore.transfer.formats.codex import CodexLog
from omstore.transfer.formats.session import SessionLog
from omstore.transfer.json_stream import JsonStream, Record
from omstore.values.codec import Json

Placed = tuple[Record, int]
"""A record, and how many bytes were read to reach its end."""


def records_in(part: Part) -> Generator[Placed, None, None]:
    with part.open() as file:
        for record in JsonStream(file):
            yield record, file.tell()


def as_record(value: Any) -> Json:
    """A list stands for a record of messages. Any other value that is no object has no fields."""
    if isinstance(value, list):
        return {"messages": value}
    return value if isinstance(value, dict) else {}


def starts_an_export(record: Json) -> bool:
    return record.get("type") == "omstore"


def log_starting_with(record: Json, file_name: str) -> SessionLog | None:
    """The reader for the rest of the file, if the record is a line of a coding agent's log."""
    for log in (ClaudeCodeLog, CodexLog):
        if log.recognizes(record, file_name):
            return log(file_name)
    return None


def conversation_in(value: Any) -> Conversation | None:
    """The conversation that a value is, or None if it is anything else, such as one message.

    Raises:
        InvalidInputError: If it has the fields of a known format, and is not valid in it.
    """
    if isinstance(value, Conversation):
        return value
    record = as_record(value)
    if chat.is_message(record) or _conversations_listed_in(record):
        return None
    if record.get("object") == "list" and wrapped_in(record):
        raise InvalidInputError(
            "OpenAI's API lists items in either order, and this page does not say which. "
            'Ask for them with order="asc", and save the list in its field "data".'
        )
    return read(record) if (read := reader_of(record)) else None


def wrapped_in(record: Json) -> list[Any]:
    """The conversations in an object that only holds them, such as lists of messages by name."""
    return _conversations_listed_in(record) or [
        items for items in _lists_in(record) if chat.is_message(items[0])
    ]


def reader_of(record: Json) -> Callable[[Json], Conversation] | None:
    if "mapping" in record:
        return chatgpt.read
    if "chat_messages" in record:
        return claude.read
    if open_webui.is_chat(record):
        return open_webui.read
    if chat.messages_in(record) is not None:
        return chat.read
    return sharegpt.read if "conversations" in record else None


def _conversations_listed_in(record: Json) -> list[Any]:
    return [item for items in _lists_in(record) if _is_wrapped(items[0]) for item in items]


def _is_wrapped(item: Any) -> bool:
    if not isinstance(item, dict) or chat.is_message(item):
        return False
    return bool(reader_of(item) or log_starting_with(item, ""))


def _lists_in(record: Json) -> list[list[Any]]:
    return [value for value in record.values() if isinstance(value, list) and value]
