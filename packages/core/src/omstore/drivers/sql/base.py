"""Reads and migrations as SQL, over a table for each kind of record."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from omstore.drivers.interface import Driver, Keys, Partition, Row, Selection, Span
from omstore.drivers.kinds import Kind
from omstore.errors import UnsupportedError

Statement = tuple[str, Sequence[Any]]

_new = tuple.__new__  # A NamedTuple's own constructor takes three times as long.


class Session(Protocol):
    """A connection inside a transaction. Statements mark their parameters with `?`."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Iterable[Any]: ...

    def executemany(self, sql: str, parameters: Sequence[Sequence[Any]], /) -> object: ...


class SqlDriver(Driver):
    """A dialect supplies the connections, the commit, and the fragments that differ."""

    body_as_text = "body"
    limit = "?"

    @abstractmethod
    def fetch(self, sql: str, parameters: Sequence[Any]) -> Iterable[Any]:
        """The rows of one statement, outside any transaction."""

    @abstractmethod
    def table(self, tenant: str, name: str) -> str:
        """The quoted name of one of a tenant's tables."""

    @abstractmethod
    def create_table(self, tenant: str, kind: Kind) -> str:
        """DDL with the columns partition, key, revision, written_at and body."""

    @abstractmethod
    def key_in(self, keys: Sequence[str]) -> tuple[str, Any]:
        """A condition that the key is among `keys`, and its single parameter."""

    @abstractmethod
    def within(self, partition: Partition) -> Statement:
        """A condition that a row of the tenant's table is in the partition."""

    def migrations(self, tenant: str) -> list[list[str]]:
        """The statements that lead to each schema version. A released step never changes."""
        return [[self.create_table(tenant, kind) for kind in Kind]]

    def upgrade(self, tenant: str, version: int) -> list[str]:
        """The statements from the stored schema version, 0 if there is none, to the newest."""
        steps = self.migrations(tenant)
        if version > len(steps):
            raise UnsupportedError(
                f"The database has schema version {version}, and this release knows versions "
                f"up to {len(steps)}. Upgrade omstore and its plugin."
            )
        if version == len(steps):
            return []
        versions = self.table(tenant, "omstore_schema")
        return [
            f"CREATE TABLE IF NOT EXISTS {versions} (version integer PRIMARY KEY)",
            *(statement for step in steps[version:] for statement in step),
            f"INSERT INTO {versions} VALUES ({len(steps)}) ON CONFLICT DO NOTHING",
        ]

    def read(self, partition: Partition, selections: Sequence[Selection]) -> list[list[Row]]:
        found: list[list[Row]] = [[] for _ in selections]
        for row in self.fetch(*self.select(partition, selections)):
            found[row[0]].append(_new(Row, row[1:]))
        for selection, rows in zip(selections, found, strict=True):
            if isinstance(selection, Span):
                rows.sort(reverse=selection.reverse)  # UNION ALL promises no order.
        return found

    def select(self, partition: Partition, selections: Sequence[Selection]) -> Statement:
        """One statement, and so one snapshot, that gives (selection, key, revision, body)."""
        branches: list[str] = []
        parameters: list[Any] = []
        for index, selection in enumerate(selections):
            source, values = self._rows(partition, selection)
            branch = f"SELECT {index}, key, revision, {self.body_as_text} {source}"
            limited = isinstance(selection, Span)
            branches.append(f"SELECT * FROM ({branch}) AS span" if limited else branch)
            parameters += values
        return self.union(branches), parameters

    def union(self, branches: list[str]) -> str:
        return " UNION ALL ".join(branches)

    def _rows(self, partition: Partition, selection: Selection) -> tuple[str, list[Any]]:
        table = self.table(partition.tenant, selection.kind)
        within, scope = self.within(partition)
        source = f"FROM {table} WHERE {within} AND"
        if isinstance(selection, Keys):
            keys = selection.keys
            condition, value = ("key = ?", keys[0]) if len(keys) == 1 else self.key_in(keys)
            return f"{source} {condition}", [*scope, value]
        _, start, stop, limit, reverse = selection
        order = f"ORDER BY key {'DESC' if reverse else 'ASC'} LIMIT {self.limit}"
        if stop is None:
            return f"{source} key >= ? {order}", [*scope, start, limit]
        return f"{source} key >= ? AND key < ? {order}", [*scope, start, stop, limit]
