"""Tidying that callers do in passing, and that none of them must wait for."""

import threading
from collections.abc import Callable
from contextlib import suppress

from omstore.db.connection import new_revision
from omstore.db.resource_status import Erasing
from omstore.db.transaction import TornRead, Transaction
from omstore.drivers.interface import Commit, Partition
from omstore.errors import UnavailableError
from omstore.process.child_processes import after_fork


class _Busy:
    """The partitions that a thread of this process is tidying."""

    def __init__(self) -> None:
        self.partitions: dict[Partition, int] = {}
        after_fork(self._reset)

    def _reset(self) -> None:
        self.partitions.clear()


_busy = _Busy().partitions


def in_passing(tx: Transaction, chore: Callable[[Transaction], object]) -> None:
    """One attempt at a chore that is safe to repeat. What fails is left to the next caller."""
    if _busy.setdefault(tx.partition, me := threading.get_ident()) != me:
        return
    try:
        with suppress(UnavailableError, TornRead, Erasing):
            chore(tx)
            if tx.writes:
                tx.connection.commit(tx.partition, Commit(tx.checks, tx.writes, new_revision()))
    finally:
        _busy.pop(tx.partition, None)
