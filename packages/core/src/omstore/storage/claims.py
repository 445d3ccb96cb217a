"""Rows outside a resource's partition that point to it: thread owners and the directory.

No commit spans two partitions. So a pointer is written first, and counts only while its target
agrees. A claimant rewrites the pointer after reading its own life row. Whoever removes a pointer
rewrites the holder's life row in between reading the pointer and replacing it. One of the two
then fails its check.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby

from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.errors import AccessDeniedError
from omstore.storage.life import LIFE, ResourceTransaction, life_in
from omstore.storage.tenant import Tenant
from omstore.storage.transaction import PAGE, Transaction
from omstore.values.names import digest

DIRECTORY = "directory"


def _shard(thread_key: str) -> str:
    return f"threads-{thread_key[0]}"


def _denied() -> AccessDeniedError:
    return AccessDeniedError("This thread id belongs to another resource. Choose another id.")


def thread_holder(tenant: Tenant, thread_key: str) -> str | None:
    """The only partition that may hold the thread."""
    holder: str | None = tenant.peek(_shard(thread_key), Kind.THREAD_OWNERS, thread_key)
    return holder


def refuse_foreign_thread(tenant: Tenant, thread_key: str, partition: str) -> None:
    holder = thread_holder(tenant, thread_key)
    if holder is not None and holder != partition and _holds(tenant.begin(holder), thread_key):
        raise _denied()


def claim_threads(
    tenant: Tenant, creating: ResourceTransaction, thread_keys: Iterable[str]
) -> None:
    """Reserve thread ids for the transaction that is about to create the threads."""
    claimant = creating.partition.name

    def claim(tx: Transaction, pointer: Address) -> None:
        holder = tx.get(pointer)
        if holder not in (None, claimant) and not _evict(tenant, holder, pointer[1]):
            raise _denied()
        tx.put(pointer, claimant)

    _change_pointers(tenant, thread_keys, claim)


def release_threads(tenant: Tenant, holder: str, thread_keys: Iterable[str]) -> None:
    """Remove the pointers of threads that are gone."""

    def release(tx: Transaction, pointer: Address) -> None:
        if tx.get(pointer) == holder and _evict(tenant, holder, pointer[1]):
            tx.delete(pointer)

    _change_pointers(tenant, thread_keys, release)


def _change_pointers(
    tenant: Tenant, thread_keys: Iterable[str], change: Callable[[Transaction, Address], None]
) -> None:
    def change_all(pointers: list[Address], tx: Transaction) -> None:
        tx.fetch(*pointers)
        for pointer in pointers:
            change(tx, pointer)

    for shard, keys in groupby(sorted(thread_keys), _shard):
        pointers = [(Kind.THREAD_OWNERS, key) for key in keys]
        tenant.transact(shard, partial(change_all, pointers), repeatable=True)


def _holds(tx: Transaction, thread_key: str) -> bool:
    head = (Kind.THREAD_HEADS, thread_key)
    tx.fetch(LIFE, head)
    return not life_in(tx).erasing and tx.get(head) is not None


def _evict(tenant: Tenant, holder: str, thread_key: str) -> bool:
    """Fail the holder's creations that are in flight. False if it has the thread."""

    def fence(tx: Transaction) -> bool:
        if _holds(tx, thread_key):
            return False
        if not (life := life_in(tx)).erasing:  # A tombstone has failed them already.
            tx.put(LIFE, vars(life))
        return True

    return tenant.transact(holder, fence, repeatable=True)


def list_resource(tenant: Tenant, writing: ResourceTransaction, resource_id: str) -> None:
    """Enter the resource in the directory, for a transaction that stores something of it."""
    if not writing.life.listed:
        tenant.prepare(verify=True)
        entry = (Kind.DIRECTORY, resource_id)
        tenant.transact(DIRECTORY, lambda tx: tx.put(entry, {}), repeatable=True)
        writing.life.listed = True
        writing.save_life()


def unlist_resource(tenant: Tenant, resource_id: str) -> None:
    entry = (Kind.DIRECTORY, resource_id)

    def fence(tx: Transaction) -> bool:
        if not (life := life_in(tx)).listed:
            tx.put(LIFE, vars(life))
        return not life.listed

    def unlist(tx: Transaction) -> None:
        listed = tx.get(entry) is not None
        if listed and tenant.transact(digest(resource_id), fence, repeatable=True):
            tx.delete(entry)

    tenant.transact(DIRECTORY, unlist, repeatable=True)


def directory(tenant: Tenant, start: str = "", page: int = PAGE) -> Iterator[str]:
    """The ids of all resources from `start` on, and perhaps of some that hold nothing."""
    span = Span(Kind.DIRECTORY, start, None, min(page, PAGE))
    return (resource_id for resource_id, _ in tenant.begin(DIRECTORY).scan(span))
