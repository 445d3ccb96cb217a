"""Detects the format of each record, and imports it."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

from omstore.archive.restore import Restore
from omstore.drivers.registry import scheme_of
from omstore.errors import InvalidInputError
from omstore.memory import Memory
from omstore.transfer.ahead import records_ahead
from omstore.transfer.conversation import Conversation
from omstore.transfer.files import READ_ERRORS, SQLITE_START, parts_of
from omstore.transfer.formats import chat, mastra_tables
from omstore.transfer.formats.mastra import MastraImport
from omstore.transfer.json_stream import END_OF_LIST
from omstore.transfer.reading import Placed, reader_of, records_in, starts_an_export, wrapped_in
from omstore.transfer.writer import ImportReport, Writer
from omstore.values.codec import Json

Progress = Callable[[int, int], object]

_UNKNOWN = (
    "This is no conversation of a known format: ChatGPT, Claude, OpenAI, Anthropic, ShareGPT or "
    "an omstore export."
)


def import_history(
    memory: Memory | None,
    source: str | os.PathLike[str],
    *,
    resource_id: str = "imported",
    on_progress: Progress = lambda done, total: None,
    parallel: bool = False,
) -> ImportReport:
    """Import a file, a folder, a zip, or Mastra's PostgreSQL URL. It calls no model.

    A second run adds nothing, and finishes a run that was interrupted. A record that cannot be
    imported is listed in the report, and the others are imported.

    Args:
        memory: None makes it a dry run, which reads and checks everything.
        resource_id: Whose history it is, where the format does not say.
        on_progress: Is told the bytes that are read, and their total.
        parallel: Whether a second Python process may parse a large file, which is quicker.
    """
    writer = Writer(memory._tenant if memory else None, resource_id)
    if not isinstance(source, str | os.PathLike):
        raise InvalidInputError(f"source must be a path or a URL, not {type(source).__name__}.")
    if scheme_of(str(source)) in ("postgres", "postgresql"):
        with mastra_tables.postgres_tables(str(source)) as tables:
            MastraImport(tables, writer).run()
    else:
        _import_path(Path(source), writer, on_progress, parallel)
    return writer.report()


def _import_path(path: Path, writer: Writer, on_progress: Progress, parallel: bool) -> None:
    with ExitStack() as stack:
        try:
            parts = parts_of(path, stack)
            with parts[0].open() as file:
                start = file.read(64)
        except (*READ_ERRORS, ValueError) as error:
            if isinstance(error, InvalidInputError):
                raise
            raise InvalidInputError(f"Cannot read {path}: {error}") from None
        if start.startswith(SQLITE_START):
            return MastraImport(
                stack.enter_context(mastra_tables.libsql_tables(path)), writer
            ).run()
        if b"PostgreSQL database dump" in start:
            raise InvalidInputError(
                "This is an SQL dump. Load it into PostgreSQL, and import that URL."
            )
        done, total = 0, sum(part.size for part in parts)
        for part in parts:
            try:
                with closing(
                    records_ahead(path, part) if parallel else records_in(part)
                ) as records:
                    reading = _Reading(part.name, writer)
                    reading.run(records, lambda at: on_progress(done + at, total))  # noqa: B023
            except READ_ERRORS as error:
                writer.problem(part.name, f"It cannot be read to its end: {error}")
            writer.flush()
            done += part.size
        return None


class _Reading:
    def __init__(self, name: str, writer: Writer) -> None:
        self._name, self._writer = name, writer
        self._restore = Restore(writer.tenant, writer.problem)
        self._loose: list[tuple[str, Json]] = []
        """Messages that stand alone. They are one conversation."""

    def run(self, records: Iterable[Placed], on_progress: Callable[[int], object]) -> None:
        number = line = 0
        for (line, value, fault), offset in records:
            if value is END_OF_LIST:
                self._gather_loose()
                continue
            position = f"{self._name}, record {(number := number + 1)} (line {line})"
            if fault:
                self._restore.problem(position, fault)
            else:
                self._writer.attempt(position, partial(self._take, position, value))
            on_progress(offset)
        if not line:
            self._writer.problem(self._name, "The file is empty.")
        self._gather_loose()
        self._restore.finish(f"{self._name}, at its end")
        self._writer.added += self._restore.added
        self._writer.unchanged += self._restore.unchanged

    def _take(self, position: str, value: Any) -> None:
        if isinstance(value, Conversation):
            self._gather_loose()
            return self._writer.add(position, value)
        if isinstance(value, list):
            value = {"messages": value}
        if not isinstance(value, dict):
            raise InvalidInputError(_UNKNOWN)
        if self._restore.is_open or starts_an_export(value):
            self._writer.formats.add("omstore")
            return self._restore.take(position, value)
        if "role" in value:
            return self._loose.append((position, value))
        self._gather_loose()
        if inner := wrapped_in(value):
            for number, each in enumerate(inner, 1):
                place = f"{position}, item {number}"
                self._writer.attempt(place, partial(self._take, place, each))
            return None
        if read := reader_of(value):
            return self._writer.add(position, read(value))
        raise InvalidInputError(_UNKNOWN)

    def _gather_loose(self) -> None:
        loose, self._loose = self._loose, []
        if loose:
            position, record = loose[0][0], {"messages": [message for _, message in loose]}
            self._writer.attempt(position, lambda: self._writer.add(position, chat.read(record)))
