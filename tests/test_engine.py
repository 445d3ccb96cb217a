import logging
import re
import subprocess
import sys
import threading
from datetime import UTC, date, datetime

import pytest

from omstore import ModelError, ModelReply, NotFoundError, Usage
from omstore.engine.dates import resolve_dates
from omstore_conformance.target import Clock
from tests.scripted import FactModel, eventually


def add_facts(memory, numbers, thread="t"):
    chat = memory.thread(thread, resource_id="ada")
    return [chat.add("user", f"fact{number} is one two three four") for number in numbers]


def record(memory, **scope):
    return memory.store.get_observational_memory("ada", **scope)


def facts(text):
    return re.findall(r"fact\w+", text)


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
    assert (len(model.requests), model.seen()) == (3, ["factfirst", "factlast"])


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


def test_reflection_starts_a_generation_and_keeps_patterns(open_memory):
    def model(request):
        if request.purpose == "reflect":
            return "<notes>\n## 2024-01-01\n! Short\n</notes><patterns>\n- Counts\n</patterns>"
        return FactModel()(request)

    memory = open_memory(model=model, reflect_at_tokens=50)
    add_facts(memory, range(10))
    memory.observe("ada", force=True)
    new, old = memory.store.get_observational_memory_history("ada")
    assert (new.generation, new.active_observations) == (1, "## 2024-01-01\n! Short")
    assert (new.patterns, len(facts(old.active_observations))) == (["Counts"], 10)
    assert memory.store.get_thread_by_id("t").om.last_reflected_at


@pytest.mark.parametrize(
    "reply",
    [
        "",
        None,
        "<notes>\n</notes>",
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


def test_a_reflection_that_never_shrinks_keeps_the_notes_and_blocks_no_observation(open_memory):
    model = FactModel()

    def verbose(request):
        answer = model(request)
        return (
            request.prompt.replace("passing", "passing again")
            if request.purpose == "reflect"
            else answer
        )

    memory = open_memory(model=verbose, observe_at_tokens=10, reflect_at_tokens=20)
    add_facts(memory, range(100))
    with pytest.raises(ModelError, match="no shorter"):
        memory.observe("ada", force=True)
    assert [request.purpose for request in model.requests].count("reflect") == 3
    assert (record(memory).generation, len(facts(record(memory).active_observations))) == (0, 100)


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


def test_the_background_buffers_and_then_swaps_without_a_call(open_memory):
    memory = open_memory(model=(model := FactModel()), observe_at_tokens=100, background=True)
    for numbers in ([0, 1], [2, 3], [4, 5], [6, 7]):
        add_facts(memory, numbers)
        eventually(
            lambda n=numbers[1]: (r := record(memory)) and f"fact{n}" in r.buffered_observations
        )
    assert (record(memory).active_observations, record(memory).version) == ("", 0)
    assert len(memory.store.list_buffering_message_ids("t")) == 8
    memory.thread("t", resource_id="ada").add("user", "one two three four five six seven eight")
    eventually(lambda: record(memory).active_observations)
    assert (len(facts(record(memory).active_observations)), len(model.requests)) == (8, 4)


def test_add_and_context_answer_while_the_model_hangs_and_it_is_observed_later(open_memory):
    entered, released, model = threading.Event(), threading.Event(), FactModel()

    def down_at_first(request):
        if not entered.is_set():
            entered.set()
            released.wait()
            raise ConnectionError
        return model(request)

    memory = open_memory(model=down_at_first, observe_at_tokens=10, background=True)
    add_facts(memory, [0])
    assert entered.wait(60)
    add_facts(memory, [1])
    assert len(memory.thread("t", resource_id="ada").context().messages) == 2
    memory.store.set_observing_flag("ada", False)
    assert record(memory).is_observing
    released.set()
    eventually(lambda: facts(record(memory).active_observations) == ["fact0", "fact1"])


def test_a_worker_whose_lease_was_taken_stores_nothing(open_memory):
    clock = Clock()

    def slow(_):
        clock.advance(61)
        open_memory(memory.store, model=lambda _: "factrival").observe("ada", force=True)
        return "factlate"

    memory = open_memory(model=slow, clock=clock)
    add_facts(memory, [0])
    memory.observe("ada", force=True)
    assert facts(record(memory).active_observations) == ["factrival"]


def test_closing_releases_the_lease_of_unfinished_work(open_memory, tmp_path):
    entered, released = threading.Event(), threading.Event()
    first = open_memory(
        tmp_path / "m.db",
        model=lambda _: (entered.set(), released.wait(), "factlate")[-1],
        observe_at_tokens=10,
        lease_seconds=3600,
        background=True,
    )
    add_facts(first, [0])
    assert entered.wait(60)
    first.close(timeout=0)
    second = open_memory(tmp_path / "m.db", model=FactModel(), observe_at_tokens=10)
    assert second.run_pending()
    released.set()
    assert facts(record(second).active_observations) == ["fact0"]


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


def test_run_pending_continues_where_time_ran_out(open_memory):
    memory = open_memory(observe_at_tokens=5)
    for name in ("ada", "bob"):
        memory.thread(name, resource_id=name).add("user", "I live in Lyon.")
    assert (memory.run_pending(timeout=0), memory.stats().pending_messages) == (False, 2)
    assert (memory.run_pending(), memory.stats().pending_messages) == (True, 0)


@pytest.mark.parametrize("model", [None, FactModel()], ids=["extractive", "model"])
def test_corrections_and_forgettings_outlast_reflection_and_reach_recall(open_memory, model):
    memory = open_memory(model=model, observe_at_tokens=30, reflect_at_tokens=60)
    add_facts(memory, ["lyon", "secret", *range(8)])
    memory.observe("ada", force=True)
    assert record(memory).generation > 0
    lyon, secret = (
        memory.notes.search(f"fact{w}", resource_id="ada")[0] for w in ("lyon", "secret")
    )
    assert memory.notes.correct(lyon.id, "Lives in Porto", resource_id="ada").corrected
    assert memory.notes.forget(secret.id, resource_id="ada")
    assert not memory.notes.forget(secret.id, resource_id="ada")
    add_facts(memory, range(10, 30))
    memory.store.delete_messages([memory.notes.list("ada")[2].sources[0]], thread_id="t")
    memory.observe("ada", force=True)
    history = " ".join(
        each.active_observations for each in memory.store.get_observational_memory_history("ada")
    )
    assert "Lives in Porto" in record(memory).active_observations
    assert "factlyon" not in history and "factsecret" not in history
    assert memory.recall("factsecret factlyon", resource_id="ada") == []
    assert memory.recall("Porto", resource_id="ada")[0].text == "Lives in Porto"
    with pytest.raises(NotFoundError):
        memory.notes.correct(lyon.id, "Hers", resource_id="bob")


def test_deletion_keeps_what_the_caller_wrote(open_memory):
    memory = open_memory(model=FactModel(), reflect_at_tokens=30)
    version = memory.store.initialize_observational_memory("ada").version
    memory.store.update_active_observations("ada", "factmine", 1, version)
    add_facts(memory, range(5))
    memory.observe("ada", force=True)
    memory.store.delete_thread("t")
    assert record(memory).active_observations == "factmine"


def test_clearing_makes_the_messages_pending_again(open_memory):
    memory = open_memory(model=(model := FactModel()))
    add_facts(memory, [0])
    for _ in range(2):
        memory.observe("ada", force=True)
        memory.store.clear_observational_memory("ada")
    assert model.seen() == ["fact0", "fact0"]


@pytest.mark.parametrize(("keep_notes", "kept"), [(True, ["Lyon", "Porto"]), (False, ["Porto"])])
def test_pruning_deletes_old_messages(memory, keep_notes, kept):
    for year, city in ((2020, "Lyon"), (2024, "Porto")):
        chat = memory.thread(city, resource_id="ada")
        chat.add("user", f"I live in {city}.", created_at=datetime(year, 1, 1, tzinfo=UTC))
    receipt = memory.prune(before=datetime(2022, 1, 1, tzinfo=UTC), keep_notes=keep_notes)
    memory.observe("ada", force=True)
    assert receipt.counts == {"messages": 1, "threads": 0 if keep_notes else 1}
    assert re.findall("Lyon|Porto", record(memory).active_observations) == kept
    memory.store.delete_thread("Lyon")
    assert "Lyon" not in record(memory).active_observations


@pytest.mark.parametrize(
    "text",
    [
        "I'm vegetarian and I live in Lyon.",
        "Call parse_v2(x) in src/a.py.",
        "我住在上海。",
        "PIN 4711",
    ],
)
def test_a_short_batch_keeps_its_facts_unaltered(memory, chat, text):
    chat.add("user", text)
    memory.observe("ada", force=True)
    assert [note.text for note in memory.notes.list("ada")] == [f"User: {text}"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yesterday, I left", "Yesterday (2024-02-29), I left"),
        ("last Friday", "last Friday (2024-02-23)"),
        ("next Monday.", "next Monday (2024-03-04)."),
        ("three months ago", "three months ago (2023-12)"),
        ("last week", "last week (week of 2024-02-19)"),
        ("last year (2023)", None),
        ("the last week of May", None),
        ("`due today` and date.today() or today_at", None),
    ],
)
def test_relative_dates_are_resolved_and_code_is_not(text, expected):
    assert resolve_dates(text, date(2024, 3, 1)) == (expected or text)


def test_a_program_that_ends_without_closing_leaves_no_lease(open_memory, tmp_path):
    program = (
        "import threading, omstore; entered = threading.Event()\n"
        "def hang(request): entered.set(); threading.Event().wait()\n"
        "options = omstore.Options(observe_at_tokens=1, lease_seconds=3600)\n"
        "memory = omstore.Memory('m.db', model=hang, options=options)\n"
        "memory.thread('t', resource_id='ada').add('user', 'hi'); entered.wait()"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert open_memory(tmp_path / "m.db", observe_at_tokens=1).run_pending()


def test_messages_that_were_pruned_before_their_second_observation_are_dropped(open_memory):
    memory = open_memory(model=FactModel())
    first, _ = add_facts(memory, [0, 1])
    memory.observe("ada", force=True)
    memory.store.delete_messages([first.id], thread_id="t")
    memory.with_options(scope="thread").prune(
        before=datetime(2999, 1, 1, tzinfo=UTC), keep_notes=True
    )
    memory.observe("ada")
    assert memory.stats().pending_messages == 0


def test_notes_of_pruned_messages_outlast_a_neighbours_deletion_but_not_their_threads(open_memory):
    memory = open_memory(model=FactModel())
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "factold", created_at=datetime(2020, 1, 1, tzinfo=UTC))
    add_facts(memory, [1])
    memory.prune(before=datetime(2021, 1, 1, tzinfo=UTC), keep_notes=True)
    chat.pop()
    (note,) = memory.notes.list("ada")
    assert facts(note.text) == ["factold"]
    memory.notes.correct(note.id, "factcorrected", resource_id="ada")
    chat.delete()
    assert facts(str(list(memory.export()))) == []


def test_forgetting_one_fact_of_a_message_keeps_the_other_for_good(open_memory):
    memory = open_memory(model=FactModel())
    add_facts(memory, ["secret factkept", 1])
    memory.observe("ada", force=True)
    memory.notes.forget(memory.notes.list("ada")[0].id, resource_id="ada")
    memory.thread("t", resource_id="ada").pop()
    assert facts(record(memory).active_observations) == ["factkept"]
    memory.store.clear_observational_memory("ada")
    memory.observe("ada", force=True)
    assert facts(record(memory).active_observations) == ["factkept"]
    assert memory.recall("factkept", resource_id="ada")


def test_an_older_thread_gets_a_title_again_after_a_deletion(open_memory):
    memory = open_memory(model=FactModel(), generate_title=True)
    for thread in "aab":
        add_facts(memory, [0], thread)
    memory.observe("ada")
    memory.thread("a", resource_id="ada").pop()
    memory.observe("ada")
    assert memory.store.get_thread_by_id("a").title == "A title"


def test_a_forgotten_message_gives_no_title(open_memory):
    memory = open_memory(generate_title=True)
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "I have diabetes.")
    chat.add("user", "I live in Lyon.")
    memory.observe("ada", force=True)
    memory.notes.forget(memory.notes.list("ada")[0].id, resource_id="ada")
    memory.observe("ada")
    assert memory.threads().items[0].title == "I live in Lyon"


def test_what_is_amended_in_one_scope_is_not_quoted_as_pending_in_another(memory):
    per_thread = memory.with_options(scope="thread")
    for text in ("I have diabetes.", "I live in Lyon."):
        per_thread.thread("t", resource_id="ada").add("user", text)
    per_thread.observe("ada", force=True)
    illness, town = memory.notes.list("ada")
    memory.notes.forget(illness.id, resource_id="ada")
    memory.notes.correct(town.id, "User lives in Porto", resource_id="ada")
    context = memory.thread("new", resource_id="ada").context()
    assert re.findall("diabetes|Lyon|Porto", context.memory_text) == ["Porto"]
    assert context.omitted == 0
