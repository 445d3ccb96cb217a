"""The hook that puts notes in place of old history before each model call."""

import asyncio
import dataclasses
import inspect
import json
from dataclasses import dataclass
from typing import Any, cast

from agents import RunConfig, TResponseInputItem
from agents.run_config import CallModelData, ModelInputData

from omstore import Chat, count_tokens
from omstore.plugin import Layout, layout_of
from omstore_openai_agents import prompt, replay
from omstore_openai_agents.audience import audience_of
from omstore_openai_agents.items import Item


@dataclass(frozen=True, eq=False)
class InputHook:
    """A `call_model_input_filter`. That of `config` runs afterwards."""

    chat: Chat
    config: RunConfig
    max_tokens: int | None
    recall: bool
    trims_history: bool
    """Whether a limit or a callback chooses where the runner's input starts."""

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        bounded = await asyncio.to_thread(self._bounded, data)
        if (following := self.config.call_model_input_filter) is None:
            return bounded
        result = following(dataclasses.replace(data, model_data=bounded))
        return await result if inspect.isawaitable(result) else result

    def _bounded(self, data: CallModelData[Any]) -> ModelInputData:
        given, instructions = cast(list[Item], data.model_data.input), data.model_data.instructions
        # The runner and filters leave items out, so the input reaches further back than its length.
        inputs = prompt.traced(given, self.chat.messages(limit=2 * len(given) + 100))
        max_tokens = self.max_tokens
        inputs = prompt.with_unsaved_fitted(inputs, max_tokens and max_tokens // 2)
        if (unsaved := prompt.unsaved(inputs)) and max_tokens:
            size = count_tokens(json.dumps(unsaved, ensure_ascii=False, default=str))
            max_tokens -= min(size, max_tokens // 2)
        query = prompt.latest_question(unsaved) if self.recall else ""
        layout = layout_of(
            self.chat.context(system=instructions, max_tokens=max_tokens, query=query)
        )
        with_memory = audience_of(self.chat).includes(
            data.agent, given, self.config, has_all=self._has_all(inputs, layout)
        )
        items = replay.acceptable(prompt.arranged(inputs, layout, with_memory=with_memory), given)
        if len(items) < len(given) or (with_memory and inputs and inputs[0].source):
            items = replay.without_leading_ids(items)  # The history starts at a cut of ours.
        if with_memory:
            instructions = "\n\n".join(filter(None, (instructions, layout.notes))) or None
        return ModelInputData(cast(list[TResponseInputItem], items), instructions)

    def _has_all(self, inputs: list[prompt.Traced], layout: Layout) -> bool:
        seqs = {each.source.seq for each in inputs if each.source}
        start = min(seqs) if seqs and self.trims_history else 0
        # The runner drops reasoning and unanswered calls by itself, but never these.
        needed = (
            it for it in layout.messages if it.seq >= start and (it.text or it.role == "tool")
        )
        return all(message.seq in seqs for message in needed)
