"""Does the work that the index of due work lists, and sweeps for what it lacks."""

import math
import random
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import NamedTuple

from omstore.db.directory import directory
from omstore.db.resource import Resource, ResourceData
from omstore.db.tenant import Tenant
from omstore.errors import ModelError, OmstoreError, UnavailableError
from omstore.observation.lease import LeaseHolder
from omstore.observation.run import ObservationRun
from omstore.records.due import due_marks, due_rule, sweep
from omstore.records.due.due_rule import DueRule, IndexState
from omstore.records.memories import expiry
from omstore.records.resource_ids import resource_id_in
from omstore.records.scopes import WHOLE_RESOURCE
from omstore.values.times import to_iso
from omstore.workers.review import review

ShouldStop = Callable[[], bool]

STEPS_IN_A_TURN = 16
"""After so many steps on one resource, the other tenants get their turn."""
SWEPT_AT_ONCE = 500


class Job(NamedTuple):
    partition: str
    scope: str


class Visit(NamedTuple):
    finished: bool
    """False if it was told to stop, or another worker holds the lease."""
    steps: int
    has_more: bool
    """Whether it stopped only because its turn was over."""
    is_still_due: bool
    error: ModelError | None


@dataclass(frozen=True)
class PendingWork:
    rule: DueRule
    lease_seconds: float
    new_run: Callable[..., ObservationRun]
    holding: Callable[[LeaseHolder], AbstractContextManager[None]]
    """Lets `close` release a lease that is in use."""
    catch_up: Callable[[Resource], bool]
    """Brings a resource's indexes up to date. Returns False if that must be tried again."""
    expire_shared: Callable[[Tenant], None]
    """Removes the tenant's own rows that have expired."""

    def visit(
        self,
        tenant: Tenant,
        job: Job,
        should_stop: ShouldStop,
        *,
        most_steps: float = math.inf,
        pauses: bool = False,
    ) -> Visit:
        """Do what is due on a resource. With `pauses`, not what has only just failed."""
        data = ResourceData(tenant, job.partition)
        if (resource_id := resource_id_in(data.begin())) is None:
            review(data, job.scope, partial(_expire, data))
            return Visit(True, 0, False, False, None)
        resource = Resource(tenant, resource_id)
        is_thread = self.rule.per_thread and job.scope != WHOLE_RESOURCE
        run: ObservationRun = self.new_run(
            resource,
            scope=job.scope if is_thread else None,
            pauses=pauses,
            should_stop=lambda: should_stop() or run.steps >= most_steps,
        )
        with self.holding(run.lease):
            finished = run.run()
        if not finished:
            has_more = run.steps >= most_steps and not run.error
            return Visit(False, run.steps, has_more, True, run.error)
        upkeep = None if should_stop() else partial(self.keep_up, resource)
        marks = review(resource, job.scope, upkeep)
        is_still_due = any(mark.is_due(to_iso(tenant.now())) for mark in marks.values())
        return Visit(True, run.steps, False, is_still_due, run.error)

    def sweep_some(
        self, tenant: Tenant, index: IndexState, should_stop: ShouldStop
    ) -> list[Job] | None:
        """Mark the next resources of the sweep. Returns what is due, or None if another has it."""
        if (taken := sweep.take(tenant, index, self.lease_seconds)) is None:
            return None
        progress, last = taken
        page = list(islice(directory(tenant, last and last + "\1", SWEPT_AT_ONCE), SWEPT_AT_ONCE))
        # Others take the sweep over once its time is up.
        deadline, jobs = time.monotonic() + self.lease_seconds / 2, []
        for resource_id in page:
            if should_stop():
                break
            resource = Resource(tenant, resource_id)
            marks = review(resource, WHOLE_RESOURCE, partial(self.keep_up, resource))
            jobs += [Job(resource.partition.name, scope) for scope in marks if marks[scope].since]
            last, progress.checked = resource_id, progress.checked + 1
            if time.monotonic() > deadline:
                break
        if len(page) < SWEPT_AT_ONCE and page[-1:] in ([], [last]):
            sweep.finish(tenant, progress)
        else:
            sweep.pause(tenant, progress, last)
        return jobs

    def run(self, tenants: Sequence[Tenant], should_stop: ShouldStop) -> bool:
        """One resource of each tenant in turn. Returns whether all that was due is done."""
        most_steps = STEPS_IN_A_TURN if len(tenants) > 1 else math.inf
        # No tenant is always first, so each gets its turn however short the runs are.
        shuffled = random.SystemRandom().sample(tenants, len(tenants))
        turns = deque(self._turns(tenant, should_stop, most_steps) for tenant in shuffled)
        finished, errors = True, list[OmstoreError]()
        while turns:
            try:
                if error := next(tenant_turns := turns.popleft()):
                    errors.append(error)
                turns.append(tenant_turns)
            except StopIteration as end:
                finished &= end.value
            except UnavailableError:
                raise
            except OmstoreError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return finished

    def run_one(self, resource: Resource, should_stop: ShouldStop) -> bool:
        due_rule.adopt(resource.tenant, self.rule)
        visit = self.visit(
            resource.tenant, Job(resource.partition.name, WHOLE_RESOURCE), should_stop
        )
        if visit.error:
            raise visit.error
        return visit.finished

    def _turns(
        self, tenant: Tenant, should_stop: ShouldStop, most_steps: float
    ) -> Generator[ModelError | None, None, bool]:
        """Yields after each visit, and returns whether the tenant's work is done."""
        left_due: dict[Job, bool] = {}

        def visit(job: Job) -> Iterator[ModelError | None]:
            while job not in left_due:
                done = self.visit(tenant, job, should_stop, most_steps=most_steps)
                if done.is_still_due and not done.has_more:
                    left_due[job] = done.finished
                yield done.error
                if not done.has_more:
                    return

        index = due_rule.adopt(tenant, self.rule)
        self.expire_shared(tenant)
        # A run that was cut short is continued, so that work which keeps failing blocks nothing.
        start = due_marks.stored_position(tenant)
        earlier = due_marks.queue(tenant, stop=start) if start else ()
        for entry in chain(due_marks.queue(tenant, start), earlier):
            if should_stop():
                due_marks.save_position(tenant, entry.position)
                return False
            yield from visit(Job(entry.partition, entry.scope))
        if start:
            due_marks.save_position(tenant, "")

        for swept in count():
            # A sweep that only repairs can take its time, so a run does one part of it.
            if not sweep.is_due(index, to_iso(tenant.now())) or (swept and index.is_complete):
                break
            if should_stop() or (jobs := self.sweep_some(tenant, index, should_stop)) is None:
                return index.is_complete and all(left_due.values())
            for job in jobs:
                yield from visit(job)
            yield None
            index = due_rule.stored_index(tenant) or index
        return all(left_due.values())

    def keep_up(self, resource: Resource) -> bool:
        return _expire(resource) & self.catch_up(resource)


def _expire(resource: ResourceData) -> bool:
    while resource.write(lambda tx: expiry.sweep(tx, resource.tenant.now(), 200), idempotent=True):
        pass
    return True
