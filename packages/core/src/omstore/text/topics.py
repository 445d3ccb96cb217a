"""Finds texts that are on one subject, by the rare words that they share."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from omstore.text.stemmers import stem
from omstore.text.words import terms

_IN_ANY_NOTE = frozenset(terms("user assistant tool done waiting asked said wants"))
_HOME, _JOB = "live move relocate home reside based", "work job employer employed join"
_SYNONYMS = {stem(word): group.split()[0] for group in (_HOME, _JOB) for word in group.split()}
_MOST_TEXTS_A_TERM = 200
"""A term in more texts than this is looked up only in the latest, which bounds the work."""


def topic_terms(text: str) -> set[str]:
    """The terms of a text, with one term for the usual ways to speak of a home or a job."""
    return {_SYNONYMS.get(term, term) for term in terms(text)} - _IN_ANY_NOTE


def topic_terms_of(texts: Iterable[str]) -> set[str]:
    return {term for text in texts for term in topic_terms(text)}


class Topics:
    def __init__(self, texts: Iterable[str], ignored: Iterable[str] = ()) -> None:
        """`ignored` has texts, such as the speakers' names, whose words tell no subject."""
        common = topic_terms(" ".join(ignored))
        self._terms = [topic_terms(text) - common for text in texts]
        self._texts_with: dict[str, list[int]] = defaultdict(list)
        for index, own in enumerate(self._terms):
            for term in own:
                self._texts_with[term].append(index)

    def nearest(self, index: int) -> list[int]:
        """The indexes of the other texts that share a term with this one, the closest first."""
        shared: Counter[int] = Counter()
        for term in sorted(self._terms[index]):
            others = self._texts_with[term]
            rarity = math.log(1 + len(self._terms) / len(others))
            shared.update(dict.fromkeys(others[-_MOST_TEXTS_A_TERM:], rarity))
        del shared[index]
        return sorted(shared, key=lambda it: (-shared[it] / math.sqrt(len(self._terms[it])), -it))
