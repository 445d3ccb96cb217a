"""What is installed, and whether a store is fit for use."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from omstore.drivers.interface import Commit, Finding, Partition
from omstore.drivers.kinds import Kind
from omstore.drivers.registry import catalog
from omstore.errors import OmstoreError, UnsupportedError
from omstore.storage.connection import FORMAT_VERSION, new_revision
from omstore.storage.opening import Location
from omstore.storage.store import open_store
from omstore.storage.tenant import Tenant

_RIVALS = 4


class StoreInfo(NamedTuple):
    name: str
    package: str
    records: bool
    vectors: bool


def list_stores() -> list[StoreInfo]:
    """The names that the installed plugins offer. It imports no database client."""
    return sorted(
        StoreInfo(backend.name, package, backend.records is not None, backend.vectors is not None)
        for backend, package in catalog().backends
    )


def diagnose(url: Location = None, *, tenant: str = "default") -> list[Finding]:
    """Check the plugins, the connection, the format, permissions, a live race and durability."""
    findings = [
        Finding("plugins", False, f"{package} is broken ({cause}). Reinstall it.")
        for package, cause in catalog().broken.items()
    ]
    subject = "connection"
    try:
        with open_store(url, tenant=tenant) as store:
            findings.append(Finding(subject, True, "The store answers."))
            findings.append(Finding("format", True, f"Version {FORMAT_VERSION}."))
            subject = "permissions"
            findings += _race(store._tenant)
            subject, connection = "durability", store._tenant.connection
            findings += connection.attempt(connection.driver.diagnose)
    except OmstoreError as error:
        is_format = isinstance(error, UnsupportedError) and re.search("format|version", str(error))
        findings.append(Finding("format" if is_format else subject, False, str(error)))
    return findings


def _race(tenant: Tenant) -> Iterator[Finding]:
    connection, address = tenant.connection, (Kind.SETTINGS, f"probe-{new_revision()}")

    def commit(expected: str | None, body: str | None) -> bool:
        change = Commit({address: expected}, {address: body}, new_revision())
        return connection.attempt(
            connection.driver.commit, Partition(tenant.name, "settings"), change
        )

    try:
        with ThreadPoolExecutor(_RIVALS) as pool:
            winners = sum(pool.map(commit, [None] * _RIVALS, ["0"] * _RIVALS))
        is_sound = winners == 1 and not commit(new_revision(), "1")
    finally:
        tenant.transact("settings", lambda tx: tx.delete(address), repeatable=True)
    yield Finding("permissions", True, "It may read, write and delete.")
    remedy = "" if is_sound else " Updates can be lost. Do not use this store with several writers."
    yield Finding("compare-and-set", is_sound, f"{winners} of {_RIVALS} rivals won a race.{remedy}")
