"""An estimate of how many tokens a model sees, with no vocabulary to download."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from omstore.errors import InvalidInputError
from omstore.text.token_prices import tokens_in_latin_word, tokens_in_other_script

Count = Callable[[str], int]
"""Gives the tokens of a text: `count_tokens`, or the caller's `token_counter`."""

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"

_ACCENTED = "\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u036f\u1e00-\u1eff"
_LATIN_WORD = rf"[A-Z]?[a-z{_ACCENTED}]{{1,40}}"  # A change of case splits, as it does in code.
_OTHER_SCRIPT = rf"[^\x00-\x7f\s{_ACCENTED}]{{1,40}}"
_ONE_TOKEN = r"[A-Z]{1,3}|[0-9]{1,3}|'(?:s|t|m|d|re|ve|ll)\b|\*\*:|#{3,4}|[!-/:-@\[-`{-~]{1,2}|\S"
_GAP = r"\s{2,16}|[^\S ]| (?=[0-9])"  # A single space is free, except before a number.

_runs = re.compile(rf"{_LATIN_WORD}|{_OTHER_SCRIPT}|{_ONE_TOKEN}").findall
_gaps = re.compile(_GAP).findall
_spaces_before_numbers = re.compile(r" [0-9]").findall
_is_latin_word = re.compile(_LATIN_WORD).match
_RUN_OR_GAP = rf"{_GAP}| ?({_LATIN_WORD}|{_OTHER_SCRIPT}|{_ONE_TOKEN})"
_CACHED = 100_000


class _Counts(dict[str, int]):
    """Words recur, and a lookup is many times faster than counting."""

    def __init__(self, count: Count) -> None:
        self._count = count

    def __missing__(self, word: str) -> int:
        count = self._count(word)
        if len(self) >= _CACHED:
            self.clear()
        if len(word) <= 20:
            self[word] = count
        return count


def _count_run(run: str) -> int:
    if _is_latin_word(run):
        return tokens_in_latin_word(run)
    return 1 if run.isascii() else tokens_in_other_script(run)


_tokens_in_run = _Counts(_count_run).__getitem__
_tokens_in_word = _Counts(lambda word: sum(map(_tokens_in_run, _runs(word)))).__getitem__


def count_tokens(text: str) -> int:
    """An estimate, which is the same for every model, and errs high outside English."""
    if not isinstance(text, str):
        raise InvalidInputError(f"text must be str, not {type(text).__name__}.")
    has_gaps = "  " in text or not text.isprintable()
    gaps = (_gaps if has_gaps else _spaces_before_numbers)(text)
    return sum(map(_tokens_in_word, text.split())) + len(gaps)


def first_tokens(text: str, count: int) -> str:
    """The start of `text`, up to its first `count` tokens."""
    if (end := next(islice(_token_starts(text), max(count, 0), None), None)) is None:
        return text
    # Part of a word may cost more than its share of the whole.
    while end and count_tokens(text[:end]) > count:
        end -= 1
    return text[:end]


def split_tokens(text: str, size: int) -> list[str]:
    """`text` in consecutive pieces of about `size` tokens. No character is split."""
    starts = list(dict.fromkeys([0, *islice(_token_starts(text), size, None, size)]))
    return [text[start:stop] for start, stop in zip(starts, [*starts[1:], len(text)], strict=True)]


def _token_starts(text: str) -> Iterator[int]:
    """A character that takes several tokens is given several times."""
    for match in re.finditer(_RUN_OR_GAP, text):
        yield match.start()
        if (run := match[1]) and (tokens := _tokens_in_run(run)) > 1:
            yield from (match.start(1) + len(run) * it // tokens for it in range(1, tokens))
