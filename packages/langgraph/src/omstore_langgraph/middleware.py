"""Records an agent's turns, and gives its model the bounded context."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, NotRequired, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AnyMessage, SystemMessage
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.runtime import Runtime

from omstore import AsyncMemory, Chat, ConfigError, ConflictError, Memory
from omstore.aio.memory import synchronous
from omstore_langgraph.messages import from_message, id_of, starting_with_the_user, to_message

Name = str | Callable[[Runtime[Any]], str] | None

_MESSAGES_IN_A_COMMIT = 1000


class _State(AgentState[Any]):
    omstore_chat: NotRequired[Annotated[Chat, UntrackedValue, PrivateStateAttr]]
    """One handle for a whole run, since it is the handle that notices an erasure."""
    omstore_recorded: NotRequired[Annotated[str, PrivateStateAttr]]
    """Where the last run ended, so that a checkpoint cannot bring deleted messages back."""


class OmstoreMiddleware(AgentMiddleware[_State, Any, Any]):
    """Memory for `create_agent`, with or without a checkpointer. List it first.

    Args:
        resource_id: Whom the agent remembers, or a function of the runtime that tells. None
            reads `resource_id` from the run's `configurable`.
        thread_id: Likewise, for the conversation.
        max_tokens: The limit of the system prompt, the notes and the messages together.
    """

    state_schema = _State

    def __init__(
        self,
        memory: Memory | AsyncMemory,
        *,
        resource_id: Name = None,
        thread_id: Name = None,
        max_tokens: int | None = None,
    ) -> None:
        self._memory = synchronous(memory)
        self._resource_id, self._thread_id = resource_id, thread_id
        self._max_tokens = max_tokens

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return {"omstore_chat": self._chat({}, runtime)}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._bounded(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._bounded, request))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        _record(self._chat(state, runtime), state)
        return {"omstore_recorded": id_of(state["messages"][-1])} if state["messages"] else None

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any] | None:
        return await asyncio.to_thread(self.after_agent, state, runtime)

    def _chat(self, state: Mapping[str, Any], runtime: Runtime[Any]) -> Chat:
        """A run that resumes from a checkpoint has no handle in its state."""
        return state.get("omstore_chat") or self._memory.thread(
            _resolve(self._thread_id, "thread_id", runtime),
            resource_id=_resolve(self._resource_id, "resource_id", runtime),
        )

    def _bounded(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        # A reply is recorded only here or at the end, once other middleware has had its say.
        _record(chat := self._chat(request.state, request.runtime), request.state)
        standing = [each for each in request.messages if isinstance(each, SystemMessage)]
        system = "\n\n".join(each.text for each in (request.system_message, *standing) if each)
        context = chat.context(system=system, max_tokens=self._max_tokens)
        messages = [each for message in context.messages for each in from_message(message)]
        return request.override(
            system_message=_with_notes(request.system_message, context.memory_text),
            messages=cast(list[AnyMessage], [*standing, *starting_with_the_user(messages)]),
        )


def _resolve(given: Name, name: str, runtime: Runtime[Any]) -> str:
    if given is not None:
        return given(runtime) if callable(given) else given
    if (configured := get_config().get("configurable", {}).get(name)) is None:
        raise ConfigError(
            f"OmstoreMiddleware needs a {name}. Pass it one, or run the agent with "
            f'config={{"configurable": {{"{name}": ...}}}}.'
        )
    return str(configured)


def _record(chat: Chat, state: Mapping[str, Any]) -> None:
    """Stores those after the last stored one. A checkpointer brings the earlier ones again."""
    latest = {state.get("omstore_recorded"), *(message.id for message in chat.messages(limit=1))}
    new = []
    for message in reversed(state["messages"]):
        if id_of(message) in latest:
            break
        if not isinstance(message, SystemMessage):
            new.append(to_message(message))
    new.reverse()
    for start in range(0, len(new), _MESSAGES_IN_A_COMMIT):
        some = new[start : start + _MESSAGES_IN_A_COMMIT]
        try:
            chat.extend(some)
        except ConflictError:
            if not chat.messages(limit=1):  # The resource was erased during the run.
                raise
            # One was edited in the state after it was stored. The stored one stands.
            for each in some:
                with suppress(ConflictError):
                    chat.extend([each])


def _with_notes(system: SystemMessage | None, notes: str) -> SystemMessage | None:
    if not notes:
        return system
    if system is None:
        return SystemMessage(notes)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{notes}"})
    # Blocks may carry cache markers, so they stay as they are.
    blocks = [*system.content, {"type": "text", "text": notes}]
    return system.model_copy(update={"content": blocks})
