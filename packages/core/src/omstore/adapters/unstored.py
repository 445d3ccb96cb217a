"""Prepares a message for a prompt when a framework stores it only after the model's call."""

from omstore.context.counting import Counter
from omstore.context.cutting import shortened
from omstore.context.screening import without_imitations
from omstore.models.conversations import Message


def as_in_context(message: Message, max_tokens: int | None) -> Message:
    """Returns it with any imitation of memory escaped, and cut to `max_tokens` if it can be."""
    message = message.model_copy(update={"parts": without_imitations(message.role, message.parts)})
    cut = shortened([message], max_tokens, Counter(None)) if max_tokens else None
    return cut[0] if cut else message
