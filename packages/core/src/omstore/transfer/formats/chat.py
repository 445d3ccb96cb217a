"""OpenAI's and Anthropic's messages: a request's body, a line of a training file, or a list."""

from collections.abc import Iterator
from typing import Any

from omstore.transfer.conversation import (
    Conversation,
    Turn,
    a_list,
    a_message,
    a_role,
    a_time,
    an_object,
)
from omstore.values.codec import Json
from omstore.wire.incoming import read_message

_TIME_FIELDS = ("created_at", "timestamp")


def read(record: Json) -> Conversation:
    conversation = Conversation("messages")
    if system := record.get("system"):
        conversation.read("system", _message, 0, {"role": "system", "content": system})
    for number, raw in enumerate(a_list(record["messages"], "messages"), 1):
        conversation.read(f"message {number}", _message, number, raw)
    return conversation


def _message(number: int, raw: Any) -> Iterator[Turn]:
    fields = dict(an_object(raw, "The message"))
    times = [a_time(fields.pop(name)) for name in _TIME_FIELDS if name in fields]
    if isinstance(content := fields.get("content"), dict):
        fields["content"] = [content]
    elif isinstance(content, int | float):
        fields["content"] = str(content)
    if isinstance(fields.get("tool_calls"), dict):
        fields["tool_calls"] = [fields["tool_calls"]]
    read = read_message({**fields, "role": a_role(fields.get("role"))})
    at = next(filter(None, times), None)
    yield a_message(str(number), read.role, read.parts, at, name=read.name, envelope=read.envelope)
