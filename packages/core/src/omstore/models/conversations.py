"""Threads and their messages."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, model_validator

from omstore.models.base import Instant, Model
from omstore.models.parts import text_of, to_parts
from omstore.values.names import new_id, new_message_id
from omstore.values.times import utc_now


class Message(Model):
    """One immutable turn. `text=` or `content=` may be given in place of `parts=`.

    Attributes:
        seq: The place in the resource's order, which the store assigns. 0 before that.
        envelope: What a provider's message held besides its parts, so it comes back exactly.
    """

    id: str = Field(default_factory=new_message_id)
    thread_id: str = ""
    resource_id: str = ""
    seq: int = 0
    role: str
    name: str | None = None
    parts: list[dict[str, Any]] = Field(default_factory=list)
    created_at: Instant = Field(default_factory=utc_now)
    metadata: dict[str, Any] = Field(default_factory=dict)
    envelope: dict[str, Any] = Field(default_factory=dict, repr=False)

    if TYPE_CHECKING:

        def __init__(self, *, role: str, text: str = ..., **fields: Any) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _accept_content(cls, fields: Any) -> Any:
        for shorthand in ("text", "content"):
            if isinstance(fields, dict) and shorthand in fields and "parts" not in fields:
                fields = dict(fields)
                fields["parts"] = to_parts(fields.pop(shorthand))
        return fields

    @property
    def text(self) -> str:
        """The text parts, a line each."""
        return text_of(self.parts)


class ThreadObservation(Model):
    """What the Observer knows about one thread."""

    current_task: str | None = None
    suggested_response: str | None = None
    last_observed_at: Instant | None = None
    last_reflected_at: Instant | None = None


class Thread(Model):
    """One conversation. It belongs to one resource."""

    id: str = Field(default_factory=new_id)
    resource_id: str
    title: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    created_at: Instant = Field(default_factory=utc_now)
    updated_at: Instant = Field(default_factory=utc_now)
    om: ThreadObservation = Field(default_factory=ThreadObservation)
