"""Writes messages for OpenAI's Chat Completions."""

import re
from collections.abc import Iterable, Iterator

from omstore.models.conversations import Message
from omstore.models.parts import (
    call_in,
    describe,
    is_plain_text,
    result_in,
    text_in,
    text_part,
    to_parts,
)
from omstore.values.codec import Json
from omstore.wire.envelopes import extra_in

_REASONING = ("thinking", "redacted_thinking", "reasoning")
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_NOT_IN_A_NAME = re.compile(r"[\s<|\\/>]")


def to_openai(system: str, messages: Iterable[Message]) -> list[Json]:
    written: list[Json] = [{"role": "system", "content": system}] if system else []
    for each in (each for message in messages for each in _write(message)):
        last = written[-1] if written else {}
        if last.get("tool_calls") and each["role"] == "assistant":
            last["tool_calls"] += each.get("tool_calls") or []  # Only results may follow a call.
            if each.get("content"):
                last["content"] = to_parts(last.get("content") or []) + to_parts(each["content"])
        else:
            written.append(each)
    return written


def _write(message: Message) -> Iterator[Json]:
    content: list[Json] = []
    calls: list[Json] = []
    results: list[Json] = []
    for part in message.parts:
        if result := result_in(part):
            results.append({"role": "tool", "tool_call_id": result.id})
            if message.role != "tool":
                results[-1]["content"] = result.text
            elif result.field in part:
                results[-1]["content"] = result.content
        elif call := call_in(part):
            function = {"name": call.name, "arguments": call.arguments_text}
            native = "function" in part or "custom" in part
            calls.append(
                part if native else {"id": call.id, "type": "function", "function": function}
            )
        elif part.get("type") not in _REASONING:
            content.append(_content_part(part))

    name = {"name": _NOT_IN_A_NAME.sub("_", message.name)} if message.name else {}
    extra = name | extra_in(message)
    yield from (result | extra if message.role == "tool" else result for result in results)
    if message.parts and not (content or calls):
        return
    # A result without a call id can only be shown as something that was said.
    role = message.role if message.role in _ROLES and message.role != "tool" else "user"
    written: Json = {"role": role}
    shape = message.envelope.get("content")
    if shape == "list":
        written["content"] = content
    elif shape != "absent":
        written["content"] = content[0]["text"] if is_plain_text(content) else content or None
    yield written | ({"tool_calls": calls} if calls else {}) | extra


def _content_part(part: Json) -> Json:
    if (text := text_in(part)) is not None:
        foreign = part["type"] != "text" or part.keys() & {"citations", "cache_control"}
        return text_part(text) if foreign else part
    match part:
        case {"type": "image", "source": {"media_type": media_type, "data": data}}:
            return {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{data}"}}
        case {"type": "image", "source": {"url": url}} | {"type": "input_image", "image_url": url}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "document" | "attachment"}:
            return text_part(describe([part]) or "[document]")
    return part
