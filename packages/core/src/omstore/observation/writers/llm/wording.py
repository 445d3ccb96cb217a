"""Tells a model's own remarks from what it was asked for, in any language."""

import re

from omstore.text.words import terms, words

SENTENCE_END = re.compile(r"[.!?。！？।؟۔][\"'”»)]*$")
CLAUSE_MARK = re.compile(r"[,，、،]|[.!?] ")


def is_sentence(text: str) -> bool:
    return len(words(text)) >= 3 and bool(SENTENCE_END.search(text[-10:]))


def share_in(text: str, known: set[str]) -> float:
    """The share of its terms that are known."""
    own = set(terms(text))
    return len(own & known) / len(own) if own else 0.0
