"""How many of a resource's appended tokens no longer count toward a scope's threshold.

An append learns the resource's total, so this number tells it whether work is due. It is stored by
whoever last checked, and may be too low, which costs only a needless mark.
"""

from omstore.db import writes
from omstore.db.resource import ResourceData
from omstore.db.resource_status import ResourceTransaction
from omstore.db.transaction import Transaction
from omstore.drivers.interface import Address
from omstore.drivers.kinds import Kind


def key(scope: str) -> Address:
    return Kind.COUNTERS, f"observed/{scope}"


def read(tx: Transaction, scope: str) -> int:
    return tx.peek(key(scope)) or 0


def save(resource: ResourceData, scope: str, tokens: int, epoch: int) -> None:
    """Unless the resource was erased since `epoch` was read."""

    def write(tx: ResourceTransaction) -> None:
        if tx.status.listed and tx.status.epoch == epoch:
            writes.put(tx, key(scope), tokens)

    resource.write(write, idempotent=True)


def remove(tx: Transaction, scope: str) -> None:
    writes.delete(tx, key(scope))
