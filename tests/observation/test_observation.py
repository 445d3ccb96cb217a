import logging
from datetime import UTC, datetime

import pytest

from omstore import ModelError, ModelReply, Usage, count_tokens
from tests.support.scripted import FactModel, add_facts, facts, record


def test_nothing_is_observed_below_the_threshold(open_memory):
    memory = open_memory(model=(model := FactModel()), observe_at_tokens=33)
    add_facts(memory, [0, 1])  # Eleven tokens each.
    memory.observe("ada")
    assert model.requests == []
    add_facts(memory, [2])
    memory.observe("ada")
    assert model.seen() == ["fact0", "fact1", "fact2"]
    assert record(memory).pending_message_tokens == {}


def test_a_backlog_is_observed_in_bounded_batches(open_memory):
    memory = open_memory(model=(model := FactModel()), observe_at_tokens=400)
    add_facts(memory, range(300))
    memory.observe("ada", force=True)
    assert model.seen() == [f"fact{number}" for number in range(300)]
    assert max(request.prompt.count("[m") for request in model.requests) == 600 // 11


def test_an_oversized_message_spans_calls(open_memory):
    memory = open_memory(model=(model := FactModel()), observe_at_tokens=100)
    memory.thread("t", resource_id="ada").add("user", "factfirst " + "and " * 20_000 + "factlast")
    memory.observe("ada")
    assert model.seen() == ["factfirst", "factlast"]
    assert max(count_tokens(it.system + it.prompt) for it in model.requests) < 3000


def test_a_reply_gives_notes_sources_task_and_suggestion(open_memory):
    reply = (
        "<notes>\n[high] User moved last Friday [m2]\n[low] Asked about cheese\n</notes>"
        "<current_task>Plan a move</current_task><suggested_response>Ask where</suggested_response>"
    )
    memory = open_memory(model=lambda _: reply)
    chat, day = memory.thread("t", resource_id="ada"), datetime(2024, 3, 12, tzinfo=UTC)
    chat.add("user", "Which cheese?", id="a", created_at=day)
    chat.add("user", "New flat!", id="b", created_at=day)
    memory.observe("ada", force=True)
    assert record(memory).active_observations == (
        "## 2024-03-12\n! User moved last Friday (2024-03-08)\n~ Asked about cheese"
    )
    assert [note.sources for note in memory.notes.list("ada")] == [["b"], ["a"]]
    om = memory.store.get_thread_by_id("t").om
    assert (om.current_task, om.suggested_response) == ("Plan a move", "Ask where")
    assert "Ask where" in chat.context().memory_text
    chat.add("assistant", "Where to?")
    assert "Ask where" not in chat.context().memory_text


@pytest.mark.parametrize(
    "reply",
    [
        "",
        None,
        "<notes>\n[high] Half a",
        ModelReply(text="Fine so far", truncated=True),
        "The user likes tea\n" * 30,
        "The user likes " + "tea and " * 60,
        "好的" * 200,
    ],
)
def test_an_unusable_reply_is_retried_then_reported_and_loses_nothing(open_memory, reply, caplog):
    replies, calls = [reply] * 3 + ["factok"], []
    memory = open_memory(model=lambda _: replies.pop(0), on_model_call=calls.append)
    add_facts(memory, ["secret"])
    with caplog.at_level(logging.DEBUG, "omstore"), pytest.raises(ModelError):
        memory.observe("ada", force=True)
    stats = memory.stats()
    assert (len(calls), stats.pending_messages, stats.failures[0].attempts) == (3, 1, 1)
    assert caplog.text and "secret" not in caplog.text
    memory.observe("ada", force=True)
    assert (facts(record(memory).active_observations), memory.stats().failures) == (["factok"], [])


def test_every_call_is_reported_with_its_usage(open_memory):
    calls, usage = [], Usage(input_tokens=5, output_tokens=2)
    memory = open_memory(
        model=lambda _: ModelReply(text="x", usage=usage), on_model_call=calls.append
    )
    add_facts(memory.tenant("acme"), [0])
    memory.tenant("acme").observe("ada", force=True)
    assert [(c.tenant, c.resource_id, c.purpose, c.usage) for c in calls] == [
        ("acme", "ada", "observe", usage)
    ]


def test_thread_scope_keeps_notes_apart(open_memory):
    memory = open_memory(model=FactModel(), scope="thread")
    add_facts(memory, [0], "a")
    add_facts(memory, [1], "b")
    memory.observe("ada", force=True)
    add_facts(memory, [2], "b")
    assert facts(memory.thread("a", resource_id="ada").context(query="fact1").memory_text) == [
        "fact0"
    ]
    assert (record(memory), record(memory, thread_id="b").pending_message_tokens) == (
        None,
        {"b": 11},
    )
    memory.store.delete_thread("b")
    assert record(memory, thread_id="b") is None


def test_a_title_is_written_once_and_never_over_the_users(open_memory):
    memory = open_memory(model=(model := FactModel()), generate_title=True)
    for thread in "ab":
        add_facts(memory, [0], thread)
    memory.store.update_thread("b", title="Mine")
    memory.observe("ada")
    memory.observe("ada")
    assert [thread.title for thread in memory.threads().items] == ["Mine", "A title"]
    assert len(model.requests) == 1
    for thread in "ab":
        memory.thread(thread, resource_id="ada").pop()
    assert [thread.title for thread in memory.threads().items] == ["Mine", None]
