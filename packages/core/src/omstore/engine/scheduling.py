"""When work runs: on request, from cron, or in the background."""

import atexit
import math
import time
import weakref
from collections.abc import Callable, Hashable
from functools import partial
from itertools import chain, islice

from omstore.drivers.kinds import Kind
from omstore.engine.author import Author
from omstore.engine.cycle import Cycle
from omstore.engine.shift import Shift
from omstore.engine.worker import Worker
from omstore.errors import ModelError
from omstore.models.options import Options
from omstore.storage.claims import directory
from omstore.storage.ledger import WHOLE_RESOURCE
from omstore.storage.resource import Resource
from omstore.storage.tenant import Tenant
from omstore.values.backoff import Backoff
from omstore.values.cache import Cache
from omstore.values.forks import after_fork

_RESUME_AT = (Kind.SETTINGS, "run_pending")


class Background:
    """What all views of one `Memory` share."""

    def __init__(self) -> None:
        self.worker = Worker()
        self.wake_at: Cache[Hashable, int] = Cache(50_000)
        self._forget_shifts()
        after_fork(self._forget_shifts)
        _open.add(self)

    def _forget_shifts(self) -> None:
        self.shifts: set[Shift] = set()

    def close(self, timeout: float) -> None:
        _open.discard(self)
        self.worker.close(timeout)
        for shift in list(self.shifts):
            shift.end()  # Others need not wait for the lease to expire.


_open: weakref.WeakSet[Background] = weakref.WeakSet()


@atexit.register
def _release_leases() -> None:
    for background in list(_open):
        background.close(0)


class Scheduler:
    def __init__(
        self,
        options: Options,
        author: Author,
        background: Background,
        upkeep: Callable[[Resource], None],
    ) -> None:
        """`upkeep` brings a resource's indexes up to date."""
        self.options = options
        self._settings = tuple(vars(options).values())
        self._author = author
        self._background = background
        self._upkeep = upkeep

    def scope_of(self, thread_key: str) -> str:
        return thread_key if self.options.scope == "thread" else WHOLE_RESOURCE

    def observe(self, resource: Resource, *, force: bool) -> None:
        cycle = Cycle(resource, self.options, self._author, force=force)
        waiting = Backoff(math.inf, longest=0.25)
        while not cycle.run():
            waiting.wait()
        if cycle.error:
            raise cycle.error

    def run_pending(self, tenant: Tenant, timeout: float | None) -> bool:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)

        def is_late() -> bool:
            return time.monotonic() >= deadline

        # A run that was cut short is continued, so that the last resources get their turn.
        # The place is a count, since an id would outlast its erasure.
        start = tenant.peek("settings", *_RESUME_AT) or 0
        later = islice(enumerate(directory(tenant)), start, None)
        earlier = islice(enumerate(directory(tenant)), start)
        finished, stopped_at = True, 0
        error: ModelError | None = None
        for place, resource_id in chain(later, earlier):
            if is_late():
                finished, stopped_at = False, place
                break
            resource = Resource(tenant, resource_id)
            cycle = Cycle(resource, self.options, self._author, should_stop=is_late)
            finished &= cycle.run()
            error = error or cycle.error
            if not is_late():
                self._upkeep(resource)
        if stopped_at != start:
            tenant.transact("settings", lambda tx: tx.put(_RESUME_AT, stopped_at), repeatable=True)
        if error:
            raise error
        return finished

    def wake(self, resource: Resource, thread_key: str, tokens: float = math.inf) -> None:
        """Start background work, unless the resource's token count shows that none is due."""
        if self.options.background:
            scope = self.scope_of(thread_key)
            key = resource.partition, scope, self._settings
            if tokens >= (self._background.wake_at.get(key) or 0):
                self._background.worker.submit(key, partial(self._work, key, resource, scope))

    def _work(self, key: Hashable, resource: Resource, scope: str) -> float | None:
        background = self._background
        background.wake_at.put(key, 0)
        cycle = Cycle(
            resource,
            self.options,
            self._author,
            scope=scope,
            background=True,
            should_stop=lambda: background.worker.stopped,
        )
        background.shifts.add(cycle.shift)
        try:
            if not cycle.run():
                return min(1.0, self.options.lease_seconds)
        finally:
            background.shifts.discard(cycle.shift)
        background.wake_at.put(key, cycle.wake_at)
        self._upkeep(resource)
        return cycle.retry_in
