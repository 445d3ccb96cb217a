"""When a message was said, on its speaker's clock."""

from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo

from omstore.models.conversations import UNDATED, UTC_OFFSET, Message


def message_time(message: Message, zone: tzinfo) -> datetime:
    """`zone` is for a message that came without an offset of its own."""
    offset = message.envelope.get(UTC_OFFSET)
    with suppress(OverflowError, ValueError):
        own_zone = timezone(timedelta(seconds=offset)) if isinstance(offset, int) else zone
        return message.created_at.astimezone(own_zone)
    return message.created_at


def is_dated_message(message: Message) -> bool:
    """False if its time is only that of an import."""
    return not message.envelope.get(UNDATED)
