"""The session, and the hook that puts notes in place of old history."""

import asyncio
import dataclasses
import inspect
import json
from typing import Any, cast

from agents import RunConfig, SessionABC, SessionSettings, TResponseInputItem
from agents.run_config import CallModelData, ModelInputData

from omstore import AsyncMemory, Memory, count_tokens
from omstore.aio.memory import synchronous
from omstore_openai_agents import prompt
from omstore_openai_agents.items import Item, to_items, to_message

_ITEMS_IN_A_COMMIT = 1000


class OmstoreSession(SessionABC):
    """The thread `session_id` of a resource. Pass `run_config()` to the runner along with it."""

    def __init__(
        self,
        session_id: str,
        memory: Memory | AsyncMemory,
        *,
        resource_id: str,
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings
        self._chat = synchronous(memory).thread(session_id, resource_id=resource_id)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """The latest `limit` items, or all, oldest first and as they were added."""
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        if limit == 0:
            return []
        if limit is not None and limit < 0:
            limit = None  # As in the SDK's own session.
        messages = await asyncio.to_thread(self._chat.messages, limit=limit)
        items = [item for message in messages for item in to_items(message)]
        return cast(list[TResponseInputItem], items[-limit:] if limit else items)

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Append. Up to 1,000 items are stored atomically."""
        messages = [to_message(dict(item)) for item in items]
        for start in range(0, len(messages), _ITEMS_IN_A_COMMIT):
            await asyncio.to_thread(self._chat.extend, messages[start : start + _ITEMS_IN_A_COMMIT])

    async def pop_item(self) -> TResponseInputItem | None:
        """Delete the last item and give it, atomically."""
        message = await asyncio.to_thread(self._chat.pop)
        items = to_items(message) if message else []
        return cast(TResponseInputItem, items[-1]) if items else None

    async def clear_session(self) -> None:
        """Delete the thread, and the notes that came from it."""
        await asyncio.to_thread(self._chat.delete)

    def run_config(
        self, config: RunConfig | None = None, *, max_tokens: int | None = None
    ) -> RunConfig:
        """A copy of `config` under which the model sees notes in place of old history.

        Args:
            config: Its own `call_model_input_filter` runs afterwards, on the bounded input.
            max_tokens: The limit of the instructions, the notes and the input together.
        """
        config = config or RunConfig()
        following = config.call_model_input_filter

        async def bound_input(data: CallModelData[Any]) -> ModelInputData:
            bounded = await asyncio.to_thread(self._model_input, data.model_data, max_tokens)
            if following is None:
                return bounded
            result = following(dataclasses.replace(data, model_data=bounded))
            return await result if inspect.isawaitable(result) else result

        # The hook supplies the history, so the runner need not read all of it first.
        return dataclasses.replace(
            config, call_model_input_filter=bound_input, session_settings=SessionSettings(limit=0)
        )

    def _model_input(self, given: ModelInputData, max_tokens: int | None) -> ModelInputData:
        unsaved = prompt.unsaved(cast(list[Item], given.input), self._chat.messages(limit=1))
        if unsaved and max_tokens:
            size = count_tokens(json.dumps(unsaved, ensure_ascii=False, default=str))
            max_tokens -= min(size, max_tokens // 2)
        context = self._chat.context(system=given.instructions, max_tokens=max_tokens)
        # A context may shorten an item in a way that the Responses API refuses. So it gives the
        # window, and what lies within is read whole to fall back on.
        stored = context.messages[:1]
        if stored:
            stored += self._chat.messages(after=stored[0])
        items = prompt.acceptable(prompt.history(stored, context.messages) + unsaved)
        instructions = "\n\n".join(filter(None, (given.instructions, context.memory_text)))
        return ModelInputData(cast(list[TResponseInputItem], items), instructions or None)
