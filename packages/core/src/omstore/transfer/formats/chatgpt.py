"""ChatGPT's data export. A conversation is a tree, of which the branch on show is imported."""

from collections.abc import Iterator
from typing import Any

from omstore.models.parts import text_part
from omstore.transfer.conversation import (
    Conversation,
    Turn,
    a_list,
    a_message,
    a_role,
    a_text,
    a_time,
    an_object,
    branch_to,
)
from omstore.values.codec import Json

_NO_TURNS = ("user_editable_context", "model_editable_context", "thoughts", "reasoning_recap")


def read(record: Json) -> Conversation:
    conversation = Conversation(
        "chatgpt",
        id=a_text(record.get("conversation_id") or record.get("id"), "id") or None,
        title=a_text(record.get("title"), "title") or None,
        created_at=a_time(record.get("create_time")),
    )
    nodes = {
        id: an_object(node, "A node")
        for id, node in an_object(record["mapping"], "mapping").items()
    }
    parents = {id: a_text(node.get("parent"), "parent") or None for id, node in nodes.items()}
    leaf = a_text(record.get("current_node"), "current_node")
    branch = branch_to(leaf if leaf in nodes else _newest_leaf(nodes, parents), parents)
    edits = sum(bool(nodes[id].get("message")) for id in nodes.keys() - set(branch))
    conversation.skipped["messages on other branches"] += edits
    for id in branch:
        if nodes[id].get("message"):
            conversation.read(f"message {id}", _message, conversation, id, nodes[id]["message"])
    return conversation


def _newest_leaf(nodes: dict[str, Json], parents: dict[str, str | None]) -> str | None:
    def written(id: str) -> float:
        at = a_time(an_object(nodes[id].get("message"), "A message").get("create_time"))
        return at.timestamp() if at else 0

    inner = set(parents.values())
    return max(
        [id for id in reversed(nodes) if id not in inner] or nodes, key=written, default=None
    )


def _message(conversation: Conversation, id: str, raw: Any) -> Iterator[Turn]:
    message = an_object(raw, "The message")
    author, content = (an_object(message.get(name), name) for name in ("author", "content"))
    hidden = an_object(message.get("metadata"), "metadata").get(
        "is_visually_hidden_from_conversation"
    )
    items = a_list(content.get("parts", content.get("text", content.get("result"))), "parts")
    parts = [_part(item) for item in items if item not in ("", None)]
    if hidden in (True, "true") or content.get("content_type") in _NO_TURNS:
        conversation.skipped["hidden or reasoning messages"] += 1
    elif not parts:
        conversation.skipped["empty messages"] += 1
    else:
        earlier = conversation.messages[-1][1] if conversation.messages else None
        before = earlier["created_at"] if earlier else conversation.created_at
        at, name = a_time(message.get("create_time")) or before, a_text(author.get("name"), "name")
        yield a_message(id, a_role(author.get("role")), parts, at, name=name or None)


def _part(item: Any) -> Json:
    if not isinstance(item, dict):
        return text_part(a_text(item, "A part"))
    if isinstance(item.get("text"), str):  # The transcript of something spoken.
        return text_part(item["text"])
    return {
        "type": "attachment",
        "name": a_text(item.get("content_type"), "content_type"),
        "source": item,
    }
