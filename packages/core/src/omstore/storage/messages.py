"""How messages are laid out and read."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.errors import InvalidInputError
from omstore.models.conversations import Message
from omstore.storage.life import DELETIONS, Life, ResourceTransaction
from omstore.storage.resource import ResourceData
from omstore.storage.threads import head_at
from omstore.storage.transaction import PAGE, Entry, numbered
from omstore.values.checks import check_count
from omstore.values.codec import Json, decode
from omstore.values.names import digest
from omstore.values.times import check_time

Bound = datetime | Message | None

_is_like_ours = re.compile("[0-9a-f]{32}").fullmatch


class Slot(NamedTuple):
    """A message's entry in the resource's timeline."""

    seq: int
    thread_key: str
    tokens: int

    @property
    def message_at(self) -> Address:
        return message_at(self.thread_key, self.seq)


def message_at(thread_key: str, seq: int) -> Address:
    return Kind.MESSAGES, f"{thread_key}/{numbered(seq)}"


def id_at(thread_key: str, message_id: str) -> Address:
    # Hashing would scatter the ids that were made to sort by time.
    name = f"={message_id}" if _is_like_ours(message_id) else digest(message_id)
    return Kind.MESSAGE_IDS, f"{thread_key}/{name}"


def slot_at(seq: int) -> Address:
    return Kind.TIMELINE, numbered(seq)


def seq_in(key: str) -> int:
    return int(key[-12:])


def thread_span(
    thread_key: str,
    after: int = 0,
    before: int | None = None,
    *,
    limit: int = PAGE,
    reverse: bool = False,
) -> Span:
    stop = f"{thread_key}0" if before is None else message_at(thread_key, before)[1]
    return Span(Kind.MESSAGES, message_at(thread_key, after + 1)[1], stop, limit, reverse)


def timeline_span(
    after: int = 0, before: int | None = None, *, limit: int = PAGE, reverse: bool = False
) -> Span:
    stop = None if before is None else numbered(before)
    return Span(Kind.TIMELINE, numbered(after + 1), stop, limit, reverse)


def to_slot(entry: Entry) -> Slot:
    key, (thread_key, tokens) = entry
    return Slot(int(key), thread_key, tokens)


def to_message(seq: int, body: Json) -> Message:
    return Message._holding(
        {
            "id": body["id"],
            "thread_id": body["thread_id"],
            "resource_id": body["resource_id"],
            "seq": seq,
            "role": body["role"],
            "name": body.get("name"),
            "parts": body["parts"],
            "created_at": datetime.fromisoformat(body["created_at"]),
            "metadata": body.get("metadata", {}),
            "envelope": body.get("envelope", {}),
        }
    )


def to_messages(entries: Iterable[Entry]) -> Iterator[Message]:
    return (to_message(seq_in(key), body) for key, body in entries)


def slots_after(tx: ResourceTransaction, seq: int, thread_key: str | None) -> Iterator[Slot]:
    """The later messages of the resource, or of one of its threads, oldest first."""
    if thread_key is None:
        return map(to_slot, tx.scan(timeline_span(seq, limit=250)))
    entries = tx.scan(thread_span(thread_key, seq, limit=60))
    return (Slot(seq_in(key), thread_key, body["tokens"]) for key, body in entries)


def load(tx: ResourceTransaction, slots: Iterable[Slot]) -> Iterator[Message]:
    """Those of the messages that still exist, read a page at a time."""
    slots = iter(slots)
    while page := list(islice(slots, PAGE)):
        # A transaction of its own, so that the bodies are not kept.
        bodies = tx.detached().peek_all([slot.message_at for slot in page])
        yield from (to_message(s.seq, body) for s, body in zip(page, bodies, strict=True) if body)


class Window:
    """Which messages a listing wants. A time filters, and a message is a position."""

    def __init__(self, limit: Any = None, before: Any = None, after: Any = None) -> None:
        self._limit = limit = None if limit is None else check_count(limit, "limit")
        self._before_seq, self._before_time = _split(before, "before")
        after_seq, self._after_time = _split(after, "after")
        self._after_seq = after_seq or 0
        self._reverse = limit is not None and (after is None or before is not None)
        self._filters = bool(self._before_time or self._after_time)
        self._page = PAGE if limit is None or self._filters else max(1, min(limit, PAGE))
        self._is_tail = before is None and after is None and self._page == limit

    def of_thread(self, data: ResourceData, key: str) -> tuple[list[Message] | None, Life]:
        """None if the resource has no such thread, and perhaps if that is empty."""
        span = thread_span(
            key, self._after_seq, self._before_seq, limit=self._page, reverse=self._reverse
        )
        if not self._is_tail:
            return data.read(lambda tx: (self._in_pages(tx, key, span), tx.life))
        rows, life = data.glance(span)
        return [to_message(seq_in(at), decode(body)) for at, _, body in rows[::-1]] or None, life

    def _in_pages(self, tx: ResourceTransaction, key: str, span: Span) -> list[Message] | None:
        (first,) = tx.fetch(head_at(key), DELETIONS, span)
        if tx.peek(head_at(key)) is None:
            return None
        tx.rule_out_deletions()
        return self._select(to_messages(tx.scan(span, first)))

    def of_resource(self, tx: ResourceTransaction) -> list[Message]:
        span = timeline_span(
            self._after_seq, self._before_seq, limit=self._page, reverse=self._reverse
        )
        (first,) = tx.fetch(DELETIONS, span)
        tx.rule_out_deletions()
        slots = map(to_slot, tx.scan(span, first))
        return self._select(load(tx, slots if self._filters else islice(slots, self._limit)))

    def _select(self, messages: Iterable[Message]) -> list[Message]:
        if self._filters:
            messages = filter(self._in_time, messages)
        chosen = list(islice(messages, self._limit))
        return chosen[::-1] if self._reverse else chosen

    def _in_time(self, message: Message) -> bool:
        return (self._before_time is None or message.created_at < self._before_time) and (
            self._after_time is None or message.created_at > self._after_time
        )


def position_of(message: Any, what: str) -> int:
    if not isinstance(message, Message) or not 0 < message.seq < 10**12 - 1:
        raise InvalidInputError(f"{what} must be a Message that came from the store.")
    return message.seq


def _split(bound: Any, what: str) -> tuple[int | None, datetime | None]:
    if bound is None:
        return None, None
    if isinstance(bound, Message):
        return position_of(bound, what), None
    if isinstance(bound, datetime):
        return None, check_time(bound, what)
    raise InvalidInputError(f"{what} must be a datetime or a Message, not {type(bound).__name__}.")
