"""Gives untitled threads a title, from the first thing that the user said."""

import logging
from typing import NamedTuple

from omstore.drivers.interface import Span
from omstore.drivers.kinds import Kind
from omstore.engine.author import Author
from omstore.engine.extractive import plain_title
from omstore.engine.shift import Shift
from omstore.errors import ModelError
from omstore.models.conversations import Message
from omstore.storage import messages, threads
from omstore.storage.life import ResourceTransaction
from omstore.storage.retraction import amendment_at
from omstore.storage.transaction import numbered
from omstore.values.names import digest

_THREADS_AT_ONCE = 50
_OPENING_MESSAGES = 10
log = logging.getLogger("omstore.engine")


class Untitled(NamedTuple):
    openings: list[Message]
    mark: int | None
    """The rank to store afterwards, if it is worth a write."""
    waiting: bool
    """Whether the latest thread is young and has yet to hear from the user."""

    @property
    def is_due(self) -> bool:
        return bool(self.openings) or self.mark is not None


def find_untitled(tx: ResourceTransaction) -> Untitled:
    recent = Span(
        Kind.THREAD_ORDER, numbered(tx.peek(threads.TITLED_BELOW) or 0), None, _THREADS_AT_ONCE
    )
    (order,) = tx.fetch(recent)
    bodies = tx.peek_all([threads.body_at(key) for _, key in order])
    keys = [digest(body["id"]) for body in bodies if body and body["title"] is None]
    pages = tx.fetch(*(messages.thread_span(key, limit=_OPENING_MESSAGES) for key in keys))
    candidates = [list(filter(_is_opening, messages.to_messages(page))) for page in pages]
    tx.fetch(*(amendment_at(each.seq) for some in candidates for each in some))
    # A title must not bring back what was corrected or forgotten.
    found = [
        next((each for each in some if tx.peek(amendment_at(each.seq)) is None), None)
        for some in candidates
    ]
    waiting = bool(found) and found[-1] is None and len(pages[-1]) < _OPENING_MESSAGES
    moves = any(found) or len(order) == _THREADS_AT_ONCE
    return Untitled(list(filter(None, found)), int(order[-1][0]) if moves else None, waiting)


def write_titles(shift: Shift, author: Author, untitled: Untitled) -> None:
    titles = [_title(shift, author, opening) for opening in untitled.openings]

    def commit(tx: ResourceTransaction) -> None:
        shift.fence(tx)
        for opening, title in zip(untitled.openings, titles, strict=True):
            key = digest(opening.thread_id)
            body_at, slot_at = threads.body_at(key), messages.slot_at(opening.seq)
            tx.fetch(body_at, slot_at, amendment := amendment_at(opening.seq))
            stands = tx.get(slot_at) and tx.get(amendment) is None
            if stands and (body := tx.get(body_at)) and body["title"] is None:
                threads.derive(tx, key, title=title)
        tx.put(threads.TITLED_BELOW, untitled.mark)

    shift.resource.write(commit, repeatable=True)


def _is_opening(message: Message) -> bool:
    return message.role == "user" and bool(message.text.strip())


def _title(shift: Shift, author: Author, opening: Message) -> str:
    try:
        return author.title(shift.job("titling", ""), opening)
    except ModelError as error:
        log.warning("A thread is titled by its first words instead. %s", error)
        return plain_title(opening)
