"""How words become search terms. Each stored segment records the analyzer that built it."""

from typing import NamedTuple

from omstore.text.names import lost_in_words
from omstore.text.stemmers import LONGEST_WORD, snowball, snowball_version, stem, stemmed_language
from omstore.text.words import fold, terms, terms_of_word

_RULES = 2
"""Raise it when a text gives other terms than before, so that indexes are rebuilt."""


class Analyzer(NamedTuple):
    language: str
    version: str

    @classmethod
    def for_language(cls, language: str | None) -> "Analyzer":
        return cls(stemmed_language(language), f"snowball {snowball_version()}, rules {_RULES}")

    def terms(self, text: str) -> list[str]:
        more = (term for word in lost_in_words(text) for term in terms_of_word(word, self.language))
        return [*terms(text, self.language), *more]

    def terms_of_word(self, word: str) -> tuple[str, ...]:
        """The terms under which a word of a query may be found."""
        found = terms_of_word(word, self.language)
        if self == self.for_language(self.language):
            return found
        # Earlier rules left more letters as they were, and format 1 used Porter's stemmer.
        earlier = [word, stem(word, self.language)]
        earlier += [snowball(fold(word)[:LONGEST_WORD], "porter")] if self == FORMAT_1 else []
        return tuple(dict.fromkeys([*found, *earlier]))


FORMAT_1 = Analyzer("en", "format 1")
