"""SQLite storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [Backend(name="sqlite", api_version=1, records="omstore_sqlite.driver:SqliteDriver")]
