"""Adds a run's messages to its thread, each once."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse

from omstore import Chat
from omstore.plugin import add_new, digest, inherit_privacy
from omstore_pydantic_ai.messages import id_of, is_conversation, pieces, to_message


class Recorder:
    """Lasts for one run, since it is the handle on the thread that notices an erasure."""

    def __init__(self, chat: Chat, tenant: str | None) -> None:
        self.chat = chat
        self._mark = f"omstore_{digest(ascii([tenant, chat.resource_id, chat.thread_id]))}"
        self._last_id: str | None = None

    def record(self, messages: Sequence[ModelMessage]) -> None:
        """Store what follows the last recorded piece, even if that has been deleted since."""
        if self._last_id is None:
            inherit_privacy(self.chat)
        recorded = {self._last_id, *(message.id for message in self.chat.messages(limit=1))}
        recorded |= {(message.metadata or {}).get(self._mark) for message in messages}
        # A suspended response comes again, completed.
        finished = [
            piece
            for piece in filter(is_conversation, pieces(messages))
            if not (isinstance(piece, ModelResponse) and piece.state == "suspended")
        ]
        new = []
        for piece in reversed(finished):
            if id_of(piece) in recorded:
                break
            new.append(to_message(piece))
        add_new(self.chat, new[::-1])
        self._last_id = id_of(finished[-1]) if finished else None

    def mark(self, last: ModelMessage) -> None:
        """Note in a run's last message how far it was recorded, for when it is passed again."""
        last.metadata = {**(last.metadata or {}), self._mark: self._last_id}
