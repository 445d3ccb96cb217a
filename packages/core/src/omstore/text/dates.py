"""Reads a heading that is a date."""

import re
from contextlib import suppress
from datetime import date, datetime

_HEADING = re.compile(r"[#*\[ ]*(?:Date: *)?(.{8,20}?)[*\]]*(?: ?\(\w+\))?[:*]*", re.IGNORECASE)
_FORMS = ("%Y-%m-%d", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")


def date_alone(line: str) -> date | None:
    """The date of a line that says nothing else, as "## 2025-04-14" or "Date: Apr 14, 2025"."""
    if len(line) < 50 and (heading := _HEADING.fullmatch(line)):
        for form in _FORMS:
            with suppress(ValueError):
                return datetime.strptime(heading[1], form).date()
    return None
