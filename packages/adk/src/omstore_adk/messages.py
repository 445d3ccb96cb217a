"""ADK's events as omstore's messages. The session has the exact event, so these only go one way."""

import base64
import json
from datetime import UTC, datetime
from typing import Any

from google.adk.events import Event
from google.genai import types
from pydantic_core import to_jsonable_python

from omstore import Message
from omstore.plugin import media_part
from omstore_adk.users import name_of

Json = dict[str, Any]


def message_id(event_id: str) -> str:
    return f"adk-{name_of(event_id)}"


def parts_in(event: Event) -> list[types.Part]:
    return event.content.parts or [] if event.content else []


def to_message(event: Event, app_name: str) -> Message | None:
    """None if the event says nothing, as one that only changes the state."""
    if not (parts := list(filter(None, map(to_part, parts_in(event))))):
        return None
    kinds = {part["type"] for part in parts}
    if event.author == "user" and kinds != {"tool_result"}:
        role = "user"
    else:
        role = "tool" if "tool_result" in kinds else "assistant"
    return Message(
        id=message_id(event.id),
        role=role,
        parts=parts,
        created_at=datetime.fromtimestamp(event.timestamp, UTC),
        metadata={
            "adk_app": app_name,
            "adk_event": event.id,
            "adk_author": event.author,
            "adk_has_text": "text" in kinds,
        },
    )


def to_part(part: types.Part) -> Json | None:
    if part.text:
        return {"type": "reasoning" if part.thought else "text", "text": part.text}
    if call := part.function_call:
        id, name = call.id or f"call_{call.name}", call.name or ""
        return {"type": "tool_use", "id": id, "name": name, "input": _as_json(call.args or {})}
    if result := part.function_response:
        content = json.dumps(_as_json(result.response), ensure_ascii=False)
        id = result.id or f"call_{result.name}"
        return {"type": "tool_result", "tool_use_id": id, "content": content}
    if blob := part.inline_data:
        return media_part(blob.mime_type or "", base64=base64.b64encode(blob.data or b"").decode())
    if file := part.file_data:
        return media_part(file.mime_type or "", url=file.file_uri)
    if part.executable_code:
        return {"type": "text", "text": f"[ran code] {part.executable_code.code}"}
    if part.code_execution_result:
        return {"type": "text", "text": f"[code result] {part.code_execution_result.output}"}
    return None


def _as_json(value: Any) -> Any:
    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=str)
