"""Cloudflare D1 storage for omstore, over its REST API."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    records = "omstore_cloudflare_d1.driver:open_driver"
    return [Backend(name="cloudflare-d1", api_version=1, schemes=("d1",), records=records)]
