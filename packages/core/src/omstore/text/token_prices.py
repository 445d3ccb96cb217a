"""How many tokens a run of like characters takes. The figures are set by OpenAI's o200k.

A vocabulary holds English words whole, and other words in pieces that get smaller as the language
gets rarer. A word does not show its language, so each price is that of the dearer languages that
spell in that way.
"""

import re
from bisect import bisect_right
from functools import lru_cache
from math import ceil

from omstore.text.english import count_unusual_trigrams

_RARE_ENDING = re.compile(r"(?:[aiou]|[^aeiou]an|[^ehtv]en|[aeiu]h|[aiu]k)$")
_ACCENTED = re.compile(r"[^a-z]")

# Hundredths of a token for each character, by the first and the last character of a range.
# A character that is in no range takes a token for each of its bytes.
_PRICES = sorted(
    [
        ("\u0080", "\u00bf", 100),  # Signs
        # An accented Latin letter costs this much more than a plain one.
        ("\u00c0", "\u00ff", 25),
        ("\u0100", "\u017f", 50),
        ("\u0180", "\u02ff", 110),
        ("\u0300", "\u036f", 130),  # Accents that stand apart from their letter
        ("\u1e00", "\u1e9f", 170),
        ("\u1ea0", "\u1eff", 30),  # Vietnamese
        ("\u0370", "\u03ff", 45),  # Greek
        ("\u0400", "\u040f", 100),
        ("\u0410", "\u044f", 37),  # Russian letters
        ("\u0450", "\u045f", 70),
        ("\u0460", "\u052f", 110),
        ("\u0530", "\u058f", 42),  # Armenian
        ("\u05d0", "\u05ff", 58),  # Hebrew
        ("\u0600", "\u064a", 44),  # Arabic letters
        ("\u064b", "\u06ff", 75),  # Vowel signs, and the letters that other languages add
        ("\u0900", "\u097f", 46),  # Devanagari
        ("\u0980", "\u09ff", 50),  # Bengali
        ("\u0a00", "\u0a7f", 68),  # Gurmukhi
        ("\u0a80", "\u0aff", 48),  # Gujarati
        ("\u0b00", "\u0b7f", 120),  # Odia
        ("\u0b80", "\u0d7f", 52),  # Tamil, Telugu, Kannada and Malayalam
        ("\u0d80", "\u0dff", 66),  # Sinhala
        ("\u0e00", "\u0e7f", 50),  # Thai
        ("\u0e80", "\u0fff", 200),  # Lao and Tibetan
        ("\u1000", "\u104f", 66),  # Burmese
        ("\u10d0", "\u10ff", 42),  # Georgian
        ("\u1200", "\u137f", 230),  # Ethiopic
        ("\u1780", "\u17ff", 66),  # Khmer
        ("\u2000", "\u206f", 100),  # Punctuation
        ("\u2070", "\u257f", 100),  # Arrows, mathematics and boxes
        ("\u2580", "\u27bf", 150),  # Symbols
        ("\u3000", "\u30ff", 100),  # Japanese syllables, and punctuation
        ("\u4e00", "\u9fff", 100),  # Chinese characters
        ("\uac00", "\ud7af", 100),  # Korean
        ("\ufe00", "\ufe0f", 100),  # Selectors of emoji
        ("\uff00", "\uff65", 100),  # Full-width forms
        ("\U0001f000", "\U0001faff", 220),  # Emoji
    ]
)


def tokens_in_latin_word(word: str) -> int:
    word = word.lower()
    if word.isascii():
        if not (unusual := count_unusual_trigrams(word)):
            return ceil(len(word) / (4 if _RARE_ENDING.search(word) else 10))
        accents = 0
    else:
        unusual = count_unusual_trigrams(_ACCENTED.sub("e", word))
        accents = sum(map(_price, _ACCENTED.findall(word)))
    # Short pieces are in every vocabulary, so no spelling costs more than three tokens in five.
    return ceil((min(30 * len(word) + 40 * unusual, 60 * len(word) - 20) + accents) / 100)


def tokens_in_other_script(run: str) -> int:
    # Where a vocabulary goes by the byte, the space before a word is a token of its own.
    space = 100 if _price(run[0]) >= 200 and run[0].isalpha() else 0
    return ceil((space + sum(map(_price, run))) / 100)


@lru_cache(maxsize=8192)
def _price(character: str) -> int:
    _, last, price = _PRICES[bisect_right(_PRICES, character, key=lambda it: it[0]) - 1]
    return price if character <= last else 100 * len(character.encode(errors="surrogatepass"))
