"""An estimate of how many tokens a model sees, with no vocabulary to download."""

import re
from itertools import islice

from omstore.errors import InvalidInputError

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"

# Compiled on first use, since that takes a while.
_TOKEN = (
    r"\s{2,16}| ?(?:"  # A single space is free.
    r"[A-Z]?[a-z]{1,10}|[A-Z]{1,3}"  # A change of case splits, as it does in code and base64.
    r"|[0-9]{1,3}"
    r"|'(?:s|t|m|d|re|ve|ll)\b|[!-/:-@\[-`{-~]{1,2}"
    rf"|[{CJK}]|[^\W\x00-\x7f{CJK}]{{1,3}}"
    r"|[^ ])"
)
_GAP = re.compile(r"\s{2,16}|[^\S ]")
_CACHED_WORDS = 100_000


class _WordCounts(dict[str, int]):
    """Words recur, and a lookup is several times faster than the pattern."""

    def __missing__(self, word: str) -> int:
        count = re.subn(_TOKEN, "", word)[1]
        if len(self) >= _CACHED_WORDS:
            self.clear()
        if len(word) <= 20:
            self[word] = count
        return count


_tokens_in_word = _WordCounts().__getitem__


def count_tokens(text: str) -> int:
    """An estimate, which is the same for every model."""
    if not isinstance(text, str):
        raise InvalidInputError(f"text must be str, not {type(text).__name__}.")
    has_gaps = "  " in text or not text.isprintable()
    return sum(map(_tokens_in_word, text.split())) + (len(_GAP.findall(text)) if has_gaps else 0)


def first_tokens(text: str, count: int) -> str:
    """The longest start of `text` that has at most `count` tokens."""
    following = next(islice(re.finditer(_TOKEN, text), max(count, 0), None), None)
    return text if following is None else text[: following.start()]


def split_tokens(text: str, size: int) -> list[str]:
    """`text` in consecutive pieces of at most `size` tokens."""
    cuts = [match.start() for match in islice(re.finditer(_TOKEN, text), size, None, size)]
    return [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(text)], strict=True)]
