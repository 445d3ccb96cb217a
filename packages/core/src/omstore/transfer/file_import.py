"""Imports the records of one file, each in the format that it turns out to have."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from omstore.archive.restore import Restore
from omstore.errors import InvalidInputError
from omstore.transfer.conversation import Conversation
from omstore.transfer.formats import UNKNOWN_FORMAT, chat
from omstore.transfer.formats.session import SessionLog
from omstore.transfer.json_stream import END_OF_LIST
from omstore.transfer.reading import (
    Placed,
    as_record,
    conversation_in,
    log_starting_with,
    starts_an_export,
    wrapped_in,
)
from omstore.transfer.sessions import Sessions
from omstore.transfer.users import Users
from omstore.transfer.workload import ExportWorkload
from omstore.transfer.writer import Writer
from omstore.values.codec import Json


class FileImport:
    """Attributes:
    is_recognized: Whether any record had a known format.
    records: How many there were, broken ones included.
    broken: How many were no JSON.
    """

    def __init__(self, name: str, writer: Writer, sessions: Sessions, users: Users) -> None:
        self._name, self._writer, self._sessions, self._users = name, writer, sessions, users
        self._workload = ExportWorkload()
        self._restore = Restore(writer.tenant, writer.problem)
        self._log: SessionLog | None = None
        self._loose: list[tuple[str, Json]] = []
        """Messages that stand alone, with their places. They are one conversation."""
        self.is_recognized = False
        self.records = self.broken = 0

    def run(self, records: Iterable[Placed], on_progress: Callable[[int], object]) -> None:
        for (line, value, fault), offset in records:
            if value is END_OF_LIST:
                self._gather_loose()
                continue
            self.records += 1
            place = f"record {self.records} (line {line})"
            if fault:
                self.broken += 1
                self._restore.problem(f"{self._name}, {place}", fault)
            else:
                self._attempt(place, value)
            on_progress(offset)
        self._gather_loose()
        if self._log:
            self._sessions.end_file(self._log)
        self._restore.finish(f"{self._name}, at its end")
        self._writer.added += self._restore.added
        self._writer.unchanged += self._restore.unchanged
        if self._restore.added["message"]:
            self._writer.tokens_to_observe += self._workload.tokens()

    def _attempt(self, place: str, value: Any) -> None:
        self._writer.attempt(f"{self._name}, {place}", partial(self._take, place, value))

    def _take(self, place: str, value: Any) -> None:
        position, fields = f"{self._name}, {place}", as_record(value)
        if self._restore.is_open or starts_an_export(fields):
            self.is_recognized = True
            return self._take_exported(position, fields)
        self._log = self._log or log_starting_with(fields, self._name)
        if self._log:
            self.is_recognized = True
            return self._sessions.take(self._log, position, value)
        if chat.is_message(fields):
            return self._loose.append((place, fields))
        try:
            conversation = conversation_in(value)
        except InvalidInputError:
            self.is_recognized = True
            raise
        if conversation:
            self._gather_loose()
            return self._add(position, conversation)
        if not (wrapped := wrapped_in(fields)):
            raise InvalidInputError(UNKNOWN_FORMAT)
        for number, each in enumerate(wrapped, 1):
            self._attempt(f"{place}, item {number}", each)
        return None

    def _take_exported(self, position: str, record: Json) -> None:
        self._writer.formats.add("omstore")
        problems = self._writer.problem_count
        self._restore.take(position, record)
        if self._writer.problem_count == problems:
            self._workload.take(record)

    def _add(self, position: str, conversation: Conversation) -> None:
        self.is_recognized = True
        if self._users.is_copy(conversation):
            self._writer.skipped["shared copies of chats"] += 1
            return
        conversation.resource_id = self._users.resource_of(conversation)
        self._writer.add(position, conversation)

    def _gather_loose(self) -> None:
        loose, self._loose = self._loose, []
        if loose:
            self._writer.attempt(
                f"{self._name}, {loose[0][0]}",
                lambda: self._add(self._name, chat.read_messages(loose)),
            )
