"""The names of the settings that a tenant's data was written with. No value is stored.

Writers only add names, so processes with different settings cannot undo each other's record.
"""

from collections.abc import Mapping

from omstore.db import writes
from omstore.db.tenant import Tenant
from omstore.db.transaction import Transaction
from omstore.drivers.kinds import Kind
from omstore.records.due import due_rule

Required = Mapping[str, bool]
"""Maps a setting's name to whether a whole application had it, and not only a view or a command."""

_PARTITION = "settings"
_REQUIRED = (Kind.SETTINGS, "required")


def stored(tenant: Tenant) -> Required:
    if (row := tenant.peek(_PARTITION, _REQUIRED)) is not None:
        return dict(row)
    # Format 2 has no such row, but its index of due work tells the scope.
    rule = due_rule.stored_rule(tenant)
    return {"scope": False} if rule and rule.per_thread else {}


def add(tenant: Tenant, settings: Required) -> None:
    def merge(tx: Transaction) -> None:
        before = tx.get(_REQUIRED) or {}
        after = before | {name: it or before.get(name, False) for name, it in settings.items()}
        if after != before:
            writes.put(tx, _REQUIRED, after)

    tenant.transact(_PARTITION, merge, idempotent=True)


def remove(tenant: Tenant, name: str) -> None:
    def without(tx: Transaction) -> None:
        row = tx.get(_REQUIRED)
        before = stored(tenant) if row is None else row
        if name in before:
            writes.put(tx, _REQUIRED, {key: it for key, it in before.items() if key != name})

    tenant.transact(_PARTITION, without, idempotent=True)
