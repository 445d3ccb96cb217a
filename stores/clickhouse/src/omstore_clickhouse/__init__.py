"""ClickHouse storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name="clickhouse",
            api_version=1,
            schemes=["clickhouses"],
            records="omstore_clickhouse.driver:ClickHouseDriver",
        )
    ]
