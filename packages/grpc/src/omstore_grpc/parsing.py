"""Turns a request's bytes into its message, at a bounded cost."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from google.protobuf.message import DecodeError

from omstore import InvalidInputError, LimitError
from omstore.plugin import MAX_MESSAGES, MAX_VALUES, check_value_count

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_LISTS = {"messages": MAX_MESSAGES, "message_ids": MAX_MESSAGES, "embedding": MAX_VALUES}
_JSON_OF_A_MESSAGE = ("parts_json", "metadata_json", "annotations_json")


def parse(kind: Any, body: bytes) -> Any:
    # An empty item of a list takes two bytes here, and over a hundred once it is parsed.
    if len(body) > 2 * MAX_VALUES and any(islice(_field_ends(body), MAX_VALUES, None)):
        raise LimitError(f"The request has more than {MAX_VALUES:,} values. Split it.")
    try:
        request = kind.FromString(body)
    except DecodeError:
        raise InvalidInputError(
            "The request is malformed, or has a string that is not UTF-8. Half of a surrogate "
            "pair can only be sent in a field that ends in _json."
        ) from None
    holder = getattr(request, "event", request)
    for name, most in _LONGEST_LISTS.items():
        if (length := len(getattr(holder, name, ()))) > most:
            raise LimitError(f"{name} takes {most:,} items in one call, not {length:,}.")
    messages = getattr(request, "messages", ())
    texts = (getattr(message, name) for message in messages for name in _JSON_OF_A_MESSAGE)
    check_value_count("".join(texts), "messages")
    return request


def _field_ends(body: bytes) -> Iterator[int]:
    """Where each top-level field ends in protobuf's wire format, as far as it is well formed."""
    at = 0
    while at < len(body):
        tag, at = _varint(body, at)
        if (wire_type := tag & 7) in (_VARINT, _LENGTH_DELIMITED):
            value, at = _varint(body, at)
            at += value if wire_type == _LENGTH_DELIMITED else 0
        else:
            at += _FIXED_BYTES.get(wire_type, 0)
        yield at


def _varint(body: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for index, byte in enumerate(body[start : start + 10]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, start + index + 1
    return 0, len(body)
