"""What a user asks to forget reaches no model again."""

import json
import re

import pytest

from omstore import NotFoundError
from tests.support.scripted import Editor, eventually, record

OLD, NEW = "My address is 12 Elm Street.", "My address is 7 Oak Avenue."


def seen_by_models(memory, *threads):
    """Every prompt, tool result and title that a model could be given."""
    tools, query = memory.tools("ada"), "address Elm Street Oak Avenue"
    prompts = [
        memory.thread(it, resource_id="ada").context(query=query) for it in (*threads, "new")
    ]
    titles = [thread.title for thread in memory.threads().items]
    return str([[it.to_openai() for it in prompts], tools["recall"]({"query": query}), titles])


def tell(memory, thread, text, reply):
    chat = memory.thread(thread, resource_id="ada")
    return chat.add("user", text), chat.add("assistant", reply)


def call(chat, tools, name, **arguments):
    id = f"call{len(chat.messages())}"
    function = {"name": name, "arguments": json.dumps(arguments)}
    calls = [{"id": id, "type": "function", "function": function}]
    chat.extend([{"role": "assistant", "content": None, "tool_calls": calls}])
    result = tools[name](arguments)
    chat.extend([{"role": "tool", "tool_call_id": id, "content": result}])
    return result


@pytest.mark.parametrize("scope", ["resource", "thread"])
@pytest.mark.parametrize("is_observed", [False, True])
@pytest.mark.parametrize("model", [None, Editor(replaces={NEW: OLD})], ids=["extractive", "model"])
def test_forget_my_address_works_from_the_chat(open_memory, model, is_observed, scope):
    memory = open_memory(model=model, generate_title=True, scope=scope)
    tell(memory, "t", OLD, "Noted: 12 Elm Street.")
    tell(memory, "t", "I keep bees.", "How nice.")
    tell(memory, "t", NEW, "So you are at 7 Oak Avenue now.")
    if is_observed:
        memory.observe("ada", force=True)
    chat = memory.thread("t", resource_id="ada")
    tools = memory.tools("ada", thread_id="t", edit_notes=True)
    call(chat, tools, "recall", query="address")
    chat.add("assistant", "Anything else?")
    chat.add("user", "Forget my address, 7 Oak Avenue.")
    ids = re.findall(r"id\W+(\w{16}|m\d+-\w{3})", call(chat, tools, "forget", id="address"))
    assert "forgotten" in call(chat, tools, "forget", id=" ".join(ids))
    chat.add("assistant", "Done.")
    for _ in range(2):
        text = seen_by_models(memory, "t")
        assert not re.search("Elm|Oak", text) and "bees" in text
        memory.observe("ada", force=True)
    assert chat.messages()[0].text == OLD


def test_the_older_version_of_a_fact_goes_too_and_an_unrelated_reply_stays(open_memory):
    memory = open_memory(model=Editor(replaces={NEW: OLD}))
    for thread, text, reply in (("a", OLD, "Elm Street it is."), ("b", NEW, "Shall we talk bees?")):
        tell(memory, thread, text, reply)
        memory.observe("ada", force=True)
    (current,) = memory.notes.page("ada").items
    assert memory.notes.forget(current.id, resource_id="ada")
    text = seen_by_models(memory, "a", "b")
    assert not re.search("Elm|Oak", text) and "bees" in text
    assert memory.notes.list("ada") == []


@pytest.mark.parametrize("scope", ["resource", "thread"])
def test_a_fork_forgets_too(open_memory, scope):
    memory = open_memory(generate_title=True, scope=scope)
    tell(memory, "t", OLD, "Noted.")
    memory.observe("ada", force=True)
    memory.thread("t", resource_id="ada").fork("fork")
    memory.observe("ada", force=True)
    memory.notes.forget(memory.notes.list("ada")[0].id, resource_id="ada")
    memory.observe("ada", force=True)
    assert "Elm" not in seen_by_models(memory, "t", "fork") + str(memory.notes.list("ada"))


def test_a_forgotten_message_stays_in_its_thread_and_takes_its_reply_along(open_memory):
    memory = open_memory(model=(model := Editor()))
    said, _ = tell(memory, "t", OLD, "That is near the old mill.")
    chat = memory.thread("t", resource_id="ada")
    assert chat.forget([said.id]) == 1
    memory.observe("ada", force=True)
    assert not re.search("Elm|mill", seen_by_models(memory, "t") + str(model.requests))
    assert [it.text for it in chat.messages()] == [OLD, "That is near the old mill."]


def test_a_reply_that_was_being_written_is_forgotten_with_its_question(memory, chat):
    chat.forget([chat.add("user", OLD).id])
    chat.add("assistant", "So you live in Elm Street.")
    tell(memory, "t", "I keep bees.", "Honey!")
    memory.observe("ada", force=True)
    assert "Elm" not in (text := seen_by_models(memory, "t")) and "Honey" in text


def test_what_is_forgotten_while_the_model_reads_it_is_not_noted(open_memory):
    def model(request):
        memory.thread("t", resource_id="ada").forget([said.id])
        return Editor()(request)

    memory = open_memory(model=model)
    said, _ = tell(memory, "t", OLD, "Noted.")
    memory.observe("ada", force=True)
    assert memory.notes.list("ada") == []


def test_one_unknown_id_makes_the_tool_forget_nothing(memory):
    note = memory.notes.add("Keeps bees", resource_id="ada")
    others = memory.notes.add("Keeps wasps", resource_id="bob")
    result = memory.tools("ada", edit_notes=True)["forget"]({"id": f"{note.id} {others.id}"})
    assert "Nothing was forgotten" in result
    assert (memory.notes.list("ada"), memory.notes.list("bob")) == ([note], [others])
    with pytest.raises(NotFoundError):
        memory.notes.forget(others.id, resource_id="ada")


@pytest.mark.parametrize("way", ["erase", "drop_tenant"])
def test_nothing_of_an_erased_resource_stays_in_the_process(memory, way):
    tell(memory, "t", OLD, "Noted.")
    memory.observe("ada", force=True)
    assert "Elm" in seen_by_models(memory, "t") and memory.notes.list("ada")
    cache, keys = memory._tenant.connection.cache, []
    cache.discard(keys.append)
    assert len(keys) >= 3
    memory.erase("ada") if way == "erase" else memory.drop_tenant("default")
    assert [key for key in keys if cache.get(key)] == []


def test_a_repeat_that_is_still_buffered_is_forgotten_too(open_memory):
    memory = open_memory(model=Editor())
    tell(memory, "a", OLD, "Noted.")
    memory.observe("ada", force=True)
    eager = memory.with_options(background=True, observe_at_tokens=30)
    eager.thread("b", resource_id="ada").add("user", OLD)
    eventually(lambda: record(memory).buffered_observations)
    memory.notes.forget(memory.notes.list("ada")[0].id, resource_id="ada")
    memory.observe("ada", force=True)
    assert "Elm" not in seen_by_models(memory, "a", "b")
