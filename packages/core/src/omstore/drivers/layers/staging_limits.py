"""What one commit of a database can hold."""

from collections.abc import Callable
from dataclasses import dataclass

from omstore.drivers.interface import Address, Commit
from omstore.drivers.layers.staging_format import POINTER_START, Writes
from omstore.values.codec import byte_size

_ROW_BYTES = 300  # For a row's partition, kind, revision and framing.
_GATE_BYTES = 2000


@dataclass(frozen=True, kw_only=True)
class StagingLimits:
    """What the inner driver takes, after whatever it adds to a commit itself.

    Attributes:
        value_bytes: The largest body, at least 2,000. It is the size of the stored pieces too,
            but may change between releases.
        commit_rows: The most distinct rows that a commit checks or writes, at least 3.
        commit_bytes: The most for a commit's keys and bodies, with 300 more for each row. At
            least 8,000 over `value_bytes`. Pieces are also read in requests of this size.
        measure: The size of a key or a body. Count escapes here if the limits count them.
    """

    value_bytes: int
    commit_rows: int
    commit_bytes: int
    measure: Callable[[str], int] = byte_size

    def __post_init__(self) -> None:
        spare = self.commit_bytes - self.value_bytes
        if self.value_bytes < _GATE_BYTES or self.commit_rows < 3 or spare < 8000:
            raise ValueError("These limits leave no room for the staging layer's own rows.")

    def _is_large(self, body: str) -> bool:
        # A body that looks like a pointer goes into pieces too, so that none is mistaken.
        return (
            len(body) > self.value_bytes
            or self.measure(body) > self.value_bytes
            or body.startswith(POINTER_START)
        )

    def _admit(self, commit: Commit) -> bool:
        rows = {*commit.checks, *commit.writes}
        return len(rows) <= self.commit_rows and self.commit_bytes >= sum(
            self._size(address, commit.writes.get(address)) for address in rows
        )

    def _batch(self, writes: Writes) -> Writes:
        """The first of the writes, and as many more as fit one commit beside the gate."""
        room = self.commit_bytes - _GATE_BYTES - _ROW_BYTES
        writes = writes[: self.commit_rows - 1]
        for count, (address, body) in enumerate(writes):
            room -= self._size(address, body)
            if room < 0 and count:
                return writes[:count]
        return writes

    def _size(self, address: Address, body: str | None) -> int:
        return _ROW_BYTES + self.measure(address[1]) + self.measure(body or "")
