"""Claude's data export. Where a conversation branches, the newest branch is imported."""

import re
from collections.abc import Iterator
from typing import Any

from omstore.models.parts import text_of, text_part
from omstore.transfer.conversation import (
    Conversation,
    RawMessage,
    a_flag,
    a_list,
    a_role,
    a_text,
    a_time,
    an_object,
    branch_to,
    revised,
    split_at_results,
)
from omstore.values.codec import Json

_PLACEHOLDER = re.compile(
    r"(?:```\n?)?This block is not supported on your current device yet\.(?:\n?```)?"
)
_HARNESS_BLOCKS = ("injected_prompt_block", "token_budget")


def read(record: Json) -> Conversation:
    conversation = Conversation(
        "claude",
        id=a_text(record.get("uuid"), "uuid") or None,
        title=a_text(record.get("name"), "name") or None,
        created_at=a_time(record.get("created_at")),
        user=user_of(record),
        remember=not a_flag(record.get("is_temporary"), "is_temporary"),  # An incognito chat.
    )
    raws = list(enumerate(a_list(record["chat_messages"], "chat_messages"), 1))
    shown = _newest_branch(raws)
    conversation.skipped["messages on other branches"] += len(raws) - len(shown)
    for number, raw in shown:
        conversation.read(f"message {number}", _messages, conversation, number, raw)
    return conversation


def user_of(record: Json) -> str | None:
    """An organization's export holds the conversations of all its accounts."""
    account = record.get("account")
    return a_text(account.get("uuid") if isinstance(account, dict) else account, "account") or None


def _newest_branch(raws: list[tuple[int, Any]]) -> list[tuple[int, Any]]:
    if not (raws and all(isinstance(raw, dict) and raw.get("uuid") for _, raw in raws)):
        return raws
    by_id = {a_text(raw["uuid"], "uuid"): (number, raw) for number, raw in raws}
    parents = {
        id: a_text(raw.get("parent_message_uuid"), "A parent") or None
        for id, (_, raw) in by_id.items()
    }
    if not by_id.keys() & parents.values():
        return raws

    def age(id: str) -> tuple[float, int]:
        at = a_time(by_id[id][1].get("created_at"))
        return at.timestamp() if at else 0, by_id[id][0]

    leaf = max(by_id.keys() - parents.values() or by_id, key=age)
    return [by_id[id] for id in branch_to(leaf, parents)]


def _messages(conversation: Conversation, number: int, raw: Any) -> Iterator[RawMessage]:
    message = an_object(raw, "The message")
    id = a_text(message.get("uuid"), "uuid") or str(number)
    given = list(_blocks(id, a_list(message.get("content"), "content")))
    if not text_of(given) and (text := a_text(message.get("text"), "text")):
        given.append(text_part(text))
    parts = list(_said(conversation, given))
    is_revised = parts != given
    for listed in ("attachments", "files"):
        parts += [_attachment(an_object(it, listed)) for it in a_list(message.get(listed), listed)]
    at = a_time(message.get("created_at")) or conversation.created_at
    role = a_role(message.get("sender"))
    if not is_revised:
        return split_at_results(id, role, parts or [text_part("")], at)
    return revised(split_at_results(id, role, parts, at) if parts else ())


def _said(conversation: Conversation, parts: list[Json]) -> Iterator[Json]:
    """The parts, less what the app added for the model or for display."""
    thoughts = [part["text"].strip() for part in parts if part["type"] == "reasoning"]
    for part in parts:
        if part["type"] == "attachment" and part["name"] in _HARNESS_BLOCKS:
            conversation.skipped["blocks that the app added"] += 1
        elif part["type"] != "text":
            yield part
        else:
            text, count = _PLACEHOLDER.subn("", part["text"])
            conversation.skipped["display placeholders"] += count
            # The text for display repeats the turn's thinking.
            for thought in thoughts if count or text.strip() in thoughts else ():
                text = text.replace(thought, "", 1)
            if text == part["text"]:
                yield part
            elif text.strip():
                yield text_part(text.strip())


def _blocks(message_id: str, blocks: list[Any]) -> Iterator[Json]:
    unanswered: list[str] = []
    for number, raw in enumerate(blocks):
        block = text_part(raw) if isinstance(raw, str) else an_object(raw, "A block")
        type = a_text(block.get("type"), "type").lower()
        if type == "tool_use":  # An export often leaves out the ids that pair them.
            unanswered.append(a_text(block.get("id"), "id") or f"{message_id}-{number}")
            name, input = a_text(block.get("name"), "name"), block.get("input") or {}
            yield {"type": type, "id": unanswered[-1], "name": name, "input": input}
        elif type == "tool_result":
            call = a_text(block.get("tool_use_id"), "id") or (unanswered or [""])[0]
            unanswered = [each for each in unanswered if each != call]
            items = _blocks(message_id, a_list(block.get("content"), "content"))
            yield {"type": type, "tool_use_id": call, "content": list(items)}
        elif type == "thinking":  # Without its signature, it cannot be sent back as thinking.
            yield {"type": "reasoning", "text": a_text(block.get("thinking"), "thinking")}
        elif type != "text" and not isinstance(block.get("text"), str):
            yield {"type": "attachment", "name": type, "source": block}
        elif text := a_text(block.get("text"), "text"):
            yield text_part(text)


def _attachment(file: Json) -> Json:
    name = a_text(file.get("file_name"), "file_name")
    if text := a_text(file.get("extracted_content"), "extracted_content"):
        source = {"type": "text", "media_type": "text/plain", "data": text}
        return {"type": "document", "title": name or "attachment", "source": source}
    return {"type": "attachment", "name": name}
