"""Rules of thumb, which belong to the tenant."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from omstore.drivers.interface import Span
from omstore.drivers.kinds import Kind
from omstore.errors import NotFoundError
from omstore.models.memories import Heuristic
from omstore.storage.tenant import Tenant
from omstore.storage.threads import UNSET
from omstore.storage.transaction import Transaction
from omstore.values.cache import Cache
from omstore.values.checks import check_id, check_number, check_type
from omstore.values.codec import Json, check_object, check_value, copy_json
from omstore.values.filters import Filter, compile_filter, equalities, scalar_key
from omstore.values.names import digest, new_id
from omstore.values.times import stamp

PARTITION = "heuristics"
EDITION = (Kind.COUNTERS, "heuristics")
"""Every change rewrites it, so one small read tells whether a cached rulebook is current."""

# One for each tenant of each connection, with its edition, which is never given twice.
_rulebooks: Cache[tuple[int, str], tuple[str, "Rulebook"]] = Cache(200_000)


class Rulebook:
    """All heuristics, compiled. One that needs a field to equal a value is filed under it."""

    def __init__(self, bodies: list[Json]) -> None:
        self._bodies = sorted(bodies, key=lambda body: (-body["confidence"], body["name"]))
        self._tests = [compile_filter(body["condition"]) for body in self._bodies]
        self._filed: dict[tuple[str, str] | None, list[int]] = defaultdict(list)
        for place, body in enumerate(self._bodies):
            needs = equalities(body["condition"])
            self._filed[(needs[0][0], scalar_key(needs[0][1])) if needs else None].append(place)

    def all(self) -> list[Heuristic]:
        return list(map(_to_heuristic, self._bodies))

    def match(self, context: Mapping[str, Any]) -> list[Heuristic]:
        fields = check_object(context, "context")
        scalars = ((k, scalar_key(v)) for k, v in fields.items() if not isinstance(v, list | dict))
        places = [place for key in (None, *scalars) for place in self._filed.get(key, ())]
        return [_to_heuristic(self._bodies[p]) for p in sorted(places) if self._tests[p](fields)]


class Heuristics:
    """`erase` leaves these alone, since no resource owns them."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant

    def save(self, name: str, condition: Filter, action: Any, confidence: float = 0.5) -> Heuristic:
        """Store a rule, in place of any of this name. `confidence` is from 0 to 1."""
        fields = {"name": check_id(name, "name"), **_checked(condition, action, confidence)}
        return self._change(digest(name), lambda old: {**(old or {}), **fields})

    def update(
        self,
        id: str,
        *,
        condition: Filter = UNSET,
        action: Any = UNSET,
        confidence: float = UNSET,
    ) -> Heuristic:
        """Change the given fields.

        Raises:
            NotFoundError: If there is no such heuristic.
        """
        fields = _checked(condition, action, confidence)
        return self._change(id, lambda old: _existing(old) | fields)

    def feedback(self, id: str, success: bool, *, rate: float = 0.1) -> Heuristic:
        """Move the confidence `rate` of the way to 1 after a success, or to 0, atomically."""
        goal, share = check_type(success, bool, "success"), check_number(rate, "rate", 0, 1)

        def adjust(old: Json | None) -> Json:
            body = _existing(old)
            return body | {"confidence": body["confidence"] + share * (goal - body["confidence"])}

        return self._change(id, adjust)

    def get(self, id: str) -> Heuristic | None:
        body = self._tenant.begin(PARTITION).peek((Kind.HEURISTICS, check_id(id, "id")))
        return _to_heuristic(body) if body else None

    def delete(self, id: str) -> bool:
        """False if there was none."""
        address = (Kind.HEURISTICS, check_id(id, "id"))

        def delete(tx: Transaction) -> bool:
            if exists := tx.get(address) is not None:
                tx.delete(address)
                tx.put(EDITION, new_id())
            return exists

        return self._tenant.transact(PARTITION, delete)

    def query(self, *, min_confidence: float = 0) -> list[Heuristic]:
        """The most confident first."""
        least = check_number(min_confidence, "min_confidence", 0, 1)
        return [each for each in self._rulebook().all() if each.confidence >= least]

    def match(self, context: Mapping[str, Any]) -> list[Heuristic]:
        """Those whose conditions hold for `context`, the most confident first."""
        return self._rulebook().match(context)

    def _rulebook(self) -> Rulebook:
        def read(tx: Transaction) -> Rulebook:
            if (edition := tx.peek(EDITION)) is None:
                return Rulebook([])
            key = id(self._tenant.connection), self._tenant.name
            if (cached := _rulebooks.get(key)) is None or cached[0] != edition:
                # It may be newer than its edition, which nobody asks for once that is outdated.
                bodies = [body for _, body in tx.scan(Span(Kind.HEURISTICS))]
                _rulebooks.put(key, cached := (edition, Rulebook(bodies)), len(bodies) + 1)
            return cached[1]

        return self._tenant.transact(PARTITION, read)

    def _change(self, id: str, change: Callable[[Json | None], Json]) -> Heuristic:
        address = (Kind.HEURISTICS, check_id(id, "id"))

        def write(tx: Transaction) -> Heuristic:
            now = stamp(self._tenant.now())
            body = {"id": id, "created_at": now, **change(tx.get(address)), "updated_at": now}
            tx.put(address, body)
            tx.put(EDITION, new_id())
            return _to_heuristic(body)

        return self._tenant.transact(PARTITION, write)


def _checked(condition: Any, action: Any, confidence: Any) -> Json:
    given = {"condition": condition, "action": action, "confidence": confidence}
    fields = {name: value for name, value in given.items() if value is not UNSET}
    compile_filter(check_type(fields.get("condition", {}), dict, "condition"), "condition")
    check_number(fields.get("confidence", 0), "confidence", 0, 1)
    check_value(fields, "The heuristic")
    return fields


def _existing(body: Json | None) -> Json:
    if body is None:
        raise NotFoundError("There is no heuristic with this id.")
    return body


def _to_heuristic(body: Json) -> Heuristic:
    # Copies, since the bodies are cached.
    return Heuristic._trusted(
        id=body["id"],
        name=body["name"],
        condition=copy_json(body["condition"]),
        action=copy_json(body["action"]),
        confidence=body["confidence"],
        created_at=datetime.fromisoformat(body["created_at"]),
        updated_at=datetime.fromisoformat(body["updated_at"]),
    )
