"""JSON values by key, which belong to the tenant."""

from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any, TypeVar

from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.errors import InvalidInputError, LimitError, OmstoreError
from omstore.storage import expiry
from omstore.storage.tenant import Tenant
from omstore.storage.transaction import PAGE, TornRead, Transaction
from omstore.values.checks import check_count, check_id
from omstore.values.codec import check_size, check_value, content_size
from omstore.values.filters import Filter, compile_filter
from omstore.values.times import Ttl, expires_at

T = TypeVar("T")

PARTITION = "kv"
MAX_KEYS = 50

_SWEPT_IN_PASSING = 4


def _first_after(prefix: str) -> str | None:
    """The least text above all that start with `prefix`."""
    if not (stem := prefix.rstrip("\U0010ffff")):
        return None
    following = ord(stem[-1]) + 1
    return stem[:-1] + chr(0xE000 if following == 0xD800 else following)  # Past the surrogates.


class KeyValueTransaction:
    """Sees its own writes. All of them apply, or none."""

    def __init__(self, tx: Transaction, now: datetime) -> None:
        self._tx, self._now = tx, now
        self._sizes: dict[str, int] = {}

    def _address(self, key: str) -> Address:
        self._sizes.setdefault(key := check_id(key, "key"), 0)
        if len(self._sizes) > MAX_KEYS:
            raise LimitError(f"A transaction covers up to {MAX_KEYS} keys.")
        return Kind.KV, key

    def get(self, key: str, default: Any = None) -> Any:
        body = expiry.alive(self._tx.get(self._address(key)), self._now)
        return body["value"] if body else default

    def set(self, key: str, value: Any, *, ttl: Ttl | None = None) -> None:
        check_value(value, "value")
        address, expires = self._address(key), expires_at(self._now, ttl)
        self._sizes[key] = content_size(value)
        check_size(sum(self._sizes.values()), "The transaction")
        expiry.replace(self._tx, address, {"value": value, "expires": expires})

    def delete(self, key: str) -> bool:
        existed = expiry.alive(self._tx.get(address := self._address(key)), self._now)
        expiry.replace(self._tx, address, None)
        return existed is not None


class KeyValue:
    """`erase` leaves these alone, since no resource owns them."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant

    def get(self, key: str, default: Any = None) -> Any:
        body = self._tenant.peek(PARTITION, Kind.KV, check_id(key, "key"))
        if body and body["expires"]:
            body = expiry.alive(body, self._tenant.now())
        return body["value"] if body else default

    def set(self, key: str, value: Any, *, ttl: Ttl | None = None) -> None:
        def write(tx: Transaction) -> None:
            KeyValueTransaction(tx, now := self._tenant.now()).set(key, value, ttl=ttl)
            if ttl is not None:
                expiry.sweep(tx, now, _SWEPT_IN_PASSING)

        self._tenant.transact(PARTITION, write)

    def delete(self, key: str) -> bool:
        """False if there was none."""
        return self.transaction(lambda tx: tx.delete(key))

    def query(
        self, *, prefix: str = "", where: Filter | None = None, limit: int | None = None
    ) -> dict[str, Any]:
        """The values whose keys start with `prefix` and that match `where`, in key order."""
        start, matches = "" if prefix == "" else check_id(prefix, "prefix"), compile_filter(where)
        count = None if limit is None else check_count(limit, "limit")
        first_page = min(count or 100, PAGE)
        span = Span(Kind.KV, start, _first_after(start), first_page)
        now = self._tenant.now()
        found = (
            (key, body["value"])
            for key, body in self._tenant.begin(PARTITION).scan(span)
            if expiry.alive(body, now) and matches(body["value"])
        )
        return dict(islice(found, count))

    def transaction(self, fn: Callable[[KeyValueTransaction], T]) -> T:
        """Give what `fn(tx)` gives, with its writes applied atomically.

        It is optimistic: `fn` runs again if what it read has changed, so keep it free of other
        effects. If it raises, nothing is written.
        """
        if not callable(fn):
            raise InvalidInputError("transaction takes a function of one argument.")

        def attempt(tx: Transaction) -> T:
            try:
                result = fn(KeyValueTransaction(tx, self._tenant.now()))
            except Exception as error:
                if not isinstance(error, OmstoreError) and not tx.is_current():
                    raise TornRead from None  # It saw a state that never was.
                raise
            if hasattr(result, "__await__"):
                getattr(result, "close", bool)()
                raise InvalidInputError("fn must be a plain function. It runs in a worker thread.")
            return result

        return self._tenant.transact(PARTITION, attempt)

    def _sweep(self) -> None:
        def sweep(tx: Transaction) -> bool:
            return expiry.sweep(tx, self._tenant.now(), 200)

        while self._tenant.transact(PARTITION, sweep, repeatable=True):
            pass
