"""Which embedder a tenant's vectors come from. Vectors of two embedders do not compare."""

from typing import NamedTuple

from omstore.db import writes
from omstore.db.tenant import Tenant
from omstore.db.transaction import Transaction
from omstore.drivers.kinds import Kind
from omstore.errors import ConfigError
from omstore.values.names import new_id

_SPACE = (Kind.SETTINGS, "embedder")


class EmbeddingSpace(NamedTuple):
    """The field names are stored, so they never change."""

    id: str
    embedder: str | None
    """None while the vectors are all the caller's own."""
    dimensions: int
    external: bool
    """Whether a vector store may hold some."""

    @property
    def namespace(self) -> str:
        return f"memory-{self.id}"


def stored_space(tenant: Tenant) -> EmbeddingSpace | None:
    stored = tenant.begin("settings").peek(_SPACE)
    return EmbeddingSpace(**stored) if stored else None


def join_space(
    tenant: Tenant, embedder: str | None, dimensions: int, *, external: bool
) -> EmbeddingSpace:
    """The tenant's space, which the first user defines and all others must match."""

    def join(tx: Transaction) -> EmbeddingSpace:
        stored = tx.get(_SPACE)
        space = (
            EmbeddingSpace(**stored)
            if stored
            else EmbeddingSpace(new_id()[:16], embedder, dimensions, external)
        )
        if space.dimensions != dimensions or len({space.embedder, embedder} - {None}) > 1:
            raise ConfigError(
                f"The stored vectors are from {space.embedder or 'the caller'} with "
                f"{space.dimensions} dimensions, and these are from {embedder or 'the caller'} "
                f"with {dimensions}. To change, open without an embedder and reindex(embedder)."
            )
        space = space._replace(
            embedder=space.embedder or embedder, external=space.external or external
        )
        if space._asdict() != stored:
            writes.put(tx, _SPACE, space._asdict())
        return space

    return tenant.transact("settings", join, idempotent=True)


def replace_space(tenant: Tenant, embedder: str, dimensions: int, *, external: bool) -> None:
    space = EmbeddingSpace(new_id()[:16], embedder, dimensions, external)
    tenant.transact("settings", lambda tx: writes.put(tx, _SPACE, space._asdict()), idempotent=True)
