"""The connection to a record store, which sets each tenant up before its first use."""

import os
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from omstore.drivers.handle import DriverHandle
from omstore.drivers.interface import (
    Append,
    Appended,
    Commit,
    Driver,
    Keys,
    Partition,
    Row,
    Selection,
    TenantMissingError,
)
from omstore.drivers.kinds import Kind
from omstore.drivers.registry import load, resolve
from omstore.errors import ConfigError, UnsupportedError
from omstore.process.cache import Cache
from omstore.values.codec import encode

FORMAT_VERSION = 3
CACHE_BYTES = 256 * 1024 * 1024

_FORMAT = (Kind.SETTINGS, "format")
_REMEMBERED_TENANTS = 100_000
_HINTS = 50_000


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


class Connection(DriverHandle[Driver]):
    def __init__(self, open_driver: Callable[[], Driver], url: str = "") -> None:
        super().__init__(open_driver, url)
        self.was_set_up = False
        self.hints: Cache[Hashable, Any] = Cache(_HINTS)
        """What this process has lately read. Losing any of it costs only another read."""
        self.cache: Cache[tuple[Partition, Hashable], Any] = Cache(CACHE_BYTES)
        """What is derived from the text of resources. `db.cached` keeps it in step with them."""
        self._forget_tenants()

    def _forget_tenants(self) -> None:
        self._ready: set[str] = set()

    def read(self, partition: Partition, selections: Sequence[Selection]) -> list[list[Row]]:
        with self.span("read"):
            return self.retry(self._read, partition, selections)

    def _read(self, partition: Partition, selections: Sequence[Selection]) -> list[list[Row]]:
        if partition.tenant not in self._ready:
            self.prepare(partition.tenant)
        return self.driver.read(partition, selections)

    def commit(self, partition: Partition, commit: Commit) -> bool:
        """One attempt, since only the caller can tell what a lost reply means."""
        with self.span("commit"):
            return self.attempt(self.driver.commit, partition, commit)

    def append(self, partition: Partition, append: Append) -> Appended | None:
        with self.span("append"):
            return self.attempt(self.driver.append, partition, append)

    def is_ready(self, tenant: str) -> bool:
        return tenant in self._ready

    def has_tenant(self, tenant: str) -> bool:
        """Unlike a read, this does not set a dropped tenant up again."""

        def look() -> bool:
            try:
                return self._stored_format(tenant) is not None
            except TenantMissingError:
                return False

        return self.retry(look)

    def prepare(self, tenant: str, *, verify: bool = False) -> None:
        """Set the tenant up, unless that is done. `verify` notices a drop by another process."""
        if self.is_ready(tenant) and not (verify and self._stored_format(tenant) is None):
            return
        self.driver.setup(tenant)
        self._upgrade_format(tenant)
        if len(self._ready) >= _REMEMBERED_TENANTS:
            self._forget_tenants()
        self._ready.add(tenant)
        self.was_set_up = True

    def _upgrade_format(self, tenant: str) -> None:
        """Raise the tenant's version, which keeps older releases out.

        Each resource's notes are converted when they are first read.
        """
        while (stored := self._stored_format(tenant)) is None or int(stored.body) < FORMAT_VERSION:
            checks = {_FORMAT: stored.revision if stored else None}
            upgrade = Commit(checks, {_FORMAT: encode(FORMAT_VERSION)}, new_revision())
            try:
                self.attempt(self.driver.commit, Partition(tenant, "settings"), upgrade)
            except ConfigError:
                if stored is None:
                    raise
                return  # Credentials that may only read go on working.
        if int(stored.body) > FORMAT_VERSION:
            raise UnsupportedError(
                f"The store has format {stored.body}, and this release reads formats up to "
                f"{FORMAT_VERSION}. Upgrade omstore."
            )

    def _stored_format(self, tenant: str) -> Row | None:
        kind, key = _FORMAT
        (rows,) = self.driver.read(Partition(tenant, "settings"), [Keys(kind, [key])])
        return rows[0] if rows else None

    def drop_tenant(self, tenant: str) -> None:
        self.retry(lambda: self.driver.drop_tenant(tenant))
        self._ready.discard(tenant)
        self.hints.discard(lambda _: True)
        self.cache.discard(lambda key: key[0].tenant == tenant)
