"""Reads Mastra's tables from a libSQL file or from PostgreSQL, and changes nothing there."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from omstore.errors import ConfigError, InvalidInputError, UnavailableError
from omstore.process.installing import plugin_hint
from omstore.transfer.formats.sqlite_jsonb import read_jsonb
from omstore.values.codec import Json
from omstore.values.secrets import redact


class Tables:
    def __init__(self, query: Callable[[str], Iterator[Json]], names: set[str], order: str) -> None:
        """`order` is the column that tells in which order rows were written."""
        if "mastra_threads" not in names:
            raise InvalidInputError(
                "The database has no table mastra_threads. To move an omstore database, use copy. "
                "From another program, such as Open WebUI, import its export."
            )
        self._query, self._names, self._order = query, names, order

    def rows(self, table: str, by_time: bool = False) -> Iterator[Json]:
        if f"mastra_{table}" not in self._names:
            return iter(())
        order = f'"createdAt", {self._order}' if by_time else self._order
        # PostgreSQL has each time twice, and only the one that ends in Z has a zone.
        return (
            row | {name[:-1]: at for name, at in row.items() if name.endswith("AtZ") and at}
            for row in self._query(f"SELECT * FROM mastra_{table} ORDER BY {order}")
        )


def json_in(value: Any, what: str) -> Any:
    try:
        if isinstance(value, bytes):
            return read_jsonb(value)
        return json.loads(value) if isinstance(value, str) and value else value or None
    except (ValueError, RecursionError):
        raise InvalidInputError(f"{what} is no valid JSON.") from None


@contextmanager
def libsql_tables(path: Path) -> Iterator[Tables]:
    import sqlite3

    # Read-only access to a database in WAL mode creates files beside it, unless it is immutable.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            names = {row[0] for row in connection.execute("SELECT name FROM sqlite_master")}
            yield Tables(lambda sql: map(dict, connection.execute(sql)), names, "rowid")
    except sqlite3.Error as error:
        raise InvalidInputError(f"Cannot read {path}: {error}.") from None


@contextmanager
def postgres_tables(url: str) -> Iterator[Tables]:
    """`?schema=NAME` picks a schema other than those on the search path."""
    try:
        psycopg = import_module("psycopg")
    except ImportError:
        hint = plugin_hint("stores/postgres")
        raise ConfigError(f"Importing from PostgreSQL needs omstore-postgres. {hint}") from None
    address, _, query_string = url.partition("?")
    settings = {"connect_timeout": "10", **dict(parse_qsl(query_string))}
    schema = settings.pop("schema", None)

    def query(sql: str) -> Iterator[Json]:
        with connection.cursor("rows") as cursor:  # On the server, so that it streams.
            yield from cursor.execute(sql)

    try:
        rows = import_module("psycopg.rows").dict_row
        with psycopg.connect(f"{address}?{urlencode(settings)}", row_factory=rows) as connection:
            connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            if schema:
                connection.execute(
                    "SELECT set_config('search_path', quote_ident(%s), true)", [schema]
                )
            found = query("SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)")
            yield Tables(query, {row["relname"] for row in found}, "ctid")
    except psycopg.Error as error:
        raise UnavailableError(redact(f"Cannot read Mastra's database: {error}", url)) from None
