"""Exchanges shared knowledge between a personal store and an organization's."""

from functools import partial
from typing import NamedTuple

from omstore.db.tenant import Tenant
from omstore.db.transaction import Transaction
from omstore.models.memories import SyncReport
from omstore.records.memories import knowledge as rows
from omstore.records.memories.knowledge import (
    PARTITION,
    Viewer,
    entry_key,
    is_shared,
    withdrawal_key,
)
from omstore.values.codec import Json, canonical


class _Version(NamedTuple):
    """A shared entry, or its withdrawal."""

    at: str
    body: Json | None

    @property
    def precedence(self) -> tuple[str, bool, str]:
        # The later wins. At one instant a withdrawal does, then the content decides.
        return self.at, self.body is None, canonical(self.body)


def sync(viewer: Viewer, personal: Tenant, organization: Tenant) -> SyncReport:
    pushed = _pass_on_own(viewer, personal, organization)
    pulled = _pass_on_own(viewer, organization, personal)
    return SyncReport(pushed=pushed, pulled=pulled + _copy_others(viewer, organization, personal))


def _own_versions(tenant: Tenant, viewer: Viewer) -> dict[str, _Version]:
    tx = tenant.begin(PARTITION)
    versions = {id: _Version(at, None) for id, at in rows.own_withdrawals(tx, viewer).items()}
    for id, body in tx.scan(rows.own_span(viewer)):
        if is_shared(body):
            versions[id] = _Version(body["updated_at"], {**body, "copy": False})
    return versions


def _pass_on_own(viewer: Viewer, source: Tenant, target: Tenant) -> int:
    def adopt(id: str, version: _Version, tx: Transaction) -> bool:
        tx.fetch(entry_key(id), withdrawal_key(id))
        body = tx.get(entry_key(id))
        held = (
            _Version(body["updated_at"], body)
            if body
            else _Version(tx.get(withdrawal_key(id)) or "", None)
        )
        if (body and not is_shared(body)) or held.precedence >= version.precedence:
            return False
        rows.replace(tx, id, version.body)
        if version.body is None:
            rows.save_withdrawal(tx, id, version.at)
        return bool(body or version.body)

    theirs = _own_versions(target, viewer)
    return sum(
        target.transact(PARTITION, partial(adopt, id, version))
        for id, version in _own_versions(source, viewer).items()
        if id not in theirs or theirs[id].precedence < version.precedence
    )


def _copy_others(viewer: Viewer, source: Tenant, target: Tenant) -> int:
    """For other people's entries the organization's store is right, and this one holds copies."""

    def others(tenant: Tenant) -> dict[str, Json]:
        found = rows.visible(tenant.begin(PARTITION), viewer, tenant.now())
        return {body["id"]: body for body, _ in found if not viewer.owns(body)}

    def copy(id: str, body: Json | None, tx: Transaction) -> bool:
        held = tx.get(entry_key(id))
        if changes := (held["copy"] if held else body is not None):
            rows.replace(tx, id, body)
        return bool(changes)

    wanted = {id: {**body, "copy": True} for id, body in others(source).items()}
    held = others(target)
    return sum(
        target.transact(PARTITION, partial(copy, id, wanted.get(id)))
        for id in sorted(wanted.keys() | held.keys())
        if canonical(wanted.get(id)) != canonical(held.get(id))
    )
