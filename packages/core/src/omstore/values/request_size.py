"""Bounds what parsing a request can cost. A parsed value takes far more memory than its text."""

import json

from omstore.errors import LimitError

MAX_VALUES = 100_000


def check_value_count(text: str | bytes, what: str) -> None:
    """Refuse JSON text with more than `MAX_VALUES` values, without parsing it.

    Raises:
        LimitError: If it has more. Strings of any length count as one.
    """
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "replace")
    if _separators_in(text) <= MAX_VALUES:
        return
    # Without its escapes, the text alternates between structure and strings at each quote.
    plain = text.replace("\\\\", "").replace('\\"', "")
    most_quotes = 4 * MAX_VALUES  # Around each value and its key.
    if (
        plain.count('"') > most_quotes
        or _separators_in("".join(plain.split('"')[::2])) > MAX_VALUES
    ):
        raise LimitError(f"{what} has more than {MAX_VALUES:,} JSON values. Split it.")


def _separators_in(text: str) -> int:
    """One of these comes before each item of a list or an object."""
    return sum(map(text.count, ",[{"))
