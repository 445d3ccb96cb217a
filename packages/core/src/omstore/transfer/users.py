"""Keeps users apart when an administrator's export holds the conversations of several."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from omstore.errors import InvalidInputError
from omstore.transfer.conversation import Conversation
from omstore.transfer.files import READ_ERRORS, Part, is_compressed
from omstore.transfer.formats import chat, claude, open_webui
from omstore.transfer.reading import (
    as_record,
    log_starting_with,
    reader_of,
    records_in,
    starts_an_export,
    wrapped_in,
)
from omstore.values.codec import Json

_USER_OF = {open_webui.read: open_webui.user_of, claude.read: claude.user_of}
_SEVERAL = (
    "The export holds the conversations of several users, who must not share one memory. "
    "Pass --by-user (by_user=True in Python) to import each user into a resource named by their id."
)


class Users:
    def __init__(self, by_user: bool) -> None:
        self._by_user = by_user
        self._first: str | None = None

    def check(self, parts: Iterable[Part]) -> None:
        """Read ahead, so that a mix of users is refused before anything is written."""
        for part in parts:
            # The import itself reports a file that cannot be read.
            with suppress(*READ_ERRORS):
                for user in () if is_compressed(part) else _users_in(part):
                    self._admit(user)
                    if self._by_user:
                        return

    def resource_of(self, conversation: Conversation) -> str | None:
        """None stands for the resource that the caller named."""
        if conversation.user:
            self._admit(conversation.user)
        return conversation.user if self._by_user else None

    def is_copy(self, conversation: Conversation) -> bool:
        """Whether it is a shared snapshot, in an export that also holds the users' own chats."""
        return conversation.is_snapshot and self._first is not None

    def _admit(self, user: str) -> None:
        self._first = self._first or user
        if user != self._first and not self._by_user:
            raise InvalidInputError(_SEVERAL)


def _users_in(part: Part) -> Iterator[str]:
    """It stops at a format that names no users, so that such a file is not parsed twice."""
    with closing(records_in(part)) as records:
        for record, _ in records:
            for fields in _unwrapped(record.value):
                read = reader_of(fields)
                if read in _USER_OF:
                    with suppress(InvalidInputError):
                        if user := _USER_OF[read](fields):
                            yield user
                elif read or _starts_another_format(fields, part.name):
                    return


def _unwrapped(value: Any) -> list[Json]:
    record = as_record(value)
    return [record] if reader_of(record) else [record, *map(as_record, wrapped_in(record))]


def _starts_another_format(record: Json, file_name: str) -> bool:
    is_log = log_starting_with(record, file_name) is not None
    return is_log or starts_an_export(record) or chat.is_message(record)
