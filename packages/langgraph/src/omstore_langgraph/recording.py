"""Adds the messages of an agent's state to its thread, and follows the state back in time."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from omstore import Chat, Message
from omstore.plugin import add_new, inherit_privacy, take_back
from omstore_langgraph.messages import id_of, to_message
from omstore_langgraph.subagents import calling_thread

_HISTORY = "langgraph_history"
"""The field of an envelope that tells which checkpointed history a message was recorded from."""
_PAGE = 50


class Recorder:
    """Lasts for one run, since it is the handle on the thread that notices an erasure."""

    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self._last_id: str | None = None

    def record(self, state: Mapping[str, Any]) -> None:
        """Store the messages after the last recorded one, even if that has been deleted since."""
        messages = [each for each in state["messages"] if not isinstance(each, SystemMessage)]
        history, run_ended_at = _history_of(messages), state.get("omstore_recorded")
        latest = self.chat.messages(limit=1)
        if self._last_id is None:
            inherit_privacy(self.chat)
            if abandoned := self._abandoned(latest, messages, history, run_ended_at):
                take_back(self.chat, abandoned)
                # The state's own branch may have been abandoned earlier, and is then not stored.
                latest, run_ended_at = self.chat.messages(limit=1), None
        recorded = {self._last_id, run_ended_at, *(message.id for message in latest)}
        new = []
        for message in reversed(messages):
            if id_of(message) in recorded:
                break
            new.append(_to_message(message, history))
        add_new(self.chat, new[::-1])
        self._last_id = id_of(messages[-1]) if messages else None

    def _abandoned(
        self,
        page: list[Message],
        messages: Sequence[BaseMessage],
        history: str | None,
        run_ended_at: str | None,
    ) -> list[str]:
        """The ids of the thread's last messages, if they came after the checkpoint of this state.

        Messages that were only trimmed from the state are before `run_ended_at`, and so stay.
        """
        in_state = {id_of(message): message for message in messages}
        abandoned: list[str] = []
        while page and history:
            for stored in reversed(page):
                own = in_state.get(stored.id)
                is_shared = own is not None and _to_message(own, history).parts == stored.parts
                is_foreign = stored.envelope.get(_HISTORY) != history
                if is_shared or is_foreign or stored.id == run_ended_at:
                    return abandoned
                abandoned.append(stored.id)
            page = self.chat.messages(before=page[0], limit=_PAGE)
        return abandoned


def _history_of(messages: Sequence[BaseMessage]) -> str | None:
    """All branches of a history start with the same message.

    None unless the state is the checkpointed one of a whole graph, since any other holds only what
    its run was given.
    """
    run = get_config().get("configurable", {})
    is_whole = run.get(CONFIG_KEY_CHECKPOINTER) and "|" not in run.get("checkpoint_ns", "")
    return id_of(messages[0]) if is_whole and messages else None


def _to_message(message: BaseMessage, history: str | None) -> Message:
    # A sub-agent's task is written by its caller, and must not pass for the user's words.
    stored = to_message(message, "user" if calling_thread() is None else "developer")
    if history is None:
        return stored
    return stored.model_copy(update={"envelope": stored.envelope | {_HISTORY: history}})
