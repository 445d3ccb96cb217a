"""Takes over the text that another engine gives the `Store`, as notes and word for word."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from omstore.models.observations import NoteKind, Priority
from omstore.notes import retraction
from omstore.notes.notebook import Notebook
from omstore.notes.rendering import BULLETS
from omstore.records.notes.current import Line
from omstore.records.notes.note import StoredNote
from omstore.text.dates import date_alone
from omstore.values.times import to_iso

_PRIORITIES = {bullet: priority for priority, bullet in BULLETS.items()}
_BULLET = re.compile(r"\s*(?:([!~*•-]) +)?")


class GivenLine(NamedTuple):
    before: str
    text: str
    """Empty for a heading or a blank line."""
    after: str
    date: str | None
    """That of the heading above it."""
    priority: Priority = "medium"


def read_lines(text: str) -> Iterator[GivenLine]:
    """Each line is a note, unless it is blank or only a date."""
    date = None
    for line in text.split("\n"):
        bullet = _BULLET.match(line)
        assert bullet
        said = line[bullet.end() :].rstrip()
        if heading := not bullet[1] and date_alone(said):
            date = heading.isoformat()
        if heading or not said:
            yield GivenLine(line, "", "", date)
        else:
            after, priority = line[bullet.end() + len(said) :], _PRIORITIES.get(bullet[1], "medium")
            yield GivenLine(bullet[0], said, after, date, priority)


def replace_text(book: Notebook, scope: str, text: str) -> None:
    """Make the lines of the text the scope's current notes. A line that stays keeps its note."""
    lines = list(read_lines(text))
    notes = iter(_replace(book, scope, "fact", [line for line in lines if line.text]))
    book.log(scope).current.generation.lines = [
        Line(next(notes).id if line.text else None, line.before, line.after) for line in lines
    ]


def replace_patterns(book: Notebook, scope: str, patterns: Sequence[str]) -> None:
    _replace(book, scope, "pattern", [GivenLine("", each, "", None) for each in patterns])


def _replace(
    book: Notebook, scope: str, kind: NoteKind, lines: list[GivenLine]
) -> list[StoredNote]:
    current, now = book.log(scope).current, to_iso(book.now)
    is_pattern = kind == "pattern"
    old = book.get_all(it.id for it in current.entries if (it.kind == "pattern") == is_pattern)
    unused: dict[tuple[str, str], deque[StoredNote]] = defaultdict(deque)
    for note in old:
        if note.author == "caller" and not is_pattern:  # Patterns are listed by their numbers.
            unused[note.text, note.priority].append(note)

    def note_for(line: GivenLine) -> StoredNote:
        if same := unused[line.text, line.priority]:
            return same.popleft()
        note = StoredNote(line.text, "caller", scope, line.date or now[:10], now, kind=kind)
        return book.add(replace(note, priority=line.priority))

    notes = list(map(note_for, lines))
    kept, overwritten = {note.id for note in notes}, []
    for note in old:
        if note.id in kept:
            continue
        if note.author == "caller" and note.generation == current.generation.number:
            overwritten.append(note)
        else:
            book.retire(note, "archived", now)
    retraction.remove(book, overwritten, spare_pinned=True)
    book.touch(scope)
    return notes
