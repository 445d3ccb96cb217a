"""Keeps a thread in step with a framework's own list of messages."""

from collections.abc import Sequence

from omstore.chat import Chat
from omstore.errors import ConflictError, LimitError
from omstore.models.conversations import Message


def add_new(chat: Chat, messages: Sequence[Message]) -> None:
    """Append those whose ids the thread lacks, in as many commits as it takes.

    Raises:
        ConflictError: If the resource was erased while the handle was in use.
        LimitError: If one of them is over 16 MiB.
    """
    try:
        chat.extend(messages)
    except (ConflictError, LimitError) as error:
        if middle := len(messages) // 2:
            add_new(chat, messages[:middle])
            add_new(chat, messages[middle:])
        elif isinstance(error, LimitError) or chat.get(messages[0].id) is None:
            raise


def take_back(chat: Chat, message_ids: Sequence[str]) -> None:
    """Delete those of the messages that exist, because the framework has undone them.

    Its sessions and checkpoints keep their copies, since it may return to them.
    """
    if message_ids:
        chat._delete(lambda deletion: deletion.by_id(message_ids, keep_copies=True))
