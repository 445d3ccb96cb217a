import re
from datetime import UTC, datetime

import pytest

from tests.support.scripted import FactModel, add_facts, facts, record


def test_deletion_keeps_what_the_caller_wrote(open_memory):
    memory = open_memory(model=FactModel(), reflect_at_tokens=30)
    version = memory.store.initialize_observational_memory("ada").version
    memory.store.update_active_observations("ada", "factmine", 1, version)
    add_facts(memory, range(5))
    memory.observe("ada", force=True)
    memory.store.delete_thread("t")
    assert [note.text for note in memory.notes.list("ada")] == ["factmine"]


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


def test_an_older_thread_gets_a_title_again_after_a_deletion(open_memory):
    memory = open_memory(model=(model := FactModel()), generate_title=True)
    opening, *_ = [add_facts(memory, [n], thread)[0] for n, thread in enumerate("aab")]
    memory.observe("ada")
    memory.store.delete_messages([opening.id], thread_id="a")
    memory.observe("ada")
    assert model.seen("title") == ["fact0", "fact2", "fact1"]


def test_regenerating_an_answer_keeps_the_title_and_the_task(open_memory):
    memory = open_memory(generate_title=True)
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "Plan my trip to Rome")
    memory.observe("ada", force=True)
    chat.add("assistant", "A draft")
    chat.pop()
    thread = memory.store.get_thread_by_id("t")
    assert thread.title == thread.om.current_task == "Plan my trip to Rome"


@pytest.mark.parametrize("scope", ["resource", "thread"])
@pytest.mark.parametrize("position", [0, 1], ids=["the opening", "the last observed"])
def test_the_title_and_the_task_go_with_the_message_they_came_from(
    open_memory, driver, scope, position
):
    memory = open_memory(driver, generate_title=True, scope=scope)
    chat = memory.thread("t", resource_id="ada")
    cities = ["Rome", "Oslo"]
    messages = [chat.add("user", f"Plan my trip to {city}") for city in cities]
    memory.observe("ada", force=True)
    thread = memory.store.get_thread_by_id("t")
    assert "Rome" in thread.title and "Oslo" in thread.om.current_task
    chat.delete_messages([messages[position].id])
    assert not driver.holds(cities[position])


@pytest.mark.parametrize("scope", ["resource", "thread"])
def test_pruning_several_threads_at_once_takes_the_notes_of_each(open_memory, driver, scope):
    memory = open_memory(driver, model=FactModel(), scope=scope)
    for name in "abc":
        chat = memory.thread(name, resource_id="ada")
        chat.add("user", f"factold{name}", created_at=datetime(2020, 1, 1, tzinfo=UTC))
        memory.observe("ada", force=True)
    chat.add("user", "factnew")
    memory.observe("ada", force=True)
    receipt = memory.prune(before=datetime(2021, 1, 1, tzinfo=UTC))
    assert receipt.counts == {"messages": 3, "threads": 2}
    assert not driver.holds("factold") and "factnew" in str(chat.context().to_openai())


def test_pruning_passes_over_a_new_thread_that_is_still_empty(memory, chat):
    chat.create()
    receipt = memory.prune(before=datetime(2021, 1, 1, tzinfo=UTC))
    assert receipt.counts == {"messages": 0, "threads": 0}
