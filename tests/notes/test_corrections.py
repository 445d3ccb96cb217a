import re

import pytest

from omstore import LimitError, NotFoundError
from omstore_conformance.target import Clock
from tests.support.scripted import Editor, FactModel, add_facts, facts, record


@pytest.mark.parametrize("model", [None, FactModel()], ids=["extractive", "model"])
def test_corrections_and_forgettings_outlast_reflection_and_reach_recall(open_memory, model):
    memory = open_memory(model=model, observe_at_tokens=30, reflect_at_tokens=60)
    add_facts(memory, ["lyon", "secret", *range(8)])
    memory.observe("ada", force=True)
    assert record(memory).generation > 0
    lyon, secret = (
        next(note for note in memory.notes.list("ada") if facts(note.text) == [f"fact{word}"])
        for word in ("lyon", "secret")
    )
    assert memory.notes.correct(lyon.id, "Lives in Porto", resource_id="ada").corrected
    assert memory.notes.forget(secret.id, resource_id="ada")
    assert not memory.notes.forget(secret.id, resource_id="ada")
    add_facts(memory, range(10, 30))
    memory.store.delete_messages([memory.notes.list("ada")[2].sources[0]], thread_id="t")
    memory.observe("ada", force=True)
    history = memory.store.get_observational_memory_history("ada")
    assert "Lives in Porto" in record(memory).active_observations
    assert "factlyon" not in str(history[0]) and "factsecret" not in str(history)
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


def test_a_correction_has_its_own_time_and_keeps_the_old_words(open_memory):
    memory = open_memory(clock=(clock := Clock()))
    old = memory.notes.add("Lives in Lyon", resource_id="ada")
    clock.advance(120 * 86_400)
    new = memory.notes.correct(old.id, "Lives in Porto", resource_id="ada")
    assert (new.date, new.made_from) == (clock.now.date(), [old.id])
    kept = memory.notes.get(old.id, resource_id="ada")
    assert (kept.text, kept.date, kept.status) == ("Lives in Lyon", old.date, "corrected")
    assert memory.notes.page("ada", as_of=old.date).items == [kept]
    assert memory.notes.page("ada", as_of=new.date).items == [new]


def test_recall_leaves_out_the_sentence_in_which_the_assistant_repeated_a_mistake(open_memory):
    memory = open_memory(model=Editor())
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "I live in Lyon.")
    chat.add("assistant", "Lyon is lovely. Shall we plan the garden?")
    memory.observe("ada", force=True)
    memory.notes.correct(memory.notes.list("ada")[0].id, "I live in Porto.", resource_id="ada")
    remembered = memory.thread("new", resource_id="ada").context(query="Lyon garden").memory_text
    assert "garden" in remembered and "Lyon" not in remembered
    assert "Lyon is lovely" in str(chat.context().to_openai())


def test_a_fork_with_its_own_notes_keeps_a_correction_whose_thread_is_rewound(open_memory):
    memory = open_memory(model=Editor(), scope="thread")
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "I live in Lyon.")
    memory.observe("ada", force=True)
    memory.notes.correct(memory.notes.list("ada")[0].id, "I live in Porto.", resource_id="ada")
    chat.fork("fork")
    chat.pop()
    memory.observe("ada", force=True)
    assert [note.text for note in memory.notes.list("ada")] == ["I live in Porto."]
