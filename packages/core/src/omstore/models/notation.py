"""Notes as text: a heading for each date, then a line for each note."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from omstore.models.conversations import Message
from omstore.models.observations import Priority
from omstore.text.lines import one_line

_BULLETS: dict[Priority, str] = {"high": "!", "medium": "-", "low": "~"}
_PRIORITIES = {bullet: priority for priority, bullet in _BULLETS.items()}
_HEADING = re.compile(r"(?:#+ *|Date: *)(\d{4}-\d\d-\d\d)(?: \(\w+\))?:?", re.IGNORECASE)
_BULLET = re.compile(r"([!~*•-]) +")


class Line(NamedTuple):
    date: str
    """As YYYY-MM-DD, or empty if it is unknown."""
    priority: Priority
    text: str


def extend(text: str, lines: Iterable[Line]) -> str:
    """`text` with more notes. It stays a prefix, which keeps prompt caches warm."""
    heading = text.rfind("\n## ") + 1
    current = text[heading + 3 : heading + 13] if text.startswith("## ", heading) else ""
    pieces = [text] if text else []
    for line in lines:
        if line.date and line.date != current:
            pieces.append(f"## {(current := line.date)}")
        pieces.append(f"{_BULLETS[line.priority]} {line.text}")
    return "\n".join(pieces)


def merge(text: str, lines: Iterable[Line], keep: Callable[[Line], bool]) -> str:
    """`text` with more notes, each after those of its date. Its own lines stay as they are
    written, except those that `keep` turns down.
    """
    rows: list[tuple[str, str]] = []
    date = ""
    for row in text.split("\n") if text else ():
        if heading := _HEADING.fullmatch(row):
            date = heading[1]
        elif all(keep(line._replace(date=date)) for line in parse(row)):
            rows.append((date, row))
    rows += [(line.date, f"{_BULLETS[line.priority]} {line.text}") for line in lines]
    pieces, date = [], ""
    for day, row in sorted(rows, key=lambda row: row[0]):
        if day != date:
            date = day
            pieces.append(f"## {date}")
        pieces.append(row)
    return "\n".join(pieces)


def parse(text: str) -> Iterator[Line]:
    """The notes in any text. A line without a bullet is a note of medium priority."""
    date = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if heading := _HEADING.fullmatch(line):
            date = heading[1]
        elif bullet := _BULLET.match(line):
            yield Line(date, _PRIORITIES.get(bullet[1], "medium"), line[bullet.end() :])
        else:
            yield Line(date, "medium", line)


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
