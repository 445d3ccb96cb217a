"""What a reader must know so as not to take a passage for the user's own, earnest word."""

from collections import defaultdict
from collections.abc import Iterable

from omstore.models.conversations import Message
from omstore.models.parts import has_document
from omstore.recall.items import Mark, Role
from omstore.recall.segment import NOWHERE, Document, Segment
from omstore.text.authorship import pasted_spans
from omstore.text.fiction import in_earnest

_LOOK_BACK = 20_000
"""Characters on each side of a passage, which bounds the work for a huge message."""


class Frames:
    """Finds in the index the frames that other messages set."""

    def __init__(self, segments: Iterable[Segment]) -> None:
        self._scene_changes: dict[str, list[Document]] = defaultdict(list)
        for segment in segments:
            for document in segment.scene_changes:
                self._scene_changes[document.thread_key].append(document)

    def of(self, segment: Segment, place: int) -> str:
        """What to say beside the speaker's name, if anything."""
        document = segment.documents[place]
        changes = reversed(self._scene_changes.get(document.thread_key, ()))
        latest = next((change for change in changes if change.seq <= document.seq), None)
        if latest and latest.marks & Mark.STARTS_PLAY:
            return "in a role-play"
        return "joking" if document.role == Role.USER and _is_taken_back(segment, place) else ""


def _is_taken_back(segment: Segment, place: int) -> bool:
    for _ in range(2):  # The assistant may have replied in between.
        if (place := segment.next[place]) == NOWHERE:
            break
        if (following := segment.documents[place]).role == Role.USER:
            return bool(following.marks & Mark.TAKES_BACK)
    return False


def frame_of(message: Message, text: str, start: int, stop: int) -> str:
    """The frame that a message itself sets for `text[start:stop]`, if any."""
    passage = text[start:stop].strip()
    if message.role != "user":
        return ""
    if any(map(has_document, message.parts)) and passage not in message.text:
        return "with an attached document"
    nearby = text[max(start - _LOOK_BACK, 0) : stop + _LOOK_BACK]
    start = min(start, _LOOK_BACK)
    if any(first < start + len(passage) and last > start for first, last in pasted_spans(nearby)):
        return "with pasted text"
    # A passage that holds its own "just kidding" needs no other.
    lacks_frame = passage not in in_earnest(nearby) and passage == in_earnest(passage)
    return "not in earnest" if lacks_frame else ""


def framed(speaker: str, frame: str) -> str:
    return f"{speaker}, {frame}" if frame else speaker
