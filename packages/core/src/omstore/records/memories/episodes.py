"""Episodes, numbered within their resource and indexed by time."""

from collections.abc import Iterator
from datetime import datetime

from omstore.db import writes
from omstore.db.keys import sortable_int
from omstore.db.transaction import DecodedRow, Transaction
from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.records.search.streams import counter_key
from omstore.values.codec import Json
from omstore.values.times import to_iso

COUNTER = counter_key("episodes")


def episode_key(seq: int) -> Address:
    return Kind.EPISODES, sortable_int(seq)


def _time_key(timestamp: str, seq: int) -> Address:
    return Kind.LOOKUPS, f"episodes/{timestamp}/{sortable_int(seq)}"


def last_seq(tx: Transaction) -> int:
    return int((tx.get(COUNTER) or {"seq": 0})["seq"])


def save_last_seq(tx: Transaction, seq: int) -> None:
    writes.put(tx, COUNTER, {"seq": seq})


def save(tx: Transaction, seq: int, body: Json) -> None:
    writes.put(tx, episode_key(seq), body)
    writes.put(tx, _time_key(body["timestamp"], seq), seq)


def seqs_in_period(tx: Transaction, start: datetime, end: datetime, page: int) -> Iterator[int]:
    first, stop = (_time_key(to_iso(moment), 0)[1] for moment in (start, end))
    return (seq for _, seq in tx.scan(Span(Kind.LOOKUPS, first, stop, page)))


def between(tx: Transaction, after: int, last: int) -> Iterator[DecodedRow]:
    return tx.scan(Span(Kind.EPISODES, sortable_int(after + 1), sortable_int(last + 1)))


def latest(tx: Transaction, count: int) -> list[Json]:
    (rows,) = tx.fetch(Span(Kind.EPISODES, limit=count, reverse=True))
    return [body for _, body in rows]
