"""The two interfaces of a `Store`, whose methods carry the documentation."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

from omstore.models.conversations import Message, Thread, ThreadObservation
from omstore.models.observations import ObservationalMemoryRecord as Record
from omstore.records.conversations.message_query import Bound


@runtime_checkable
class MemoryStorage(Protocol):
    """Threads and messages."""

    def save_thread(self, thread: Thread) -> Thread:
        """Create the thread or replace its title and metadata, and return it."""

    def get_thread_by_id(self, thread_id: str) -> Thread | None:
        """Returns the thread, or None."""

    def list_threads_by_resource_id(self, resource_id: str) -> list[Thread]:
        """Returns the resource's threads, latest activity first."""

    def update_thread(
        self,
        thread_id: str,
        *,
        title: str | None = ...,
        metadata: Mapping[str, Any] | None = ...,
        om: ThreadObservation | Mapping[str, Any] | None = ...,
    ) -> Thread:
        """Change the given fields and return the thread, or raise `NotFoundError`."""

    def delete_thread(self, thread_id: str) -> bool:
        """Delete it with its messages. Returns False if there was none."""

    def save_messages(self, messages: Iterable[Message]) -> list[Message]:
        """Append messages of one resource, all or none, and return them as stored."""

    def list_messages(
        self,
        *,
        thread_id: str | None = ...,
        resource_id: str | None = ...,
        before: Bound = ...,
        after: Bound = ...,
        limit: int | None = ...,
    ) -> list[Message]:
        """Returns the messages of a thread or of a resource, oldest first."""

    def delete_messages(self, message_ids: Iterable[str], *, thread_id: str) -> int:
        """Delete them and what was derived from them. Returns how many there were."""

    def mark_messages_as_buffering(
        self, message_ids: Iterable[str], *, thread_id: str | None = ...
    ) -> None:
        """Mark the messages that exist as being buffered."""

    def list_buffering_message_ids(self, thread_id: str) -> list[str]:
        """Returns the ids of the pending messages that are being buffered, in order."""


@runtime_checkable
class ObservationalMemoryStorage(Protocol):
    """Generations of notes. `thread_id=` picks a thread's own record."""

    def initialize_observational_memory(
        self, resource_id: str, *, thread_id: str | None = ...
    ) -> Record:
        """Returns the record, which is created if there is none."""

    def get_observational_memory(
        self, resource_id: str, *, thread_id: str | None = ...
    ) -> Record | None:
        """Returns the newest generation, or None."""

    def get_observational_memory_history(
        self, resource_id: str, *, thread_id: str | None = ...
    ) -> list[Record]:
        """Returns every generation, newest first."""

    def clear_observational_memory(self, resource_id: str, *, thread_id: str | None = ...) -> None:
        """Remove every generation and note. The messages stay."""

    def update_active_observations(
        self,
        resource_id: str,
        observations: str,
        token_count: int,
        version: int,
        *,
        thread_id: str | None = ...,
    ) -> bool:
        """Replace the active text. Returns False if `version` is stale."""

    def update_buffered_observations(
        self, resource_id: str, observations: str, *, thread_id: str | None = ...
    ) -> None:
        """Replace the buffered observations."""

    def add_pending_message_tokens(
        self, resource_id: str, thread_id: str, token_count: int
    ) -> None:
        """Add to a thread's count of pending tokens, or subtract from it."""

    def create_reflection_generation(
        self,
        resource_id: str,
        reflected_observations: str,
        version: int,
        *,
        patterns: list[str] | None = ...,
        thread_id: str | None = ...,
    ) -> Record:
        """Start the next generation and return it, or raise `ConflictError`."""

    def update_buffered_reflection(
        self, resource_id: str, reflection: str, *, thread_id: str | None = ...
    ) -> None:
        """Replace the buffered reflection."""

    def set_observing_flag(
        self, resource_id: str, is_observing: bool, *, thread_id: str | None = ...
    ) -> None:
        """Set or clear an advisory flag."""

    def set_reflecting_flag(
        self, resource_id: str, is_reflecting: bool, *, thread_id: str | None = ...
    ) -> None:
        """Set or clear an advisory flag."""
