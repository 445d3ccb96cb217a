"""What is deleted stays deleted, with all that was derived from it."""

import json
import re

from omstore import ConflictError, Memory, ModelRequest, Options
from omstore.plugin import Kind, Partition, Span
from omstore.values.names import digest
from omstore_conformance.registry import check, expect, raises, same
from omstore_conformance.samples import message
from omstore_conformance.scripted import echo_facts
from omstore_conformance.target import Target

_EAGER = Options(background=False, observe_at_tokens=60, reflect_at_tokens=60)


def _everything_of(target: Target, resource: str) -> str:
    partition = Partition(target.tenant, digest(resource))
    return json.dumps(target.rows.read(partition, *map(Span, Kind))).lower()


@check
def deleting_a_message_removes_its_notes_reflections_title_and_terms(target: Target) -> None:
    memory, name = target.memory(model=echo_facts, options=_EAGER), target.unique("r")
    chat = memory.thread(name, resource_id=name)
    facts = ["factzebra", "factb", "factc", "factd", "facte", "factf"]
    secret, *_ = chat.extend([message(name, name, fact) for fact in facts])
    memory.observe(name, force=True)
    chat.extend([message(name, name, "filler") for _ in range(130)])
    same(memory.recall("factzebra", resource_id=name)[0].message, secret, "The first hit")
    record = target.store.initialize_observational_memory(name)
    expect(record.generation and "factzebra" in record.active_observations, "a reflection holds it")
    target.store.delete_messages([secret.id], thread_id=name)
    expect("factzebra" not in _everything_of(target, name), "no row holds the deleted word")
    chat.rewind(chat.messages(limit=5, after=secret)[-1])
    memory.observe(name)
    kept = re.findall(r"fact\w+", chat.context().observations)
    same(kept, facts[1:], "The facts in the rebuilt notes")


@check
def a_thread_that_is_deleted_while_observed_leaves_nothing(target: Target) -> None:
    name = target.unique("r")

    def delete_meanwhile(request: ModelRequest) -> str:
        target.store.delete_thread(name)
        return echo_facts(request)

    memory = target.memory(model=delete_meanwhile, options=_EAGER)
    memory.thread(name, resource_id=name).add("user", "factzebra")
    memory.observe(name, force=True)
    expect("factzebra" not in _everything_of(target, name), "no row holds the deleted word")


@check
def an_erasure_leaves_only_a_tombstone(target: Target) -> None:
    memory: Memory = target.memory(options=_EAGER)
    chat = memory.thread(name := target.unique("r"), resource_id=name)
    last = chat.extend([message(name, name, f"I own zebra {n}.") for n in range(4)])[-1]
    memory.observe(name, force=True)
    version = target.store.initialize_observational_memory(name).version
    receipt = memory.erase(name)
    same((receipt.complete, receipt.counts["messages"]), (True, 4), "The receipt")
    rows = target.rows.read(Partition(target.tenant, digest(name)), *map(Span, Kind))
    same([kind for kind, page in zip(Kind, rows, strict=True) if page], [Kind.RESOURCES], "Left")
    expect(name not in _everything_of(target, name), "the tombstone names nobody")
    expect(name not in memory.resources(limit=10_000).items, "the resource is not listed")
    with raises(ConflictError, "A reply into an old Chat"):
        chat.add("assistant", "zebra")
    expect(memory.thread(name, resource_id=name).add("user", "hi").seq > last.seq, "seq goes on")
    expect(target.store.initialize_observational_memory(name).version > version, "versions go on")
