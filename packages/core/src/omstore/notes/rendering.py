"""Notes as text: a heading for each date, then a line for each note. It is only an output."""

from collections.abc import Iterable, Iterator, Sequence

from omstore.models.observations import Priority
from omstore.records.notes.current import Entry, Line
from omstore.text.lines import one_line

BULLETS: dict[Priority, str] = {"high": "!", "medium": "-", "low": "~"}

_LONGEST_NAME = 3  # Words.


def heading(date: str) -> str:
    return f"## {date}"


def line_of(entry: Entry) -> str:
    return f"{BULLETS[entry.priority]} {one_line(entry.text)}"


def render(entries: Iterable[Entry], given: Sequence[Line] = ()) -> str:
    """The lines that are kept word for word, then the other notes by date. No patterns."""
    by_id = {entry.id: entry for entry in entries if entry.kind != "pattern"}
    kept = [
        line.before + (by_id.pop(line.note_id).text + line.after if line.note_id else "")
        for line in given
        if line.note_id is None or line.note_id in by_id
    ]
    return "\n".join(filter(None, ["\n".join(kept), *_by_date(by_id.values())]))


def patterns_among(entries: Iterable[Entry]) -> list[Entry]:
    return sorted((it for it in entries if it.kind == "pattern"), key=lambda it: it.number)


def _by_date(entries: Iterable[Entry]) -> Iterator[str]:
    date = ""
    for entry in sorted(entries):
        if entry.date != date:
            yield heading(date := entry.date)
        yield line_of(entry)


def dated_line(entry: Entry) -> str:
    """For a list that has no headings."""
    return f"[{entry.date}] {one_line(entry.text)}"


def without_speaker(text: str) -> str:
    """A picked sentence starts with its speaker, whose name says nothing about its subject."""
    label, colon, said = text.partition(": ")
    return said if colon and len(label.split()) <= _LONGEST_NAME else text
