"""OpenSearch storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name="opensearch",
            api_version=1,
            records="omstore_opensearch.records:OpenSearchDriver",
            vectors="omstore_opensearch.vectors:OpenSearchVectors",
            url_variables=("OPENSEARCH_URL",),
        )
    ]
