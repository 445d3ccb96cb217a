"""The store under test, in tenants that exist only for the run."""

import itertools
import os
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import Any

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from omstore import Memory, Options, Store, open_store
from omstore.drivers.registry import scheme_of
from omstore.plugin import Driver, Partition
from omstore_conformance.access import Rows
from omstore_conformance.machine import Machine
from omstore_conformance.races import Arena

QUIET = Options(background=False, generate_title=False)


class Clock:
    """Stands still until it is moved."""

    def __init__(self) -> None:
        self.now = datetime(2030, 1, 1, tzinfo=UTC)

    def __call__(self) -> datetime:
        return self.now

    def advance(self, seconds: float) -> None:
        self.now += timedelta(seconds=seconds)


class Run:
    """What checks of records and of vectors share."""

    processes = False

    def __init__(self, seed: int, long: bool) -> None:
        self.seed, self.long = seed, long
        self.cleanup = ExitStack()
        self._token = os.urandom(4).hex()
        self._numbers = itertools.count()

    def unique(self, word: str) -> str:
        return f"{word}-{self._token}-{next(self._numbers)}"

    def scaled(self, count: int) -> int:
        return count * 10 if self.long else count

    def explore(self, machine: Callable[[], Machine], runs: int, steps: int) -> None:
        chosen = settings(
            max_examples=self.scaled(self.scaled(runs)) // (3 if self.long else 1),
            stateful_step_count=steps,
            database=None,
            deadline=None,
            derandomize=False,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate, Phase.shrink] if self.long else [Phase.generate],
        )
        factory: Any = seed(self.seed)(lambda: machine())
        run_state_machine_as_test(factory, settings=chosen)

    def close(self) -> None:
        self.cleanup.close()


class Target(Run):
    def __init__(self, url: str | Callable[[], Driver], seed: int, long: bool) -> None:
        super().__init__(seed, long)
        self.tenant = self.unique("conformance")
        self.store = self.cleanup.enter_context(open_store(url, tenant=self.tenant))
        self.cleanup.callback(self.store.drop_tenant, self.tenant)
        self.url = url if isinstance(url, str) and scheme_of(url) != "memory" else None
        """Set if another process can reach the same data by it."""
        self.processes = self.url is not None
        self.rows = Rows(self.store)
        self.arena = Arena(self.store, self.url)
        self.cleanup.callback(self.arena.close)

    def new_tenant(self, name: str | None = None) -> Store:
        name = name or self.unique("conformance")
        self.cleanup.callback(self.store.drop_tenant, name)
        return self.store.tenant(name)

    def partition(self) -> Partition:
        return Partition(self.tenant, self.unique("p"))

    def memory(self, store: Store | None = None, **arguments: Any) -> Memory:
        memory = Memory(store or self.store, **{"options": QUIET, **arguments})
        if store is None and "model" not in arguments:
            memory.drop_setting("model")  # Checks share a tenant, but not an application.
        return memory
