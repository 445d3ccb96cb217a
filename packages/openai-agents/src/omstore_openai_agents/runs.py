"""Finds the session of the run in which a tool is called."""

import weakref
from typing import Any

from agents import RunContextWrapper

from omstore import Chat
from omstore_openai_agents.hook import InputHook

# A tool gets a context of its own. Only `usage` is the same object as in the session's context,
# also for the tools of an agent that runs as a tool.
_BY_USAGE: dict[int, list[Chat]] = {}


def note_session(run: RunContextWrapper[Any] | None, chat: Chat) -> None:
    if run is None:
        return
    if (key := id(run.usage)) not in _BY_USAGE:
        _BY_USAGE[key] = []
        weakref.finalize(run.usage, _BY_USAGE.pop, key)
    if chat not in _BY_USAGE[key]:
        _BY_USAGE[key].append(chat)


def threads_of(run: RunContextWrapper[Any]) -> list[Chat]:
    """A resumed run calls an approved tool before it uses its session, but has its hook."""
    hook = getattr(getattr(run, "run_config", None), "call_model_input_filter", None)
    chats = _BY_USAGE.get(id(run.usage), [])
    return [hook.chat, *chats] if isinstance(hook, InputHook) else list(chats)
