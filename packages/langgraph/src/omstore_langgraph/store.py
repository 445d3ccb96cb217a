"""LangGraph's `BaseStore` on omstore's key-value memory."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)
from pydantic_core import PydanticSerializationError, to_jsonable_python

from omstore import AsyncMemory, Embedder, InvalidInputError, Memory
from omstore.aio.memory import synchronous
from omstore_langgraph.matching import fields_match, namespace_matches
from omstore_langgraph.semantics import Semantics, similarity

Row = dict[str, Any]

# Vectors have keys of their own, so that only a search by meaning reads them.
_ITEMS = "langgraph/items/"
_VECTORS = "langgraph/vectors/"
_LABELS_IN_A_KEY = 20
_ITEMS_IN_A_TRANSACTION = 25


class OmstoreStore(BaseStore):
    """Items belong to the memory's tenant, so `Memory.erase` leaves them.

    Args:
        index: Turns on search by meaning: LangGraph's configuration, or an omstore `Embedder`.
        ttl: `default_ttl`, in minutes, and `refresh_on_read`.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Memory | AsyncMemory,
        *,
        index: IndexConfig | Embedder | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        self._kv = synchronous(memory).kv
        self._semantics = None if index is None else Semantics(index)
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads come before all of the batch's writes."""
        ops = list(ops)
        for op in ops:
            validate_op_namespace(op)
        results = [self._read(op) for op in ops]
        self._put({_path(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)})
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        match op:
            case GetOp():
                return self._get(op)
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return self._namespaces(op)
            case PutOp():
                return None
        raise InvalidInputError(f"A {type(op).__name__} is not an operation of a store.")

    def _get(self, op: GetOp) -> Item | None:
        path = _path(op.namespace, op.key)
        row = self._kv.get(_ITEMS + path)
        if row is None:
            return None
        if op.refresh_ttl and row["ttl"]:
            self._change([path], _refresh)
        return Item(**_fields(row))

    def _search(self, op: SearchOp) -> list[SearchItem]:
        rows = self._under(op.namespace_prefix)
        paths = [path for path, row in rows.items() if fields_match(row["value"], op.filter or {})]
        scores = self._scores(op, paths)
        paths.sort(
            key=lambda path: (path in scores, scores.get(path, 0), rows[path]["updated_at"]),
            reverse=True,
        )
        page = paths[op.offset : op.offset + op.limit]
        if op.refresh_ttl:
            self._change([path for path in page if rows[path]["ttl"]], _refresh)
        return [SearchItem(**_fields(rows[path]), score=scores.get(path)) for path in page]

    def _scores(self, op: SearchOp, paths: list[str]) -> dict[str, float]:
        if not (op.query and self._semantics and paths):
            return {}
        query = self._semantics.embed_query(op.query)
        stored = self._kv.query(prefix=_VECTORS + _prefix(op.namespace_prefix))
        return {
            path: max(similarity(query, vector) for vector in vectors)
            for path in paths
            if (vectors := stored.get(_VECTORS + path))
        }

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        prefix = next((each.path for each in conditions if each.match_type == "prefix"), ())
        rows = self._under(tuple(takewhile(lambda label: label != "*", prefix)))
        found = {
            namespace[: op.max_depth]
            for namespace in {tuple(row["namespace"]) for row in rows.values()}
            if all(namespace_matches(namespace, each) for each in conditions)
        }
        return sorted(found)[op.offset : op.offset + op.limit]

    def _under(self, labels: Sequence[str]) -> dict[str, Row]:
        rows = self._kv.query(prefix=_ITEMS + _prefix(labels))
        return {
            key.removeprefix(_ITEMS): row
            for key, row in rows.items()
            if row["namespace"][: len(labels)] == list(labels)
        }

    def _put(self, puts: dict[str, PutOp]) -> None:
        values = {path: _json(op) for path, op in puts.items() if op.value is not None}
        texts: dict[str, list[str]] = {}
        vectors: dict[str, str] = {}
        if self._semantics:
            for path, value in values.items():
                if (fields := puts[path].index) is not False:
                    texts[path] = self._semantics.texts_in(value, fields)
            vectors = self._semantics.embed(sorted(set().union(*texts.values())))

        def write(tx: Any, path: str) -> None:
            if path not in values:
                tx.delete(_ITEMS + path)
                tx.delete(_VECTORS + path)
                return
            op, old = puts[path], tx.get(_ITEMS + path)
            now = datetime.now(UTC).isoformat(timespec="microseconds")
            row = {
                "namespace": list(op.namespace),
                "key": op.key,
                "value": values[path],
                "created_at": old["created_at"] if old else now,
                "updated_at": now,
                "ttl": None if op.ttl is None else op.ttl * 60,
            }
            _set(tx, path, row, [vectors[text] for text in texts.get(path, ())])

        self._change(list(puts), write)

    def _change(self, paths: list[str], change: Callable[[Any, str], None]) -> None:
        def change_all(some: list[str], tx: Any) -> None:
            for path in some:
                change(tx, path)

        for start in range(0, len(paths), _ITEMS_IN_A_TRANSACTION):
            some = paths[start : start + _ITEMS_IN_A_TRANSACTION]
            self._kv.transaction(partial(change_all, some))


def _refresh(tx: Any, path: str) -> None:
    # Read again, so that a write since the caller's read is not undone.
    if row := tx.get(_ITEMS + path):
        _set(tx, path, row, tx.get(_VECTORS + path))


def _set(tx: Any, path: str, row: Row, vectors: list[str] | None) -> None:
    tx.set(_ITEMS + path, row, ttl=row["ttl"])
    if vectors:
        tx.set(_VECTORS + path, vectors, ttl=row["ttl"])
    else:
        tx.delete(_VECTORS + path)


def _json(op: PutOp) -> Row:
    try:
        value: Row = to_jsonable_python(dict(op.value or {}))
    except (PydanticSerializationError, ValueError) as error:
        raise InvalidInputError(f"An item's value must fit in JSON. {error}") from None
    return value


def _fields(row: Row) -> Row:
    return {name: value for name, value in row.items() if name != "ttl"}


def _prefix(labels: Sequence[str]) -> str:
    """Keys are short and labels are not, so this only narrows a scan. Rows hold the labels."""
    return "".join(f"{_digest(label)[:8]}/" for label in labels[:_LABELS_IN_A_KEY])


def _path(namespace: Sequence[str], key: str) -> str:
    return f"{_prefix(namespace)}#{_digest([namespace, key])[:40]}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
