"""The rows of a key-value store. `expiry` writes those that may expire."""

from collections.abc import Iterable, Iterator
from typing import Any

from omstore.db import writes
from omstore.db.transaction import PAGE, DecodedRow, Transaction
from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind

PARTITION = "kv"


def value_key(key: str) -> Address:
    return Kind.KV, key


def scan(tx: Transaction, prefix: str, page: int) -> Iterator[DecodedRow]:
    return tx.scan(Span(Kind.KV, prefix, _first_after(prefix), page))


def get(tx: Transaction, key: str) -> Any:
    """A value that has no expiry, or None."""
    body = tx.get(value_key(key))
    return body and body["value"]


def values_under(tx: Transaction, prefix: str) -> dict[str, Any]:
    """The stored values by key, with the changes that the transaction has made to them."""
    bodies = (
        (key, tx.peek(value_key(key)) if value_key(key) in tx.writes else body)
        for key, body in scan(tx, prefix, PAGE)
    )
    return {key: body["value"] for key, body in bodies if body}


def folders(tx: Transaction, prefix: str) -> Iterator[str]:
    """Each start of a key that is `prefix`, a name and a slash. It reads one row of each."""
    start, stop = prefix, _first_after(prefix)
    while page := tx.fetch(Span(Kind.KV, start, stop, 1))[0]:
        name, slash, _ = page[0][0].removeprefix(prefix).partition("/")
        if slash:
            yield f"{prefix}{name}/"
        start = prefix + name + ("0" if slash else "\1")


def put(tx: Transaction, key: str, value: Any) -> None:
    """Write a key that never has an expiry."""
    writes.put(tx, value_key(key), {"value": value, "expires": None})


def remove(tx: Transaction, keys: Iterable[str]) -> None:
    """Delete keys that never have an expiry."""
    for key in keys:
        writes.delete(tx, value_key(key))


def _first_after(prefix: str) -> str | None:
    """The least text above all that start with `prefix`."""
    if not (stem := prefix.rstrip("\U0010ffff")):
        return None
    following = ord(stem[-1]) + 1
    return stem[:-1] + chr(0xE000 if following == 0xD800 else following)  # Past the surrogates.
