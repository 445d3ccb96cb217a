"""SQL statements, for SQLite and the databases that are built on it."""

import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_ROWS_A_STATEMENT = 40  # D1 takes 100 KB.


def statements_of(query):
    """`query` gives the rows of a statement."""
    statements = []
    for type, name, sql in query("SELECT type, name, sql FROM sqlite_master ORDER BY rowid"):
        if sql and not name.startswith(("sqlite_", "_", "turso_")):  # Not the engine's own.
            statements.append(sql)
            rows = query(f"SELECT * FROM {name}") if type == "table" else []
            values = [f"({', '.join(map(_literal, row))})" for row in rows]
            for at in range(0, len(values), _ROWS_A_STATEMENT):
                some = ", ".join(values[at : at + _ROWS_A_STATEMENT])
                statements.append(f"INSERT INTO {name} VALUES {some}")
    return statements


def _literal(value):
    if value is None:
        return "NULL"
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def dump(url, connect=sqlite3.connect):
    with closing(connect(url)) as database:
        return statements_of(lambda sql: database.execute(sql).fetchall())


@contextmanager
def loaded(url, contents, connect=sqlite3.connect):
    with TemporaryDirectory() as folder:
        with closing(connect(path := str(Path(folder, "memory.db")))) as database:
            database.executescript(f"BEGIN; {'; '.join(contents)}; COMMIT")
        yield path
