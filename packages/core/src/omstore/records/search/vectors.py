"""The vectors that are kept among the records, and how far each stream is embedded."""

from collections.abc import Collection, Mapping
from typing import get_args

from omstore.db import writes
from omstore.db.keys import prefix_span, sortable_int
from omstore.db.transaction import Transaction
from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.records.conversations.messages import seq_in
from omstore.records.due import due_marks
from omstore.records.search.streams import Stream
from omstore.values.codec import Json

_DISCARDED: dict[Stream, str] = {"messages": "discarded", "notes": "discarded-notes"}
"""The prefixes of the rows that list what an external vector store has yet to delete."""


def vector_key(stream: Stream, seq: int) -> Address:
    return Kind.VECTORS, f"{stream}/{sortable_int(seq)}"


def progress_key(stream: Stream) -> Address:
    return Kind.COUNTERS, f"embedded-{stream}"


def save(tx: Transaction, stream: Stream, seq: int, space_id: str, packed: str) -> None:
    writes.put(tx, vector_key(stream, seq), {"space": space_id, "vector": packed})


def between(
    tx: Transaction, stream: Stream, space_id: str, after: int, last: int
) -> dict[int, str]:
    """The packed vectors of one embedding space, by sequence number."""
    start, stop = (vector_key(stream, seq + 1)[1] for seq in (after, last))
    rows = tx.scan(Span(Kind.VECTORS, start, stop))
    return {seq_in(key): row["vector"] for key, row in rows if row["space"] == space_id}


def save_progress(tx: Transaction, stream: Stream, progress: Json) -> None:
    writes.put(tx, progress_key(stream), progress)


def reset_progress(tx: Transaction) -> None:
    for stream in get_args(Stream):
        writes.delete(tx, progress_key(stream))


def discard(tx: Transaction, stream: Stream, seqs: Collection[int]) -> None:
    """Delete the vectors of these items, and list them for the external store if there is one."""
    if seqs and (progress := tx.get(progress_key(stream))):
        for seq in seqs:
            writes.delete(tx, vector_key(stream, seq))
        if progress["external"]:
            listed = (Kind.VECTORS, f"{_DISCARDED[stream]}/{sortable_int(min(seqs))}")
            writes.put(tx, listed, sorted({*seqs, *(tx.get(listed) or ())}))
            due_marks.announce_upkeep(tx)


def discarded(tx: Transaction) -> dict[Stream, dict[str, list[int]]]:
    """The lists of each stream that has any, by their keys."""
    spans = [prefix_span(Kind.VECTORS, prefix) for prefix in _DISCARDED.values()]
    pages = zip(_DISCARDED, spans, tx.fetch(*spans), strict=True)
    return {stream: dict(tx.scan(span, page)) for stream, span, page in pages if page}


def clear_discarded(tx: Transaction, done: Mapping[str, list[int]]) -> None:
    """A list that has grown since it was read stays."""
    for key, seqs in done.items():
        if tx.get((Kind.VECTORS, key)) == seqs:
            writes.delete(tx, (Kind.VECTORS, key))
