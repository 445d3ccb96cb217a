"""The checkpoints that `omstore-langgraph` keeps in a resource's key-value memory, for deletion.

A thread has a row that says it exists, a row for each checkpoint and for each task's writes, and
logs with the long values.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from datetime import datetime

from omstore.db.transaction import Transaction
from omstore.message_formats.graph_state import (
    StateFilter,
    StateMessage,
    messages_in,
    pack_bytes,
    unpack_bytes,
)
from omstore.records.memories import kv
from omstore.records.memories.checkpoint_logs import Logs
from omstore.values import msgpack
from omstore.values.codec import Json
from omstore.values.names import digest, new_id

_THREADS = "langgraph/threads/"
_EARLIER_IDS_KEPT = 1000
_PARSED_REPLY = "structured_response"
"""The channel in which LangChain's agents keep their last reply as an object."""

_Value = tuple[str, bytes]
"""The name of a serialization, and its bytes."""


def prefix_of(thread_id: str) -> str:
    return f"{_THREADS}{digest(json.dumps(thread_id))}/"


def prefixes(tx: Transaction) -> Iterator[str]:
    return kv.folders(tx, _THREADS)


def thread_id_at(tx: Transaction, prefix: str) -> str | None:
    rows = kv.scan(tx, f"{prefix}checkpoints/", 1)
    return next((body["value"]["thread_id"] for _, body in rows), None)


class Checkpoints:
    """All rows of one thread. A checkpoint is known by the key of its row."""

    def __init__(self, tx: Transaction, prefix: str) -> None:
        self._tx, self.prefix, self._alive_key = tx, prefix, f"{prefix}alive"
        self._rows = kv.values_under(tx, prefix)
        # Every write of a run reads this row, and every deletion rewrites it.
        self.alive = kv.get(tx, self._alive_key) if self._rows else None
        self._logs = Logs(self._under("logs/"))
        rows = sorted(self._under("checkpoints/").items(), key=lambda each: each[1]["id"])
        # A run that raced with a deletion may have built on an entry that is gone.
        self._broken = {
            key for key, row in rows if row["log"] and self._entry(row) not in self._logs.readable
        }
        self.by_key = {key: row for key, row in rows if key not in self._broken}
        self._writes: dict[str, list[str]] = defaultdict(list)
        for key in self._under("writes/"):
            self._writes[key.split("/")[-2]].append(key)

    def __bool__(self) -> bool:
        return bool(self._rows)

    @property
    def is_readable(self) -> bool:
        """False if the application has given the checkpointer another serializer."""
        return all(row["checkpoint"]["type"] == "msgpack" for row in self.by_key.values())

    @property
    def has_delta_channels(self) -> bool:
        """Their values are rebuilt from the writes of a checkpoint's ancestors."""
        return any(map(_has_delta_channels, self.by_key.values()))

    def older_than(self, time: datetime) -> set[str]:
        return {key for key, row in self.by_key.items() if _time_of(row) < time}

    def messages(self, keys: Collection[str]) -> Iterator[StateMessage]:
        """Those in these checkpoints, and in the writes that led to them."""
        seen: set[bytes] = set()
        earlier: dict[str, _Value] = {}
        for row in (row for key, row in self.by_key.items() if key in keys):
            tasks = (self._rows[key] for key in self._writes_of(row["namespace"], row["parent"]))
            written = [_unpacked(write[-1]) for task in tasks for write in task]
            readable = [data for kind, data in written if kind == "msgpack"]
            values = self._values(row)
            for data in (*_new_in(values, earlier), *readable):
                yield from messages_in(data, seen)
            earlier = values

    def remove(self) -> None:
        kv.remove(self._tx, self._rows)

    def remove_content(self, without: StateFilter, expired: Collection[str] = ()) -> None:
        """Remove the checkpoints that hold what is filtered out, or that are `expired`.

        Those that the graph needs in order to go on are stored again, filtered.
        """
        # With such channels, a checkpoint has no list of messages to show whether it is affected.
        needs_all = self.has_delta_channels
        affected, entries = self._affected(without, self.by_key if needs_all else expired)
        latest = set({row["namespace"]: key for key, row in self.by_key.items()}.values())
        gone, tasks = {*self._broken, *entries}, self._under("writes/")
        for key in affected:
            row = self.by_key[key]
            own_writes = self._writes_of(row["namespace"], row["id"])
            if key in latest:
                self._rewrite(key, without, lambda channel: channel != _PARSED_REPLY)
            elif needs_all:
                self._rewrite(key, without, _outlasts_its_step)
                for each in own_writes:
                    tasks[each] = [write for write in tasks[each] if _outlasts_its_step(write[3])]
            else:
                gone.update([key, *own_writes])
        for key in tasks.keys() - gone:
            task = [[*write[:-1], _filtered(_unpacked(write[-1]), without)] for write in tasks[key]]
            self._replace(key, task)
        kv.remove(self._tx, gone)

    def announce_deletion(self, message_ids: Collection[str]) -> None:
        """Have a run that is in flight leave these messages out of its next checkpoints."""
        if self.alive and message_ids:
            earlier = self.alive["deleted"] if isinstance(self.alive, dict) else []
            ids = [*earlier[-_EARLIER_IDS_KEPT:], *message_ids]
            kv.put(self._tx, self._alive_key, {"deletion": new_id(), "deleted": ids})

    def _affected(
        self, without: StateFilter, expired: Collection[str]
    ) -> tuple[list[str], set[str]]:
        """The checkpoints that cannot stay as they are, and the entries that must go."""

        clean: dict[str, _Value] = {}

        def change(values: dict[str, _Value]) -> bool:
            if any(without(data) != data for data in _new_in(values, clean)):
                return True
            clean.update(values)
            return False

        # Only an entry's checkpoint tells where its values start, so no other can be searched.
        unknown = self._logs.entries.keys() - set(map(self._entry, self.by_key.values()))
        affected, entries = [], self._logs.with_later(unknown)
        for key, row in self.by_key.items():
            entry = self._entry(row)
            if entry in entries:
                affected.append(key)
            elif key in expired or change(self._long_values(row)):
                affected.append(key)
                entries |= self._logs.with_later([entry] if entry else [])
            elif change(_short_values(row)):
                affected.append(key)
        return affected, entries

    def _rewrite(self, key: str, without: StateFilter, keeps: Callable[[str], bool]) -> None:
        """Store all values in the checkpoint's own row, so that it needs no log."""
        row = self.by_key[key]
        values = {name: it for name, it in self._values(row).items() if keeps(name)}
        short = {name: _filtered(value, without) for name, value in values.items()}
        self._replace(key, row | {"short": short, "long": [], "log": None})

    def _replace(self, key: str, value: object) -> None:
        if value != self._rows[key]:
            kv.put(self._tx, key, value)

    def _under(self, folder: str) -> Json:
        prefix = self.prefix + folder
        return {key: row for key, row in self._rows.items() if key.startswith(prefix)}

    def _entry(self, row: Json) -> str | None:
        return f"{self.prefix}logs/{log['id']}/{log['entry']}" if (log := row["log"]) else None

    def _writes_of(self, namespace: str, checkpoint_id: str | None) -> list[str]:
        return self._writes[digest(json.dumps([namespace, checkpoint_id]))]

    def _values(self, row: Json) -> dict[str, _Value]:
        return _short_values(row) | self._long_values(row)

    def _long_values(self, row: Json) -> dict[str, _Value]:
        data = self._logs.joined(entry) if (entry := self._entry(row)) else b""
        values, start = {}, 0
        for name, kind, size in row["long"]:
            values[name] = kind, data[start : start + size]
            start += size
        return values


def _short_values(row: Json) -> dict[str, _Value]:
    return {name: _unpacked(packed) for name, packed in row["short"].items()}


def _new_in(values: dict[str, _Value], earlier: dict[str, _Value]) -> Iterator[bytes]:
    """Each checkpoint repeats the messages of the one before, and those need no second look."""
    for name, (kind, data) in values.items():
        if kind == "msgpack":
            earlier_kind, earlier_data = earlier.get(name, ("", b""))
            yield msgpack.additions(earlier_data, data) if earlier_kind == kind else data


def _unpacked(packed: Json) -> _Value:
    return packed["type"], unpack_bytes(packed)


def _filtered(value: _Value, without: StateFilter) -> Json:
    kind, data = value
    return {"type": kind, **pack_bytes(without(data) if kind == "msgpack" else data)}


def _time_of(row: Json) -> datetime:
    fields = msgpack.fields_of(unpack_bytes(row["checkpoint"]))
    return datetime.fromisoformat(msgpack.text_of(fields["ts"]) or "").astimezone()


def _has_delta_channels(row: Json) -> bool:
    counters = msgpack.fields_of(unpack_bytes(row["metadata"])).get("counters_since_delta_snapshot")
    return bool(counters and msgpack.fields_of(counters))


def _outlasts_its_step(channel: str) -> bool:
    """LangGraph's own channels hold inputs, tasks and interrupts, which quote messages freely."""
    return not channel.startswith("__") and channel != _PARSED_REPLY
