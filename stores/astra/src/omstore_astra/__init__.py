"""Astra DB storage for omstore, over its Data API."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name="astra",
            api_version=1,
            records="omstore_astra.records:AstraDriver",
            vectors="omstore_astra.vectors:AstraVectors",
            url_variables=("ASTRA_DB_API_ENDPOINT",),
        )
    ]
