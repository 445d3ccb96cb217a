"""Finds the time that an English query names, such as "last week" or "8 May 2023"."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

_MONTHS = (
    "january february march april may june july august september october november december".split()
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()
_COUNTS = {"a": 1, "a couple of": 2, "a few": 3, "few": 3, "couple of": 2} | {
    word: number for number, word in enumerate(_NUMBERS, 1)
}
_DAYS_AGO = {
    "the day before yesterday": 2,
    "yesterday": 1,
    "last night": 1,
    **dict.fromkeys(("today", "this morning", "this afternoon", "this evening"), 0),
}

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = r"(?P<unit>day|week|month|year)s?"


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
_RELATIVE = _compile(
    rf"(?P<day>{'|'.join(_DAYS_AGO)})",
    rf"{_COUNT} {_UNIT} (?P<ago>ago)",
    rf"(?:(?:in|over|during|for) the last|past|last(?= {_COUNT.replace('P<count>', ':')} ))"
    rf"(?: {_COUNT})? {_UNIT}(?! of\b)",
    r"(?<!the )(?<!my )(?P<which>last|this) (?P<unit>weekend|week|month|year)(?! of\b)",
    rf"(?:last|on|this past) (?P<weekday>{'|'.join(_WEEKDAYS)})",
)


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
    for patterns, read in ((_ABSOLUTE, _absolute), (_RELATIVE, _relative)):
        for match in filter(None, (pattern.search(text) for pattern in patterns)):
            parts = {name: value.lower() for name, value in match.groupdict().items() if value}
            try:
                period = read(parts, today)
            except (ValueError, OverflowError):  # No such date.
                continue
            return period._replace(phrase=match[0]) if read is _relative else period
    return None


def _absolute(parts: dict[str, str], today: date) -> Period:
    name = parts.get("month", "1")
    month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
    first = date(int(parts.get("year", today.year)), month, int(parts.get("day", 1)))
    if "year" not in parts and first > today:
        first -= relativedelta(years=1)
    unit = "day" if "day" in parts else "month" if "month" in parts else "year"
    return _calendar(first, unit)._replace(every_year="year" not in parts)


def _relative(parts: dict[str, str], today: date) -> Period:
    if "day" in parts:
        return _calendar(_before(today, _DAYS_AGO[parts["day"]], "day"), "day")
    if "weekday" in parts:
        days = (today.weekday() - _WEEKDAYS.index(parts["weekday"])) % 7 or 7
        return _calendar(_before(today, days, "day"), "day")
    unit, word = parts["unit"], parts.get("count", "1")
    if unit == "weekend":
        is_under_way = parts["which"] == "this" and today.weekday() >= 5
        saturday = today + timedelta(days=5 - today.weekday() - (0 if is_under_way else 7))
        return Period(saturday, saturday + timedelta(days=1))
    if "which" in parts:
        return _calendar(_before(today, int(parts["which"] == "last"), unit), unit)
    then = _before(today, _COUNTS.get(word) or int(word), unit)
    if "ago" not in parts:
        return Period(then, today)
    # "Two weeks ago" is a rounded figure.
    margin = {"day": int("few" in word), "week": 3, "month": 15, "year": 182}[unit]
    return Period(then - timedelta(days=margin), then + timedelta(days=margin))


def _before(day: date, count: int, unit: str) -> date:
    days, months = {"day": (1, 0), "week": (7, 0), "month": (0, 1), "year": (0, 12)}[unit]
    return day - relativedelta(days=days * count, months=months * count)


def _calendar(day: date, unit: str) -> Period:
    """The day, the week from Monday, the month or the year that holds `day`."""
    first = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return Period(first, _before(first, -1, unit) - timedelta(days=1))
