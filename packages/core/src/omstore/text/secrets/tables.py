"""Passwords in a column of a Markdown table, or of lines with commas or tabs between cells."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omstore.text.secrets.text import Span, Text, is_placeholder
from omstore.text.secrets.values import looks_random

_HEADING = re.compile(r"password[*\"]{0,2} *+[|,;\t\r\n]")
_SEPARATORS = "|\t,;"


def find(text: Text) -> Iterator[Span]:
    if not _HEADING.search(text.lower):
        return
    start, column = 0, None
    for line in text.plain.split("\n"):
        if column and line.count(column.separator) == column.separators:
            cells = line.split(column.separator)
            cell = cells[column.number]
            value = cell.strip()
            if " " not in value and looks_random(value) and not is_placeholder(value):
                at = start + sum(len(it) + 1 for it in cells[: column.number]) + cell.index(value)
                yield at, at + len(value)
        else:
            column = _password_column(line.lower())
        start += len(line) + 1


class _Column(NamedTuple):
    separator: str
    separators: int
    """How many each row has."""
    number: int


def _password_column(line: str) -> _Column | None:
    for separator in _SEPARATORS if "password" in line else ():
        headings = [cell.strip(' *"\r') for cell in line.split(separator)]
        if len(headings) > 1 and "password" in headings:
            return _Column(separator, len(headings) - 1, headings.index("password"))
    return None
