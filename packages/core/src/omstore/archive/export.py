"""Writes the export format. Equal data gives equal records in the same order, on every store."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain

from omstore.db.resource import Resource
from omstore.db.tenant import Tenant
from omstore.records.exports.exported_rows import resource_rows, summary_of, tenant_rows
from omstore.records.search.embedding_space import EmbeddingSpace, stored_space
from omstore.values.codec import Json

FORMAT = 3


def export_records(
    tenant: Tenant, resources: Iterable[Resource], only: str | None
) -> Iterator[Json]:
    """With `only`, the tenant's own data is left out, except that resource's knowledge."""
    space, now = stored_space(tenant), tenant.now()
    of_resources = (record for each in resources for record in _of_resource(each, space, now))
    of_tenant = (
        {"type": type, "key": key, "data": data}
        for type, (key, data) in tenant_rows(tenant, only, now)
    )
    return framed(chain(_embedder(space), of_resources, of_tenant))


def framed(records: Iterable[Json]) -> Iterator[Json]:
    yield {"type": "omstore", "format": FORMAT}
    count = 0
    for count, record in enumerate(records, 1):  # noqa: B007
        yield record
    yield {"type": "end", "records": count}


def _embedder(space: EmbeddingSpace | None) -> Iterator[Json]:
    if space:
        yield {"type": "embedder", "data": {"name": space.embedder, "dimensions": space.dimensions}}


def _of_resource(resource: Resource, space: EmbeddingSpace | None, now: datetime) -> Iterator[Json]:
    tx = resource.begin()
    summary = summary_of(tx)
    if tx.status.listed:
        yield {"type": "resource", "resource_id": resource.id, "data": summary}
        for type, (key, data) in resource_rows(tx, summary["seq"], space, now):
            yield {"type": type, "resource_id": resource.id, "key": key, "data": data}
