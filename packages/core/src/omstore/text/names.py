"""Finds what is lost when a text is split into words and its stop words are dropped."""

import re
from collections.abc import Iterator

from omstore.text.words import EXACT, STOP_WORDS, spellings

_CAPITALIZED = re.compile(r"(?<![\w'’])(?:[A-Z][A-Za-z]{0,3}|[dmst])(?![\w/]|\.\w|['’][^s])")
_WITH_SYMBOLS = re.compile(r"(?<![\w&#])[A-Za-z]{1,8}(?:\+\+|#)(?![A-Za-z])|(?<!\w)\.NET\b")
_JOINED = re.compile(r"(?<![\w-])(?:\w{1,30}(?:\u200c\w{1,30})+|[A-Za-z]{1,2}-[A-Za-z]{2,30}\b)")
_WITHIN_A_SENTENCE = re.compile(r"[\w,] \Z")
_NAMES = ("Will", "Don")
_ASKS = re.compile(r" (?:I|you|he|she|it|we|they|the|an?|my|your|this|that|there|do|be|not)\b")
_SHOUTED = re.compile(r"[A-Z]{2} [A-Z]+ [A-Z]{2}")


def lost_in_words(text: str) -> Iterator[str]:
    """Names that are spelled like stop words, names with symbols, and words written in parts.

    So "Will", "IT", the "D" of a vitamin and "C++" can be found, and "e-mail" as "email".
    """
    for found in _CAPITALIZED.finditer(text):
        if (word := found[0].lower()) in STOP_WORDS and word != "i" and _is_a_name(found):
            yield EXACT + word
    if "+" in text or "#" in text or ".NET" in text:
        yield from (EXACT + name.lower() for name in _WITH_SYMBOLS.findall(text))
    if "-" in text or "\u200c" in text:
        yield from (
            "".join(spellings(parts.replace("\u200c", "").replace("-", "")))
            for parts in _JOINED.findall(text)
        )


def _is_a_name(found: re.Match[str]) -> bool:
    text, (start, end) = found.string, found.span()
    if found[0].isupper() and end - start > 1:
        return not _SHOUTED.search(text, max(start - 16, 0), end + 16)
    if _WITHIN_A_SENTENCE.search(text, max(start - 2, 0), start):
        return True
    return found[0] in _NAMES and not _ASKS.match(text, end)
