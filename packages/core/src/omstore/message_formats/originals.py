"""Carries a context's changes to a message's parts over to a framework's own form of it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from omstore.message_formats.envelopes import unpack_original
from omstore.models.parts import text_in
from omstore.values.codec import Json

T = TypeVar("T")


def media_part(media_type: str, *, base64: str | None = None, url: str | None = None) -> Json:
    """Returns the part for a picture or a file, so that a context can count it and leave it out."""
    kind = "image" if media_type.startswith("image") else "document"
    if base64 is None:
        return {"type": kind, "source": {"type": "url", "url": url or ""}}
    if media_type.startswith("audio/"):
        audio = {"data": base64, "format": media_type.removeprefix("audio/").replace("mpeg", "mp3")}
        return {"type": "input_audio", "input_audio": audio}
    return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": base64}}


def unpack_remains(packed: Any, parts: list[Json]) -> Json | None:
    """As `unpack_original`, with an empty string for each that is no longer in the parts."""
    if (whole := unpack_original(packed, parts)) is not None or not isinstance(packed, dict):
        return whole
    repeats = packed.get("repeats", ())
    left = [each for each in repeats if unpack_original(packed | {"repeats": [each]}, parts)]
    return unpack_original(packed | {"repeats": left}, parts)


def as_shown(
    items: Sequence[T],
    shown: Sequence[Json],
    to_part: Callable[[T], Json],
    from_text: Callable[[str], T],
) -> list[T]:
    """Returns a framework's content, with text where a context has cut, escaped or replaced it.

    Args:
        shown: The context's part for each of the items.
    """
    return [
        from_text(text) if (text := text_in(part)) and text != text_in(to_part(item)) else item
        for item, part in zip(items, shown, strict=True)
    ]
