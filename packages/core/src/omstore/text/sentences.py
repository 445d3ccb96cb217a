"""Finds where sentences begin and end."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

# A short quotation is matched so that it is skipped: its sentences belong to the one around it.
QUOTATION = re.compile(r"(?<![\w\"])\"\S[^\"\n]{0,200}\"|“[^“”\n]{1,200}”|「[^「」\n]{1,200}」")
_BOUNDARY = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\bProf\.)(?<!\b[SM][st]\.)"
    r"(?<!\b\w\.\w\.)(?<!^\d\.)(?<!^\d\d\.) +"
    rf"|(?<=[.!?][\"”]) +(?=[A-Z])|(?<=[。！？])|\n|(?P<quotation>{QUOTATION.pattern})",
    re.MULTILINE,
)


def sentence_spans(text: str, start: int = 0, stop: int | None = None) -> Iterator[Span]:
    """The start and the stop of each sentence of `text[start:stop]`. A line break ends one."""
    stop = len(text) if stop is None else stop
    for boundary in _BOUNDARY.finditer(text, start, stop):
        if not boundary["quotation"]:
            if boundary.start() > start:
                yield start, boundary.start()
            start = boundary.end()
    if start < stop:
        yield start, stop


def sentences_of(text: str) -> list[str]:
    return [text[start:stop] for start, stop in sentence_spans(text)]


def is_question(text: str) -> bool:
    return text.rstrip("!\"') \n").endswith(("?", "？", "؟"))
