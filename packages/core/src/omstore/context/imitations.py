"""Keeps what a user or a tool wrote from posing as omstore's block of memory."""

from typing import Any

from omstore.text.tags import escape_imitation
from omstore.values.codec import Json

_TRUSTED_ROLES = ("system", "developer", "assistant")


def without_imitations(role: str, parts: list[Json]) -> list[Json]:
    """The parts of a message as the prompt shows them. They are equal for nearly all messages."""
    return parts if role in _TRUSTED_ROLES else _escaped(parts)


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return escape_imitation(value) if "<" in value else value
    if isinstance(value, list):
        return list(map(_escaped, value))
    if isinstance(value, dict):
        return {name: _escaped(item) for name, item in value.items()}
    return value
