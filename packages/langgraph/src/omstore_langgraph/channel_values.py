"""Stores a checkpoint's values as changes to those of its parent.

Short values stay in the checkpoint's row. The others are serialized and joined into one string of
bytes, which is stored in a log: each entry has the new bytes, and ranges of the entry before it.
The keys of these rows are stored, so they never change.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from langgraph.checkpoint.base import Checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol

from omstore import ConflictError
from omstore.plugin import StateFilter, pack_bytes, unpack_bytes
from omstore_langgraph.byte_changes import Part, changes, rebuild

Row = dict[str, Any]

_SHORT_BYTES = 256
_ENTRY_BYTES = 100
_LARGEST_COPY = 4 * 2**20
"""Above this, a whole copy might not fit in one commit."""


class Channel(NamedTuple):
    version: Any
    kind: str
    data: bytes


@dataclass(frozen=True)
class LongValues:
    """Those of a stored checkpoint, for its child to build on."""

    checkpoint_id: str
    channels: dict[str, Channel]
    log: Row | None
    """The log's `id`, the checkpoint's `entry` in it, and its `size` up to there."""


class Encoded(NamedTuple):
    fields: Row
    """For the checkpoint's row."""
    entry: Row | None
    long: LongValues


def dump(serde: SerializerProtocol, value: Any, without: StateFilter | None = None) -> Row:
    return _packed(*_serialized(serde, value, without))


def load(serde: SerializerProtocol, packed: Row) -> Any:
    return serde.loads_typed((packed["type"], unpack_bytes(packed)))


def encode(
    serde: SerializerProtocol,
    checkpoint: Checkpoint,
    parent: LongValues | None,
    without: StateFilter | None = None,
) -> Encoded:
    earlier = parent.channels if parent else {}
    short: Row = {}
    channels: dict[str, Channel] = {}
    for name, value in sorted(checkpoint["channel_values"].items()):
        version = checkpoint["channel_versions"].get(name)
        if version is not None and name in earlier and earlier[name].version == version:
            channels[name] = earlier[name]
            continue
        kind, data = _serialized(serde, value, without)
        if len(data) <= _SHORT_BYTES:
            short[name] = _packed(kind, data)
        else:
            channels[name] = Channel(version, kind, bytes(data))
    log, entry = _logged(channels, parent) if channels else (None, None)
    long = [[name, each.kind, len(each.data)] for name, each in channels.items()]
    fields = {"short": short, "long": long, "log": log}
    return Encoded(fields, entry, LongValues(checkpoint["id"], channels, log))


def joined_in_log(row: Row, entries: Mapping[str, Row]) -> bytes:
    """The long values of a checkpoint's row, given the entries of its log."""
    history = (
        [
            range(*part) if isinstance(part, list) else unpack_bytes(part)
            for part in entries[id]["parts"]
        ]
        for id in ancestry(row, entries)
    )
    return rebuild(sum(size for _, _, size in row["long"]), history)


def joined(channels: Mapping[str, Channel]) -> bytes:
    return b"".join(each.data for each in channels.values())


def split(row: Row, data: bytes, versions: Mapping[str, Any]) -> LongValues:
    channels, start = {}, 0
    for name, kind, size in row["long"]:
        channels[name] = Channel(versions.get(name), kind, data[start : start + size])
        start += size
    return LongValues(row["id"], channels, row["log"])


def decode(serde: SerializerProtocol, row: Row, long: LongValues) -> Row:
    values = {name: load(serde, packed) for name, packed in row["short"].items()}
    for name, channel in long.channels.items():
        values[name] = serde.loads_typed((channel.kind, channel.data))
    return values


def ancestry(row: Row, entries: Mapping[str, Row]) -> Iterator[str]:
    """The ids of the entries that a checkpoint builds on, latest first."""
    entry_id = row["log"] and row["log"]["entry"]
    while entry_id:
        if entry_id not in entries:
            raise ConflictError("The checkpoint was deleted while it was being read.")
        yield entry_id
        entry_id = entries[entry_id]["after"]


def _logged(channels: Mapping[str, Channel], parent: LongValues | None) -> tuple[Row, Row | None]:
    """The checkpoint's place in a log, and the entry to add there, if anything has changed."""
    data = joined(channels)
    if parent and (log := parent.log):
        if data == joined(parent.channels):
            return log, None
        parts = list(_changes_by_channel(parent.channels, channels))
        size = log["size"] + _ENTRY_BYTES + sum(len(it) for it in parts if isinstance(it, bytes))
        # A reader loads the whole log, so one that is mostly obsolete is left for a new one.
        if size <= 3 * len(data) or len(data) > _LARGEST_COPY:
            stored = [
                [it.start, it.stop] if isinstance(it, range) else pack_bytes(it) for it in parts
            ]
            place = {"id": log["id"], "entry": _new_id(), "size": size}
            return place, {"after": log["entry"], "parts": stored}
    place = {"id": _new_id(), "entry": _new_id(), "size": len(data)}
    return place, {"after": None, "parts": [pack_bytes(data)]}


def _changes_by_channel(old: Mapping[str, Channel], new: Mapping[str, Channel]) -> Iterator[Part]:
    offsets, offset = {}, 0
    for name, channel in old.items():
        offsets[name] = offset
        offset += len(channel.data)
    for name, channel in new.items():
        for part in changes(old[name].data if name in old else b"", channel.data):
            if isinstance(part, range):
                part = range(part.start + offsets[name], part.stop + offsets[name])
            yield part


def _serialized(
    serde: SerializerProtocol, value: Any, without: StateFilter | None
) -> tuple[str, bytes]:
    kind, data = serde.dumps_typed(value)
    return kind, without(data) if without and kind == "msgpack" else data


def _packed(kind: str, data: bytes) -> Row:
    return {"type": kind, **pack_bytes(data)}


def _new_id() -> str:
    return os.urandom(8).hex()
