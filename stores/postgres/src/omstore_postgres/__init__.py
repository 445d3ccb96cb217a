"""PostgreSQL storage for omstore."""

from omstore.plugin import Backend, hookimpl

__all__: list[str] = []

_URL_VARIABLES = {
    "postgres": ("POSTGRES_URL", "DATABASE_URL"),
    "pg": ("POSTGRES_URL", "DATABASE_URL"),
    "neon": ("NEON_DATABASE_URL", "DATABASE_URL"),
    "supabase": ("SUPABASE_DB_URL", "POSTGRES_URL", "DATABASE_URL"),
    "vercel-postgres": ("POSTGRES_URL", "DATABASE_URL"),
    "xata": ("DATABASE_URL_POSTGRES", "DATABASE_URL"),
}


@hookimpl
def omstore_backends() -> list[Backend]:
    return [
        Backend(
            name=name,
            api_version=1,
            schemes=("postgresql",) if name == "postgres" else (),
            records="omstore_postgres.driver:PostgresDriver",
            vectors="omstore_postgres.vectors:PgvectorDriver",
            url_variables=variables,
        )
        for name, variables in _URL_VARIABLES.items()
    ]
