"""Writes messages for Anthropic's Messages API."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from omstore.models.conversations import Message
from omstore.models.parts import (
    ToolCall,
    call_in,
    describe,
    is_plain_text,
    result_in,
    text_in,
    text_part,
)
from omstore.values.codec import Json, encode
from omstore.values.names import digest
from omstore.wire.envelopes import extra_in

_OPENAI_FIELDS = frozenset(
    "refusal annotations audio function_call tool_calls reasoning reasoning_content weight".split()
)
_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)
_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")


def to_anthropic(system: str, messages: Iterable[Message]) -> Json:
    instructions = [system] if system else []
    written: list[Json] = []
    after_results = False
    ids = _CallIds()
    for message in messages:
        if message.role in ("system", "developer"):
            instructions.append(message.text)
            continue
        blocks = [ids.distinct(block) for part in message.parts if (block := _block(part))]
        if not blocks:
            continue
        if message.role == "tool" and after_results:
            # The results of parallel calls must share one turn.
            written[-1]["content"] += blocks
            continue
        after_results = message.role == "tool" and not is_plain_text(blocks)
        as_text = is_plain_text(blocks) and message.envelope.get("content") != "list"
        extra = extra_in(message)
        written.append(
            {
                "role": "assistant" if message.role == "assistant" else "user",
                "content": blocks[0]["text"] if as_text else blocks,
                **{key: value for key, value in extra.items() if key not in _OPENAI_FIELDS},
            }
        )
    if written and written[0]["role"] == "assistant":
        written.insert(0, {"role": "user", "content": "(continued)"})
    return {"system": "\n\n".join(instructions), "messages": written}


class _CallIds:
    """The API refuses an id that another call has used."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._unanswered: dict[str, list[str]] = defaultdict(list)

    def distinct(self, block: Json) -> Json:
        if call := call_in(block):
            id = call.id
            while self._uses[id]:
                self._uses[call.id] += 1
                id = f"{call.id}_{self._uses[call.id]}"
            self._uses[id] = 1
            self._unanswered[call.id].append(id)
            return {**block, "id": id}
        if (result := result_in(block)) and (waiting := self._unanswered[result.id]):
            return {**block, "tool_use_id": waiting.pop(0)}
        return block


def _block(part: Json) -> Json | None:
    if (text := text_in(part)) is not None:
        # The API refuses an empty text block.
        return None if not text.strip() else part if part["type"] == "text" else text_part(text)
    if (call := call_in(part)) and part.get("type") != "tool_use":
        return {"type": "tool_use", "id": _id(call.id), "name": call.name, "input": _input(call)}
    if result := result_in(part):
        native = part if part["type"] == "tool_result" else {"content": result.text}
        return {**native, "type": "tool_result", "tool_use_id": _id(result.id)}
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)}} | {
            "type": "input_image",
            "image_url": str(url),
        }:
            return {"type": "image", "source": _image_source(url)}
        case {"type": "input_audio" | "file" | "input_file" | "attachment"}:
            return text_part(describe([part]))
        case {"type": "refusal", "refusal": str(refusal)}:
            return text_part(refusal)
        case {"type": "reasoning"}:
            return None
    return part


def _id(call_id: str) -> str:
    return call_id if _CALL_ID.fullmatch(call_id) else f"call_{digest(ascii(call_id))}"


def _input(call: ToolCall) -> Any:
    try:
        arguments = json.loads(call.arguments_text or "{}")
        encode(arguments)  # Python reads NaN and 1e999, which no request can hold.
    except (ValueError, RecursionError):
        arguments = call.arguments
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def _image_source(url: str) -> Json:
    if inline := _DATA_URL.fullmatch(url):
        return {"type": "base64", "media_type": inline[1], "data": inline[2]}
    return {"type": "url", "url": url}
