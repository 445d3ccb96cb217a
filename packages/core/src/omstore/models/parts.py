"""Reads message parts, which are stored in the dialect in which they came."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from omstore.errors import InvalidInputError
from omstore.values.codec import Json, encode
from omstore.values.tokens import count_tokens

MESSAGE_TOKENS = 4  # What providers add for the role and the separators.
MEDIA_TOKENS = 800  # A picture is not billed by the length of its base64.

_TEXT_TYPES = ("text", "input_text", "output_text")
_MEDIA_TYPES = ("image", "image_url", "input_image", "input_audio", "file", "input_file")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: Any
    """JSON text, or the value itself."""

    @property
    def arguments_text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else encode(self.arguments)


class ToolResult(NamedTuple):
    id: str
    field: str
    """The key of the part that holds `content`."""
    content: Any

    @property
    def text(self) -> str:
        if isinstance(self.content, list) and all(isinstance(p, dict) for p in self.content):
            return describe(self.content)
        if self.content is None:
            return ""
        return self.content if isinstance(self.content, str) else encode(self.content)


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def to_parts(content: Any) -> list[Json]:
    """A string, or a list of strings and parts, as parts."""
    if isinstance(content, str):
        return [text_part(content)]
    if isinstance(content, list | tuple) and all(isinstance(p, str | dict) for p in content):
        return [text_part(part) if isinstance(part, str) else part for part in content]
    raise InvalidInputError(
        'content must be a string or a list of parts such as {"type": "text", "text": "..."}.'
    )


def is_plain_text(parts: list[Json]) -> bool:
    """Whether a string says all that the parts do."""
    if len(parts) != 1 or not isinstance(part := parts[0], dict):
        return False
    return len(part) == 2 and part.get("type") == "text" and isinstance(part.get("text"), str)


def text_in(part: Json) -> str | None:
    text = part.get("text")
    return text if isinstance(text, str) and part.get("type") in _TEXT_TYPES else None


def call_in(part: Json) -> ToolCall | None:
    match part:
        case {"type": "tool_use", "id": str(id), "name": str(name)}:
            return ToolCall(id, name, part.get("input", {}))
        case {"id": str(id), "function": {"name": str(name)}}:
            return ToolCall(id, name, part["function"].get("arguments", "{}"))
        case {"type": "custom", "id": str(id), "custom": {"name": str(name)}}:
            return ToolCall(id, name, part["custom"].get("input", ""))
        case {"type": "function_call", "call_id": str(id), "name": str(name)}:
            return ToolCall(id, name, part.get("arguments", "{}"))
    return None


def result_in(part: Json) -> ToolResult | None:
    match part:
        case {"type": "tool_result", "tool_use_id": str(id)}:
            return ToolResult(id, "content", part.get("content"))
        case {"type": "function_call_output", "call_id": str(id)}:
            return ToolResult(id, "output", part.get("output"))
    return None


def is_media(part: Json) -> bool:
    match part:
        case {"type": "document", "source": {"type": "base64" | "url" | "file"}}:
            return True
    return part.get("type") in _MEDIA_TYPES


def text_of(parts: Iterable[Json]) -> str:
    """What was said: the text parts alone."""
    return "\n".join(text for part in parts if (text := text_in(part)) is not None)


def describe(parts: Iterable[Json]) -> str:
    """What happened: the text, with tool calls and their results spelled out."""
    return "\n".join(filter(None, map(_describe, parts)))


def _describe(part: Json) -> str:
    if (text := text_in(part)) is not None:
        return text
    if call := call_in(part):
        return f"[called {call.name} with {call.arguments_text}]"
    if result := result_in(part):
        return f"[tool result] {result.text}"
    match part:
        case {"type": "document", "source": {"data": str(text), "type": "text"}}:
            return f"[document] {text}"
        case {"type": "attachment"}:
            return f"[attachment: {part.get('name')}]"
    return f"[{part['type']}]" if is_media(part) else ""


def count_message_tokens(parts: Iterable[Json]) -> int:
    return MESSAGE_TOKENS + sum(map(count_part_tokens, parts))


def count_part_tokens(part: Json) -> int:
    if (text := text_in(part)) is not None:
        return count_tokens(text)
    if is_media(part):
        return MEDIA_TOKENS
    if call := call_in(part):
        return MESSAGE_TOKENS + count_tokens(f"{call.name} {call.arguments_text}")
    if result := result_in(part):
        content = result.content
        if isinstance(content, list) and all(isinstance(item, dict) for item in content):
            return count_message_tokens(content)
        return MESSAGE_TOKENS + count_tokens(result.text)
    return count_tokens(_describe(part) if part.get("type") == "attachment" else encode(part))
