"""Tells where in a thread the messages after a given time can start.

A message may have any time, so the order of messages says nothing certain about it. But a process
that has read a thread once knows the latest time up to each place, and that never rises.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator
from datetime import datetime

from omstore.db.resource_status import DELETIONS, STATUS, ResourceTransaction
from omstore.drivers.interface import Partition
from omstore.models.conversations import Message
from omstore.process.cache import Cache

_EVERY = 32

_Mark = tuple[datetime, int]
"""No message up to this sequence number is later than this time."""

_marks: Cache[tuple[Partition, str], tuple[Hashable, list[_Mark]]] = Cache(200_000)


class TimeMarks:
    """Of one thread or, with an empty key, of the whole resource."""

    def __init__(self, tx: ResourceTransaction, thread_key: str) -> None:
        tx.fetch(DELETIONS)
        self._key = tx.partition, thread_key
        # A deleted thread can come back as a fork, with other messages under old numbers.
        self._edition = tx.revision(STATUS), tx.revision(DELETIONS)
        edition, marks = _marks.get(self._key) or (None, [])
        self._marks = marks if edition == self._edition else []

    def last_not_after(self, time: datetime) -> int:
        """A sequence number up to which no message is later than `time`."""
        place = bisect_right(self._marks, time, key=lambda mark: mark[0])
        return self._marks[place - 1][1] if place else 0

    def record_marks(self, messages: Iterable[Message], after: int) -> Iterator[Message]:
        """Passes on all messages that follow the sequence number `after`, and marks new ground."""
        latest, known = self._marks[-1] if self._marks else (None, 0)
        new: list[_Mark] = []
        count = 0
        try:
            for message in messages:
                if after <= known < message.seq:
                    latest = max(latest or message.created_at, message.created_at)
                    if (count := count + 1) % _EVERY == 0:
                        new.append((latest, message.seq))
                yield message
        finally:
            if new:
                marks = self._marks + new
                _marks.put(self._key, (self._edition, marks), len(marks))
