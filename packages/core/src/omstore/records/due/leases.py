"""The lease under which one worker at a time observes a resource."""

from dataclasses import dataclass
from datetime import datetime

from omstore.db import writes
from omstore.db.transaction import Transaction
from omstore.drivers.kinds import Kind
from omstore.values.times import to_iso

LEASE = (Kind.LEASES, "work")


@dataclass
class Lease:
    """The field names are stored, so they never change."""

    token: str
    """The fence: a commit of model work applies only while this is the stored token."""
    until: str
    seconds: float
    renewals: int = 0
    activity: str = "observing"
    scope: str = ""

    def is_live(self, now: datetime) -> bool:
        return to_iso(now) < self.until


def lease_in(tx: Transaction) -> Lease | None:
    stored = tx.get(LEASE)
    return Lease(**stored) if stored else None


def save_lease(tx: Transaction, lease: Lease) -> None:
    writes.put(tx, LEASE, vars(lease))


def delete_lease(tx: Transaction) -> None:
    writes.delete(tx, LEASE)
