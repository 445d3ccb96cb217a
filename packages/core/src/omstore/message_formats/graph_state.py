"""Finds and removes LangChain's messages in a value that LangGraph has serialized.

It works on the bytes, so it needs neither LangGraph nor the classes of the application's state.
"""

import base64
import hashlib
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from omstore.values import msgpack
from omstore.values.codec import Json

ID_PREFIX = "langchain-"

_NESTING_EXTENSIONS = (0, 1, 2, 3, 4, 5, 7)
"""LangGraph's types of extension that hold an object's fields, as MessagePack again."""

# Bytes that are no UTF-8 become private-use characters, since many readers refuse surrogates.
_TO_PRIVATE = {0xDC00 + byte: 0xF700 + byte for byte in range(128, 256)}
_FROM_PRIVATE = {private: surrogate for surrogate, private in _TO_PRIVATE.items()}
_ENCODED_PRIVATE = (b"\xef\x9e", b"\xef\x9f")


class StateMessage(NamedTuple):
    id: str
    """The id that it has in a thread of omstore's."""
    type: str | None
    text: str


def langchain_message_id(own_id: str | None) -> str:
    """Returns the id under which a LangChain message is stored. Its own id may have any length."""
    return ID_PREFIX + hashlib.sha256(ascii(own_id).encode()).hexdigest()[:32]


def pack_bytes(data: bytes) -> Json:
    """Returns bytes as JSON: as text where they mostly are, so that a person can read an export."""
    is_text = len(data.decode(errors="ignore").encode()) >= len(data) * 0.75
    if is_text and not any(start in data for start in _ENCODED_PRIVATE):
        return {"text": data.decode(errors="surrogateescape").translate(_TO_PRIVATE)}
    return {"base64": base64.b64encode(data).decode()}


def unpack_bytes(packed: Json) -> bytes:
    """Returns the bytes that `pack_bytes` was given."""
    if "text" in packed:
        text: str = packed["text"]
        return text.translate(_FROM_PRIVATE).encode(errors="surrogateescape")
    return base64.b64decode(packed["base64"])


def messages_in(value: bytes, seen: set[bytes]) -> Iterator[StateMessage]:
    """`seen` collects the objects that were read, since each checkpoint repeats most of them."""
    if msgpack.shape_of(value) in ("array", "map"):
        for item in msgpack.items_of(value):
            yield from messages_in(item, seen)
    elif value not in seen and (payload := _payload(value)):
        seen.add(value)
        if message := _as_message(payload):
            yield message
        else:
            yield from messages_in(payload, seen)


class StateFilter:
    """Removes the messages with these ids from serialized state, and empties these texts.

    A call's results go with it, since providers refuse a result that has no call.
    """

    def __init__(self, message_ids: Collection[str], texts: Collection[str] = ()) -> None:
        self._ids, self._texts = set(message_ids), texts
        self._messages: dict[bytes, StateMessage | None] = {}

    def __call__(self, value: bytes) -> bytes:
        match msgpack.shape_of(value):
            case "text":
                return msgpack.EMPTY_TEXT if msgpack.text_of(value) in self._texts else value
            case "array":
                return self._rebuilt(value, self._of_array, msgpack.array)
            case "map":
                return self._rebuilt(value, self._of_map, msgpack.mapping)
        if message := self._message(value):
            # A node may write one message in place of a list of them.
            return msgpack.EMPTY_ARRAY if message.id in self._ids else value
        if (payload := _payload(value)) and (filtered := self(payload)) != payload:
            return msgpack.extension(msgpack.content_of(value)[0], filtered)
        return value

    @staticmethod
    def _rebuilt(
        value: bytes,
        change: Callable[[list[bytes]], list[bytes]],
        join: Callable[[list[bytes]], bytes],
    ) -> bytes:
        changed = change(items := msgpack.items_of(value))
        return value if changed == items else join(changed)

    def _of_array(self, items: list[bytes]) -> list[bytes]:
        kept, call_is_gone = [], False
        for item in items:
            if (message := self._message(item)) is None:
                kept.append(self(item))
                continue
            if message.type != "tool":
                call_is_gone = message.id in self._ids
            if not (call_is_gone or message.id in self._ids):
                kept.append(item)
        return kept

    def _of_map(self, items: list[bytes]) -> list[bytes]:
        return [self(item) if place % 2 else item for place, item in enumerate(items)]

    def _message(self, value: bytes) -> StateMessage | None:
        if msgpack.shape_of(value) != "extension":
            return None
        if value not in self._messages:
            payload = _payload(value)
            self._messages[value] = _as_message(payload) if payload else None
        return self._messages[value]


def _payload(value: bytes) -> bytes | None:
    if msgpack.shape_of(value) != "extension":
        return None
    content = msgpack.content_of(value)
    return content[1:] if content[0] in _NESTING_EXTENSIONS else None


def _as_message(payload: bytes) -> StateMessage | None:
    """An object is its module, its class and its fields. Applications subclass messages."""
    items = msgpack.items_of(payload) if msgpack.shape_of(payload) == "array" else []
    fields = msgpack.fields_of(items[2]) if len(items) > 2 else {}
    if not fields.keys() >= {"content", "additional_kwargs", "type", "id"}:
        return None
    own_id, kind, text = (msgpack.text_of(fields[name]) for name in ("id", "type", "content"))
    return StateMessage(langchain_message_id(own_id), kind, text or "")
