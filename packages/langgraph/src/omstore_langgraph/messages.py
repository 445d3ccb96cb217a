"""LangChain's messages as omstore's, and back.

The parts are what omstore observes and counts. The envelope holds the rest of the message, with all
that its provider wants to see again.
"""

from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
    message_to_dict,
    messages_from_dict,
)
from pydantic_core import to_jsonable_python

from omstore import Context, Message
from omstore.plugin import (
    as_shown,
    langchain_message_id,
    media_part,
    pack_original,
    text_in,
    unpack_remains,
)

Json = dict[str, Any]

_ENVELOPE = "langchain"
_MEDIA = ("image", "audio", "video", "file")


def id_of(message: BaseMessage) -> str:
    """Every message in an agent's state has an id."""
    return langchain_message_id(message.id)


def to_message(message: BaseMessage, asker: str) -> Message:
    """`asker` is the role that a `HumanMessage` gets."""
    if isinstance(message, ToolMessage):
        role, message = "tool", message.model_copy(update={"artifact": None})
    else:
        role = "assistant" if isinstance(message, AIMessage) else asker
    packed = pack_original(as_json(message_to_dict(message)), parts := _parts(message))
    return Message(id=id_of(message), role=role, parts=parts, envelope={_ENVELOPE: packed})


def from_message(message: Message) -> list[BaseMessage]:
    """The original with a context's changes, unless something else wrote the message."""
    if original := unpack_remains(message.envelope.get(_ENVELOPE), message.parts):
        (restored,) = messages_from_dict([original])
        if _parts(restored) == message.parts:
            return [restored]
        if (content := _content_as_shown(restored, message.parts)) is not None:
            return [restored.model_copy(update={"content": content})]
    written = Context(messages=[message]).to_openai()
    return convert_to_messages({**each, "content": each.get("content") or ""} for each in written)


def _content_as_shown(message: BaseMessage, shown: list[Json]) -> str | list[Any] | None:
    """None if the parts no longer line up with the message's blocks."""
    blocks = _blocks(message)
    if isinstance(message, ToolMessage):
        if isinstance(content := shown[0]["content"], str):
            return message.content if content == message.text else content
        text, *shown = content
        media = [block for block in blocks if text_in(_part(block)) is None]
        return [*([text] if text["text"] else []), *as_shown(media, shown, _part, _text)]
    if isinstance(message, AIMessage) or len(blocks) != len(shown):
        return None
    if isinstance(message.content, str):
        return text_in(shown[0])
    return as_shown(blocks, shown, _part, _text)


def after_memory(memory: str, messages: list[BaseMessage]) -> list[BaseMessage]:
    """The messages, with `memory` as the first block if the user says the first of them."""
    if not (messages and isinstance(first := messages[0], HumanMessage)):
        return [HumanMessage(memory), *messages]
    said = [_text(first.content)] if isinstance(first.content, str) else first.content
    return [first.model_copy(update={"content": [_text(memory), *said]}), *messages[1:]]


def _parts(message: BaseMessage) -> list[Json]:
    if isinstance(message, AIMessage):
        return _reply_parts(message)
    parts = list(map(_part, _blocks(message)))
    if not isinstance(message, ToolMessage):
        return parts
    media = [part for part in parts if text_in(part) is None]
    content = [_text(str(message.text)), *media] if media else str(message.text)
    return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": content}]


def _blocks(message: BaseMessage) -> list[Any]:
    """The blocks of a user's or a tool's message that say or show something."""
    content = message.content or []
    return [block for block in ([content] if isinstance(content, str) else content) if _part(block)]


def _part(block: Any) -> Json:
    """Empty for a block of an unknown kind."""
    match block:
        case str():
            return _text(block)
        case {"type": "image_url"} | {"type": "file", "file": _}:
            return dict(as_json(block))  # Core reads OpenAI's form, so the data is stored once.
    (standard, *_) = as_json(HumanMessage([block]).content_blocks) or [{"type": None}]
    if standard["type"] in ("text", "text-plain") and not standard.get("base64"):
        return _text(standard.get("text", ""))
    if standard["type"] not in (*_MEDIA, "text-plain"):
        return {}
    media_type = standard.get("mime_type") or standard["type"]
    return media_part(media_type, base64=standard.get("base64"), url=standard.get("url"))


def _reply_parts(message: AIMessage) -> list[Json]:
    parts = []
    for block in as_json(message.content_blocks):
        if block["type"] in ("text", "text-plain"):
            parts.append(_text(block.get("text", "")))
        elif block["type"] == "reasoning":
            parts.append({"type": "reasoning", "text": block.get("reasoning", "")})
        elif block["type"] in _MEDIA:
            parts.append({"type": "attachment", "name": block["type"]})
    # One with broken arguments is sent to the provider too, and so needs its result.
    return parts + [
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
        for call in as_json([*message.tool_calls, *message.invalid_tool_calls])
    ]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def as_json(value: Any) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=str)
