"""Replaces all but the latest pictures and files of a thread with a placeholder."""

from omstore.context.cutting import with_result
from omstore.models.conversations import Message
from omstore.models.files import file_name
from omstore.models.parts import is_file, is_image, result_in, text_part
from omstore.values.codec import Json


class LatestMedia:
    """Is given a thread's messages, newest first. Pictures and files are counted apart."""

    def __init__(self, keep: int) -> None:
        self._left = {"image": keep, "file": keep}

    def applied_to(self, message: Message, *, keep_all: bool) -> Message:
        if keep_all:
            for kind in filter(None, map(_kind_of, message.parts)):
                self._take(kind)
            return message
        parts = [self._part(part) for part in reversed(message.parts)][::-1]
        return message if parts == message.parts else message.model_copy(update={"parts": parts})

    def _part(self, part: Json) -> Json:
        if part.get("type") == "image_generation_call" and part.get("result"):
            return part if self._take("image") else {**part, "result": None}
        if kind := _kind_of(part):
            if self._take(kind):
                return part
            text_type = "input_text" if part["type"] in ("input_image", "input_file") else "text"
            return {**text_part(_placeholder(part, kind)), "type": text_type}
        if (result := result_in(part)) is None:
            return part
        match result.content:
            case dict(item) if kind := _kind_of(item):
                is_kept = self._take(kind)
                return part if is_kept else with_result(part, result, _placeholder(item, kind))
            case list(items) if all(isinstance(item, dict) for item in items):
                return {**part, result.field: [self._part(item) for item in reversed(items)][::-1]}
        return part

    def _take(self, kind: str) -> bool:
        self._left[kind] -= 1
        return self._left[kind] >= 0


def _kind_of(part: Json) -> str | None:
    return "image" if is_image(part) else "file" if is_file(part) else None


def _placeholder(part: Json, kind: str) -> str:
    name = file_name(part)
    return f"[an earlier {kind}, no longer shown{name and f': {name}'}]"
