"""The same work on every record store that the tests can start."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed.timing import medians
from benchmarks.speed.workload import TEXTS, fill
from omstore import Memory, Options, list_stores
from tests.support.servers import rows, serve
from tests.support.servers.programs import MissingProgram

LARGE_THREAD = 10_000
OBSERVERS = 8

_NOTES = "\n".join(TEXTS[:200])  # About 40 KB.
_SECONDS = 5


def measure() -> Iterator[tuple[str, dict[str, float]]]:
    plugins = {each.name for each in list_stores() if each.records}
    for row in (row for row in rows().values() if row.plugin in plugins):
        try:
            with serve(row.name) as server:
                yield row.name, _measure(server.url)
        except MissingProgram as missing:
            logging.warning("%s is left out: %s", row.name, missing)


def _measure(url: str) -> dict[str, float]:
    options = Options(background=False, generate_title=False)
    with Memory(url, tenant="speed", options=options, model=lambda _: f"- {TEXTS[0]}") as memory:
        store, chat = memory.store, memory.thread("large", resource_id="ada")
        fill(chat, LARGE_THREAD)
        versions = [store.initialize_observational_memory("bob").version]

        def write() -> None:
            assert store.update_active_observations("bob", _NOTES, 9000, versions[0])
            versions[0] += 1

        write()
        actions = {
            "Read the OM record (ms)": lambda: store.get_observational_memory("bob"),
            "Write it (ms)": write,
            f"List 100 of {LARGE_THREAD:,} (ms)": lambda: chat.messages(limit=100),
        }
        figures = {name: 1000 * it for name, it in medians(actions, rounds=5, calls=8).items()}
        figures[f"Cycles a second, {OBSERVERS} observers"] = _throughput(memory)
        memory.drop_tenant("speed")
    return figures


def _throughput(memory: Memory) -> float:
    """A cycle appends ten messages and observes them, with a model that answers at once."""

    def cycles(number: int) -> int:
        chat, done = memory.thread(f"t{number}", resource_id=f"r{number}"), 0
        while not done or time.monotonic() < deadline:
            fill(chat, 10)
            memory.observe(chat.resource_id, force=True)
            done += 1
        return done

    with ThreadPoolExecutor(OBSERVERS) as threads:
        deadline = 0.0
        list(threads.map(cycles, range(OBSERVERS)))  # Once each, to create the resources.
        began = time.monotonic()
        deadline = began + _SECONDS
        return sum(threads.map(cycles, range(OBSERVERS))) / (time.monotonic() - began)
