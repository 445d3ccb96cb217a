"""The marks that tell workers which resources to look at, and when.

A mark is written after the change that it announces, and a worker clears it only if it is unchanged
since before the worker looked. So only a crash between the two writes leaves work unmarked, until
the next append or sweep. A mark names nobody: it holds the name of a partition, which is a hash.
"""

import heapq
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from omstore.db import writes
from omstore.db.keys import prefix_span
from omstore.db.resource import ResourceData
from omstore.db.tenant import Tenant
from omstore.db.transaction import Transaction
from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.errors import ConfigError, UnavailableError
from omstore.records.due.due_rule import PARTITION, DueRule, stored_rule
from omstore.records.scopes import WHOLE_RESOURCE
from omstore.values.times import to_iso

_POSITION = (Kind.SETTINGS, "position")
_FIRST_PAGE = 50
logger = logging.getLogger("omstore.engine")


@dataclass
class Mark:
    """Times, each of which may be None. The field names are stored, so they never change."""

    since: str | None = None
    """From when work has been waiting."""
    idle_at: str | None = None
    """When to look for idle messages. Until then, appends do not write the mark again."""
    upkeep_at: str | None = None
    """When indexes are to catch up, or rows expire."""
    quiet_until: str | None = None
    """Debounce: until this time, appends do not rewrite the mark."""

    def is_due(self, now: str) -> bool:
        timer = earliest(self.idle_at, self.upkeep_at)
        return bool(self.since or (timer and timer <= now))

    def set_due(self, at: str) -> None:
        self.since = earliest(self.since, at)

    def set_upkeep(self, at: str) -> None:
        self.upkeep_at = earliest(self.upkeep_at, at)


class QueueEntry(NamedTuple):
    at: str
    partition: str
    scope: str
    is_timer: bool
    """Whether only its time has come, which may turn out to mean no work."""

    @property
    def position(self) -> str:
        return f"{self.at}/{self.partition}/{self.scope}"


def earliest(*times: str | None) -> str | None:
    return min(filter(None, times), default=None)


def mark_key(partition: str, scope: str) -> Address:
    return Kind.LOOKUPS, f"mark/{partition}/{scope}"


def _queue_key(partition: str, scope: str, mark: Mark) -> Address | None:
    at = mark.since or earliest(mark.idle_at, mark.upkeep_at)
    queue = "ready" if mark.since else "timer"
    return (Kind.LOOKUPS, f"{queue}/{at}/{partition}/{scope}") if at else None


def read(tx: Transaction, partition: str, scope: str) -> Mark:
    return Mark(**tx.get(mark_key(partition, scope)) or {})


def is_marked(tenant: Tenant, partition: str, scope: str) -> bool:
    """Whether the scope has a mark that is due now."""
    return read(tenant.begin(PARTITION), partition, scope).is_due(to_iso(tenant.now()))


def save(tx: Transaction, partition: str, scope: str, mark: Mark) -> None:
    """Even an unchanged mark is written, so that a worker who looked earlier cannot clear it."""
    old = _queue_key(partition, scope, read(tx, partition, scope))
    new = _queue_key(partition, scope, mark)
    if old and old != new:
        writes.delete(tx, old)
    if new:
        writes.put(tx, mark_key(partition, scope), vars(mark))
        if new != old:
            writes.put(tx, new, 0)
    elif old:
        writes.delete(tx, mark_key(partition, scope))


def change(resource: ResourceData, scope: str, edit: Callable[[Mark], None]) -> Mark | None:
    """Returns None if the store failed. The caller's own write has succeeded, so nothing raises."""
    partition = resource.partition.name

    def write(tx: Transaction) -> Mark:
        before = read(tx, partition, scope)
        edit(mark := Mark(**vars(before)))
        if mark != before or mark.since or mark.upkeep_at:
            save(tx, partition, scope, mark)
        return mark

    try:
        return resource.tenant.transact(PARTITION, write, idempotent=True)
    except (UnavailableError, ConfigError) as error:
        logger.warning("Work that is due could not be marked, and waits for a sweep: %s", error)
        return None


def announce_work(tx: Transaction, scope: str, when: Callable[[DueRule], bool]) -> None:
    """Once a resource's transaction has committed, mark the scope if the rule makes it due."""

    def announce(resource: ResourceData) -> None:
        with suppress(UnavailableError):
            if (rule := stored_rule(resource.tenant)) and when(rule):
                now = to_iso(resource.tenant.now())
                change(resource, rule.scope_of(scope), lambda mark: mark.set_due(now))

    tx.after_commit.append(announce)


def announce_upkeep(tx: Transaction, at: str | None = None) -> None:
    """Once a resource's transaction has committed, have a worker visit it now or at a time."""

    def announce(resource: ResourceData) -> None:
        time = at or to_iso(resource.tenant.now())
        change(resource, WHOLE_RESOURCE, lambda mark: mark.set_upkeep(time))

    tx.after_commit.append(announce)


def remove_all(resource: ResourceData) -> None:
    partition = resource.partition.name

    def remove(tx: Transaction) -> None:
        for key, _ in tx.scan(prefix_span(Kind.LOOKUPS, f"mark/{partition}")):
            save(tx, partition, key.rpartition("/")[2], Mark())

    with suppress(UnavailableError):  # A worker clears what is left.
        resource.tenant.transact(PARTITION, remove, idempotent=True)


def queue(tenant: Tenant, start: str = "", stop: str | None = None) -> Iterator[QueueEntry]:
    """What was due when this began, oldest first, between two positions.

    Work that is ready is listed whatever its time, since the writer's clock may be ahead.
    """
    tx, now = tenant.begin(PARTITION), to_iso(tenant.now())
    ready = Span(Kind.LOOKUPS, f"ready/{start}", f"ready/{stop or '~'}", _FIRST_PAGE)
    timers = Span(Kind.LOOKUPS, f"timer/{start}", f"timer/{earliest(stop, now + '0')}", _FIRST_PAGE)
    first_ready, first_timers, last = tx.fetch(ready, timers, ready._replace(limit=1, reverse=True))
    ready = ready._replace(stop=last[0][0] + "\1") if last else ready
    scans = tx.scan(ready, first_ready), tx.scan(timers, first_timers)
    return heapq.merge(*map(partial(map, _to_entry), scans))


def _to_entry(row: tuple[str, Any]) -> QueueEntry:
    queue, at, partition, scope = row[0].split("/")
    return QueueEntry(at, partition, scope, queue == "timer")


def stored_position(tenant: Tenant) -> str:
    """Where `run_pending` goes on, after a run that was cut short."""
    return tenant.peek(PARTITION, _POSITION) or ""


def save_position(tenant: Tenant, position: str) -> None:
    tenant.transact(PARTITION, lambda tx: writes.put(tx, _POSITION, position), idempotent=True)
