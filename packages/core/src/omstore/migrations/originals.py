"""Guesses the notes that a line of an old reflection was made from, by their shared words."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from omstore.text.words import terms

_ENOUGH = 0.75
_IN_EVERY_NOTE = {"user", "assist"}


def _wording(text: str) -> set[str]:
    return set(terms(text)) - _IN_EVERY_NOTE


class Originals:
    def __init__(self, texts: Sequence[str]) -> None:
        self._wordings = list(map(_wording, texts))
        self._places: dict[str, list[int]] = defaultdict(list)
        self._found: dict[str, list[int]] = {}
        for place, own in enumerate(self._wordings):
            for term in own:
                self._places[term].append(place)

    def of(self, line: str) -> list[int]:
        """The places of the texts that the line takes in, or that it shortens. Best first."""
        if line not in self._found:
            own = _wording(line)
            shared = Counter(place for term in own for place in self._places.get(term, ()))
            alike = (
                (count, place)
                for place, count in shared.items()
                # One word in common is chance, unless neither has another.
                if count >= _ENOUGH * min(len(own), len(self._wordings[place]))
                and count >= min(len(own), 2)
            )
            self._found[line] = [place for _, place in sorted(alike, reverse=True)]
        return self._found[line]
