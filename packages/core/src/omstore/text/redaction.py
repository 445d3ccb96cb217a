"""Replaces keys, tokens, passwords and card numbers in text."""

import re
from collections.abc import Callable

from omstore.errors import ModelError
from omstore.text.secrets import commands, names, shapes, tables
from omstore.text.secrets.text import REDACTED, Text

Redact = Callable[[str], str]

_RULES = (shapes.find, names.find, commands.find, tables.find)
_MOST_PASSES = 5


def redactor(secrets: bool, own: Redact | None) -> Redact:
    """A function that applies the built-in rules, if they are wanted, and then the caller's.

    It raises `ModelError` if the caller's function fails, so that the text goes nowhere.
    """

    def redact(text: str) -> str:
        text = redact_secrets(text) if secrets else text
        if own is None:
            return text
        try:
            redacted = own(text)
        except Exception as error:
            raise ModelError(f"redact failed with {type(error).__name__}.") from error
        if not isinstance(redacted, str):
            raise ModelError(f"redact returned {type(redacted).__name__}, not str.")
        return redacted

    return redact


def names_a_password(text: str) -> bool:
    return bool(re.search(names.PASSWORD_WORD, text.lower()))


def redact_secrets(text: str) -> str:
    """Takes linear time, and changes nothing in its own result."""
    # Removing a secret can uncover the one that touched it.
    for _ in range(_MOST_PASSES):
        if (redacted := _redact_once(text)) == text:
            return text
        text = redacted
    return REDACTED  # Only a text that was built for it gets here.


def _redact_once(text: str) -> str:
    searched = Text(text)
    pieces, copied = [], 0
    for start, end in sorted(span for find in _RULES for span in find(searched)):
        if start >= copied:
            pieces += [text[copied:start], REDACTED]
        copied = max(copied, end)
    return "".join([*pieces, text[copied:]])
