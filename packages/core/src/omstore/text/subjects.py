"""Finds the later notes on a statement's subject, without which it would pass for current."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from omstore.text.salience import content_terms
from omstore.text.statements import life_subjects, tells_of_change

When = tuple[float, ...]
"""Sorts statements as they were said."""

_CHANGE = "=change"
_SUBJECT = "=subject "
_RARE, _MOST_NOTES_A_TERM = 24, 200
"""A term names a subject if it is in at most a 25th of the notes, within these bounds."""
_SHORTEST = 1.5
"""In unique terms. Without this, a text of one term would be like any that shares it."""
_FOR_A_CHANGE = 0.23
_FOR_A_RESTATEMENT = 0.5
"""How alike two statements must be, from 0 to 1."""
_NEARLY_AS_GOOD = 0.7


def labels_of(note: str) -> list[str]:
    """What a note is indexed under besides its words. No word gives a term that starts with "="."""
    subjects = [_SUBJECT + name for name in sorted(life_subjects(note))]
    return [*subjects, _CHANGE] if tells_of_change(note) else subjects


class Subjects(NamedTuple):
    """Notes are known by their places in `times`."""

    notes_with: Callable[[str], Collection[int]]
    """The notes that have a term or a label."""
    times: Sequence[When]
    lengths: Sequence[int]

    @classmethod
    def among(cls, notes: Iterable[tuple[str, When]]) -> "Subjects":
        postings: dict[str, set[int]] = defaultdict(set)
        times, lengths = [], []
        for place, (text, when) in enumerate(notes):
            terms = content_terms(text)
            for term in (*terms, *labels_of(text)):
                postings[term].add(place)
            times.append(when)
            lengths.append(len(terms))
        return cls(lambda term: postings.get(term, ()), times, lengths)

    def later(self, text: str, terms: Collection[str], when: When) -> list[int]:
        """The notes that may overrule a text, which has these terms and was said then."""
        found = self._by_words(terms, when)
        for name in life_subjects(text):
            newer = [it for it in self.notes_with(_SUBJECT + name) if self.times[it] > when]
            # The latest may be about somebody else's home, so the one before it comes too.
            found += sorted(newer, key=self.times.__getitem__)[-2:]
        return list(dict.fromkeys(found))

    def _by_words(self, terms: Collection[str], when: When) -> list[int]:
        """The closest, and the latest of those that are nearly as close."""
        times, shared, total = self.times, defaultdict[int, float](float), 0.0
        most = min(max(_RARE, len(times) // 25), _MOST_NOTES_A_TERM)
        rarest = math.log(1 + len(times)) ** 2
        for term in sorted(terms):
            if notes := self.notes_with(term):
                total += (rarity := math.log(1 + len(times) / len(notes)) ** 2)
                for note in notes if len(notes) <= most else ():
                    if times[note] > when:
                        shared[note] += rarity
        changes, scores = self.notes_with(_CHANGE), {}
        for note, weight in shared.items():
            score = weight / math.sqrt(
                max(total, _SHORTEST * rarest) * max(self.lengths[note] * rarest / 3, weight)
            )
            if score >= (_FOR_A_CHANGE if note in changes else _FOR_A_RESTATEMENT):
                scores[note] = score
        if not scores:
            return []
        best = max(scores, key=lambda note: (scores[note], times[note]))
        close = (note for note in scores if scores[note] >= _NEARLY_AS_GOOD * scores[best])
        return [best, max(close, key=times.__getitem__)]
