"""For each type of record: where it is stored, and which rows are derived from it."""

import base64
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from omstore.archive import schemas
from omstore.archive.export import PLAIN_TYPES
from omstore.drivers.interface import Address
from omstore.drivers.kinds import Kind
from omstore.errors import InvalidInputError
from omstore.memories import heuristics, knowledge_rows, kv
from omstore.memories.episodes import time_entry
from omstore.recall.spaces import Space
from omstore.storage import expiry, messages, threads
from omstore.storage.transaction import Transaction
from omstore.values.checks import check_id
from omstore.values.codec import encode
from omstore.values.names import digest, new_id

_HASH, _NUMBER = "[0-9a-f]{32}", "[0-9]{12}"
_SCOPE = f"(?:all|{_HASH})"


class Row(NamedTuple):
    """A checked record."""

    type: str
    address: Address
    body: Any
    """As it is stored, and compared with what is there."""
    extra: Any = None


class RowType(NamedTuple):
    kind: Kind
    key: str
    schema: Any
    partition: str | None = None
    """None for a resource's."""


def _plain(name: str, key: str, schema: Any) -> tuple[str, RowType]:
    return name, RowType(PLAIN_TYPES[name], key, schema)


TYPES = dict(
    [
        ("thread", RowType(Kind.THREADS, _HASH, schemas.Thread)),
        ("message", RowType(Kind.MESSAGES, f"{_HASH}/{_NUMBER}", schemas.Message)),
        _plain("generation", f"{_SCOPE}/{_NUMBER}", schemas.Generation),
        _plain("notes", f"{_SCOPE}/{_NUMBER}/{_NUMBER}", schemas.Sheet),
        _plain("state", _SCOPE, schemas.State),
        _plain("buffer", f"{_SCOPE}/(?:observations|reflection)", str),
        _plain("buffering", f"{_HASH}/{_NUMBER}", schemas.Id),
        _plain("pending_tokens", _HASH, schemas.PendingTokens),
        _plain("amendment", _NUMBER, str),
        _plain("episode", _NUMBER, schemas.Episode),
        ("working_memory", RowType(Kind.WORKING, _SCOPE, schemas.WorkingMemory)),
        ("vector", RowType(Kind.VECTORS, f"(?:messages|episodes)/{_NUMBER}", str)),
        ("knowledge", RowType(Kind.KNOWLEDGE, "[0-9a-f]{48}", schemas.Knowledge, "knowledge")),
        ("withdrawal", RowType(Kind.LOOKUPS, "[0-9a-f]{48}", schemas.Stamp, "knowledge")),
        ("kv", RowType(Kind.KV, "(?s:.+)", schemas.Value, kv.PARTITION)),
        ("heuristic", RowType(Kind.HEURISTICS, _HASH, schemas.Heuristic, heuristics.PARTITION)),
    ]
)

# The key that a record's data implies, where it implies one.
_IMPLIED_KEYS: dict[str, Callable[[Any], str]] = {
    "thread": lambda data: digest(data["id"]),
    "message": lambda data: digest(data["thread_id"]),
    "knowledge": lambda data: knowledge_rows.Viewer(data["owner"], None).id_of(data["key"]),
    "heuristic": lambda data: data["id"],
}


def to_row(type: str, key: Any, data: Any, resource_id: str | None, space: Space | None) -> Row:
    kind, pattern, schema, partition = TYPES[type]
    body = schemas.validated(schema, data)
    encode(body)
    fields = body if isinstance(body, dict) else {}
    agrees = (
        re.fullmatch(pattern, check_id(key, "key"))
        and key.startswith(_IMPLIED_KEYS.get(type, lambda _: "")(body))
        and (partition or resource_id) is not None
        and fields.get("resource_id", resource_id) == resource_id
        and (
            type != "knowledge"
            or (body["id"] == key and (body["team"] or body["visibility"] != "team"))
        )
    )
    if not agrees:
        raise InvalidInputError("Its key, its resource and its data do not agree.")
    if type == "withdrawal":
        return Row(type, knowledge_rows.withdrawal_at(key), body)
    if type == "vector":
        return Row(type, (kind, key), {"space": _space_of(body, space).id, "vector": body})
    extra = fields.pop({"thread": "head", "knowledge": "use"}.get(type, ""), None)
    return Row(type, (kind, key), body, extra)


def _space_of(packed: str, space: Space | None) -> Space:
    try:
        if space and len(base64.b64decode(packed, validate=True)) == 4 * space.dimensions:
            return space
    except ValueError:
        pass
    raise InvalidInputError("The vector does not fit the store's embedder.")


class Numbers(NamedTuple):
    """The highest that a row uses of each of its resource's counters."""

    seq: int = 0
    rank: int = 0
    episode: int = 0


def numbers_in(row: Row) -> Numbers:
    type, (_, key), body, extra = row
    if type == "thread":
        return Numbers(extra["seq"], extra["rank"])
    if type == "state":
        return Numbers(max(body["cursor"], body["buffered_to"], body["due_through"]))
    if type == "notes":
        return Numbers(max(body["seqs"], default=0))
    if type == "episode" or (type == "vector" and key.startswith("episodes/")):
        return Numbers(episode=messages.seq_in(key))
    is_numbered = type in ("message", "buffering", "amendment", "vector")
    return Numbers(messages.seq_in(key) if is_numbered else 0)


def write(tx: Transaction, row: Row) -> None:
    type, address, body, extra = row
    key = address[1]
    if type == "knowledge":
        knowledge_rows.replace(tx, key, body)
        tx.put(knowledge_rows.use_at(key), extra)
    elif type in ("kv", "working_memory"):
        expiry.replace(tx, address, body)
    else:
        tx.put(address, body)
    if type == "thread":
        tx.put(threads.head_at(key), extra)
        tx.put(threads.order_at(extra["rank"]), key)
    elif type == "message":
        thread_key, seq = key.partition("/")[0], messages.seq_in(key)
        tx.put(messages.id_at(thread_key, body["id"]), seq)
        tx.put(messages.slot_at(seq), [thread_key, body["tokens"]])
    elif type == "episode":
        tx.put(time_entry(body["timestamp"], int(key)), int(key))
    elif type == "heuristic":
        tx.put(heuristics.EDITION, new_id())
