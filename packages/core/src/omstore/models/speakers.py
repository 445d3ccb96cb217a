"""Names who said a message, for a line of a prompt."""

from omstore.models.conversations import Message
from omstore.text.lines import one_line


def speaker(message: Message) -> str:
    role = one_line(message.role)
    return f"{one_line(message.name)[:80]} ({role})" if message.name else role


def speaker_for(message: Message, resource_id: str) -> str:
    """Returns who said it, and whose conversation it was unless it was this resource's."""
    label = speaker(message)
    if message.resource_id == resource_id:
        return label
    owner = f"another user, {one_line(message.resource_id)}"
    return owner if label == "user" else f"{label} in a chat with {owner}"
