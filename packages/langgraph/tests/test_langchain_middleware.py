import asyncio
import runpy
import subprocess
import sys
from pathlib import Path

import langsmith
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import Field

from omstore import AsyncMemory, ConfigError, ConflictError, Memory, Options, count_tokens
from omstore_langgraph import OmstoreMiddleware, memory_tools

langsmith.configure(enabled=False)

SMALL = Options(observe_at_tokens=400, reflect_at_tokens=600, last_messages=5, background=False)
LIMIT = 1500
FACT = "I am allergic to peanuts."
CONFIG = {"configurable": {"thread_id": "t", "resource_id": "ada"}}


class Scripted(GenericFakeChatModel):
    prompts: list = Field(default_factory=list)

    def bind_tools(self, tools, **settings):
        return self

    def _generate(self, messages, *arguments, **keywords):
        self.prompts.append(messages)
        return super()._generate(messages, *arguments, **keywords)


@tool
def weather(city: str) -> str:
    """Tell the weather."""
    return f"It is mild in {city}." + " Very mild." * (5000 if city == "Babel" else 0)


def ask(city, content=""):
    return AIMessage(content, tool_calls=[{"name": "weather", "args": {"city": city}, "id": city}])


def build(memory, replies, *more, **settings):
    model = Scripted(messages=iter(replies))
    middleware = [OmstoreMiddleware(memory, max_tokens=LIMIT), *more]
    settings = {"tools": [weather], "system_prompt": "Be brief."} | settings
    return create_agent(model, middleware=middleware, **settings), model.prompts


def stored(memory):
    return memory.thread("t", resource_id="ada").messages()


def assert_valid_and_bounded(prompt):
    assert [message.type for message in prompt[:2]] == ["system", "human"]
    assert prompt[0].text.startswith("Be brief.")
    assert sum(count_tokens(message.text) for message in prompt) <= LIMIT
    waiting = set()
    for message in prompt:
        if isinstance(message, ToolMessage):
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting
            waiting = {call["id"] for call in getattr(message, "tool_calls", ())}
    assert not waiting


def converse(path, turns):
    with Memory(path, options=SMALL) as memory:
        replies = (each for turn in turns for each in (ask(f"Town{turn}"), "It is mild."))
        agent, prompts = build(memory, replies)
        for turn in turns:
            text = f"How is the weather in Town{turn} today?" if turn else FACT
            agent.invoke({"messages": [("user", text)]}, CONFIG)
            assert prompts[-2][-1].text == text
            assert prompts[-1][-1].text == f"It is mild in Town{turn}."
            memory.observe("ada")
        for prompt in prompts:
            assert_valid_and_bounded(prompt)
        return prompts[-1], stored(memory)


def test_200_turns_and_a_restart_stay_bounded_and_keep_the_first_fact(tmp_path):
    path = str(tmp_path / "memory.db")
    subprocess.run([sys.executable, __file__, path], check=True)
    (system, *rest), messages = converse(path, range(100, 200))
    assert "peanuts" in system.text
    assert not any("peanuts" in message.text for message in rest)
    assert len(messages) == 200 * 4


@pytest.fixture
def memory():
    with Memory("memory://", options=SMALL) as memory:
        yield memory


@pytest.mark.parametrize("awaited", [False, True])
@pytest.mark.parametrize("kind", [Memory, AsyncMemory])
def test_a_checkpointers_history_is_recorded_once(memory, kind, awaited):
    shared = kind(memory.store, options=SMALL)
    agent, prompts = build(shared, [ask("Oslo"), "One.", "Two."], checkpointer=InMemorySaver())
    for _ in range(2):
        given = {"messages": [("user", "Go on")]}, CONFIG
        asyncio.run(agent.ainvoke(*given)) if awaited else agent.invoke(*given)
    assert [message.type for message in prompts[-1]] == "system human ai tool ai human".split()
    assert [message.text for message in stored(memory)] == "Go on|||One.|Go on|Two.".split("|")


def test_a_providers_blocks_come_back_exactly(memory):
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"},
        {"type": "tool_use", "id": "Oslo", "name": "weather", "input": {"city": "Oslo"}},
    ]
    reply = ask("Oslo", blocks)
    reply.response_metadata["model_provider"] = "anthropic"
    picture = [{"type": "image", "url": "https://example.com/a.png"}]
    agent, prompts = build(memory, [reply, "Mild.", "Yes."])
    first = agent.invoke({"messages": [HumanMessage(picture)]}, CONFIG)["messages"]
    agent.invoke({"messages": [("user", "Sure?")]}, CONFIG)
    assert prompts[-1][1:-1] == first


def test_a_huge_result_is_cut_for_the_model_and_stored_whole(memory):
    agent, prompts = build(memory, [ask("Babel"), "Mild."])
    agent.invoke({"messages": [("user", "Hi")]}, CONFIG)
    assert_valid_and_bounded(prompts[-1])
    assert prompts[-1][-1].text.startswith("It is mild in Babel.")
    assert stored(memory)[2].parts[0]["content"].count("Very mild.") == 5000


def test_a_run_resumes_after_an_approval(memory):
    review = HumanInTheLoopMiddleware({"weather": True})
    agent, prompts = build(memory, [ask("Oslo"), "Mild."], review, checkpointer=InMemorySaver())
    agent.invoke({"messages": [("user", "Hi")]}, CONFIG)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), CONFIG)
    assert [message.type for message in prompts[-1]] == ["system", "human", "ai", "tool"]


def test_a_message_that_comes_again_edited_does_not_stop_the_recording(memory):
    agent, _ = build(memory, ["One.", "Two."])
    agent.invoke({"messages": [HumanMessage("Hi", id="1")]}, CONFIG)
    agent.invoke({"messages": [HumanMessage("Ho", id="1"), HumanMessage("More")]}, CONFIG)
    assert [message.text for message in stored(memory)] == ["Hi", "One.", "More", "Two."]


@pytest.mark.parametrize("saver", [None, InMemorySaver])
def test_a_run_in_flight_cannot_bring_an_erased_resource_back(memory, saver):
    def replies():
        yield ask("Oslo")
        memory.erase("ada")
        yield "Noted."

    agent, _ = build(memory, replies(), checkpointer=saver and saver())
    with pytest.raises(ConflictError, match="erased"):
        agent.invoke({"messages": [("user", FACT)]}, CONFIG)
    assert stored(memory) == []


def test_a_checkpoint_does_not_bring_deleted_messages_back(memory):
    agent, _ = build(memory, ["One.", "Two."], checkpointer=InMemorySaver())
    agent.invoke({"messages": [("user", FACT)]}, CONFIG)
    memory.erase("ada")
    assert list(agent.invoke({"messages": [("user", "Hi")]}, CONFIG)) == ["messages"]
    assert [message.text for message in stored(memory)] == ["Hi", "Two."]


def test_long_text_is_stored_once_and_comes_back_exactly(memory):
    text = FACT * 10
    agent, prompts = build(memory, [ask("Oslo", [{"type": "text", "text": text}]), text, "Yes."])
    first = agent.invoke({"messages": [("user", text)]}, CONFIG)["messages"]
    agent.invoke({"messages": [("user", "Sure?")]}, CONFIG)
    assert prompts[-1][1:-1] == first
    assert repr(list(memory.export())).count(text) == 3


def test_system_messages_are_kept_as_given_and_never_stored(memory):
    memory.thread("earlier", resource_id="ada").add("user", FACT)
    block = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    agent, prompts = build(memory, ["Oui."], system_prompt=SystemMessage([block]))
    agent.invoke({"messages": [("system", "Speak French."), ("user", "Hi")]}, CONFIG)
    own, notes = prompts[0][0].content
    assert own == block and "peanuts" in notes["text"]
    assert prompts[0][1].text == "Speak French."
    assert [message.text for message in stored(memory)] == ["Hi", "Oui."]


def test_one_agent_keeps_its_users_apart(memory):
    model = Scripted(messages=iter(["Noted.", "No."]))
    middleware = OmstoreMiddleware(memory, resource_id=lambda runtime: runtime.context["user"])
    agent = create_agent(model, middleware=[middleware])
    for user, text in (("ada", FACT), ("bob", "Hi")):
        config = {"configurable": {"thread_id": user}}
        agent.invoke({"messages": [("user", text)]}, config, context={"user": user})
    assert [message.text for message in model.prompts[-1]] == ["Hi"]
    assert memory.resources().items == ["ada", "bob"]


def test_a_missing_resource_is_named(memory):
    agent, _ = build(memory, [])
    with pytest.raises(ConfigError, match="resource_id"):
        agent.invoke({"messages": [("user", "Hi")]}, {"configurable": {"thread_id": "t"}})


def test_the_tools_reach_the_resources_memory(memory):
    memory.thread("earlier", resource_id="ada").add("user", FACT)
    calls = [
        {"name": "recall", "args": {"query": "peanuts"}, "id": "r"},
        {"name": "update_working_memory", "args": {"patch": {"city": "Lyon"}}, "id": "w"},
    ]
    replies = [AIMessage("", tool_calls=calls), "Done."]
    agent, prompts = build(memory, replies, tools=memory_tools(memory, "ada"))
    asyncio.run(agent.ainvoke({"messages": [("user", "Hi")]}, CONFIG))
    assert FACT in prompts[-1][-2].text
    assert "Lyon" in prompts[-1][0].text


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples/langgraph_agent.py"))
    assert capsys.readouterr().out == "Noted.\nTry a bistro in Lyon.\n['booking']\n"


if __name__ == "__main__":
    converse(sys.argv[1], range(100))
