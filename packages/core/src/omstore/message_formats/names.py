"""Writes speakers' names into the text of their messages."""

from collections.abc import Sequence

from omstore.models.conversations import Message
from omstore.models.parts import result_in, text_in, text_part
from omstore.text.lines import one_line


def named(messages: Sequence[Message]) -> list[Message]:
    """A lone assistant is not named, since a model would begin its replies with that name."""
    assistants = {it.name for it in messages if it.role == "assistant" and it.name}
    roles = ("user", "assistant") if len(assistants) > 1 else ("user",)
    return [_with_name(it, it.name) if it.name and it.role in roles else it for it in messages]


def _with_name(message: Message, name: str) -> Message:
    parts, label = list(message.parts), f"{one_line(name)}:"
    for index, part in enumerate(parts):
        if (text := text_in(part)) and text.strip():
            parts[index] = {**part, "text": f"{label} {text}"}
            break
    else:
        if message.role == "user" and not any(map(result_in, parts)):
            parts.insert(0, text_part(label))
    return message.model_copy(update={"parts": parts})
