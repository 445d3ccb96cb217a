"""Imports a file, a folder, a zip or Mastra's database."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from omstore.drivers.registry import scheme_of
from omstore.errors import InvalidInputError
from omstore.memory import Memory
from omstore.transfer.ahead import records_ahead
from omstore.transfer.file_import import FileImport
from omstore.transfer.files import READ_ERRORS, SQLITE_START, Part, is_compressed, parts_of
from omstore.transfer.formats import UNKNOWN_FORMAT, mastra_tables
from omstore.transfer.formats.mastra import MastraImport
from omstore.transfer.json_stream import starts_like_json
from omstore.transfer.reading import records_in
from omstore.transfer.sessions import Sessions
from omstore.transfer.users import Users
from omstore.transfer.writer import ImportReport, Writer

Progress = Callable[[int, int], object]


def import_history(
    memory: Memory | None,
    source: str | os.PathLike[str],
    *,
    resource_id: str = "imported",
    by_user: bool = False,
    on_progress: Progress = lambda done, total: None,
    parallel: bool = False,
) -> ImportReport:
    """Import a file, a folder, a zip, or Mastra's PostgreSQL URL. It calls no model.

    A second run adds only what is new, and finishes a run that was interrupted. A record that
    cannot be imported is listed in the report, and the others are imported.

    Args:
        memory: None makes it a dry run, which reads and checks everything.
        resource_id: Whose history it is, where the format does not say.
        by_user: Gives each user in an export of Open WebUI or Claude a resource, named by their id.
        on_progress: Is called with the number of bytes read, and their total.
        parallel: Whether a second Python process may parse a large file, which is quicker.

    Returns:
        What was added, what was there already, what was left out on purpose, the problems, and
        how many tokens the Observer will read.

    Raises:
        InvalidInputError: If the source cannot be opened, holds no JSON file, or holds several
            users and `by_user` is not set. Nothing is written then.
    """
    writer = Writer(memory._tenant if memory else None, resource_id)
    scope = memory.options.scope if memory else "resource"
    if not isinstance(source, str | os.PathLike):
        raise InvalidInputError(f"source must be a path or a URL, not {type(source).__name__}.")
    if scheme_of(str(source)) in ("postgres", "postgresql"):
        with mastra_tables.postgres_tables(str(source)) as tables:
            MastraImport(tables, writer, scope).run()
    else:
        _import_path(Path(source), writer, Users(by_user), scope, on_progress, parallel)
    writer.finish()
    return writer.report()


def _import_path(
    path: Path, writer: Writer, users: Users, scope: str, on_progress: Progress, parallel: bool
) -> None:
    with ExitStack() as stack:
        try:
            parts = parts_of(path, stack, writer.skipped)
            with parts[0].open() as file:
                start = file.read(64)
        except (*READ_ERRORS, ValueError) as error:
            if isinstance(error, InvalidInputError):
                raise
            raise InvalidInputError(f"Cannot read {path}: {error}") from None
        if start.startswith(SQLITE_START):
            return MastraImport(
                stack.enter_context(mastra_tables.libsql_tables(path)), writer, scope
            ).run()
        if b"PostgreSQL database dump" in start:
            raise InvalidInputError(
                "This is an SQL dump. Load it into PostgreSQL, and import that URL."
            )
        users.check(parts)
        return _import_files(path, parts, writer, users, on_progress, parallel)


def _import_files(
    path: Path,
    parts: list[Part],
    writer: Writer,
    users: Users,
    on_progress: Progress,
    parallel: bool,
) -> None:
    sessions = Sessions(writer)
    unread: list[tuple[Part, bool]] = []
    done, total = 0, sum(part.size for part in parts)
    for part in parts:
        file = FileImport(part.name, writer, sessions, users)
        earlier_problems = writer.problem_count
        try:
            if is_compressed(part):
                writer.problem(part.name, "The file is compressed. Unpack it, and import that.")
                done += part.size
                continue
            with closing(records_ahead(path, part) if parallel else records_in(part)) as records:
                file.run(records, lambda at: on_progress(done + at, total))  # noqa: B023
            if not (file.is_recognized or _is_broken_json(part, file)):
                # One error for the file says more than one for each of its lines.
                writer.retract_problems(earlier_problems)
                unread.append((part, file.records == 0))
        except READ_ERRORS as error:
            writer.problem(part.name, f"It cannot be read to its end: {error}")
        writer.flush()
        done += part.size
    sessions.finish()
    for part, is_empty in unread:
        # Coding agents keep settings and indexes beside their sessions, and leave some empty.
        if sessions.has_any and (is_empty or part.name.lower().endswith(".json")):
            writer.skipped["files without a conversation"] += 1
        else:
            writer.problem(part.name, "The file is empty." if is_empty else UNKNOWN_FORMAT)


def _is_broken_json(part: Part, file: FileImport) -> bool:
    with part.open() as opened:
        return file.broken > 0 and starts_like_json(opened)
