"""Snowball's stemmers, by ISO 639-1 code."""

import threading
from functools import cache, lru_cache
from importlib import metadata
from typing import Any

from omstore.process.child_processes import no_fork

LONGEST_WORD = 48

_LATIN_SCRIPT = {
    "ca": "catalan", "cs": "czech", "da": "danish", "de": "german", "eo": "esperanto",
    "es": "spanish", "et": "estonian", "eu": "basque", "fi": "finnish", "fr": "french",
    "ga": "irish", "hu": "hungarian", "id": "indonesian", "it": "italian", "lt": "lithuanian",
    "nb": "norwegian", "nl": "dutch", "nn": "norwegian", "no": "norwegian", "pl": "polish",
    "pt": "portuguese", "ro": "romanian", "sr": "serbian", "st": "sesotho", "sv": "swedish",
    "tr": "turkish",
}  # fmt: skip
_OTHER_SCRIPTS = {
    "ar": "arabic", "el": "greek", "fa": "persian", "hi": "hindi", "hy": "armenian",
    "ne": "nepali", "ru": "russian", "ta": "tamil", "uk": "ukrainian", "yi": "yiddish",
}  # fmt: skip
_ALGORITHMS = _LATIN_SCRIPT | _OTHER_SCRIPTS
_local = threading.local()  # A stemmer keeps the word that it works on.


def uses_english_rules(language: str | None) -> bool:
    """Whether words in Latin letters are taken for English, as they are among Russian ones."""
    return language not in _LATIN_SCRIPT


def stemmed_language(language: str | None) -> str:
    """The language itself if Snowball has it, and otherwise English."""
    return language if language in _ALGORITHMS else "en"


@cache
def snowball_version() -> str:
    """Its stems can change with the second number."""
    return ".".join(metadata.version("snowballstemmer").split(".")[:2])


def stem(word: str, language: str | None = None) -> str:
    word = word[:LONGEST_WORD]
    if language in _ALGORITHMS:
        return snowball(word, _ALGORITHMS[language])
    if not word.isascii():
        return word
    found = snowball(word, "english")
    # Snowball keeps "allergy" apart from "allergic", and "economy" from "economic". Shorter
    # words stay apart, since "policy" is not "police".
    return found.removesuffix("i") if len(found) >= 7 else found


@lru_cache(maxsize=50_000)
def snowball(word: str, algorithm: str) -> str:
    stemmer = _stemmer(algorithm) if len(word) > 2 else None
    return str(stemmer.stemWord(word) or word) if stemmer else word


def _stemmer(algorithm: str) -> Any:
    """None if the installed release lacks it."""
    stemmers = vars(_local)
    if algorithm not in stemmers:
        with no_fork:
            import snowballstemmer

        is_known = algorithm in snowballstemmer.algorithms()
        stemmers[algorithm] = snowballstemmer.stemmer(algorithm) if is_known else None
    return stemmers[algorithm]
