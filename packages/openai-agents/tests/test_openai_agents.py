import asyncio
import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from hypothesis import given
from hypothesis import strategies as st
from openai.types.responses import ResponseReasoningItem

from omstore import AccessDeniedError, AsyncMemory, Memory, Options, count_tokens
from omstore_openai_agents import OmstoreSession, memory_tools

set_tracing_disabled(True)

SMALL = Options(observe_at_tokens=400, reflect_at_tokens=600, last_messages=5, background=False)
LIMIT = 1500
FACT = "I am allergic to peanuts."


@function_tool
def weather(city: str) -> str:
    return f"It is mild in {city}." + " Very mild." * (5000 if city == "Babel" else 0)


def reasoning(name):
    return ResponseReasoningItem(id=f"rs_{name}", type="reasoning", summary=[])


def ask(city):
    return function_call("weather", {"city": city}, call_id=f"call_{city}", item_id=f"fc_{city}")


def say(text):
    return assistant_message(text, item_id=f"msg_{text}")


def kinds(call):
    return [item.get("role") or item["type"] for item in call.input]


def size(call):
    said = (i.get("content") or i.get("output") or i.get("arguments") or "" for i in call.input)
    texts = [
        each if isinstance(each, str) else " ".join(it["text"] for it in each) for each in said
    ]
    return sum(map(count_tokens, [call.system_instructions or "", *texts]))


def assert_valid(items):
    waiting, reasoned = set(), False
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        if item.get("type") == "reasoning":
            assert following.get("role") == "assistant" or following["type"] == "function_call"
            reasoned = True
        elif item.get("type") == "function_call":
            assert reasoned or "id" not in item
            waiting.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            waiting.remove(item["call_id"])
        elif item["role"] == "user":
            assert not waiting
    assert not waiting


async def run(agent, text, session, *, streamed=False, config=None):
    settings = {"session": session, "run_config": session.run_config(config, max_tokens=LIMIT)}
    if not streamed:
        return await Runner.run(agent, text, **settings)
    result = Runner.run_streamed(agent, text, **settings)
    async for _ in result.stream_events():
        pass
    return result


async def converse(path, turns):
    with Memory(path, options=SMALL) as memory:
        session = OmstoreSession("long", memory, resource_id="ada")
        for turn in turns:
            city = f"Town{turn}"
            model = ScriptedModel([[reasoning(turn), ask(city)], [say(f"{city} is mild.")]])
            agent = Agent("Guide", instructions="Be brief.", model=model, tools=[weather])
            text = f"How is the weather in {city} today?" if turn else FACT
            await run(agent, text, session, streamed=turn % 5 == 4)
            first, second = model.calls
            said = [it["content"] for it in first.input if it.get("role") == "user"]
            said = [it if isinstance(it, str) else it[-1]["text"] for it in said]
            assert said.count(text) == 1 and said[-1] == text and kinds(first)[-1] == "user"
            assert second.input[-1]["output"] == f"It is mild in {city}."
            for call in (first, second):
                assert_valid(call.input)
                assert size(call) <= LIMIT
                assert call.system_instructions.startswith("Be brief.")
            memory.observe("ada")
        return second, await session.get_items()


def test_200_turns_and_a_restart_stay_bounded_and_keep_the_first_fact(tmp_path):
    path = str(tmp_path / "memory.db")
    subprocess.run([sys.executable, __file__, path], check=True)
    last, items = asyncio.run(converse(path, range(100, 200)))
    assert "peanuts" in last.system_instructions
    assert "peanuts" not in json.dumps(last.input)
    assert len(items) == 200 * 5


TEXT = st.text(max_size=8)
IDS = st.sampled_from(["a", "b", "__fake_id__"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)
PART = st.fixed_dictionaries({"type": st.sampled_from(["input_text", "text"]), "text": TEXT})
ITEM = st.one_of(
    st.fixed_dictionaries(
        {
            "role": st.sampled_from(["user", "assistant", "developer"]),
            "content": TEXT | st.lists(PART, max_size=2) | JSON,
        },
        optional={"id": IDS, "type": st.just("message"), "status": st.none()},
    ),
    st.fixed_dictionaries(
        {"type": st.sampled_from(["function_call", "function_call_output", "reasoning", "new"])},
        optional={"id": IDS, "call_id": IDS, "name": TEXT, "arguments": TEXT, "output": JSON},
    ),
)
OPERATION = st.one_of(
    st.tuples(st.just("add_items"), st.lists(ITEM, max_size=4)),
    st.tuples(st.just("get_items"), st.none() | st.integers(-1, 6)),
    st.sampled_from([("pop_item",), ("pop_item",), ("clear_session",)]),
)


@given(st.lists(OPERATION, min_size=4, max_size=20), st.sampled_from([Memory, AsyncMemory]))
def test_it_answers_as_the_sdks_sqlite_session_does(operations, kind):
    async def compare():
        memory, theirs = kind("memory://", options=SMALL), SQLiteSession("s")
        ours = OmstoreSession("s", memory, resource_id="ada")
        for name, *arguments in operations:
            assert await getattr(ours, name)(*arguments) == await getattr(theirs, name)(*arguments)
            assert await ours.get_items() == await theirs.get_items()
        theirs.close()
        if closing := memory.close():
            await closing

    asyncio.run(compare())


@pytest.fixture
def memory():
    with Memory("memory://", options=SMALL) as memory:
        yield memory


@pytest.fixture
def session(memory):
    return OmstoreSession("s", memory, resource_id="ada")


def test_racing_pops_each_get_another_item(session):
    async def race():
        await session.add_items([{"role": "user", "content": str(n)} for n in range(12)])
        return await asyncio.gather(*(session.pop_item() for _ in range(14)))

    popped = asyncio.run(race())
    assert sorted(int(item["content"]) for item in popped if item) == list(range(12))


def test_another_resource_cannot_read_the_session(memory, session):
    asyncio.run(session.add_items([{"role": "user", "content": FACT}]))
    with pytest.raises(AccessDeniedError):
        asyncio.run(OmstoreSession("s", memory, resource_id="bob").get_items())


@pytest.mark.parametrize("streamed", [False, True])
def test_calls_keep_their_outputs_across_reasoning_and_text(session, streamed):
    step = [reasoning(1), ask("Oslo"), reasoning(2), ask("Rome"), say("Looking.")]
    model = ScriptedModel([step, [say("Mild.")]])
    asyncio.run(run(Agent("A", model=model, tools=[weather]), "Hi", session, streamed=streamed))
    assert kinds(model.last_call) == [
        *("user", "reasoning", "function_call", "reasoning", "function_call", "assistant"),
        *("function_call_output", "function_call_output"),
    ]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_repeated_message_is_sent_and_stored_each_time(session, streamed):
    model = ScriptedModel([[say("One.")], [say("Two.")]])
    for _ in range(2):
        asyncio.run(run(Agent("A", model=model), "Go on", session, streamed=streamed))
    assert kinds(model.last_call) == ["user", "assistant", "user"]
    assert len(asyncio.run(session.get_items())) == 4


def test_a_huge_output_is_cut_for_the_model_and_stored_whole(session):
    model = ScriptedModel([[ask("Babel")], [say("Mild.")]])
    asyncio.run(run(Agent("A", model=model, tools=[weather]), "Hi", session))
    assert size(model.last_call) <= LIMIT
    assert model.last_call.input[-1]["output"].startswith("It is mild in Babel.")
    assert asyncio.run(session.get_items())[2]["output"].count("Very mild.") == 5000


def test_a_call_that_a_crash_left_unanswered_is_not_sent(session):
    left = [reasoning(1).model_dump(exclude_unset=True), ask("Oslo").model_dump(exclude_unset=True)]
    asyncio.run(session.add_items([{"role": "user", "content": "Hi"}, *left]))
    model = ScriptedModel([[say("Yes.")]])
    asyncio.run(run(Agent("A", model=model), "Still there?", session))
    assert kinds(model.last_call) == ["user", "user"]


@pytest.mark.parametrize("streamed", [False, True])
def test_a_run_resumes_after_an_approval(session, streamed):
    @function_tool(needs_approval=True)
    def pay() -> str:
        return "Paid."

    model = ScriptedModel([[function_call("pay", {}, call_id="c")], [say("Done.")]])
    agent = Agent("A", model=model, tools=[pay])
    paused = asyncio.run(run(agent, "Pay", session, streamed=streamed))
    state = paused.to_state()
    state.approve(paused.interruptions[0])
    asyncio.run(run(agent, state, session, streamed=streamed))
    assert kinds(model.last_call) == ["user", "function_call", "function_call_output"]


def test_an_agent_that_is_handed_the_run_sees_each_item_once(session):
    model = ScriptedModel([[function_call("transfer_to_b", {}, call_id="c")], [say("Here.")]])
    asyncio.run(run(Agent("a", model=model, handoffs=[Agent("b", model=model)]), "Hi", session))
    assert kinds(model.last_call) == ["user", "function_call", "function_call_output"]


def test_the_callers_own_filter_sees_the_notes(memory, session):
    def shout(data):
        data.model_data.instructions = data.model_data.instructions.upper()
        return data.model_data

    memory.notes.add(FACT, resource_id="ada")
    model = ScriptedModel([[say("Yes.")]])
    config = RunConfig(call_model_input_filter=shout)
    asyncio.run(run(Agent("A", model=model), "Hi", session, config=config))
    assert "PEANUTS" in model.last_call.system_instructions


def test_a_thread_from_chat_completions_can_be_continued(memory, session):
    call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    memory.thread("s", resource_id="ada").extend(
        [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "42"},
        ]
    )
    assert asyncio.run(session.get_items()) == [
        {"role": "user", "content": "Hi"},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "42"},
    ]


def test_the_tools_reach_the_resources_memory(memory, session):
    memory.thread("earlier", resource_id="ada").add("user", FACT)
    calls = [
        function_call("recall", {"query": "peanuts"}, call_id="r"),
        function_call("update_working_memory", {"patch": {"city": "Lyon"}}, call_id="w"),
    ]
    model = ScriptedModel([calls, ModelStep(output=[say("Done.")])])
    asyncio.run(run(Agent("A", model=model, tools=memory_tools(memory, "ada")), "Hi", session))
    assert FACT in model.last_call.input[-2]["output"]
    assert "Lyon" in f"{model.last_call.system_instructions} {model.last_call.input[0]}"


def test_the_example_runs(capsys):
    example = Path(__file__).parents[3] / "examples/openai_agents_session.py"
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out == "Noted.\nTry a bistro in Lyon.\n"


if __name__ == "__main__":
    asyncio.run(converse(sys.argv[1], range(100)))


@pytest.mark.parametrize("streamed", [False, True])
def test_what_changes_goes_with_the_question(streamed):
    memory = Memory("memory://", model=lambda _: "NONE", options=SMALL)
    memory.thread("old", resource_id="ada").add("user", FACT)
    memory.observe("ada", force=True)
    model = ScriptedModel([[say("Hello.")], [ask("Lyon")], [say("No.")]])
    agent = Agent("Guide", instructions="Be brief.", model=model, tools=[weather])
    session = OmstoreSession("t", memory, resource_id="ada")
    for question in ("Hi", "Can I eat peanuts?"):
        asyncio.run(run(agent, question, session, streamed=streamed))
    _, asked, looped = model.calls
    assert (asked.system_instructions, asked.input[0]["content"]) == ("Be brief.", "Hi")
    remembered, question = (part["text"] for part in asked.input[2]["content"])
    assert FACT in remembered and question == "Can I eat peanuts?"
    assert looped.input[:3] == asked.input
