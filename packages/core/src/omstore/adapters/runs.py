"""Tells a tool, and an agent that it calls, in which threads they are running."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from omstore.chat import Chat
from omstore.errors import ConflictError
from omstore.tools.history import History

_THREADS: ContextVar[tuple[Chat, ...]] = ContextVar("omstore_threads", default=())


@contextmanager
def running_in(*chats: Chat) -> Iterator[None]:
    """Wrap an agent's tool calls in this, so that `RunScope.tools` knows their thread.

    Several threads are given from the outermost agent's to the innermost's.
    """
    token = _THREADS.set((*_THREADS.get(), *chats))
    try:
        yield
    finally:
        _THREADS.reset(token)


def running_threads() -> tuple[Chat, ...]:
    return _THREADS.get()


def history_of(chat: Chat) -> History:
    return History(chat._resource, chat.thread_id, chat._searcher)


def runs_in_private() -> bool:
    """Returns whether any thread that `running_in` has named is private."""
    return any(history_of(chat).is_private() for chat in running_threads())


def inherit_privacy(chat: Chat) -> None:
    """Create the thread as a private one, if its agent was called from a private thread."""
    if runs_in_private():
        with suppress(ConflictError):  # It exists, and the application has chosen its privacy.
            chat.create(remember=False)
