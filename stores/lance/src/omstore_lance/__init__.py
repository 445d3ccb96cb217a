"""LanceDB vector search for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [Backend(name="lance", api_version=1, vectors="omstore_lance.driver:LanceDriver")]
