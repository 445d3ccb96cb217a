"""Reads OpenAI and Anthropic messages, keeping in the envelope what it takes to give them back."""

from collections.abc import Mapping
from typing import Any

from omstore.errors import InvalidInputError, LimitError
from omstore.models.conversations import Message
from omstore.models.parts import call_in, is_plain_text, to_parts
from omstore.values.codec import MAX_DEPTH, Json, check_object

# What a provider says about its reply. It refuses these fields in a request.
_RESPONSE_FIELDS = frozenset(
    """id type model stop_reason stop_sequence stop_details usage container context_management
    status""".split()
)


def plain(value: Any, depth: int = 0) -> Any:
    """`value` with the SDKs' objects in it turned into the JSON that they came from."""
    if isinstance(value, str):
        return value
    if depth > MAX_DEPTH + 4:
        raise LimitError(f"The value is nested more than {MAX_DEPTH} deep, or contains itself.")
    if isinstance(value, Mapping):
        return {key: plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item, depth + 1) for item in value]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return value


def read_message(given: Any) -> Message:
    if isinstance(given, Message):
        return given
    fields = plain(given)
    if not (isinstance(fields, dict) and isinstance(fields.get("role"), str)):
        raise InvalidInputError(
            'A message is a Message, a dict such as {"role": "user", "content": "..."}, or an '
            f"SDK's message object. This {type(given).__name__} has no role."
        )
    role = fields.pop("role")
    name = fields.pop("name") if isinstance(fields.get("name"), str) else None
    parts, shape = _take_parts(fields, role)
    check_object(fields, "The message")
    envelope = {
        "content": shape,
        "response": {key: fields.pop(key) for key in list(fields) if key in _RESPONSE_FIELDS},
        "extra": fields,
    }
    envelope = {key: value for key, value in envelope.items() if value}
    return Message(role=role, name=name, parts=parts, envelope=envelope)


def _take_parts(fields: Json, role: str) -> tuple[list[Json], str | None]:
    if role == "tool" and isinstance(fields.get("tool_call_id"), str):
        result = {"type": "tool_result", "tool_use_id": fields.pop("tool_call_id")}
        if "content" in fields:
            result["content"] = fields.pop("content")
        return [result], None
    shape = None if "content" in fields else "absent"
    content = fields.pop("content", None)
    parts = [] if content is None else to_parts(content)
    if isinstance(content, list) and (not parts or is_plain_text(parts)):
        shape = "list"
    if calls := fields.get("tool_calls"):
        if not (isinstance(calls, list) and all(isinstance(c, dict) and call_in(c) for c in calls)):
            raise InvalidInputError("tool_calls must be a list, each with an id and a name.")
        parts += fields.pop("tool_calls")
    return parts, shape
