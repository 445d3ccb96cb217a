"""The logs in which `omstore-langgraph` keeps the long values of a thread's checkpoints.

A checkpoint's long values are joined into one string of bytes. An entry gives that string as new
bytes and ranges of the entry before it, so an entry cannot go without those that follow it.
"""

from collections import defaultdict
from collections.abc import Iterable

from omstore.message_formats.graph_state import unpack_bytes
from omstore.values.codec import Json


class Logs:
    """An entry is known by the key of its row."""

    def __init__(self, entries: dict[str, Json]) -> None:
        self.entries = entries
        self._following: dict[str | None, list[str]] = defaultdict(list)
        for key in entries:
            self._following[self._before(key)].append(key)
        self.readable = self.with_later(self._following[None])
        self._last_read: tuple[str | None, bytes] = None, b""

    def with_later(self, keys: Iterable[str]) -> set[str]:
        """These entries and all that build on them."""
        found, left = set(), list(keys)
        while left:
            if (key := left.pop()) not in found:
                found.add(key)
                left += self._following[key]
        return found

    def joined(self, key: str) -> bytes:
        """Reading the entries in their order takes one step for each."""
        known, data = self._last_read
        steps: list[str] = []
        at: str | None = key
        while at and at != known:
            steps.append(at)
            at = self._before(at)
        for step in reversed(steps):
            data = b"".join(
                [
                    data[part[0] : part[1]] if isinstance(part, list) else unpack_bytes(part)
                    for part in self.entries[step]["parts"]
                ]
            )
        self._last_read = key, data
        return data

    def _before(self, key: str) -> str | None:
        before = self.entries[key]["after"]
        return f"{key.rpartition('/')[0]}/{before}" if before else None
