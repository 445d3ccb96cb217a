"""The sequences of a resource that are indexed: its messages, its episodes and its notes."""

from typing import Literal

from omstore.db.keys import sortable_int
from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.records.notes.current import HEAD
from omstore.records.notes.note import number_key, numbers_span

Stream = Literal["messages", "episodes", "notes"]


def counter_key(stream: Stream) -> Address:
    return HEAD if stream == "notes" else (Kind.COUNTERS, stream)


def item_key(stream: Stream, seq: int) -> Address:
    """A row that exists for as long as the item does."""
    if stream == "notes":
        return number_key(seq)
    return Kind.TIMELINE if stream == "messages" else Kind.EPISODES, sortable_int(seq)


def first_item(stream: Stream) -> Span:
    everything = numbers_span() if stream == "notes" else Span(item_key(stream, 0)[0])
    return everything._replace(limit=1)
