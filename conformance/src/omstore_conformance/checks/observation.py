"""The main job: messages become notes, notes are condensed, and both follow deletions."""

import re
from datetime import UTC, datetime

from omstore import Memory, ModelError, ModelRequest, Options
from omstore_conformance.registry import check, expect, raises, same
from omstore_conformance.scripted import echo_facts
from omstore_conformance.target import Clock, Target

_SMALL = Options(background=False, generate_title=False, reflect_at_tokens=40)


def _facts_in_notes(memory: Memory, resource: str) -> list[str]:
    context = memory.thread(f"{resource}/new", resource_id=resource).context()
    return re.findall(r"fact\w+", context.observations)


@check
def every_fact_outlasts_several_reflections_once(target: Target) -> None:
    memory, name = target.memory(model=echo_facts, options=_SMALL), target.unique("r")
    facts = [f"fact{letter}" for letter in "abcdefgh"]
    for number in range(0, len(facts), 2):
        chat = memory.thread(f"{name}/{number % 4}", resource_id=name)
        chat.extend([{"role": "user", "content": fact} for fact in facts[number : number + 2]])
        memory.observe(name, force=True)
    history = target.store.get_observational_memory_history(name)
    expect(len(history) >= 3, "the notes were reflected twice")
    notes = [note for note in memory.notes.list(name) if note.status != "merged"]
    found = sorted(fact for note in notes for fact in re.findall(r"fact\w+", note.text))
    same(found, facts, "The facts in the current and the archived notes")


@check
def another_client_finishes_what_a_failed_model_left(target: Target) -> None:
    def fail(request: ModelRequest) -> str:
        raise ModelError("The model is down.")

    failing, name = target.memory(model=fail, options=_SMALL), target.unique("r")
    failing.thread(name, resource_id=name).add("user", "facta")
    with raises(ModelError, "An observation without a model"):
        failing.observe(name, force=True)
    working = target.memory(model=echo_facts, options=_SMALL)
    working.observe(name, force=True)
    same(_facts_in_notes(working, name), ["facta"], "The facts in the notes")


@check
def notes_outlast_pruned_messages_but_not_their_thread(target: Target) -> None:
    memory = target.memory(target.new_tenant(), model=echo_facts, options=_SMALL)
    for thread, year in (("old", 2020), ("recent", 2024)):
        said_at = datetime(year, 1, 1, tzinfo=UTC)
        memory.thread(thread, resource_id="r").add("user", f"fact{thread}", created_at=said_at)
    receipt = memory.prune(before=datetime(2022, 1, 1, tzinfo=UTC), keep_notes=True)
    same(receipt.counts["messages"], 1, "The pruned messages")
    memory.observe("r", force=True)
    same(_facts_in_notes(memory, "r"), ["factold", "factrecent"], "The facts after pruning")
    memory.store.delete_thread("old")
    memory.observe("r", force=True)
    same(_facts_in_notes(memory, "r"), ["factrecent"], "The facts after the deletion")


@check
def another_client_finds_what_is_due_and_what_has_gone_idle(target: Target) -> None:
    options = Options(
        background=False, generate_title=False, observe_at_tokens=30, observe_after_idle=600
    )
    store, clock = target.new_tenant(), Clock()
    writer, worker = (
        target.memory(store, model=echo_facts, options=options, clock=clock) for _ in range(2)
    )
    writer.thread("short", resource_id="quiet").add("user", "factquiet")
    writer.thread("long", resource_id="busy").add("user", "factbusy " + "and so on " * 20)
    for resource in ("busy", "quiet"):
        same([entry.resource_id for entry in worker.backlog()], [resource], "The backlog")
        expect(worker.run_pending(), "run_pending finishes")
        same(_facts_in_notes(worker, resource), [f"fact{resource}"], "The facts in the notes")
        same(worker.backlog(), [], "The backlog after run_pending")
        clock.advance(700)
