"""Converts a resource where it is stored, in one commit."""

from dataclasses import replace

from omstore.db import writes
from omstore.db.connection import FORMAT_VERSION, Connection, new_revision
from omstore.db.resource_status import CONVERTED_KINDS, STATUS, save_status, status_in
from omstore.db.retry import run
from omstore.db.transaction import TornRead, Transaction
from omstore.drivers.inmemory import InMemoryDriver
from omstore.drivers.interface import Commit, Driver, Partition, Span
from omstore.drivers.kinds import Kind
from omstore.errors import ConfigError
from omstore.migrations import old_rows
from omstore.migrations.notes import converted
from omstore.records.exports import imported_rows


def convert(connection: Connection, partition: Partition) -> Driver | None:
    """Returns None once it is stored. If the credentials may only read, returns the new rows."""
    cache, key = connection.cache, (partition, convert)
    if (kept := cache.get(key)) and kept[0] == _fingerprint(Transaction(connection, partition)):
        driver: Driver = kept[1]
        return driver
    attempts: list[tuple[object, Transaction]] = []

    def attempt(tx: Transaction) -> None:
        attempts.append((_fingerprint(tx), tx))
        _rewrite(tx)

    try:
        run(lambda: Transaction(connection, partition), attempt, idempotent=True)
    except ConfigError:
        if not attempts or STATUS not in attempts[-1][1].writes:  # It may not even read.
            raise
        fingerprint, tx = attempts[-1]
        rows = {at: body for at, body in tx.writes.items() if body and at[0] in CONVERTED_KINDS}
        (driver := InMemoryDriver()).commit(partition, Commit({}, dict(rows), new_revision()))
        cache.put(key, (fingerprint, driver), sum(map(len, rows.values())))
        return driver
    return None


def _fingerprint(tx: Transaction) -> object:
    """Changes with any old note, since an older release may still be writing."""
    return tx.peek_all([STATUS, old_rows.STANDING_NOTES]), list(tx.scan(Span(Kind.STATES)))


def _rewrite(tx: Transaction) -> None:
    if not (status := status_in(tx)).needs_conversion:
        return
    spans = {
        type: Span(kind) for type, (kind, *_) in old_rows.TYPES.items() if kind in CONVERTED_KINDS
    }
    pages = zip(spans.items(), tx.fetch(*spans.values()), strict=True)
    rows = {type: dict(tx.scan(span, page)) for (type, span), page in pages}
    if standing := tx.peek(old_rows.STANDING_NOTES):
        rows["standing_notes"] = {old_rows.STANDING_NOTES[1]: standing}
    if not tx.is_current():  # Another process has converted it, so the rows are of two formats.
        raise TornRead
    for type, bodies in rows.items():
        for key in bodies:
            writes.delete(tx, (old_rows.TYPES[type][0], key))
    for type, key, data in converted(rows):
        imported_rows.write(
            tx, imported_rows.Row(type, (imported_rows.TYPES[type].kind, key), data)
        )
    save_status(tx, replace(status, format=FORMAT_VERSION))
