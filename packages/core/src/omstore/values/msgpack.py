"""Takes MessagePack apart one level at a time, so that a part can be replaced and the rest kept."""

from typing import Literal, NamedTuple

Shape = Literal["array", "map", "text", "extension", "other"]

# By first byte: the shape, and how many bytes give its length.
_SIZED: dict[int, tuple[Shape, int]] = {
    0xC4: ("other", 1),
    0xC5: ("other", 2),
    0xC6: ("other", 4),
    0xC7: ("extension", 1),
    0xC8: ("extension", 2),
    0xC9: ("extension", 4),
    0xD9: ("text", 1),
    0xDA: ("text", 2),
    0xDB: ("text", 4),
    0xDC: ("array", 2),
    0xDD: ("array", 4),
    0xDE: ("map", 2),
    0xDF: ("map", 4),
}
_NUMBER_BYTES = dict(zip(range(0xCA, 0xD4), (4, 8, 1, 2, 4, 8, 1, 2, 4, 8), strict=True))

EMPTY_TEXT = b"\xa0"
EMPTY_ARRAY = b"\x90"


class _Header(NamedTuple):
    shape: Shape
    start: int
    """Where the content starts. That of an extension is its type's byte, then its payload."""
    length: int
    """The number of items, where keys and values each count, or else of bytes."""


def shape_of(value: bytes) -> Shape:
    return _header(value, 0).shape


def content_of(value: bytes) -> bytes:
    return value[_header(value, 0).start :]


def items_of(value: bytes) -> list[bytes]:
    """The items of an array, or the keys and values of a map in turns."""
    _, start, length = _header(value, 0)
    items = []
    for _ in range(length):
        items.append(value[start : (start := _end(value, start))])
    return items


def text_of(value: bytes | None) -> str | None:
    """None if the value is no string."""
    return content_of(value).decode() if value and shape_of(value) == "text" else None


def fields_of(value: bytes) -> dict[str | None, bytes]:
    """The values of a map by their keys. Any other value has none."""
    items = items_of(value) if shape_of(value) == "map" else []
    return dict(zip(map(text_of, items[::2]), items[1::2], strict=True))


def additions(earlier: bytes, value: bytes) -> bytes:
    """The items that an array has gained at its end. Any other value comes back whole."""
    old, new = _header(earlier, 0), _header(value, 0)
    if old.shape == new.shape == "array" and value.startswith(earlier[old.start :], new.start):
        rest = value[new.start + len(earlier) - old.start :]
        return b"\xdd" + (new.length - old.length).to_bytes(4) + rest
    return value


def array(items: list[bytes]) -> bytes:
    return b"".join([b"\xdd", len(items).to_bytes(4), *items])


def mapping(items: list[bytes]) -> bytes:
    return b"".join([b"\xdf", (len(items) // 2).to_bytes(4), *items])


def extension(code: int, payload: bytes) -> bytes:
    return b"".join([b"\xc9", len(payload).to_bytes(4), code.to_bytes(), payload])


def _header(data: bytes, at: int) -> _Header:
    first, start = data[at], at + 1
    shape: Shape
    if first in _SIZED:
        shape, width = _SIZED[first]
        length, start = int.from_bytes(data[start : start + width]), start + width
    elif 0x80 <= first <= 0x9F:
        shape, length = "map" if first < 0x90 else "array", first & 0x0F
    elif 0xA0 <= first <= 0xBF:
        shape, length = "text", first & 0x1F
    elif 0xD4 <= first <= 0xD8:
        shape, length = "extension", 2 ** (first - 0xD4)
    else:
        shape, length = "other", _NUMBER_BYTES.get(first, 0)
    if shape == "map":
        length *= 2
    return _Header(shape, start, length + (shape == "extension"))


def _end(data: bytes, at: int) -> int:
    left = 1
    while left:
        shape, at, length = _header(data, at)
        if shape in ("array", "map"):
            left += length
        else:
            at += length
        left -= 1
    return at
