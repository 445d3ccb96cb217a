"""Runs transactions in one tenant, until each has taken effect exactly once."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, Generic, TypeVar

from omstore.drivers.interface import Address, Commit, Keys, Partition, Span
from omstore.drivers.kinds import Kind
from omstore.errors import OmstoreError, UnavailableError
from omstore.storage.connection import Connection, new_revision
from omstore.storage.transaction import TornRead, Transaction, numbered
from omstore.values.backoff import Backoff
from omstore.values.checks import check_id
from omstore.values.codec import decode
from omstore.values.times import Clock, check_time, utc_now

T = TypeVar("T")
Tx = TypeVar("Tx", bound=Transaction)

CONTENTION_SECONDS = 120
_RECEIPT_SECONDS = 3600


class _Again:
    """The outcome of an attempt that settled nothing."""


_AGAIN = _Again()


class Tenant:
    def __init__(self, connection: Connection, name: str, clock: Clock) -> None:
        self.connection = connection
        self.name = name
        self.clock = clock

    def sibling(self, name: str) -> "Tenant":
        return Tenant(self.connection, check_id(name, "tenant"), self.clock)

    def now(self) -> datetime:
        clock = self.clock
        return utc_now() if clock is utc_now else check_time(clock(), "The clock's time")

    def prepare(self, *, verify: bool = False) -> None:
        self.connection.persist(lambda: self.connection.prepare(self.name, verify=verify))

    def begin(self, partition: str) -> Transaction:
        return Transaction(self.connection, Partition(self.name, partition))

    def peek(self, partition: str, kind: Kind, key: str) -> Any:
        """One row's value, or None."""
        (rows,) = self.connection.read(Partition(self.name, partition), (Keys(kind, (key,)),))
        return decode(rows[0].body) if rows else None

    def transact(
        self, partition: str, work: Callable[[Transaction], T], *, repeatable: bool = False
    ) -> T:
        return run(lambda: self.begin(partition), work, repeatable=repeatable)


def run(begin: Callable[[], Tx], work: Callable[[Tx], T], *, repeatable: bool = False) -> T:
    """Rerun `work` until it commits. `repeatable` says that applying it twice does no harm."""
    operation = _Operation(begin, work, repeatable)
    contention, began = None, time.monotonic()
    try:
        while isinstance(result := operation.attempt(), _Again):
            # Pauses scale with an attempt, so that on a slow store rivals still get out of the way.
            took = time.monotonic() - began
            contention = contention or Backoff(
                CONTENTION_SECONDS,
                first=min(max(took, 0.002), 1),
                longest=min(max(8 * took, 0.1), 5),
            )
            if not contention.wait():
                raise UnavailableError("Other writers kept changing the same records. Try again.")
    except UnavailableError as error:
        raise error._in_doubt() if operation.in_doubt else error from None
    return result


class _Operation(Generic[Tx, T]):
    """The attempts at one transaction.

    Unless it is repeatable, each commit also creates the same receipt. So at most one applies,
    however late it arrives, and after a lost reply the receipt tells which.
    """

    def __init__(self, begin: Callable[[], Tx], work: Callable[[Tx], T], repeatable: bool) -> None:
        self._begin = begin
        self._work = work
        self._repeatable = repeatable
        self._receipt: Address | None = None
        self._outage: Backoff | None = None
        self.in_doubt: dict[str, T] = {}
        """The result of each commit whose reply was lost, by its revision."""

    def attempt(self) -> T | _Again:
        tx = self._begin()
        try:
            result = self._work(tx)
        except TornRead:
            return _AGAIN
        except UnavailableError:
            raise
        except OmstoreError:
            # A refusal may be the doing of our own lost commit, or of a torn read.
            if (applied := self._applied(tx)) is not _AGAIN or not tx.is_current():
                return applied
            raise
        if (applied := self._applied(tx)) is not _AGAIN:
            return applied
        settled = self._commit(tx, result) if tx.writes else tx.is_current()
        return result if settled else _AGAIN

    def _applied(self, tx: Tx) -> T | _Again:
        if self.in_doubt and self._receipt:
            revision = tx.detached().peek(self._receipt)
            return self.in_doubt.get(revision, _AGAIN)
        return _AGAIN

    def _commit(self, tx: Tx, result: T) -> bool:
        connection = tx.connection
        revision = new_revision()
        if not self._repeatable:
            now = int(time.time())
            self._receipt = self._receipt or (Kind.RECEIPTS, f"{numbered(now)}/{revision}")
            tx.checks[self._receipt] = None
            tx.put(self._receipt, revision)
            if int(revision[:2], 16) < 8:  # One commit in 32 sweeps.
                with suppress(UnavailableError):
                    old = Span(Kind.RECEIPTS, "", numbered(now - _RECEIPT_SECONDS), 64)
                    for key, _ in tx.fetch(old)[0]:
                        tx.delete((Kind.RECEIPTS, key))
        if not tx.round_trips:
            connection.persist(connection.prepare, tx.partition.tenant)
        commit = Commit(tx.checks, tx.writes, revision)
        try:
            return connection.commit(tx.partition, commit)
        except UnavailableError as error:
            self.in_doubt[revision] = result
            self._outage = self._outage or Backoff(connection.driver.patience)
            if not (error.retryable and self._outage.wait()):
                raise
            return False
