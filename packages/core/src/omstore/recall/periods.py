"""Finds the time that an English query names, such as "last week" or "8 May 2023"."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from omstore.text.relative_times import (
    COUNT,
    UNIT,
    WEEKDAYS,
    bounds,
    number_of,
    relative_times,
    shifted,
)

_MONTHS = (
    "january february march april may june july august september october november december".split()
)
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"


def _compile(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(rf"\b{it}\b", re.IGNORECASE | re.ASCII) for it in patterns]


_ABSOLUTE = _compile(
    rf"{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?",
    rf"{_DAY} (?:of )?(?!(?-i:may) [a-z]){_MONTH}(?:,? ?{_YEAR})?",
    rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
    rf"{_MONTH},? (?:of )?{_YEAR}",
    # In "this may be", it is a verb.
    rf"(?!this (?-i:may) \w)(?:in|of|during|last|this|early|late) {_MONTH}",
    r"(?:in|of|during) (?P<year>(?:19|20)\d\d)",
)
_UNTIL_TODAY, _WEEKDAY = _compile(
    rf"(?:(?:in|over|during|for) the last|past|last(?= (?:{COUNT}) ))"
    rf"(?: (?P<count>{COUNT}))? (?P<unit>{UNIT})s?(?! of\b)",
    rf"(?:on|this past) ({'|'.join(WEEKDAYS)})",
)
_MARGINS = {"day": 0, "week": 3, "month": 15, "year": 182}
"""In days. "Two weeks ago" is a rounded figure."""


class Period(NamedTuple):
    first: date
    last: date
    every_year: bool = False
    """The query named no year, so it may also mean an earlier one."""
    phrase: str = ""
    """The words of a relative time. They meant another time in any earlier message."""

    def nearness(self, said_on: date) -> float:
        """1 within the period, and less around it. People tell of things in the days after."""
        days = (self.last - self.first).days + 1
        years_ago = self.first.year - said_on.year if self.every_year else 0
        shift = round(365.25 * years_ago)
        late, early = (said_on - self.last).days + shift, (self.first - said_on).days - shift
        if late <= 0 and early <= 0:
            closeness = 1.0
        elif self.phrase:
            closeness = 0.3 if max(late, early) <= min(days, 7) else 0
        elif days == 1:
            closeness = 0.7 if late <= 7 and early <= 1 else 0.3 if late <= 21 and early <= 7 else 0
        else:
            closeness = 0.5 if 0 < late <= 10 else 0
        return closeness * (0.8 if years_ago else 1)

    @property
    def weight(self) -> float:
        """How much it tells that a message falls within the period, where a full match is 1.

        "Last week" and "in March" say when something was spoken of. A full date is more often
        that of an event, which people speak of at other times too.
        """
        days = (self.last - self.first).days + 1
        if self.phrase or (self.every_year and days > 1):
            return 2
        return 0.8 if days == 1 else 0.6 if days <= 31 else 0.25


def period_in(text: str, today: date) -> Period | None:
    for match in filter(None, (pattern.search(text) for pattern in _ABSOLUTE)):
        parts = {name: value.lower() for name, value in match.groupdict().items() if value}
        with suppress(ValueError, OverflowError):  # No such date.
            return _absolute(parts, today)
    with suppress(ValueError, OverflowError):
        return _relative(text, today)
    return None


def _absolute(parts: dict[str, str], today: date) -> Period:
    name = parts.get("month", "1")
    month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
    first = date(int(parts.get("year", today.year)), month, int(parts.get("day", 1)))
    if "year" not in parts and first > today:
        first = shifted(first, -1, "year")
    unit = "day" if "day" in parts else "month" if "month" in parts else "year"
    return Period(*bounds(first, unit), every_year="year" not in parts)


def _relative(text: str, today: date) -> Period | None:
    if match := _UNTIL_TODAY.search(text):
        first = shifted(today, -number_of(match["count"] or "1"), match["unit"].lower())
        return Period(first, today, phrase=match[0])
    for time in relative_times(text, today, is_past=True):
        margin = timedelta(days=_MARGINS.get(time.unit) or time.is_vague)
        days = (
            (time.day - margin, time.day + margin) if time.amount else bounds(time.day, time.unit)
        )
        if time.day <= today:
            return Period(*days, phrase=time.match[0])
    if match := _WEEKDAY.search(text):
        day = shifted(
            today, -((today.weekday() - WEEKDAYS.index(match[1].lower())) % 7 or 7), "day"
        )
        return Period(day, day, phrase=match[0])
    return None
