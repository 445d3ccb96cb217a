import json
from datetime import UTC, datetime

import pytest

from tests.support.recall import found, store


def use(memory, name, resource="ada", thread=None, **arguments):
    result = memory.tools(resource, thread_id=thread)[name](arguments)
    return result if result.startswith("Error: ") else json.loads(result)


def exchange(name, result, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments or {"query": "walnuts"})}
    call = {"id": "c", "type": "function", "function": function}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


@pytest.mark.parametrize("thread", [None, "t"])
@pytest.mark.parametrize("query", ["What am I allergic to?", "allergies"])
def test_the_question_that_was_just_asked_is_no_hit(memory, chat, thread, query):
    store(memory, "I am allergic to walnuts.")
    chat.add("user", "What am I allergic to?")
    chat.extend(exchange("recall", "")[:1])
    hits = use(memory, "recall", thread=thread, query=query)
    assert [hit["text"] for hit in hits] == ["I am allergic to walnuts."]


def test_a_statement_that_was_just_made_is_a_hit(memory, chat):
    chat.add("user", "I am allergic to walnuts.")
    assert len(use(memory, "recall", thread="t", query="walnuts")) == 1


@pytest.mark.parametrize("name", ["recall", "mcp__omstore__recall", "mcp__memory__recall"])
@pytest.mark.parametrize("observed_between", [False, True])
def test_what_our_tools_return_is_never_indexed_or_observed(memory, chat, name, observed_between):
    chat.add("user", "I am allergic to walnuts.")
    for message in exchange(name, json.dumps(use(memory, "recall", query="walnuts"))):
        memory.thread("later", resource_id="ada").extend([message])
        if observed_between:
            memory.observe("ada", force=True)
            found(memory, "walnuts")
    assert found(memory, "walnuts") == ["I am allergic to walnuts."]
    chat.delete()
    assert "walnuts" not in memory.thread("new", resource_id="ada").context().memory_text
    memory.observe("ada", force=True)
    assert found(memory, "walnuts") == [] == memory.notes.list("ada")


OURS = {
    "recall": {"query": "zebra"},
    "update_working_memory": {"patch": {"pet": "zebra"}},
    "save_knowledge": {"key": "k", "value": "zebra"},
    "search_knowledge": {"query": "zebra"},
    "remember": {"text": "zebra"},
    "forget": {"id": "zebra"},
}


@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"result": text})])
def test_each_of_our_tools_is_passed_over(memory, chat, wrap):
    store(memory, "I own a zebra.")
    tools = memory.tools("ada", edit_notes=True)
    reference = use(memory, "recall", query="zebra")[0]["reference"]
    calls = OURS | {"read_messages": {"reference": reference}}
    assert calls.keys() == tools.keys()
    for name, arguments in calls.items():
        chat.extend(exchange(name, wrap(tools[name](arguments)), **arguments))
    assert found(memory, "zebra saved id result tool", thread_id="t") == []


@pytest.mark.parametrize("name", ["recall", "search_knowledge", "read_messages", "remember"])
def test_an_applications_tool_with_one_of_our_names_is_remembered(memory, chat, name):
    chat.extend(exchange(name, '[{"product": "kettle", "batch": 7}]'))
    chat.extend(exchange(name, "The toaster is safe.", product="toaster"))
    memory.observe("ada", force=True)
    assert "kettle" in found(memory, "kettle")[0] and len(found(memory, "toaster")) >= 2
    assert "kettle" in memory.thread("new", resource_id="ada").context().observations


def test_another_tool_that_reuses_the_call_id_is_indexed(memory, chat):
    ours = json.dumps([{"text": "zebra", "reference": "m1-abc"}])
    chat.extend(exchange("recall", ours) + exchange("look_up", ours.replace("zebra", "walrus")))
    assert found(memory, "zebra") == [] and "walrus" in found(memory, "walrus")[0]


def test_a_hit_shows_its_passage_and_its_reference_opens_the_rest(memory, chat):
    log = "".join(f"INFO step {n} finished\n" for n in range(5000)) + "FATAL quota exceeded"
    for role, text in (("user", "Run it."), ("assistant", log), ("user", "Oh.")):
        chat.add(role, text, created_at=datetime(2030, 1, 2, tzinfo=UTC))
    hit = next(it for it in use(memory, "recall", query="quota") if it["speaker"] == "assistant")
    assert hit["date"] == "2030-01-02"
    assert hit["text"].startswith("… ") and hit["text"].endswith("FATAL quota exceeded")
    first = use(memory, "read_messages", reference=hit["reference"])
    assert (first["before"][0]["text"], first["after"][0]["text"]) == ("Run it.", "Oh.")
    numbers = range(1, first["pages"] + 1)
    pages = [use(memory, "read_messages", reference=hit["reference"], page=n) for n in numbers]
    assert "".join(page["text"] for page in pages) == log
    assert "page must be" in use(memory, "read_messages", reference=hit["reference"], page=999)


def test_the_bounds_include_their_days(memory):
    for day in (1, 2, 3):
        store(memory, f"tea {day}", created_at=datetime(2030, 1, day, 12, tzinfo=UTC))
    hits = use(memory, "recall", query="tea", after="2030-01-02", before="2030-01-02")
    assert [hit["text"] for hit in hits] == ["tea 2"]
    for bad in ("soon", 5, "0001-01-01"):
        assert use(memory, "recall", query="tea", after=bad).startswith("Error: after must be")


def test_a_reference_opens_only_what_the_resource_may_still_see(memory):
    store(memory, "I live in Lyon.", "I keep bees in a hive.")
    store(memory, "Bob's zebra.", resource="bob")
    (bobs,) = use(memory, "recall", resource="bob", query="zebra")
    lyon, bees = (use(memory, "recall", query=word)[0]["reference"] for word in ("Lyon", "bees"))
    by_thread = memory.with_options(scope="thread")
    assert "No message" in use(by_thread, "read_messages", thread="other", reference=lyon)
    memory.observe("ada", force=True)
    note = next(it for it in memory.notes.list("ada") if "bees" in it.text)
    memory.notes.forget(note.id, resource_id="ada")
    memory.thread("ada/I live in Lyon.", resource_id="ada").delete()
    for reference in (bobs["reference"], lyon, bees, "m1", "m1-aaa", "", "m" + "9" * 5000, 7, None):
        result = use(memory, "read_messages", reference=reference)
        assert result.startswith("Error: ") and len(result) < 100
