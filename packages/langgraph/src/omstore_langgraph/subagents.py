"""Tells whether an agent was called by another one's tool, and so is not talking to the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from omstore import Chat
from omstore.plugin import running_in
from omstore_langgraph.owners import configured

_CALLER: ContextVar[str | None] = ContextVar("omstore_calling_thread", default=None)


@contextmanager
def called_from(chat: Chat) -> Iterator[None]:
    token = _CALLER.set(chat.thread_id)
    try:
        with running_in(chat):
            yield
    finally:
        _CALLER.reset(token)


def calling_thread() -> str | None:
    """The thread of the agent in whose tool the current run is, or None.

    A caller without our middleware shows in the run's namespace, by LangChain's node for tools.
    """
    if caller := _CALLER.get():
        return caller
    parents = (configured("checkpoint_ns") or "").split("|")[:-1]
    if any(each.partition(":")[0] == "tools" for each in parents):
        return configured("thread_id") or ""
    return None
