"""Random writes and searches, against exact arithmetic."""

import math
from collections.abc import Callable
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from omstore import Vector
from omstore_conformance.machine import Machine
from omstore_conformance.registry import check, expect, same
from omstore_conformance.vector_target import VectorTarget

_ids = st.sampled_from("abcdefgh")
_values = st.lists(st.integers(-3, 3), min_size=4, max_size=4).filter(any)
_metadata = st.dictionaries(st.sampled_from("xy"), st.sampled_from([1, 2.5, "1", True, None, [1]]))


def _is_one(value: Any) -> bool:
    return value == 1 and value is not True


_FILTERS: list[tuple[dict[str, Any], Callable[[dict[str, Any]], bool]]] = [
    ({}, lambda it: True),
    ({"x": 1.0}, lambda it: _is_one(it.get("x"))),
    ({"x": None}, lambda it: it.get("x", 0) is None),
    ({"x": {"$ne": 1}}, lambda it: not _is_one(it.get("x"))),
    ({"x": {"$gt": 1}}, lambda it: it.get("x") == 2.5),
    ({"y": {"$exists": False}}, lambda it: "y" not in it),
    ({"y": {"$in": ["1", [1]]}}, lambda it: it.get("y") in ("1", [1])),
    ({"$or": [{"x": "1"}, {"y": True}]}, lambda it: it.get("x") == "1" or it.get("y") is True),
    ({"$and": [{"x": 1}, {"y": {"$eq": 1}}]}, lambda it: all(_is_one(it.get(f)) for f in "xy")),
]


def _cosine(left: Any, right: Any) -> float:
    product = sum(a * b for a, b in zip(left, right, strict=True))
    return float(product / math.hypot(*left) / math.hypot(*right))


class VectorMachine(Machine):
    def __init__(self, target: VectorTarget) -> None:
        super().__init__()
        self.target, self.store, self.namespace = target, target.store, target.namespace(4)
        self.model: dict[str, tuple[list[int], dict[str, Any]]] = {}

    @rule(vectors=st.dictionaries(_ids, st.tuples(_values, _metadata), min_size=1))
    def upsert(self, vectors: dict[str, tuple[list[int], dict[str, Any]]]) -> None:
        self.store.upsert(self.namespace, [Vector(id, *rest) for id, rest in vectors.items()])
        self.model |= vectors

    @rule(ids=st.sets(_ids, max_size=2))
    def delete(self, ids: set[str]) -> None:
        self.store.delete(self.namespace, sorted(ids))
        self.model = {id: rest for id, rest in self.model.items() if id not in ids}

    @rule(query=_values, number=st.integers(0, len(_FILTERS) - 1), limit=st.integers(1, 9))
    def search(self, query: list[int], number: int, limit: int) -> None:
        where, matches = _FILTERS[number]
        scores = {id: _cosine(query, v) for id, (v, meta) in self.model.items() if matches(meta)}
        best = sorted(scores.values(), reverse=True)[:limit]

        def verify() -> None:
            found = self.store.search(self.namespace, query, limit=limit, where=where)
            same(len(found), len(best), "The number of matches")
            for match, score in zip(found, best, strict=True):
                exact = scores.get(match.id, math.inf)
                expect(abs(exact - score) + abs(match.score - score) < 2e-3, "the nearest is first")
                same(match.metadata, self.model[match.id][1], "Its metadata")

        self.target.soon(verify)

    def finish(self) -> None:
        self.search([1, 2, 3, 4], 0, 9)
        self.store.delete_namespace(self.namespace)


@check
def behaves_like_exact_search(target: VectorTarget) -> None:
    target.explore(lambda: VectorMachine(target), runs=3, steps=25)
