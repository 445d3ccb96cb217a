"""Random reads and commits, against a dict."""

from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from omstore.plugin import Address, Keys, Kind, Row, Selection, Span
from omstore_conformance.machine import Machine
from omstore_conformance.registry import check, same
from omstore_conformance.target import Target

_KINDS = (Kind.MESSAGES, Kind.TIMELINE)
_keys = st.sampled_from(["a", "A", "a/1", "a/2", "a0", "b%", "é", "😀"])
_kinds = st.sampled_from(_KINDS)
_addresses = st.tuples(_kinds, _keys)
_spans = st.builds(
    lambda kind, bounds, is_open, limit, reverse: Span(
        kind, min(bounds), None if is_open else max(bounds), limit, reverse
    ),
    _kinds,
    st.tuples(_keys | st.just(""), _keys),
    st.booleans(),
    st.integers(1, 5),
    st.booleans(),
)
_selections = _spans | st.builds(Keys, _kinds, st.lists(_keys, min_size=1, unique=True))


class DriverMachine(Machine):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self.rows, self.partition = target.rows, target.partition()
        self.model: dict[Address, Row] = {}
        self.former: dict[Address, str | None] = {}

    def _revision(self, address: Address) -> str | None:
        return self.model[address].revision if address in self.model else None

    @rule(
        writes=st.dictionaries(_addresses, st.sampled_from(["1", "[2]", '"é"', None]), min_size=1),
        current=st.lists(_addresses, max_size=3),
        stale=st.lists(_addresses, max_size=1),
    )
    def commit(self, writes: Any, current: list[Address], stale: list[Address]) -> None:
        checks = {address: self._revision(address) for address in current}
        checks |= {address: self.former.get(address) for address in stale}
        holds = all(self._revision(address) == seen for address, seen in checks.items())
        revision = self.rows.commit(self.partition, writes, checks)
        same(revision is not None, holds, "Whether the commit applied")
        for address, body in writes.items() if revision else ():
            self.former[address] = self._revision(address)
            self.model.pop(address, None)
            if body is not None:
                self.model[address] = Row(address[1], str(revision), body)

    @rule(selections=st.lists(_selections, min_size=1, max_size=4))
    def read(self, selections: list[Selection]) -> None:
        found = self.rows.read(self.partition, *selections)
        same(found, list(map(self._expected, selections)), "The rows")

    def finish(self) -> None:
        self.read([Span(kind) for kind in _KINDS])

    def _expected(self, selection: Selection) -> list[Row]:
        rows = sorted(row for (kind, _), row in self.model.items() if kind == selection.kind)
        if isinstance(selection, Keys):
            return [row for row in rows if row.key in selection.keys]
        _, start, stop, limit, reverse = selection
        rows = [row for row in rows if start <= row.key and (stop is None or row.key < stop)]
        return (rows[::-1] if reverse else rows)[:limit]


@check
def behaves_like_a_sorted_dict(target: Target) -> None:
    target.explore(lambda: DriverMachine(target), runs=5, steps=25)
