"""Transactions on one resource's data."""

import collections
import logging
from collections.abc import Callable
from typing import Any, TypeVar

from omstore.drivers.interface import Keys, Partition, Row, Span
from omstore.drivers.kinds import Kind
from omstore.errors import UnavailableError
from omstore.storage import claims, erasure
from omstore.storage.life import LIFE, Erasing, Life, ResourceTransaction
from omstore.storage.tenant import Tenant, run
from omstore.values.checks import check_id
from omstore.values.codec import decode
from omstore.values.names import digest

T = TypeVar("T")

log = logging.getLogger("omstore.storage")

_LIFE = Keys(LIFE[0], LIFE[1:])

# The kinds that a receipt counts, with the names that it gives them.
_COUNTED = {
    Kind.THREADS: "threads",
    Kind.MESSAGES: "messages",
    Kind.RECORDS: "generations",
    Kind.WORKING: "working_memory",
    Kind.EPISODES: "episodes",
}


class ResourceData:
    """A resource's partition, which is all that a thread's pointer tells."""

    def __init__(self, tenant: Tenant, partition: str) -> None:
        self.tenant = tenant
        self.partition = Partition(tenant.name, partition)

    def begin(self, *, writing: bool = False) -> ResourceTransaction:
        return ResourceTransaction(self.tenant.connection, self.partition, writing=writing)

    def read(self, work: Callable[[ResourceTransaction], T]) -> T:
        return run(self.begin, work)

    def glance(self, span: Span) -> tuple[list[Row], Life]:
        """One page, for less than a transaction costs."""
        rows, lives = self.tenant.connection.read(self.partition, (span, _LIFE))
        life = Life(**decode(lives[0].body)) if lives else Life()
        return [] if life.erasing else rows, life

    def write(self, work: Callable[[ResourceTransaction], T], *, repeatable: bool = False) -> T:
        def guarded(tx: ResourceTransaction) -> T:
            result = work(tx)
            tx.fetch()  # Even a write that reads nothing must meet a tombstone.
            return result

        def begin() -> ResourceTransaction:
            return self.begin(writing=True)

        while True:
            try:
                return run(begin, guarded, repeatable=repeatable)
            except Erasing:
                erasure.purge(self.tenant, self.partition.name, collections.Counter())


class Resource(ResourceData):
    def __init__(self, tenant: Tenant, resource_id: Any) -> None:
        self.id = check_id(resource_id, "resource_id")
        super().__init__(tenant, digest(self.id))

    def enlist(self, tx: ResourceTransaction) -> None:
        claims.list_resource(self.tenant, tx, self.id)

    def erase(self) -> tuple[dict[str, int], bool]:
        """Gives what was removed, and whether that is all."""
        rows: collections.Counter[str] = collections.Counter()
        erasure.entomb(self.tenant, self.partition.name)
        try:
            erasure.purge(self.tenant, self.partition.name, rows)
            claims.unlist_resource(self.tenant, self.id)
            for partition in (self.partition.name, claims.DIRECTORY):
                erasure.scrub(self.tenant, partition)
            complete = True
        except UnavailableError as error:
            log.warning("An erasure is incomplete: %s", error)
            complete = False
        return {name: rows[kind] for kind, name in _COUNTED.items()}, complete


def data_of_thread(tenant: Tenant, thread_key: str) -> ResourceData | None:
    holder = claims.thread_holder(tenant, thread_key)
    return None if holder is None else ResourceData(tenant, holder)
