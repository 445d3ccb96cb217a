"""Crashes, lost replies, forks, formats and costs."""

import itertools
import os
from typing import Any

from omstore import Memory, UnavailableError, UnsupportedError, open_store
from omstore.plugin import Kind, Partition
from omstore_conformance.access import Spy
from omstore_conformance.registry import check, expect, raises, same
from omstore_conformance.samples import message, texts
from omstore_conformance.target import QUIET, Clock, Target

_BATCH = 40


@check
def a_write_whose_reply_is_lost_applies_once(target: Target) -> None:
    spy, name = Spy(target.rows.driver), target.unique("r")
    store = spy.store(target.tenant)
    chat = Memory(store, options=QUIET).thread(name, resource_id=name)
    chat.add("user", "a")
    version = store.initialize_observational_memory(name).version
    spy.loses_reply = lambda: True
    chat.add("user", "b")
    chat.add("user", "c")
    popped = chat.pop()
    store.add_pending_message_tokens(name, name, 1000)
    expect(store.update_active_observations(name, "x", 1, version + 1), "the update is reported")
    record = store.create_reflection_generation(name, "y", version + 2)
    same((texts(chat.messages()), popped and popped.text), (["a", "b"], "c"), "The messages")
    same((record.generation, record.pending_message_tokens), (1, {name: 1010}), "The record")


@check
def an_error_says_when_the_outcome_is_unknown(target: Target) -> None:
    spy, name = Spy(target.rows.driver), target.unique("r")
    store = spy.store(target.tenant)
    store.initialize_observational_memory(name)
    spy.loses_reply, spy.patience = (lambda: True), 0
    try:
        store.add_pending_message_tokens(name, name, 1)
    except UnavailableError as error:
        expect(error.outcome_unknown and "unknown" in str(error), "the error says so")
    else:
        raise AssertionError("A lost reply went unnoticed.")


def _write_until_killed(url: str, tenant: str, name: str, acknowledge: Any) -> None:
    store = open_store(url, tenant=tenant)
    for number in itertools.count():
        store.save_messages([message(name, name, str(number)) for _ in range(_BATCH)])
        acknowledge.send(number)


@check
def acknowledged_writes_survive_the_clients_death(target: Target) -> None:
    for _ in range(target.scaled(1) if target.url else 0):
        name, context = target.unique("r"), target.arena.context
        acknowledged, sending = context.Pipe(duplex=False)
        writer = context.Process(
            target=_write_until_killed, args=(target.url, target.tenant, name, sending)
        )
        writer.start()
        sending.close()
        try:
            last = max(acknowledged.recv() for _ in range(3))
            acknowledged.poll(os.urandom(1)[0] / 5000)  # So that it dies at any point of a write.
        finally:
            writer.kill()
            writer.join()
        target.store.save_messages([message(name, name, "after")])
        stored = [
            text for text in texts(target.store.list_messages(thread_id=name)) if text != "after"
        ]
        calls = max(last + 1, len(stored) // _BATCH)
        same(stored, [str(number) for number in range(calls) for _ in range(_BATCH)], "Whole calls")


def _write_on_both_sides_of_a_fork(url: str, tenant: str, name: str) -> None:
    with open_store(url, tenant=tenant) as store:
        store.save_messages([message(name, name, "before")])
        child, failed = os.fork(), True
        try:
            for _ in range(3):
                store.save_messages([message(name, name, "parent" if child else "child")])
            failed = False
        finally:
            if not child:
                os._exit(failed)
        os.waitpid(child, 0)
        store.save_messages([message(name, name, "after")])


@check
def a_store_works_on_both_sides_of_a_fork(target: Target) -> None:
    if target.url and hasattr(os, "fork"):
        arguments = (target.url, target.tenant, name := target.unique("r"))
        process = target.arena.context.Process(
            target=_write_on_both_sides_of_a_fork, args=arguments
        )
        process.start()
        process.join(120)
        process.kill()
        stored = sorted(texts(target.store.list_messages(thread_id=name)))
        same(stored, ["after", "before", *["child"] * 3, *["parent"] * 3], "The messages")


@check
def a_newer_format_is_refused(target: Target) -> None:
    target.new_tenant(tenant := target.unique("conformance"))
    target.rows.commit(Partition(tenant, "settings"), {(Kind.SETTINGS, "format"): "1000"})
    with raises(UnsupportedError, "Opening a store from the future"):
        Spy(target.rows.driver).store(tenant)


@check
def flags_expire(target: Target) -> None:
    clock, name = Clock(), target.unique("r")
    store = target.memory(clock=clock).store
    store.initialize_observational_memory(name)
    store.set_observing_flag(name, True)
    expect(store.initialize_observational_memory(name).is_observing, "the flag is up")
    clock.advance(301)
    expect(not store.initialize_observational_memory(name).is_observing, "the flag has expired")


@check
def cost_does_not_grow_with_history(target: Target) -> None:
    spy, name = Spy(target.rows.driver), target.unique("r")
    memory = Memory(spy.store(target.tenant), options=QUIET)
    chat = memory.thread(name, resource_id=name)

    def cost_after(count: int) -> list[tuple[int, int]]:
        chat.extend([message(name, name) for _ in range(count)])
        memory.observe(name, force=True)
        costs = []
        for action in (
            lambda: chat.add("user", "x"),
            lambda: chat.messages(limit=10),
            lambda: chat.context(query=""),
        ):
            spy.calls = spy.rows = 0
            action()
            costs.append((spy.calls, spy.rows))
        return costs

    small = cost_after(30)
    same(cost_after(300), small, "The calls and rows of an append, the last ten and a context")
