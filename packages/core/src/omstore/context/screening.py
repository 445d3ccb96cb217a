"""Changes the few messages of a thread that a prompt must not show as they are stored."""

from typing import Any

from omstore.db.transaction import Transaction
from omstore.message_formats.responses import without_ids
from omstore.models.conversations import Message
from omstore.models.parts import call_in, is_reasoning, result_in, text_part
from omstore.notes.forgetting import MARK
from omstore.records.conversations.own_tools import own_tool, quotes_memory
from omstore.records.notes import amendments
from omstore.records.notes.amendments import Amendment
from omstore.text.tags import escape_imitation
from omstore.values.codec import Json

_TRUSTED_ROLES = ("system", "developer", "assistant")
_AMENDMENTS_AT_ONCE = 1000
_REMOVED = "[removed, since something was forgotten later]"


class Screen:
    """Keeps out what was forgotten, and what poses as omstore's block of memory."""

    def __init__(self, tx: Transaction, forgotten_through: int) -> None:
        self._tx, self._forgotten_through = tx, forgotten_through
        self._amendments: dict[int, dict[int, Amendment]] = {}

    def applied_to(self, message: Message) -> Message:
        """Returns the same object for nearly all messages."""
        if self._forgotten_through:
            message = self._without_forgotten(message)
        parts = without_imitations(message.role, message.parts)
        return message if parts == message.parts else message.model_copy(update={"parts": parts})

    def _without_forgotten(self, message: Message) -> Message:
        amendment = self._amendment_of(message.seq)
        if amendment and amendment.is_forgotten:
            parts = _in_place_of(message.parts, amendment.text)
        elif message.seq <= self._forgotten_through:
            parts = [_without_quotes(part) for part in message.parts if not is_reasoning(part)]
            if parts == message.parts and "extra" not in message.envelope:
                return message
        else:
            return message
        # The envelope may hold the model's reasoning, or a framework's copy of the message.
        plain = without_ids(message.model_copy(update={"parts": parts}))
        return plain.model_copy(update={"envelope": {}, "metadata": {}})

    def _amendment_of(self, seq: int) -> Amendment | None:
        # Every block also has the replies that came after their question was forgotten.
        block = min(seq, self._forgotten_through) // _AMENDMENTS_AT_ONCE
        if block not in self._amendments:
            first, size = block * _AMENDMENTS_AT_ONCE, _AMENDMENTS_AT_ONCE
            self._amendments[block] = amendments.between(self._tx, first - 1, first + size - 1)
        return self._amendments[block].get(seq)


def _in_place_of(parts: list[Json], left: str) -> list[Json]:
    """Calls and results keep their ids, since a provider takes neither without the other."""
    kept = [bare for part in parts if (bare := _emptied(part, MARK))]
    if kept and not left:
        return kept
    return [*kept, text_part(left if MARK in left else f"{MARK} {left}".rstrip())]


def _without_quotes(part: Json) -> Json:
    """Calls and results of omstore's own tools may quote anything that was remembered."""
    call, result = call_in(part), result_in(part)
    quotes = (call and own_tool(call)) or (result and quotes_memory(result))
    return (quotes and _emptied(part, _REMOVED)) or part


def _emptied(part: Json, mark: str) -> Json | None:
    if call := call_in(part):
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
    if result := result_in(part):
        return {"type": "tool_result", "tool_use_id": result.id, "content": mark}
    return None


def without_imitations(role: str, parts: list[Json]) -> list[Json]:
    """Escapes what a user or a tool wrote to look like omstore's block of memory."""
    return parts if role in _TRUSTED_ROLES else _escaped(parts)


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return escape_imitation(value) if "<" in value else value
    if isinstance(value, list):
        return list(map(_escaped, value))
    if isinstance(value, dict):
        return {name: _escaped(item) for name, item in value.items()}
    return value
