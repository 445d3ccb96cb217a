"""The keys of a thread's checkpoints in its resource's key-value memory, and their removal.

Core reads and edits these rows when it deletes messages, in `omstore.records.memories.checkpoints`.
"""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from omstore import LimitError, Memory
from omstore.plugin import digest
from omstore_langgraph.channel_values import Row, ancestry

THREADS = "langgraph/threads/"

_LONGEST_ID = 64
_KEYS_IN_A_TRANSACTION = 50
_INVERTED = bytes(reversed(range(256)))


@dataclass(frozen=True)
class Owner:
    tenant: str | None
    """None is the memory's own."""
    resource_id: str

    def values_in(self, memory: Memory) -> Any:
        view = memory if self.tenant is None else memory.tenant(self.tenant)
        return view.kv.for_resource(self.resource_id)


class ThreadRows:
    """In key order: the row that says the thread exists, checkpoints, logs and pending writes."""

    def __init__(self, memory: Memory, owner: Owner, thread_id: Any) -> None:
        self.kv = owner.values_in(memory)
        self.owner, self.thread_id = owner, str.__str__(str(thread_id))  # Never a subclass.
        self.prefix = f"{THREADS}{_name(self.thread_id)}/"
        self.alive_key = f"{self.prefix}alive"

    def checkpoints_prefix(self, namespace: str | None = None) -> str:
        within = "" if namespace is None else f"{_name(namespace)}/"
        return f"{self.prefix}checkpoints/{within}"

    def checkpoint_key(self, namespace: str, checkpoint_id: str) -> str:
        """Later ids have earlier keys, since keys can only be read in ascending order."""
        if len(encoded := checkpoint_id.encode()) > _LONGEST_ID:
            raise LimitError(f"A checkpoint's id takes up to {_LONGEST_ID} bytes.")
        return f"{self.checkpoints_prefix(namespace)}{encoded.translate(_INVERTED).hex()}~"

    def log_prefix(self, log: Row) -> str:
        return f"{self.prefix}logs/{log['id']}/"

    def entry_key(self, log: Row) -> str:
        return f"{self.log_prefix(log)}{log['entry']}"

    def writes_prefix(self, namespace: str, checkpoint_id: str) -> str:
        return f"{self.prefix}writes/{_name([namespace, checkpoint_id])}/"

    def writes_key(self, namespace: str, checkpoint_id: str, task_id: str) -> str:
        return self.writes_prefix(namespace, checkpoint_id) + _name(task_id)

    def exists(self) -> bool:
        return bool(self.kv.query(prefix=self.prefix, limit=1))

    def checkpoints(self, namespace: str | None = None, limit: int | None = None) -> list[Row]:
        """Within each namespace, the latest comes first."""
        return list(self.kv.query(prefix=self.checkpoints_prefix(namespace), limit=limit).values())

    def entries(self, log: Row) -> dict[str, Row]:
        prefix = self.log_prefix(log)
        return {key.removeprefix(prefix): row for key, row in self.kv.query(prefix=prefix).items()}

    def copy_to(self, target: "ThreadRows") -> None:
        rows = self.kv.query(prefix=self.prefix)
        # Backwards, so that no checkpoint appears before its values.
        for key, row in reversed(rows.items()):
            if key.startswith(self.checkpoints_prefix()):
                row["thread_id"] = target.thread_id
            target.kv.set(target.prefix + key.removeprefix(self.prefix), row)

    def delete(self) -> None:
        # Again, since a run may have added a checkpoint before its parent was gone.
        while rows := self.kv.query(prefix=self.prefix):
            self._delete(list(rows))

    def delete_checkpoints(self, choose: Callable[[list[Row]], Iterable[Row]]) -> None:
        """Delete those that `choose` picks, with their writes and the values that only they had."""
        if not (chosen := list(choose(self.checkpoints()))):
            return
        self._delete([self.checkpoint_key(row["namespace"], row["id"]) for row in chosen])
        prefixes = tuple(self.writes_prefix(row["namespace"], row["id"]) for row in chosen)
        writes = self.kv.query(prefix=f"{self.prefix}writes/")
        self._delete([key for key in writes if key.startswith(prefixes)])
        # Entries are listed first, so one that a run adds meanwhile is not taken for unused.
        unused = set(self.kv.query(prefix=f"{self.prefix}logs/"))
        logs: dict[str, dict[str, Row]] = {}
        for row in self.checkpoints():
            if log := row["log"]:
                if log["id"] not in logs:
                    logs[log["id"]] = self.entries(log)
                unused -= {self.log_prefix(log) + each for each in ancestry(row, logs[log["id"]])}
        self._delete(sorted(unused))

    def _delete(self, keys: list[str]) -> None:
        def delete_all(some: Collection[str], tx: Any) -> None:
            for key in some:
                tx.delete(key)

        for start in range(0, len(keys), _KEYS_IN_A_TRANSACTION):
            some = keys[start : start + _KEYS_IN_A_TRANSACTION]
            self.kv.transaction(partial(delete_all, some), prefetch=some)


def _name(value: Any) -> str:
    return digest(json.dumps(value))
