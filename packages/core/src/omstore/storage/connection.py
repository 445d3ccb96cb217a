"""The connection to a record store, which sets each tenant up before its first use."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from omstore.drivers.guard import Guard
from omstore.drivers.interface import (
    Append,
    Appended,
    Commit,
    Driver,
    Keys,
    Partition,
    Row,
    Selection,
)
from omstore.drivers.kinds import Kind
from omstore.drivers.registry import load, resolve
from omstore.errors import UnsupportedError
from omstore.values.codec import decode, encode
from omstore.values.tracing import is_tracing

FORMAT_VERSION = 1

_FORMAT = (Kind.SETTINGS, "format")
_REMEMBERED_TENANTS = 100_000


def new_revision() -> str:
    return os.urandom(8).hex()


def driver_factory(url: str, options: dict[str, Any]) -> tuple[Callable[[], Driver], str]:
    """What opens the driver for a URL, and the URL that it is given."""
    backend, url = resolve(url, has_client=bool(options))
    if backend.records is None:
        raise UnsupportedError(
            f"{backend.name} holds vectors, not records. Use it beside a record store: "
            f'Memory("memory.db", vectors="{backend.name}://...", embedder="local").'
        )
    return partial(load(backend.records), url, **options), url


class Connection(Guard[Driver]):
    def __init__(self, open_driver: Callable[[], Driver], url: str = "") -> None:
        super().__init__(open_driver, url)
        self.was_set_up = False
        self._forget_tenants()

    def _forget_tenants(self) -> None:
        self._ready: set[str] = set()

    def read(self, partition: Partition, selections: Sequence[Selection]) -> list[list[Row]]:
        if not is_tracing():
            return self.persist(self._read, partition, selections)
        with self.span("read"):
            return self.persist(self._read, partition, selections)

    def _read(self, partition: Partition, selections: Sequence[Selection]) -> list[list[Row]]:
        if partition.tenant not in self._ready:
            self.prepare(partition.tenant)
        return self.driver.read(partition, selections)

    def commit(self, partition: Partition, commit: Commit) -> bool:
        """One attempt, since only the caller can tell what a lost reply means."""
        return self.traced("commit", self.driver.commit, partition, commit)

    def append(self, partition: Partition, append: Append) -> Appended | None:
        return self.traced("append", self.driver.append, partition, append)

    def is_ready(self, tenant: str) -> bool:
        return tenant in self._ready

    def prepare(self, tenant: str, *, verify: bool = False) -> None:
        """Set the tenant up, unless that is done. `verify` notices a drop by another process."""
        if self.is_ready(tenant) and not (verify and self._stored_format(tenant) is None):
            return
        self.driver.setup(tenant)
        while (version := self._stored_format(tenant)) is None:
            first = Commit({_FORMAT: None}, {_FORMAT: encode(FORMAT_VERSION)}, new_revision())
            self.driver.commit(Partition(tenant, "settings"), first)
        if version > FORMAT_VERSION:
            raise UnsupportedError(
                f"The store has format {version}, and this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade omstore."
            )
        if len(self._ready) >= _REMEMBERED_TENANTS:
            self._forget_tenants()
        self._ready.add(tenant)
        self.was_set_up = True

    def _stored_format(self, tenant: str) -> int | None:
        kind, key = _FORMAT
        (rows,) = self.driver.read(Partition(tenant, "settings"), [Keys(kind, [key])])
        return int(decode(rows[0].body)) if rows else None

    def drop_tenant(self, tenant: str) -> None:
        self.persist(lambda: self.driver.drop_tenant(tenant))
        self._ready.discard(tenant)
