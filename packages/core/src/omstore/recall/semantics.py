"""Embeds a resource's streams from where it left off, and finds the nearest of their items."""

import logging
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from omstore.drivers.kinds import Kind
from omstore.errors import NotFoundError, OmstoreError
from omstore.llm.embedders import MeteredEmbedder
from omstore.models.vectors import Vector
from omstore.recall.matrices import Matrices, require_numpy
from omstore.recall.spaces import Space, join_space, stored_space
from omstore.recall.streams import Item, first_item, items_between
from omstore.storage.life import DELETIONS, ResourceTransaction
from omstore.storage.messages import slot_at
from omstore.storage.resource import Resource
from omstore.storage.retraction import amendment_at
from omstore.storage.segments import DISCARDED, Stream, counter_at, progress_at, vector_at
from omstore.storage.tenant import Tenant
from omstore.storage.transaction import under
from omstore.values.codec import Json
from omstore.values.directions import pack_vector, unpack_vector
from omstore.values.names import new_id
from omstore.vectors.store import VectorStore

_BATCH = 256
log = logging.getLogger("omstore.recall")


class Semantics:
    def __init__(self, embedder: MeteredEmbedder | None, external: VectorStore | None) -> None:
        self.embedder, self.external = embedder, external
        self.matrices = Matrices()

    def space(self, tenant: Tenant, dimensions: int | None = None) -> Space:
        """That of the embedder, or of the caller's vectors if they have `dimensions`."""
        if self.external is None:
            require_numpy()
        name = self.embedder.name if self.embedder else None
        size = dimensions or (self.embedder.dimensions if self.embedder else 0)
        if self.embedder and size != self.embedder.dimensions:
            self.space(tenant)  # The embedder defines the space, so the error names the caller.
            name = None
        return join_space(tenant, name, size, external=self.external is not None)

    def catch_up(
        self, resource: Resource, stream: Stream, space: Space, most: float = math.inf
    ) -> Json:
        """Embed what is missing, or about `most` items of it. Gives the progress."""
        while True:
            tx = resource.begin()
            (oldest,) = tx.fetch(counter_at(stream), progress_at(stream), first_item(stream))
            counter = tx.peek(counter_at(stream)) or {"seq": 0}
            first = int(oldest[0][0]) - 1 if oldest else counter["seq"]
            stored = tx.peek(progress_at(stream))
            progress = self._progress(stored, space, first) | {"epoch": tx.life.epoch}
            if progress["through"] >= counter["seq"] or most <= 0:
                return progress
            last = min(progress["through"] + _BATCH, counter["seq"])
            items = [
                it for it in items_between(tx, stream, progress["through"], last) if not it.amended
            ]
            vectors, embedded = self._vectors(resource, tx, stream, space, items)
            most -= len(embedded)
            if self.external and vectors:
                self._mirror(resource, stream, space, progress, items, vectors)
            kept = {} if self.external and stream == "messages" else embedded
            advance = partial(
                _advance, stream, stored, progress | {"through": last}, list(vectors), kept
            )
            gone = resource.write(advance, repeatable=True)
            self._discard(resource, stream, space, progress["epoch"], gone)

    def _progress(self, stored: Json | None, space: Space, first: int) -> Json:
        setting = {"space": space.id, "embedder": space.embedder, "external": bool(self.external)}
        if stored and setting.items() <= stored.items():
            return stored
        return {**setting, "lineage": new_id(), "first": first, "through": first}

    def _vectors(
        self,
        resource: Resource,
        tx: ResourceTransaction,
        stream: Stream,
        space: Space,
        items: list[Item],
    ) -> tuple[dict[int, str], dict[int, str]]:
        """The packed vector of each item that has one, and those of them that are new."""
        rows = tx.peek_all([vector_at(stream, item.seq) for item in items])
        pairs = zip(items, rows, strict=True)
        known = {item.seq: row["vector"] for item, row in pairs if row and row["space"] == space.id}
        missing = [item for item in items if item.seq not in known]
        if not (self.embedder and missing):
            return known, {}
        found = self.embedder.texts([it.text for it in missing], resource.tenant.name, resource.id)
        new = {
            it.seq: pack_vector(vector) for it, vector in zip(missing, found, strict=True) if vector
        }
        return known | new, new

    def _mirror(
        self,
        resource: Resource,
        stream: Stream,
        space: Space,
        progress: Json,
        items: list[Item],
        vectors: dict[int, str],
    ) -> None:
        assert self.external
        owner, scope = resource.partition.name, _scope(resource, stream, progress["epoch"])
        points = [
            Vector(
                f"{scope}/{item.seq}",
                unpack_vector(vectors[item.seq]),
                {
                    "resource": owner,
                    "scope": scope,
                    "thread": item.group if stream == "messages" else "",
                },
            )
            for item in items
            if item.seq in vectors
        ]
        try:
            self.external.upsert(space.namespace, points)
        except NotFoundError:
            self.external.create_namespace(space.namespace, space.dimensions)
            self.external.upsert(space.namespace, points)

    def _discard(
        self, resource: Resource, stream: Stream, space: Space, epoch: int, seqs: list[int]
    ) -> None:
        if self.external and seqs:
            scope = _scope(resource, stream, epoch)
            self.external.delete(space.namespace, [f"{scope}/{seq}" for seq in seqs])

    def nearest(
        self,
        resource: Resource,
        stream: Stream,
        space: Space,
        progress: Json,
        vector: list[float],
        page: int,
        thread_key: str | None = None,
    ) -> Iterator[tuple[int, float]]:
        """Sequence numbers with their similarities, best first. Some may be of deleted items."""
        if self.external is None:
            yield from self.matrices.nearest(resource.begin(), stream, progress, vector)
            return
        where = {"scope": _scope(resource, stream, progress["epoch"])}
        where |= {"thread": thread_key} if thread_key else {}
        for match in self.external._nearest(space.namespace, vector, where, page):
            yield int(match.id.rpartition("/")[2]), match.score

    def sweep(self, resource: Resource) -> bool:
        """Remove deleted messages from the vector store. False if it is down: they stay listed."""
        if self.external is None:
            return True
        tx = resource.begin()
        listed = dict(tx.scan(under(Kind.VECTORS, DISCARDED)))
        if not (listed and (space := stored_space(resource.tenant))):
            return True

        def unlist(tx: ResourceTransaction) -> None:
            for key, seqs in listed.items():
                if tx.get((Kind.VECTORS, key)) == seqs:
                    tx.delete((Kind.VECTORS, key))

        try:
            gone = [seq for seqs in listed.values() for seq in seqs]
            self._discard(resource, "messages", space, tx.life.epoch, gone)
            resource.write(unlist, repeatable=True)
        except OmstoreError as error:
            log.warning("The vectors of deleted messages are left for later: %s", error)
            return False
        return True

    def erase(self, resource: Resource) -> bool:
        """Whether no vector store holds anything of the resource now."""
        self.matrices.forget(resource.tenant.name, resource.partition)
        try:
            space = stored_space(resource.tenant)
            if not (space and space.external):
                return True
            if self.external:
                self.external.delete(space.namespace, where={"resource": resource.partition.name})
                self.external._scrub(space.namespace)
                return True
            log.warning("The tenant uses a vector store. Erase again with vectors= set.")
        except OmstoreError as error:
            log.warning("The vector store still holds vectors of an erased resource: %s", error)
        return False

    def drop(self, tenant: Tenant) -> None:
        self.matrices.forget(tenant.name)
        if self.external and (space := stored_space(tenant)):
            self.external.delete_namespace(space.namespace)


def vector_row(space_id: str, packed: str) -> Json:
    return {"space": space_id, "vector": packed}


def _scope(resource: Resource, stream: Stream, epoch: int) -> str:
    return f"{resource.partition.name}/{epoch}/{stream}"


def _advance(
    stream: Stream,
    before: Any,
    after: Json,
    seqs: list[int],
    new: dict[int, str],
    tx: ResourceTransaction,
) -> list[int]:
    """Store the vectors whose items still exist. Gives the numbers of the others."""
    watched = seqs if stream == "messages" else []
    tx.fetch(DELETIONS, progress_at(stream), *map(slot_at, watched), *map(amendment_at, watched))
    tx.rule_out_deletions()
    if tx.life.epoch != after["epoch"]:
        return seqs
    gone = [s for s in watched if not tx.peek(slot_at(s)) or tx.peek(amendment_at(s)) is not None]
    if tx.get(progress_at(stream)) == before:
        tx.put(progress_at(stream), after)
        for seq in new.keys() - set(gone):
            tx.put(vector_at(stream, seq), vector_row(after["space"], new[seq]))
    return gone
