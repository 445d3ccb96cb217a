"""Pydantic AI's messages as omstore's, and back.

The parts are what omstore observes and counts. The envelope holds the rest, with all that its
provider wants to see again. Each part of a request is a message of its own, since Pydantic AI
merges requests, and a part must be recognised when it comes again.
"""

import base64
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    FileUrl,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    RetryFeedbackPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_core import PydanticSerializationError

from omstore import Context, Message
from omstore.plugin import as_shown, media_part, pack_original, unpack_remains

Json = dict[str, Any]
Piece = ModelResponse | ModelRequestPart

_ENVELOPE = "pydantic_ai"


def pieces(messages: Sequence[ModelMessage]) -> Iterator[Piece]:
    """In order, except that results stay next to their calls."""
    for message in messages:
        if isinstance(message, ModelResponse):
            yield message
        else:
            yield from sorted(message.parts, key=lambda part: not isinstance(part, ToolReturnPart))


def is_conversation(piece: Piece) -> bool:
    """The rest, such as system prompts, is the agent's configuration, and is not stored."""
    return isinstance(piece, ModelResponse | UserPromptPart | ToolReturnPart | RetryFeedbackPart)


def id_of(piece: Piece) -> str:
    """Pieces have no ids, so their time and content stand in."""
    parts = _parts(piece, with_media=False)
    identity = json.dumps([str(getattr(piece, "timestamp", "")), parts], sort_keys=True)
    return "pydantic-ai-" + hashlib.sha256(identity.encode()).hexdigest()[:32]


def to_message(piece: Piece) -> Message:
    whole: ModelMessage
    if isinstance(piece, ModelResponse):
        role, whole = "assistant", piece
    else:
        role, whole = "tool" if isinstance(piece, ToolReturnPart) else "user", ModelRequest([piece])
    parts, envelope = _parts(piece), {}
    # What Pydantic cannot write, such as half of an emoji, is kept by the parts alone.
    with suppress(PydanticSerializationError):
        (original,) = json.loads(ModelMessagesTypeAdapter.dump_json([whole]))
        envelope[_ENVELOPE] = pack_original(_in_standard_base64(original), parts)
    return Message(id=id_of(piece), role=role, parts=parts, envelope=envelope)


def from_message(message: Message, tool_names: dict[str, str]) -> list[Piece]:
    """The original with a context's changes, unless something else wrote the message.

    `tool_names` has the names of the calls so far, by id, and gains those in this message.
    """
    found: list[Piece] = []
    if original := unpack_remains(message.envelope.get(_ENVELOPE), message.parts):
        (piece,) = pieces(ModelMessagesTypeAdapter.validate_json(json.dumps([original])))
        found = _as_shown(piece, message.parts)
    if not found:
        written = Context(messages=[message]).to_openai()
        found = [_from_chat_completions(each, tool_names) for each in written]
    for piece in found:
        if isinstance(piece, ModelResponse):
            tool_names.update({call.tool_call_id: call.tool_name for call in piece.tool_calls})
    return found


def joined(conversation: Sequence[Piece]) -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    for piece in conversation:
        if isinstance(piece, ModelResponse):
            messages.append(piece)
        elif messages and isinstance(last := messages[-1], ModelRequest):
            messages[-1] = dataclasses.replace(last, parts=[*last.parts, piece])
        else:
            messages.append(ModelRequest([piece]))
    return messages


def _as_shown(piece: Piece, shown: list[Json]) -> list[Piece]:
    """Empty if the parts no longer line up with the piece's content."""
    if _parts(piece) == shown:
        return [piece]
    match piece:
        case ToolReturnPart():
            content = shown[0]["content"]
            if content == piece.model_response_str():
                return [piece]
            if isinstance(content, list):
                files: list[Any] = as_shown(list[Any](piece.files), content[1:], _user_part, str)
                content = [content[0]["text"], *files]
            return [dataclasses.replace(piece, content=content)]
        case UserPromptPart(content=[*items]) if len(items) == len(shown):
            return [dataclasses.replace(piece, content=as_shown(items, shown, _user_part, str))]
    return []


def _parts(piece: Piece, *, with_media: bool = True) -> list[Json]:
    match piece:
        case ModelResponse():
            return [part for each in piece.parts for part in _response_parts(each)]
        case ToolReturnPart():
            content: Any = piece.model_response_str()
            if with_media and piece.files:
                content = list(map(_user_part, [content, *piece.files]))
            return [{"type": "tool_result", "tool_use_id": piece.tool_call_id, "content": content}]
        case RetryFeedbackPart():
            return [_user_part(piece.model_response())]
        case UserPromptPart():
            items = [piece.content] if isinstance(piece.content, str) else piece.content
            return [_user_part(each, with_media) for each in items]
    return []


def _user_part(content: Any, with_media: bool = True) -> Json:
    text = content.content if isinstance(content, TextContent) else content
    if isinstance(text, str):
        return {"type": "text", "text": text}
    if with_media and isinstance(content, BinaryContent):
        return media_part(content.media_type, base64=base64.b64encode(content.data).decode())
    if with_media and isinstance(content, FileUrl):
        return media_part(content.kind, url=content.url)  # type: ignore[attr-defined]
    return {"type": "attachment", "name": content.kind}


def _in_standard_base64(value: Any) -> Any:
    """Pydantic reads both alphabets. In that of the parts, a file's data is stored only once."""
    match value:
        case {"kind": "binary", "data": str(data), "media_type": _}:
            return {**value, "data": data.replace("-", "+").replace("_", "/")}
        case dict():
            return {name: _in_standard_base64(item) for name, item in value.items()}
        case list():
            return list(map(_in_standard_base64, value))
    return value


def _response_parts(part: ModelResponsePart) -> list[Json]:
    match part:
        case TextPart():
            return [{"type": "text", "text": part.content}]
        case ThinkingPart():
            return [{"type": "reasoning", "text": part.content}]
        case ToolCallPart():
            function = {"name": part.tool_name, "arguments": part.args_as_json_str()}
            return [{"type": "function", "id": part.tool_call_id, "function": function}]
    return [{"type": "attachment", "name": part.part_kind}]


def _from_chat_completions(written: Json, tool_names: dict[str, str]) -> Piece:
    text = written.get("content") or ""
    if isinstance(text, list):
        text = "\n".join(part["text"] for part in text if "text" in part)
    if call_id := written.get("tool_call_id"):
        return ToolReturnPart(tool_names.get(call_id, "unknown"), text, call_id)
    if written["role"] != "assistant":
        return UserPromptPart(text)
    calls = [
        ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in written.get("tool_calls") or ()
        if "function" in call
    ]
    return ModelResponse([TextPart(text), *calls] if text else calls)
