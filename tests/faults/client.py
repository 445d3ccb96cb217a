"""A process that writes, observes and runs a worker until it is killed, and reports each write."""

import json
import logging
import os
import random
import re
import threading
import time
import traceback
from datetime import UTC, datetime
from itertools import count

from omstore import Memory, OmstoreError, Options, UnavailableError

RESOURCES = ("ada", "bob")
THREADS = {f"{resource}/{number}": resource for resource in RESOURCES for number in (1, 2)}
BATCH = 3
OPTIONS = Options(
    observe_at_tokens=300, reflect_at_tokens=1500, lease_seconds=2, generate_title=False
)

_FACT = re.compile(r"fact_\w+")


def model(request):
    """Notes each fact that it is shown, and leaves making room to the engine."""
    if request.purpose != "observe":
        return '{"pairs": [], "merge": []}'
    return "\n".join(f"- {fact}" for fact in _FACT.findall(request.prompt))


def facts_of(write, kind):
    return [f"fact_{write}_{number}" for number in range(BATCH if kind == "extend" else 1)]


def start_of(chat):
    return chat.messages(limit=BATCH, after=datetime(2000, 1, 1, tzinfo=UTC))


def _add(memory, thread, write):
    chat = memory.thread(thread, resource_id=THREADS[thread])
    return [chat.add("user", *facts_of(write, "add")).seq]


def _extend(memory, thread, write):
    batch = [{"role": "user", "content": fact} for fact in facts_of(write, "extend")]
    return [each.seq for each in memory.thread(thread, resource_id=THREADS[thread]).extend(batch)]


def _fork(memory, thread, write):
    chat = memory.thread(thread, resource_id=THREADS[thread])
    if start := start_of(chat):
        chat.fork(write, at=start[-1])
    return [each.seq for each in start]


def _count(memory, thread, write):
    def increment(tx):
        for key in ("total", f"writes/{write}"):
            tx.set(key, tx.get(key, 0) + 1)

    memory.kv.transaction(increment)


_WRITES = {"add": _add, "extend": _extend, "fork": _fork, "count": _count}


def run(url, tenant, name, journal):
    def tell(*entry):
        os.write(journal.fileno(), f"{json.dumps(entry)}\n".encode())  # Short, and so atomic.

    def write():
        choose = random.Random(name).choice
        for number in count():
            id, kind, thread = f"{name}_{number}", choose([*_WRITES]), choose([*THREADS])
            tell("began", name, id, kind, thread)
            try:
                tell("acknowledged", name, id, _WRITES[kind](memory, thread, id))
            except UnavailableError as error:
                tell("unknown" if error.outcome_unknown else "refused", name, id)
                time.sleep(0.02)

    def observe():
        choose = random.Random(name).choice
        while True:
            time.sleep(0.2)
            try:
                memory.observe(choose(RESOURCES), force=True)
            except UnavailableError:
                continue

    def reporting(work):
        try:
            work()
        except BaseException:
            tell("crashed", name, traceback.format_exc()[-3000:])

    logging.disable()
    while True:
        try:
            memory = Memory(url, tenant=tenant, model=model, options=OPTIONS)
            break
        except UnavailableError:
            time.sleep(0.05)
        except OmstoreError as error:
            return tell("crashed", name, repr(error))
    threading.Thread(target=reporting, args=(observe,)).start()
    worker = memory._worker(all_tenants=False, concurrency=1, once=False)
    threading.Thread(target=reporting, args=(worker.run,)).start()
    return reporting(write)
