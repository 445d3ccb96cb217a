"""libSQL and Turso storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name=name,
            api_version=1,
            records="omstore_libsql.driver:open_driver",
            url_variables=("TURSO_DATABASE_URL",),
        )
        for name in ("libsql", "turso")
    ]
