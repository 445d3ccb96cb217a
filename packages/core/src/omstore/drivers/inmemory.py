"""The reference driver: the contract of `Driver`, in the fewest lines."""

import threading
from bisect import bisect_left, insort
from collections.abc import Sequence

from omstore.drivers.interface import Commit, Driver, Keys, Partition, Row, Selection
from omstore.drivers.kinds import Kind
from omstore.process.child_processes import after_fork


class _Table:
    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.order: list[str] = []  # Code points sort as their UTF-8 bytes do.

    def select(self, selection: Selection) -> list[Row]:
        if isinstance(selection, Keys):
            return [self.rows[key] for key in selection.keys if key in self.rows]
        _, start, stop, limit, reverse = selection
        low = bisect_left(self.order, start)
        high = len(self.order) if stop is None else bisect_left(self.order, stop)
        positions = range(low, high)[:: -1 if reverse else 1][:limit]
        return [self.rows[self.order[position]] for position in positions]

    def put(self, row: Row) -> None:
        if row.key not in self.rows:
            insort(self.order, row.key)
        self.rows[row.key] = row

    def delete(self, key: str) -> None:
        if self.rows.pop(key, None):
            del self.order[bisect_left(self.order, key)]


_EMPTY = _Table()


class InMemoryDriver(Driver):
    survives_fork = True

    def __init__(self, url: str = "memory://") -> None:
        self._tenants: dict[str, dict[tuple[str, Kind], _Table]] = {}
        self._new_lock()
        after_fork(self._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def _table(self, partition: Partition, kind: Kind) -> _Table:
        return self._tenants.get(partition.tenant, {}).get((partition.name, kind), _EMPTY)

    def setup(self, tenant: str) -> None:
        with self._lock:
            self._tenants.setdefault(tenant, {})

    def read(self, partition: Partition, selections: Sequence[Selection]) -> list[list[Row]]:
        with self._lock:
            return [self._table(partition, each.kind).select(each) for each in selections]

    def commit(self, partition: Partition, commit: Commit) -> bool:
        with self._lock:
            for (kind, key), revision in commit.checks.items():
                row = self._table(partition, kind).rows.get(key)
                if (row.revision if row else None) != revision:
                    return False
            tables = self._tenants.setdefault(partition.tenant, {})
            for (kind, key), body in commit.writes.items():
                table = tables.setdefault((partition.name, kind), _Table())
                if body is None:
                    table.delete(key)
                else:
                    table.put(Row(key, commit.revision, body))
            return True

    def tenants(self) -> list[str]:
        with self._lock:
            return list(self._tenants)

    def drop_tenant(self, tenant: str) -> None:
        with self._lock:
            self._tenants.pop(tenant, None)

    def close(self) -> None:
        pass
