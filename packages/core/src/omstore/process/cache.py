"""A bounded cache."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from omstore.process.child_processes import after_fork

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Cache(Generic[K, V]):
    """Thread-safe. Drops the least recently used entries once their weights pass `capacity`."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._weight = 0

    def get(self, key: K) -> V | None:
        """Returns the value, or None."""
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: K, value: V, weight: int = 1) -> None:
        """Store a value, and evict the least recently used beyond the capacity."""
        with self._lock:
            if replaced := self._entries.pop(key, None):
                self._weight -= replaced[1]
            self._entries[key] = (value, weight)
            self._weight += weight
            while self._weight > self._capacity:
                self._weight -= self._entries.popitem(last=False)[1][1]

    def pop(self, key: K) -> None:
        """Remove the entry, if there is one."""
        with self._lock:
            if removed := self._entries.pop(key, None):
                self._weight -= removed[1]

    def discard(self, unwanted: Callable[[K], bool]) -> None:
        """Remove the entries whose keys are unwanted."""
        with self._lock:
            for key in list(filter(unwanted, self._entries)):
                self._weight -= self._entries.pop(key)[1]
