"""Deleting and pruning omstore's messages reaches the checkpoints that hold them."""

import subprocess
import sys
from datetime import UTC, datetime
from typing import Annotated, TypedDict

import langsmith
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command

from omstore import Memory, Options
from omstore.deletion import copies
from omstore.plugin import StateFilter, langchain_message_id, unpack_bytes
from omstore_langgraph import OmstoreMiddleware, OmstoreSaver

langsmith.configure(enabled=False)

FACT = "I have lupus, and it worries me."
CONFIG = {"configurable": {"thread_id": "t", "resource_id": "ada"}}


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


class Shop(AgentState):
    cart: list


def merged(messages, batches):
    for batch in batches:
        messages = add_messages(messages, batch)
    return messages


class DeltaShop(TypedDict):
    messages: Annotated[list, DeltaChannel(merged, snapshot_frequency=5)]
    cart: list


@tool
def look_up(topic: str) -> str:
    """Look something up."""
    return f"All about {topic}."


def call(topic):
    return AIMessage("", tool_calls=[{"name": "look_up", "args": {"topic": topic}, "id": "call"}])


@pytest.fixture
def memory():
    with Memory("memory://", model=lambda _: "NONE", options=Options(background=False)) as memory:
        yield memory


def agent_of(memory, replies, *more, state=Shop, thread_id=None):
    return create_agent(
        Scripted(messages=iter(replies)),
        [look_up],
        middleware=[OmstoreMiddleware(memory, thread_id=thread_id), *more],
        state_schema=state,
        checkpointer=OmstoreSaver(memory),
    )


def say(graph, text, **state):
    result = graph.invoke({"messages": [HumanMessage(text)], **state}, CONFIG)
    return [message.text for message in result["messages"]]


def is_stored(memory, word="lupus"):
    def holds(value):
        if isinstance(value, dict) and "base64" in value:
            return word.encode() in unpack_bytes(value)
        if isinstance(value, dict | list | tuple):
            return any(map(holds, value.values() if isinstance(value, dict) else value))
        return word in str(value)

    return holds(list(memory.export()))


@pytest.mark.parametrize("state", [Shop, DeltaShop])
@pytest.mark.parametrize("thread_id", [None, "another"])
@pytest.mark.parametrize("how", ["delete", "prune", "prune and keep notes"])
def test_deleted_messages_leave_the_checkpoints_and_the_graph_goes_on(
    memory, how, thread_id, state
):
    replies = [call("lupus"), "So, lupus.", "Hello.", "Bye."]
    agent = agent_of(memory, replies, state=state, thread_id=thread_id)
    say(agent, FACT, cart=["tea"])
    cutoff = datetime.now(UTC)
    say(agent, "Hi")
    chat = memory.thread(thread_id or "t", resource_id="ada")
    if how == "delete":
        chat.delete_messages(message.id for message in chat.messages()[:4])
    else:
        assert memory.prune(before=cutoff, keep_notes=how != "prune").complete
    assert not is_stored(memory)
    assert say(agent, "Go on") == ["Hi", "Hello.", "Go on", "Bye."]
    assert agent.get_state(CONFIG).values["cart"] == ["tea"]
    assert not is_stored(memory) and len(chat.messages()) == 4


def test_an_input_that_a_delta_channel_stores_without_an_id_goes_too(memory):
    agent = agent_of(memory, ["Noted.", "Hello."], state=DeltaShop)
    for text in (FACT, "Hi"):
        agent.invoke({"messages": [("user", text)]}, CONFIG)
    chat = memory.thread("t", resource_id="ada")
    chat.delete_messages(message.id for message in chat.messages() if message.text == FACT)
    assert not is_stored(memory)


@pytest.mark.parametrize("thread_id", [None, "another"])
def test_deleting_a_thread_deletes_its_checkpoints(memory, thread_id):
    agent = agent_of(memory, ["Noted.", "Hello."], thread_id=thread_id)
    say(agent, FACT, cart=["tea"])
    memory.thread(thread_id or "t", resource_id="ada").delete()
    assert not is_stored(memory) and is_stored(memory, "cart") == bool(thread_id)
    assert say(agent, "Hi") == ["Hi", "Hello."]


def test_checkpoints_from_before_a_deleted_message_stay(memory):
    agent = agent_of(memory, ["Hello.", "Noted.", "Bye."])
    say(agent, "Hi")
    earlier = list(agent.get_state_history(CONFIG))
    say(agent, FACT)
    chat = memory.thread("t", resource_id="ada")
    chat.rewind(chat.messages()[1])
    assert not is_stored(memory)
    assert [it.values for it in agent.get_state_history(CONFIG)][1:] == [
        it.values for it in earlier
    ]


def test_a_paused_run_resumes_after_an_earlier_message_is_deleted(memory):
    review = HumanInTheLoopMiddleware({"look_up": True})
    agent = agent_of(memory, ["Noted.", call("tea"), "Done."], review)
    for text in (FACT, "Look up tea"):
        say(agent, text)
    chat = memory.thread("t", resource_id="ada")
    chat.delete_messages([chat.messages()[0].id])
    assert agent.get_state(CONFIG).interrupts
    result = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), CONFIG)
    assert [it.text for it in result["messages"][-2:]] == ["All about tea.", "Done."]
    assert not is_stored(memory)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_run_in_flight_does_not_write_a_deleted_message_back(memory, durability):
    def replies():
        yield "Noted."
        chat = memory.thread("t", resource_id="ada")
        chat.delete_messages([chat.messages()[0].id])
        yield from (call("tea"), "Done.", "Bye.")

    agent = agent_of(memory, replies())
    say(agent, FACT)
    agent.invoke({"messages": [("user", "Hi")]}, CONFIG, durability=durability)
    assert not is_stored(memory)
    assert say(agent, "Go on") == ["Noted.", "Hi", "", "All about tea.", "Done.", "Go on", "Bye."]


@pytest.mark.parametrize("whole_thread", [False, True])
def test_a_checkpoint_that_is_written_during_a_deletion_goes_too(memory, monkeypatch, whole_thread):
    agent = agent_of(memory, ["Noted."])
    say(agent, FACT)
    read = copies.Checkpoints

    def read_and_be_overtaken(*given):
        monkeypatch.undo()
        stored = read(*given)
        agent.update_state(CONFIG, {"cart": [FACT]})
        return stored

    monkeypatch.setattr(copies, "Checkpoints", read_and_be_overtaken)
    chat = memory.thread("t", resource_id="ada")
    chat.delete() if whole_thread else chat.delete_messages([chat.messages()[0].id])
    assert not is_stored(memory)
    left = [message.text for message in agent.get_state(CONFIG).values.get("messages", ())]
    assert left == ([] if whole_thread else ["Noted."])


class Outer(MessagesState):
    question: str
    drink: str


def test_copies_in_a_subgraph_and_in_other_channels_go_too(memory):
    def ask(state):
        return {"messages": [("user", state["question"])]}

    agent = create_agent(Scripted(messages=iter(["tea"])), middleware=[OmstoreMiddleware(memory)])
    builder = StateGraph(Outer).add_sequence([("ask", ask), ("agent", agent)])
    graph = builder.add_edge(START, "ask").compile(checkpointer=OmstoreSaver(memory))
    graph.invoke({"question": FACT, "drink": "tea"}, CONFIG)
    chat = memory.thread("t", resource_id="ada")
    chat.rewind(chat.messages()[0], inclusive=True)
    assert not is_stored(memory)
    assert graph.get_state(CONFIG).values == {"messages": [], "question": "", "drink": "tea"}


def without_middleware(saver):
    return create_agent(Scripted(messages=iter(["Noted.", "Hello.", "Bye."])), checkpointer=saver)


@pytest.mark.parametrize("is_in_use", [False, True])
def test_a_process_without_langgraph_prunes_a_graph_that_has_no_middleware(tmp_path, is_in_use):
    program = (
        "import datetime, sys, omstore\n"
        "sys.modules.update(omstore_langgraph=None, langgraph=None, ormsgpack=None)\n"
        "before = datetime.datetime.fromisoformat(sys.argv[2])\n"
        "assert omstore.Memory(sys.argv[1]).prune(before=before).complete"
    )
    with Memory(path := str(tmp_path / "memory.db")) as memory:
        agent = without_middleware(OmstoreSaver(memory))
        agent.invoke({"messages": [("system", "Be brief."), ("user", FACT)]}, CONFIG)
        cutoff = datetime.now(UTC)
        if is_in_use:
            say(agent, "Hi")
        subprocess.run([sys.executable, "-c", program, path, cutoff.isoformat()], check=True)
        assert not is_stored(memory) and is_stored(memory, "langgraph") == is_in_use
        assert say(agent, "Go on")[:-2] == (["Be brief.", "Hi", "Hello."] if is_in_use else [])


def test_checkpoints_that_cannot_be_read_make_a_prune_incomplete(memory):
    class Reversing:
        def encrypt(self, plaintext):
            return "reversed", plaintext[::-1]

        def decrypt(self, name, ciphertext):
            return ciphertext[::-1]

    saver = OmstoreSaver(memory)
    saver.serde = EncryptedSerializer(Reversing())
    say(without_middleware(saver), FACT)
    assert not memory.prune(before=datetime.now(UTC)).complete


VALUE = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False)
    | st.binary(max_size=300)
    | st.text(max_size=40)
    | st.sampled_from(["a" * 300, "a" * 70_000, [0] * 300])
    | st.datetimes(),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=25,
)


@given(VALUE, VALUE)
def test_any_other_state_is_unchanged_by_the_removal_of_a_message(before, after):
    serde, kept = JsonPlusSerializer(), HumanMessage("Hi", id="kept")
    _, data = serde.dumps_typed({"a": before, "m": [HumanMessage(FACT, id="x"), kept, after]})
    filtered = StateFilter([langchain_message_id("x")])(data)
    assert serde.loads_typed(("msgpack", filtered)) == {"a": before, "m": [kept, after]}
