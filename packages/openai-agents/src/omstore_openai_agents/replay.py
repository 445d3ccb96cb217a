"""Tidies stored items for the API, as the runner does with history that it reads itself."""

from typing import Any

from omstore_openai_agents.items import Item, is_output

# The calls that the API refuses without their output. It runs the others itself.
_ANSWERED_BY_THE_CLIENT = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "tool_search_call",
    "program",
)


def acceptable(items: list[Item], run: list[Item]) -> list[Item]:
    """Without the halves of pairs that the start of the window or a failed run has left.

    The calls among the `run`'s own items stay, since the runner has chosen to send them.
    """
    settled = {item.get("call_id") for item in items if is_output(item)}
    settled |= {item["call_id"] for item in run if "call_id" in item}
    settled |= set(filter(None, map(_program_of, run)))
    programs = {item.get("call_id") for item in items if item.get("type") == "program"}
    abandoned = programs - settled
    called = {item.get("call_id") for item in items if not is_output(item)}
    kept: list[Item] = []
    leads_to_output = False
    for place, item in reversed(list(enumerate(items))):
        if item.get("type") == "reasoning":
            # A response may end in reasoning while it waits for an async call.
            keep = leads_to_output or (place > 0 and _is_async(items[place - 1]))
        elif _program_of(item) in abandoned:
            keep = leads_to_output = False
        elif is_output(item):
            keep, leads_to_output = item.get("call_id") in called, False
        else:
            keep = not _needs_output(item) or item.get("call_id") in settled
            leads_to_output = keep and item.get("role", "assistant") == "assistant"
        if keep:
            kept.append({key: value for key, value in item.items() if _is_for_the_api(key)})
    return kept[::-1]


def _needs_output(item: Item) -> bool:
    if item.get("type") == "shell_call" and _program_of(item):
        return item.get("status") not in (None, "in_progress")
    return item.get("type") in _ANSWERED_BY_THE_CLIENT and not _is_async(item)


def _is_async(item: Item) -> bool:
    """Whether it is a complete call whose output may come in a later turn."""
    return (
        item.get("type") in ("function_call", "custom_tool_call")
        and item.get("async") is True
        and item.get("status") in (None, "completed")
        and bool(item.get("call_id"))
    )


def _program_of(item: Item) -> Any:
    match item:
        case {"caller": {"type": "program", "caller_id": str(call_id)}}:
            return call_id
    return None


def _is_for_the_api(field: str) -> bool:
    return field != "created_by" and not field.startswith("_agents_")


def without_leading_ids(items: list[Item]) -> list[Item]:
    """Given an item's id, the API demands the reasoning before it, which may be cut off."""
    for place, item in enumerate(items):
        if item.get("type") == "reasoning" or item.get("role", "assistant") != "assistant":
            break
        if item.get("type") in ("message", "function_call"):
            items[place] = _without_id(item)
    return items


def _without_id(item: Item) -> Item:
    return {key: value for key, value in item.items() if key != "id"}
