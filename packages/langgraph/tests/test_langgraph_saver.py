import asyncio
import itertools
import json
import operator
import os
import random
import subprocess
import sys
from typing import Annotated, Any, TypedDict

import langsmith
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from omstore import ConfigError, ConflictError, InvalidInputError, Memory, import_history
from omstore.plugin import pack_bytes, unpack_bytes
from omstore_langgraph import OmstoreSaver
from omstore_langgraph.byte_changes import changes, rebuild

langsmith.configure(enabled=False)

FACT = "Łukasz is allergic to peanuts."


def config(resource_id="ada", thread_id="t", **more):
    return {"configurable": {"thread_id": thread_id, "resource_id": resource_id, **more}}


def graph_of(saver, *nodes, state=MessagesState):
    builder = StateGraph(state).add_sequence([(f"n{n}", node) for n, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(checkpointer=saver)


def answer(state):
    return {"messages": [("ai", "Noted. " * 50)]}


def approve(state):
    return {"messages": [("ai", interrupt("May I?"))]}


def say(text):
    return {"messages": [("user", text)]}


def exported(memory, resource_id=None):
    return repr(list(memory.export(resource_id)))


@pytest.fixture
def memory():
    with Memory("memory://") as memory:
        yield memory


@pytest.fixture(
    params=[
        "sqlite",
        *(
            pytest.param(it, marks=pytest.mark.server(it))
            for it in os.getenv("OMSTORE_TEST_SAVER_ON", "").split()
        ),
    ]
)
def url(request, servers, tmp_path):
    """`nox -s checkpoints` names more stores in the variable."""
    return str(tmp_path / "memory.db") if request.param == "sqlite" else servers(request.param).url


def test_it_passes_langgraphs_own_suite(url):
    @checkpointer_test(name="omstore")
    async def saver():
        with Memory(url) as memory:
            yield OmstoreSaver(memory, resource_id="ada")
            memory.erase("ada")

    report = asyncio.run(validate(saver))
    assert [failure for each in report.results.values() for failure in each.failures] == []
    assert sum(each.tests_passed for each in report.results.values()) >= 81


def test_an_interrupted_graph_resumes_in_another_process(url):
    subprocess.run([sys.executable, __file__, url], check=True)
    with Memory(url) as memory:
        graph = graph_of(OmstoreSaver(memory), answer, approve)
        assert graph.get_state(config()).interrupts[0].value == "May I?"
        messages = graph.invoke(Command(resume="Yes."), config())["messages"]
        memory.erase("ada")
    assert [each.text for each in messages] == [FACT, "Noted. " * 50, "Yes."]


PIECE = st.sampled_from(["a" * 90, "é" * 300, "\0", b"\xff" * 99, None, 1, 1.0, True, {"k": [1]}])
VALUE = st.lists(PIECE, max_size=6) | st.dictionaries(st.sampled_from("xyz"), PIECE) | PIECE
STEP = st.tuples(
    st.just(0) | st.integers(0, 9), st.dictionaries(st.sampled_from("abc"), VALUE), st.booleans()
)


@given(st.lists(STEP, min_size=5, max_size=25), st.sets(st.integers(0, 24)))
def test_every_checkpoint_of_a_branching_thread_comes_back_as_it_was_put(steps, deleted):
    with Memory("memory://") as memory:
        saver = OmstoreSaver(memory)
        history = [(config(), empty_checkpoint())]
        for run, (back, values, reads_first) in enumerate(steps):
            at, parent = history[-1 - back % len(history)]
            if reads_first:
                saver.get_tuple(at)
            versions = dict.fromkeys(values, run + 1)
            child = empty_checkpoint()
            child["channel_values"] = parent["channel_values"] | values
            child["channel_versions"] = parent["channel_versions"] | versions
            history.append((saver.put(at, child, {"run_id": str(run)}, versions), child))
        saver.delete_for_runs([str(run) for run in deleted])
        for run, (at, put) in enumerate(history[1:]):
            found = OmstoreSaver(memory).get(at)
            if run in deleted:
                assert found is None
            else:
                values = [sorted(each["channel_values"].items()) for each in (found, put)]
                assert repr(values[0]) == repr(values[1])


def size_after(turns, node):
    with Memory("memory://") as memory:
        graph = graph_of(OmstoreSaver(memory), node)
        for turn in range(turns):
            graph.invoke(say(f"Question {turn}. " * 30), config())
        return len(exported(memory))


def test_storage_grows_in_line_with_the_thread():
    assert size_after(80, answer) < 4.2 * size_after(20, answer)


class Notebook(BaseModel):
    pages: list[str]


@pytest.mark.parametrize(
    "shape",
    [
        "".join,
        lambda lines: {"count": len(lines), "nested": {"lines": lines}, "last": lines[-1]},
        lambda lines: Notebook(pages=lines),
        lambda lines: lines[::-1],
        lambda lines: [*lines[::2], *lines[1::2]],
    ],
    ids=["text", "nested", "model", "prepended", "inserted"],
)
def test_a_growing_value_of_any_shape_is_stored_as_its_changes(memory, shape):
    lines = [random.Random(number).randbytes(250).hex() for number in range(100)]
    at = config()
    for count in range(1, len(lines) + 1):
        checkpoint = empty_checkpoint() | {"channel_values": {"value": shape(lines[:count])}}
        at = OmstoreSaver(memory).put(at, checkpoint, {}, {})  # Each time with nothing cached.
    assert OmstoreSaver(memory).get(at)["channel_values"] == {"value": shape(lines)}
    assert len(exported(memory)) < 6 * len("".join(lines))  # Whole copies would take 50 times.


@given(st.lists(st.lists(st.integers(0, 12), max_size=12), min_size=1, max_size=6), st.binary())
def test_bytes_are_rebuilt_from_their_changes_and_survive_packing(orders, other):
    blocks = [b"a" * 300, other, "\uf780".encode(), b"\x80\0"]
    blocks += [random.Random(number).randbytes(40 * number) for number in range(9)]
    versions = [b"", *(b"".join(blocks[place] for place in order) for order in orders)]
    history = [changes(old, new) for old, new in itertools.pairwise(versions)]
    assert rebuild(len(versions[-1]), reversed(history)) == versions[-1]
    assert (
        unpack_bytes(json.loads(json.dumps(pack_bytes(versions[-1]), ensure_ascii=False).encode()))
        == versions[-1]
    )


def test_a_value_that_keeps_being_replaced_is_read_without_its_past(memory):
    class Draft(TypedDict):
        text: str

    graph = graph_of(OmstoreSaver(memory), lambda state: {}, state=Draft)
    for turn in range(40):
        graph.invoke({"text": f"Draft {turn}. " * 100}, config())
    logs = [key.split("/")[4] for key in memory.kv.for_resource("ada").query() if "/logs/" in key]
    assert max(map(logs.count, logs)) <= 4


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_history_edits_and_time_travel_are_as_with_langgraphs_own_saver(memory, durability):
    def story(saver):
        graph = graph_of(saver, answer, graph_of(None, answer, approve))
        graph.invoke(say(FACT), config(), durability=durability)
        paused = graph.get_state(config(), subgraphs=True)
        inner = paused.tasks[0].state
        graph.update_state(inner.config, say("Edited."))
        graph.update_state(graph.get_state(config()).tasks[0].state, say("Edited twice."))
        graph.invoke(Command(resume="Yes."), config(), durability=durability)
        graph.invoke(None, graph.update_state(paused.config, say("Again.")), durability=durability)
        states = [inner, *graph.get_state_history(config())]
        return [([it.text for it in each.values["messages"]], each.next) for each in states]

    assert story(OmstoreSaver(memory)) == story(InMemorySaver())


def test_an_export_is_readable_and_restores_the_thread_and_erase_removes_it(memory, tmp_path):
    graph = graph_of(OmstoreSaver(memory), answer, approve)
    graph.invoke(say(FACT), config())
    assert FACT in exported(memory, "ada")
    (path := tmp_path / "ada.jsonl").write_text("\n".join(map(json.dumps, memory.export("ada"))))
    memory.erase("ada")
    assert "langgraph" not in exported(memory)
    assert graph.get_state(config()).values == {}
    import_history(memory, path)
    assert graph.invoke(Command(resume="Yes."), config())["messages"][0].text == FACT


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_run_in_flight_cannot_bring_an_erased_thread_back(memory, durability):
    def erase(state):
        if state["messages"][-1].text == "Forget me.":
            memory.erase("ada")
            graph.get_state(config())  # As a page does that shows the run.
        return say(FACT)

    graph = graph_of(OmstoreSaver(memory), erase, answer)
    graph.invoke(say(FACT), config())
    with pytest.raises(ConflictError, match="erased"):
        graph.invoke(say("Forget me."), config(), durability=durability)
    assert "langgraph" not in exported(memory)
    assert len(graph.invoke(say("Hi"), config())["messages"]) == 3


def test_a_run_without_a_resource_is_told_where_to_put_it(memory):
    with pytest.raises(ConfigError, match=r"configurable.*resource_id"):
        graph_of(OmstoreSaver(memory), answer).invoke(say("Hi"), {"configurable": {"thread_id": 1}})


def test_functions_of_the_config_tell_the_owner_also_of_a_subgraph(memory):
    saver = OmstoreSaver(
        memory,
        resource_id=lambda config: config["configurable"]["user"],
        tenant=lambda config: config["configurable"].get("org"),
    )
    graph = graph_of(saver, graph_of(None, approve))
    configs = {org: {"configurable": {"thread_id": "t", "user": "ada", "org": org}} for org in "ab"}
    for org, each in configs.items():
        graph.invoke(say(f"From {org}"), each)
    for org, each in configs.items():
        inner = graph.get_state(each, subgraphs=True).tasks[0].state
        assert inner.values["messages"][0].text == f"From {org}"
        assert f"From {org}" in exported(memory.tenant(org), "ada")
    with pytest.raises(ConfigError, match="tenant"):
        graph.invoke(say("Hi"), {"configurable": {"thread_id": "t", "user": "ada"}})
    with pytest.raises(ConfigError, match="tenant"):
        saver.delete_thread("t")


def test_deleting_by_thread_id_finds_its_resource_and_never_guesses(memory):
    graph = graph_of(saver := OmstoreSaver(memory), answer)
    for each in (config("ada"), config("bob"), config("bob", "own")):
        graph.invoke(say("Hi"), each)
    saver.delete_thread("own")
    with pytest.raises(ConflictError, match="Several resources"):
        saver.delete_thread("t")
    OmstoreSaver(memory, resource_id="ada").delete_thread("t")
    left = {
        (it.metadata["resource_id"], it.config["configurable"]["thread_id"])
        for it in saver.list(None)
    }
    assert left == {("bob", "t")}


def test_pruning_removes_old_values_and_keeps_what_a_delta_channel_needs(memory):
    def extend(items, batches):
        return [*items, *(item for batch in batches for item in batch)]

    class State(TypedDict):
        draft: Any
        plain: Annotated[list, operator.add]
        delta: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]

    graph = graph_of(saver := OmstoreSaver(memory), lambda state: {}, state=State)
    for turn in range(10):
        draft = FACT * 50 if turn == 0 else None
        latest = graph.invoke({"draft": draft, "plain": [turn], "delta": [turn]}, config())
    saver.prune(["t"])
    assert graph.get_state(config()).values == latest and latest["delta"] == list(range(10))
    assert len(list(saver.list(config()))) < 10 and FACT not in exported(memory)
    with pytest.raises(InvalidInputError, match="keep_latest"):
        saver.prune(["t"], strategy="oldest")


if __name__ == "__main__":
    with Memory(sys.argv[1]) as own:
        graph_of(OmstoreSaver(own), answer, approve).invoke(say(FACT), config())
