"""Keeps a user's line breaks from passing for the structure of a prompt."""

import re

_BREAK = re.compile(r"\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
# Control characters but tab and newline, surrogates, and the marks that reorder text.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Breaks become a visible sign, so code keeps its shape and text cannot start a line."""
    return _BREAK.sub("↵", text.strip())


def indented(text: str) -> str:
    """No line but the first starts at the margin, where a speaker's name would stand."""
    return _BREAK.sub("\n  ", text)


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def harmless(text: str) -> str:
    """With the characters that a terminal would act on spelled out."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
