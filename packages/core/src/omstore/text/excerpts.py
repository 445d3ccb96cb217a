"""Chooses what to quote of a long text, in whole sentences and whole list items."""

import re
from collections.abc import Callable, Iterator

from omstore.text.sentences import Span, sentence_spans

_LIST_ITEM = re.compile(r"[ \t]*(?:#+ |\*\*)?(?:\d{1,3}[.)]|[-*•|]) ")
_LONGEST_ITEM = 500
_LONGEST_SENTENCE = 400
_PIECE = re.compile(r"\S.{0,199}(?=\s|$)|\S{1,200}")
_MARGIN = 1200


def excerpt(text: str, around: Span, length: int, weigh: Callable[[str], float]) -> Span:
    """The weightiest sentence or item that touches `around`, with enough beside it for `length`."""
    units = list(_units(text, max(around[0] - _MARGIN, 0), min(around[1] + _MARGIN, len(text))))
    weights = {
        number: weigh(text[start:stop])
        for number, (start, stop) in enumerate(units)
        if start < around[1] and stop > around[0]
    }
    if not weights:
        return around
    first = last = max(weights, key=weights.__getitem__)
    while units[last][1] - units[first][0] < length and (first > 0 or last + 1 < len(units)):
        # What follows is preferred, since an answer stands after its heading.
        leads_in = any(weights.get(number, 0) for number in range(first))
        goes_on = any(weights.get(number, 0) for number in range(last + 1, len(units)))
        if last + 1 == len(units) or (leads_in and not goes_on):
            first -= 1
        else:
            last += 1
    return units[first][0], units[last][1]


def _units(text: str, start: int, stop: int) -> Iterator[Span]:
    for line in re.compile(r".*\S").finditer(text, start, stop):
        if _LIST_ITEM.match(line[0]) and len(line[0]) <= _LONGEST_ITEM:
            yield line.span()
            continue
        for first, last in sentence_spans(text, *line.span()):
            if last - first <= _LONGEST_SENTENCE:
                yield first, last
            else:
                yield from (piece.span() for piece in _PIECE.finditer(text, first, last))
