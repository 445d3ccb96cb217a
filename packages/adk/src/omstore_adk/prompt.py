"""Narrows the contents that ADK has built to those that a context shows.

ADK decides what each agent of a team may see, and in which form, so its contents are never replaced
by the thread's. They carry no ids, so each part is traced to its event by what it holds.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from google.adk.events import Event
from google.genai import types

from omstore import Message
from omstore.plugin import Layout, text_in
from omstore_adk.messages import Json, message_id, parts_in, to_part

_NOT_CONTENT = ("reasoning", "tool_use", "tool_result")


class _Source(NamedTuple):
    message_id: str
    part: Json
    siblings: list[Json]
    """All of the stored message's parts."""


class _Traced(NamedTuple):
    content: types.Content
    sources: list[_Source | None]
    """For each part. None for what ADK wrote: an instruction, or another agent's words, quoted."""

    @property
    def message_ids(self) -> set[str]:
        return {source.message_id for source in self.sources if source}


def bounded(
    contents: Sequence[types.Content], events: Sequence[Event], layout: Layout
) -> list[types.Content]:
    shown = {message.id: message for message in (*layout.messages, *layout.unpaired)}
    before = {
        layout.messages[place].id if layout.messages else "": text
        for place, text in layout.before.items()
    }
    result: list[types.Content] = []
    for traced in _kept(_traced(contents, events), shown):
        pairs = zip(traced.content.parts or (), traced.sources, strict=True)
        parts = [_as_shown(part, source, shown) for part, source in pairs]
        memory = [types.Part(text=before.pop(id)) for id in traced.message_ids & before.keys()]
        if memory and (traced.content.role != "user" or _answers(traced.content)):
            result.append(types.Content(role="user", parts=memory))
            memory = []
        result.append(traced.content.model_copy(update={"parts": memory + parts}))
    # This agent does not see the messages that the rest would go with.
    opening = [types.Part(text=text) for text in before.values()]
    if not opening and result and result[0].role == "model":
        opening = [types.Part(text="(continued)")]  # Some providers want the user first.
    return [types.Content(role="user", parts=opening), *result] if opening else result


def _traced(contents: Sequence[types.Content], events: Sequence[Event]) -> list[_Traced]:
    sources: dict[str, list[_Source]] = defaultdict(list)
    for event in events:
        stored = [(part, own) for part in parts_in(event) if (own := to_part(part))]
        id, siblings = message_id(event.id), [own for _, own in stored]
        for part, own in stored:
            sources[_identity(part)].append(_Source(id, own, siblings))
    traced = []
    # From the end, so that what was said twice is traced right where it matters.
    for content in reversed(contents):
        found = [sources[_identity(part)] for part in reversed(content.parts or ())]
        traced.append(_Traced(content, [each.pop() if each else None for each in found][::-1]))
    return traced[::-1]


def _identity(part: types.Part) -> str:
    """Without the ids of calls, which ADK removes for some models."""
    own = to_part(part) or {}
    return json.dumps(
        {key: value for key, value in own.items() if key not in ("id", "tool_use_id")}
    )


def _kept(contents: list[_Traced], shown: dict[str, Message]) -> list[_Traced]:
    """Results stay or go with their calls, and what ADK wrote with the message that follows it."""
    groups: list[list[_Traced]] = []
    for each in contents:
        follows_adks = groups and not any(it.message_ids for it in groups[-1]) and len(groups) > 1
        if groups and (_answers(each.content) or follows_adks):
            groups[-1].append(each)
        else:
            groups.append([each])
    kept = []
    for group in groups:
        ids = set().union(*(each.message_ids for each in group))
        if not ids or ids & shown.keys():
            kept += group
    return kept


def _answers(content: types.Content) -> bool:
    return any(part.function_response for part in content.parts or ())


def _as_shown(part: types.Part, source: _Source | None, shown: dict[str, Message]) -> types.Part:
    """The part as the context has cut, escaped or replaced it."""
    if source is None or source.message_id not in shown or part.thought:
        return part
    parts = shown[source.message_id].parts
    if source.part in parts and source.part["type"] in _NOT_CONTENT:
        return part
    for each in parts:
        if (result := part.function_response) and each.get("tool_use_id") == source.part[
            "tool_use_id"
        ]:
            result = result.model_copy(update={"response": {"result": each["content"]}})
            return part.model_copy(update={"function_response": result})
        if (call := part.function_call) and each.get("id") == source.part["id"]:
            call = call.model_copy(update={"args": each["input"]})
            return part.model_copy(update={"function_call": call})
    for own, each in zip(_content(source.siblings), _content(parts), strict=False):
        if own is source.part and (text := text_in(each)) and text != text_in(own):
            return part.model_copy(update={"text": text}) if part.text else types.Part(text=text)
    return part


def _content(parts: list[Json]) -> list[Json]:
    """The parts that a context may change, but never drops."""
    return [part for part in parts if part["type"] not in _NOT_CONTENT]
