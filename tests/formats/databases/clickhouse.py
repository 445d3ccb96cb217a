"""Each table's definition and rows."""

from contextlib import contextmanager

import clickhouse_connect

from tests.formats.databases import new_name, with_path


def _client(url):
    return clickhouse_connect.get_client(dsn=url.partition("?")[0], compress=False)


def dump(url):
    with _client(url) as client:

        def text(query, form="TabSeparatedRaw"):
            return client.raw_query(query, fmt=form).decode().removesuffix("\n")

        return {
            name: {
                "definition": text(f"SHOW CREATE TABLE {name}").replace(f"{client.database}.", ""),
                "rows": text(f"SELECT * FROM {name}", "JSONEachRow").split("\n"),
            }
            for name in text("SHOW TABLES").split()
        }


@contextmanager
def loaded(url, contents):
    with _client(url) as client:
        client.command(f"CREATE DATABASE {(database := new_name())}")
        for name, table in contents.items():
            client.command(table["definition"].replace(name, f"{database}.{name}", 1))
            insert = f"INSERT INTO {database}.{name} FORMAT JSONEachRow"
            # Unmerged, as the rows and their replacements were.
            client.command(
                insert, data="\n".join(table["rows"]), settings={"optimize_on_insert": 0}
            )
        yield with_path(url.partition("?")[0], database)
        client.command(f"DROP DATABASE {database} SYNC")
