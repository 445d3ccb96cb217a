"""Narrows the input that the runner has built to what a context shows, and adds the memory.

The runner decides what each agent may see, so nothing is taken from the thread that the input
lacks. Items carry no ids of ours, so each is traced to its message by what it holds.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from omstore import Message
from omstore.plugin import Layout, as_in_context
from omstore_openai_agents.items import Item, to_items, to_message

_CONTENT_FIELDS = ("arguments", "input", "output")


class Traced(NamedTuple):
    item: Item
    source: Message | None
    """None if the item is not stored yet, or if a filter has made or changed it."""


def traced(items: list[Item], stored: Sequence[Message]) -> list[Traced]:
    sources: dict[str, list[Message]] = defaultdict(list)
    for message in stored:
        for item in to_items(message):
            sources[identity(item)].append(message)
    # From the end, so that what was said twice is traced right where it matters.
    end = _stored_until(items, stored)
    found = [sources[identity(item)] for item in items[:end]]
    earlier = [each.pop() if each else None for each in reversed(found)][::-1]
    return list(map(Traced, items, [*earlier, *[None] * (len(items) - end)]))


def _stored_until(items: list[Item], stored: Sequence[Message]) -> int:
    """A request that is not stored yet must not be taken for an earlier one in the same words."""
    last = [identity(item) for message in stored[-1:] for item in to_items(message)][-1:]
    places = (place for place in reversed(range(len(items))) if [identity(items[place])] == last)
    return next(places, len(items) - 1) + 1


def identity(item: Item) -> str:
    """What stays the same when the runner tidies an item to save it or to send it."""
    if item.get("call_id"):
        fields = [item.get(name) for name in ("type", "call_id", *_CONTENT_FIELDS)]
    elif item.get("role") == "assistant":
        fields = ["assistant", to_message(item).text]
    elif "role" in item:
        fields = [item["role"], item.get("content")]
    else:
        fields = [{key: it for key, it in item.items() if key not in ("id", "provider_data")}]
    return json.dumps(fields, sort_keys=True, default=str)


def unsaved(inputs: list[Traced]) -> list[Item]:
    """The items after the last stored one. The runner saves some only after the call."""
    stored = [place for place, each in enumerate(inputs) if each.source]
    return [each.item for each in inputs[stored[-1] + 1 if stored else 0 :]]


def latest_question(items: list[Item]) -> str | None:
    said = (to_message(item).text for item in reversed(items) if item.get("role") == "user")
    return next(filter(None, said), None)


def with_unsaved_fitted(inputs: list[Traced], max_tokens: int | None) -> list[Traced]:
    """A streamed run stores its input only after the hook, so no context has escaped or cut it."""

    def fitted(item: Item) -> Item:
        if item.get("role") != "user":
            return item
        return _as_shown(item, message := to_message(item), as_in_context(message, max_tokens))

    return [each if each.source else Traced(fitted(each.item), None) for each in inputs]


def arranged(inputs: list[Traced], layout: Layout, *, with_memory: bool) -> list[Item]:
    """Unpaired calls stay, since their outputs may be unsaved. So does the latest request."""
    shown = {message.seq: message for message in (*layout.unpaired, *layout.messages)}
    before = dict(layout.before) if with_memory else {}
    changing = before.pop(max(before)) if before else ""
    memory = {layout.messages[place].seq: text for place, text in before.items()}
    requests = [place for place, each in enumerate(inputs) if each.item.get("role") == "user"]
    items: list[Item] = []
    for place, (item, source) in enumerate(inputs):
        is_request = [place] == requests[-1:]
        if source and source.seq in shown:
            item = _as_shown(item, source, shown[source.seq])
        elif source and not is_request:
            continue
        text = memory.pop(source.seq, "") if source else ""
        if is_request:
            # A limit on the history is none on the memory that went with it.
            text, changing = "\n\n".join(filter(None, [text, *memory.values(), changing])), ""
        items += _after_memory(text, item) if text else [item]
    return [{"role": "user", "content": changing}, *items] if changing else items


def _as_shown(item: Item, stored: Message, shown: Message) -> Item:
    """The item as the context has cut, escaped or replaced its content."""
    if shown.parts == stored.parts:
        return item
    place = list(map(identity, to_items(stored))).index(identity(item))
    changed = to_items(shown)[place : place + 1]
    # A context turns an item that it cannot shorten into text.
    if not changed or changed[0].get("type") == "text":
        return {"role": "assistant", "content": shown.text}
    return _in_responses_form(changed[0])


def _in_responses_form(item: Item) -> Item:
    """A file that a context has cut becomes a part of the type `text`, which the API refuses."""
    if item.get("role") != "user" or isinstance(item["content"], str):
        return item
    parts = [it | {"type": "input_text"} if it["type"] == "text" else it for it in item["content"]]
    return {**item, "content": parts}


def _after_memory(memory: str, item: Item) -> list[Item]:
    if item.get("role") != "user":
        return [{"role": "user", "content": memory}, item]
    said = item["content"]
    said = [{"type": "input_text", "text": said}] if isinstance(said, str) else said
    return [{**item, "content": [{"type": "input_text", "text": memory}, *said]}]
