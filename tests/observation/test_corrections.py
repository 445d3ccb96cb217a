import re

import pytest

from omstore import LimitError, NotFoundError
from tests.support.scripted import FactModel, add_facts, facts, record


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


def test_a_correction_has_the_limit_of_a_note(memory):
    note = memory.notes.add("Likes tea", resource_id="ada", pinned=True)
    with pytest.raises(LimitError, match="4,000"):
        memory.notes.correct(note.id, "word " * 400_000, resource_id="ada")
    assert memory.notes.list("ada") == [note]
