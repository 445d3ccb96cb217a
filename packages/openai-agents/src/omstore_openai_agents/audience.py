"""Tells which of a run's agents may be given the memory.

Notes and recalled messages repeat the conversation. So they go only to an agent from which the
runner hides none of it: not to one behind a handoff's `input_filter`, nor to one that runs as a
tool. Both call the same hook as the first agent, and the SDK does not tell the hook which is which.
"""

from contextvars import ContextVar
from typing import Any

from agents import Agent, Handoff, RunConfig

from omstore import Chat
from omstore_openai_agents.items import Item
from omstore_openai_agents.prompt import identity


class Audience:
    """Follows one run from agent to agent."""

    def __init__(self, chat: Chat, *, is_resumed: bool = False) -> None:
        self.chat, self._is_resumed = chat, is_resumed
        self._agent: Agent[Any] | None = None
        self._opening: list[str] = []
        self._is_filtered = False

    def includes(
        self, agent: Agent[Any], items: list[Item], config: RunConfig, *, has_all: bool
    ) -> bool:
        """`has_all` is whether the items hold all of the thread that a context shows."""
        said = [identity(item) for item in items if "role" in item]
        continues = said[: len(self._opening)] == self._opening
        if self._agent is None:
            is_included = has_all or not self._is_resumed
        elif agent is self._agent:
            is_included = continues or has_all
        elif (handoff := _handoff(self._agent, agent)) is None:
            is_included = False
        else:
            self._is_filtered |= _filters(handoff, config)
            is_included = not self._is_filtered and (continues or _nests(handoff, config))
        if is_included and (agent is not self._agent or not continues):
            self._agent, self._opening = agent, said
        return is_included


_CURRENT: ContextVar[Audience | None] = ContextVar("omstore_audience", default=None)


def start_run(chat: Chat) -> None:
    """Call it in the runner's own task, from which the tasks of its turns inherit the context."""
    _CURRENT.set(Audience(chat))


def audience_of(chat: Chat) -> Audience:
    """A run that resumes from a saved state reads no history, so its start goes unseen."""
    current = _CURRENT.get()
    ids = chat.resource_id, chat.thread_id
    if current and (current.chat.resource_id, current.chat.thread_id) == ids:
        return current
    return Audience(chat, is_resumed=True)


def _handoff(source: Agent[Any], target: Agent[Any]) -> Agent[Any] | Handoff[Any, Any] | None:
    for each in source.handoffs:
        if each is target or (isinstance(each, Handoff) and each.agent_name == target.name):
            return each
    return None


def _filters(handoff: Agent[Any] | Handoff[Any, Any], config: RunConfig) -> bool:
    if getattr(handoff, "input_filter", None) or config.handoff_input_filter:
        return True
    return _nests(handoff, config) and config.handoff_history_mapper is not None


def _nests(handoff: Agent[Any] | Handoff[Any, Any], config: RunConfig) -> bool:
    """Whether the runner folds the history into one message, which hides none of it."""
    own: bool | None = getattr(handoff, "nest_handoff_history", None)
    return config.nest_handoff_history if own is None else own
