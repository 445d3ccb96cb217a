"""S3 storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [Backend(name="s3", api_version=1, records="omstore_s3.driver:S3Driver")]
