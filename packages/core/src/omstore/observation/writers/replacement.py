"""Tells whether two notes may be on one subject, before a model is believed that they are."""

from collections.abc import Iterable

from omstore.text.stemmers import stem
from omstore.text.words import terms

_ANYONE = frozenset(terms("user assistant tool done waiting asked said wants"))
_HOME, _JOB = "live move relocate home reside based", "work job employer employed join"
_SYNONYMS = {stem(word): group.split()[0] for group in (_HOME, _JOB) for word in group.split()}


def topic_terms(text: str) -> set[str]:
    """The terms of a text, with one term for the usual ways to speak of a home or a job."""
    return {_SYNONYMS.get(term, term) for term in terms(text)} - _ANYONE


def share_a_topic(new: str, old: str, names: Iterable[str]) -> bool:
    return bool(topic_terms(new) & topic_terms(old) - set(terms(" ".join(names))))
