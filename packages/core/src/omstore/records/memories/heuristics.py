"""The rows of a tenant's heuristics."""

from collections.abc import Iterator

from omstore.db import writes
from omstore.db.transaction import DecodedRow, Transaction
from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.values.codec import Json, canonical
from omstore.values.names import new_id

PARTITION = "heuristics"
EDITION = (Kind.COUNTERS, "heuristics")
"""Every change rewrites it, so one small read tells whether a cached copy is current."""
CONDITIONS_EDITION = (Kind.COUNTERS, "heuristic-conditions")
"""The same for the conditions alone, which feedback does not change."""


def heuristic_key(id: str) -> Address:
    return Kind.HEURISTICS, id


def save(tx: Transaction, body: Json) -> None:
    tx.fetch(address := heuristic_key(body["id"]), CONDITIONS_EDITION)
    old = tx.get(address)
    is_same = old and canonical(old["condition"]) == canonical(body["condition"])
    if not (is_same and tx.peek(CONDITIONS_EDITION)):
        writes.put(tx, CONDITIONS_EDITION, new_id())
    writes.put(tx, address, body)
    writes.put(tx, EDITION, new_id())


def remove(tx: Transaction, id: str) -> bool:
    if exists := tx.get(heuristic_key(id)) is not None:
        writes.delete(tx, heuristic_key(id))
        writes.put(tx, EDITION, new_id())
    return exists


def scan(tx: Transaction) -> Iterator[DecodedRow]:
    return tx.scan(Span(Kind.HEURISTICS))
