"""Appends a message in one statement, so that the write lock is held through one wait for the
GIL, not one for each row. It writes the rows of core's own append, character for character.

The views and triggers are temporary: they belong to a connection, and are not in the file.
"""

import json
import sqlite3
from collections.abc import Sequence

from omstore.drivers.interface import Append, Appended, NewMessage, Partition
from omstore.drivers.kinds import Kind

_GIVEN = "tenant, part, revision, thread, seen, updated_at, id, body, size"
_FOUND = "seq, tokens, epoch, rank, old_rank"
_APPEND = "INSERT INTO temp.appends VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_FIND_IDS = f"""SELECT 1 FROM {Kind.MESSAGE_IDS}
WHERE tenant = ? AND partition = ? AND key IN (SELECT value FROM json_each(?)) LIMIT 1"""


def _view(name: str, columns: str) -> str:
    nulls = ", ".join("NULL" for _ in columns.split())
    return f"CREATE TEMP VIEW {name} ({columns}) AS SELECT {nulls};"


def _row(table: str, key: str) -> str:
    return f"{table}.tenant = new.tenant AND {table}.partition = new.part AND {table}.key = {key}"


def _insert(kind: Kind, key: str, body: str) -> str:
    values = f"new.tenant, new.part, {key}, new.revision, CURRENT_TIMESTAMP, {body}"
    return f"INSERT INTO {kind} VALUES ({values});"


def _update(kind: Kind, key: str, body: str) -> str:
    changes = f"revision = new.revision, written_at = CURRENT_TIMESTAMP, body = {body}"
    return f"UPDATE {kind} SET {changes} WHERE {_row(kind, key)};"


def _numbered(column: str) -> str:
    return f"printf('%012d', new.{column})"


def _object(*columns: str) -> str:
    return "json_object({})".format(", ".join(f"'{name}', new.{name}" for name in columns))


_COUNTER = "'messages'"
_DEFINITIONS = f"""
{_view("appends", _GIVEN)}
{_view("placed", f"{_GIVEN}, {_FOUND}")}
CREATE TEMP TRIGGER place INSTEAD OF INSERT ON appends BEGIN
  INSERT INTO placed SELECT {", ".join(f"new.{name}" for name in _GIVEN.split(", "))},
    json_extract(c.body, '$.seq') + 1, json_extract(c.body, '$.tokens') + new.size,
    json_extract(c.body, '$.epoch'),
    json_extract(c.body, '$.rank')
      + (json_extract(c.body, '$.rank') <> json_extract(h.body, '$.rank')),
    json_extract(h.body, '$.rank')
  FROM {Kind.COUNTERS} c, {Kind.THREAD_HEADS} h
  WHERE {_row("c", _COUNTER)} AND {_row("h", "new.thread")}
    AND (new.seen IS NULL OR json_extract(c.body, '$.epoch') <= new.seen)
    AND NOT EXISTS (SELECT 1 FROM {Kind.MESSAGE_IDS} i WHERE {_row("i", "new.id")});
END;
CREATE TEMP TRIGGER store INSTEAD OF INSERT ON placed BEGIN
  {_insert(Kind.MESSAGES, f"new.thread || '/' || {_numbered('seq')}", "new.body")}
  {_insert(Kind.MESSAGE_IDS, "new.id", "new.seq")}
  {_insert(Kind.TIMELINE, _numbered("seq"), "json_array(new.thread, new.size)")}
  {_update(Kind.THREAD_HEADS, "new.thread", _object("seq", "rank", "updated_at"))}
  {_update(Kind.COUNTERS, _COUNTER, _object("seq", "epoch", "tokens", "rank"))}
  SELECT omstore_appended(new.seq, new.tokens);
END;
CREATE TEMP TRIGGER reorder INSTEAD OF INSERT ON placed WHEN new.rank <> new.old_rank BEGIN
  DELETE FROM {Kind.THREAD_ORDER} WHERE {_row(Kind.THREAD_ORDER, _numbered("old_rank"))};
  {_insert(Kind.THREAD_ORDER, _numbered("rank"), "json_quote(new.thread)")}
END;
"""


class Appender:
    """For one writer at a time."""

    def __init__(self) -> None:
        self._counters: dict[int, int] = {}
        """The tokens, by the sequence number, of the message that was just stored."""

    def equip(self, connection: sqlite3.Connection) -> None:
        # A built-in: Ctrl-C would surface in a Python function, and sqlite3 would swallow it.
        connection.create_function("omstore_appended", 2, self._counters.__setitem__)
        connection.executescript(f"PRAGMA temp_store = MEMORY; {_DEFINITIONS}")

    def append_all(
        self, connection: sqlite3.Connection, appends: Sequence[tuple[Partition, Append]]
    ) -> list[Appended | None]:
        """In one commit. Each append is applied whole or declined, whatever the others do."""
        if several := len(appends) > 1 or len(appends[0][1].messages) > 1:
            connection.execute("BEGIN IMMEDIATE")
        results = [self._append(connection, *each) for each in appends]
        if several:
            connection.execute("COMMIT")
        return results

    def _append(
        self, connection: sqlite3.Connection, partition: Partition, append: Append
    ) -> Appended | None:
        thread, messages, seen, updated_at, revision = append
        # Asked first, so that there is nothing to undo. Under a savepoint, each statement would
        # cost more than the one before.
        if len(messages) > 1 and _has_any(connection, partition, messages):
            return None
        for message in messages:
            self._counters.clear()
            connection.execute(_APPEND, (*partition, revision, thread, seen, updated_at, *message))
            if not self._counters:
                return None
        return Appended(*self._counters.popitem())


def _has_any(
    connection: sqlite3.Connection, partition: Partition, messages: Sequence[NewMessage]
) -> bool:
    ids = json.dumps([each.id_key for each in messages])
    return connection.execute(_FIND_IDS, (*partition, ids)).fetchone() is not None
