"""A worker that runs until it is stopped, beside any number of others."""

import logging
import math
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from itertools import islice
from queue import Empty, SimpleQueue

from omstore.db.tenant import Tenant
from omstore.errors import OmstoreError
from omstore.process.cache import Cache
from omstore.process.metrics import BACKLOG_AGE
from omstore.records.due import due_marks, due_rule, sweep
from omstore.records.due.due_marks import QueueEntry
from omstore.values.times import to_iso
from omstore.workers.pending import STEPS_IN_A_TURN, Job, PendingWork
from omstore.workers.requirements import MissingSettingsError

POLL_SECONDS = 1.0
REPORT_SECONDS = 60.0
GRACE_SECONDS = 10.0

_POLLS_A_SECOND = 100
_SKIPS_A_SECOND = 1000
_EXPIRY_SECONDS = 60.0
_LONGEST_PAUSE = 60.0
_REFUSED_SECONDS = 60.0
_SHUFFLED = 200
_SWEEP = Job("", "")

logger = logging.getLogger("omstore.worker")


class _Result(Enum):
    DONE = auto()
    NOTHING_TO_DO = auto()
    HAS_MORE = auto()
    WAITS = auto()
    """It is still due, as when another worker has it."""
    FAILED = auto()


@dataclass
class _TenantState:
    tenant: Tenant
    jobs: Iterator[Job] | None = None
    """The pass over its queue that is under way."""
    poll_at: float = 0.0
    expire_at: float = 0.0
    has_adopted: bool = False
    oldest: datetime | None = None
    """When the first entry of its queue became due."""


class Worker:
    """Tenants take turns, so that a busy one cannot starve the others."""

    def __init__(
        self,
        pending: PendingWork,
        tenants: Callable[[], list[Tenant]],
        admit: Callable[[Tenant], None],
        concurrency: int,
        once: bool,
    ) -> None:
        """With `once`, it stops when all that is due has been tried.

        `admit` raises for a tenant whose settings this worker lacks.
        """
        self._pending, self._list_tenants, self._admit = pending, tenants, admit
        self._concurrency, self._once = concurrency, once
        self._states: dict[str, _TenantState] = {}
        self._turns: deque[_TenantState] = deque()
        self._running: set[tuple[str, Job]] = set()
        self._results: SimpleQueue[tuple[_TenantState, Job, _Result]] = SimpleQueue()
        self._pauses: Cache[tuple[str, Job], tuple[float, float]] = Cache(100_000)
        """Until when, and for how long, to leave alone what stayed due."""
        self._counts: Counter[_Result] = Counter()
        self._has_failed = False
        self._list_at = 0.0
        self._report_at = time.monotonic() + POLL_SECONDS
        self.stopping = threading.Event()

    def run(self) -> bool:
        """Returns False if any work failed. Steps under way get a little time to end."""
        while not self.stopping.is_set():
            self._find_tenants()
            self._start_jobs()
            if self._once and not self._running:
                break
            BACKLOG_AGE.record(self._seconds_behind())
            if time.monotonic() >= self._report_at:
                self._report()
            self._collect(POLL_SECONDS / 4)
        deadline = time.monotonic() + GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            self._collect(POLL_SECONDS / 4)
        with suppress(OmstoreError):
            for state in filter(lambda state: state.oldest, self._states.values()):
                state.oldest = _head_of(state.tenant)
        self._report()
        return not self._has_failed

    # Finding work

    def _find_tenants(self) -> None:
        if time.monotonic() < self._list_at:
            return
        self._list_at = self._next_poll()
        try:
            tenants = self._list_tenants()
        except OmstoreError as error:
            self._count(_failure(error))
            return
        self._states = {it.name: self._states.get(it.name) or _TenantState(it) for it in tenants}
        in_order = dict.fromkeys([*(state.tenant.name for state in self._turns), *self._states])
        self._turns = deque(self._states[name] for name in in_order if name in self._states)

    def _next_poll(self) -> float:
        pause = max(POLL_SECONDS, len(self._states) / _POLLS_A_SECOND)
        return math.inf if self._once else time.monotonic() + pause

    def _start_jobs(self) -> None:
        without_work = 0
        while len(self._running) < self._concurrency and without_work < len(self._turns):
            if self.stopping.is_set():
                return
            state = self._turns[0]
            self._turns.rotate(-1)
            if job := self._next_job(state):
                without_work = 0
                self._running.add((state.tenant.name, job))
                # A daemon, so that a model which hangs cannot keep the process from ending.
                threading.Thread(target=self._do, args=(state, job), daemon=True).start()
            else:
                without_work += 1

    def _next_job(self, state: _TenantState) -> Job | None:
        try:
            if job := self._continue_pass(state):
                return job
            if time.monotonic() >= state.poll_at:
                state.jobs, state.poll_at = self._jobs(state), self._next_poll()
            return self._continue_pass(state)
        except OmstoreError as error:
            state.jobs = None
            if isinstance(error, MissingSettingsError):  # It lasts, and would fill the log.
                state.poll_at = max(state.poll_at, time.monotonic() + _REFUSED_SECONDS)
            self._count(_failure(error))
            return None

    def _continue_pass(self, state: _TenantState) -> Job | None:
        for job in state.jobs or ():
            until, _ = self._pauses.get(key := (state.tenant.name, job)) or (0.0, 0.0)
            if key in self._running or time.monotonic() < until:
                # While the model is down, a long queue is not to be read over and over.
                state.poll_at += 1 / _SKIPS_A_SECOND
            # All workers list the same jobs, and one read costs far less than a visit in vain.
            elif job is _SWEEP or due_marks.is_marked(state.tenant, *job):
                return job
        state.jobs = None
        return None

    def _jobs(self, state: _TenantState) -> Iterator[Job]:
        tenant = state.tenant
        self._admit(tenant)
        # Only at the start, or two workers with different options would undo each other's rule.
        index = due_rule.stored_index(tenant) if state.has_adopted else None
        index, state.has_adopted = index or due_rule.adopt(tenant, self._pending.rule), True
        if time.monotonic() >= state.expire_at:
            state.expire_at = time.monotonic() + _EXPIRY_SECONDS
            self._pending.expire_shared(tenant)
        entries = due_marks.queue(tenant)
        page = list(islice(entries, _SHUFFLED))
        state.oldest = _time_of(page)
        if sweep.is_due(index, to_iso(tenant.now())):
            yield _SWEEP
        while page:
            # In the queue's own order, every worker would try the same resource next.
            random.SystemRandom().shuffle(page)
            yield from (Job(entry.partition, entry.scope) for entry in page)
            page = list(islice(entries, _SHUFFLED))
            if page and time.monotonic() >= state.poll_at:  # A long pass, so the head has moved.
                state.oldest = _head_of(tenant)

    # Doing it, in other threads

    def _do(self, state: _TenantState, job: Job) -> None:
        try:
            result = self._sweep(state.tenant) if job is _SWEEP else self._visit(state.tenant, job)
        except Exception as error:
            result = _failure(error)
        self._results.put((state, job, result))

    def _sweep(self, tenant: Tenant) -> _Result:
        index = due_rule.stored_index(tenant)
        if index is None or not sweep.is_due(index, to_iso(tenant.now())):
            return _Result.NOTHING_TO_DO
        found = self._pending.sweep_some(tenant, index, self.stopping.is_set)
        # A sweep that only repairs can take its time, while it finds nothing.
        is_urgent = found is not None and (found or not index.is_complete)
        return _Result.HAS_MORE if is_urgent else _Result.WAITS

    def _visit(self, tenant: Tenant, job: Job) -> _Result:
        visit = self._pending.visit(
            tenant, job, self.stopping.is_set, most_steps=STEPS_IN_A_TURN, pauses=not self._once
        )
        if visit.error:
            return _Result.FAILED
        if visit.has_more:
            return _Result.HAS_MORE
        if visit.is_still_due:
            return _Result.WAITS
        return _Result.DONE if visit.steps else _Result.NOTHING_TO_DO

    # Keeping track

    def _collect(self, seconds: float) -> None:
        with suppress(Empty):
            state, job, result = self._results.get(timeout=seconds)
            self._running.remove(key := (state.tenant.name, job))
            self._count(result)
            if result in (_Result.WAITS, _Result.FAILED):
                _, last = self._pauses.get(key) or (0.0, POLL_SECONDS / 2)
                pause = math.inf if self._once else min(2 * last, _LONGEST_PAUSE)
                self._pauses.put(key, (time.monotonic() + pause, pause))
            else:
                self._pauses.pop(key)
            if result is _Result.HAS_MORE:
                state.poll_at = 0.0

    def _count(self, result: _Result) -> None:
        self._counts[result] += 1
        self._has_failed |= result is _Result.FAILED

    def _seconds_behind(self) -> float:
        waiting = ((it.tenant, it.oldest) for it in self._states.values() if it.oldest)
        return max([0.0, *((tenant.now() - oldest).total_seconds() for tenant, oldest in waiting)])

    def _report(self) -> None:
        done, failed = self._counts[_Result.DONE], self._counts[_Result.FAILED]
        behind = self._seconds_behind()
        logger.info("Resources done: %d. Failures: %d. Behind by %.0f s.", done, failed, behind)
        self._counts.clear()
        self._report_at = time.monotonic() + REPORT_SECONDS


def _failure(error: Exception) -> _Result:
    # The text of an unknown error may quote a message.
    reason = error if isinstance(error, OmstoreError) else type(error).__name__
    logger.warning("Work failed, and is still due: %s", reason)
    return _Result.FAILED


def _time_of(entries: list[QueueEntry]) -> datetime | None:
    return datetime.fromisoformat(entries[0].at) if entries else None


def _head_of(tenant: Tenant) -> datetime | None:
    return _time_of(list(islice(due_marks.queue(tenant), 1)))
