"""Splits text into the terms by which it is searched and compared."""

import re
import threading
import unicodedata
from functools import lru_cache

from omstore.values.forks import no_fork
from omstore.values.tokens import CJK

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being
    below between both but by can could d did didn do does doesn doing don down during each
    few for from further had has have having he her here hers herself him himself his how i
    if in into is isn it its itself just ll m me more most my myself no nor not now of off
    on once only or other our ours ourselves out over own re s same she should so some such
    t than that the their theirs them themselves then there these they this those through to
    too under until up us ve very was wasn we were what when where which while who whom why
    will with would you your yours yourself""".split()
)

# The marks of Indic and Southeast Asian scripts belong to their words, though \w leaves them out.
_WORD = re.compile(rf"([{CJK}\u0e00-\u0e7f]+)|((?:[^\W_{CJK}\u0e00-\u0e7f]|[\u0900-\u0dff])+)")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_LONGEST = 48
_local = threading.local()  # A stemmer keeps the word that it works on.


def words(text: str) -> list[str]:
    """Without case and accents. Scripts that have no spaces give each character and each pair."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    found: list[str] = []
    for run, word in _WORD.findall(unicodedata.normalize("NFC", bare)):
        found += [word] if word else [*run, *map(str.__add__, run, run[1:])]
    return found


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    if not hasattr(_local, "stemmer"):
        with no_fork:
            from snowballstemmer.porter_stemmer import PorterStemmer

        # Porter's algorithm is frozen, so a stored index outlasts upgrades of the library.
        _local.stemmer = PorterStemmer()
    return str(_local.stemmer.stemWord(word))


def stem(word: str) -> str:
    return _stem(word[:_LONGEST]) if len(word) > 2 and word.isascii() else word[:_LONGEST]


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning."""
    return [stem(word) for word in words(text) if word not in STOP_WORDS]
