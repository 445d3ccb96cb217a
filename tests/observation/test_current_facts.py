"""The notes show what is current, in the order in which it was said."""

import re
from datetime import UTC, datetime, timedelta, timezone

import pytest

from omstore import Message, copy_store
from tests.support.scripted import FactModel, add_facts, record


def say(memory, text, month, thread="t"):
    said_at = datetime(2024, month, 1, tzinfo=UTC)
    message = memory.thread(thread, resource_id="ada").add("user", text, created_at=said_at)
    memory.observe("ada", force=True)
    return message


def towns(memory):
    return re.findall("Lyon|Porto|Berlin", record(memory).active_observations)


def mover(request):
    """Notes the town of each message, as replacing the first earlier note."""
    earlier, _, said = request.prompt.rpartition("</earlier_notes>")
    town = re.findall("Lyon|Porto|Berlin", said)[-1:]
    if request.purpose == "reflect":
        return f"## 2024-01-01\n! The user lives in {town[0]}"
    mark = "[replaces n1]" if "[n1]" in earlier else ""
    return f"<notes>[high] User lives in {town[0]} [m1] {mark}</notes>" if town else "NONE"


def test_a_new_fact_replaces_an_old_one_until_it_is_deleted(open_memory):
    memory = open_memory(model=mover)
    say(memory, "I live in Lyon.", 1)
    porto = say(memory, "I moved to Porto.", 2, "other")
    berlin = say(memory, "I moved to Berlin.", 3)
    first, second, third = memory.notes.list("ada")
    assert [it.replaced_by for it in (first, second, third)] == [second.id, third.id, None]
    assert towns(memory) == ["Berlin"]
    memory.store.delete_messages([porto.id], thread_id="other")
    assert towns(memory) == ["Berlin"]
    assert memory.notes.list("ada")[0].replaced_by == third.id
    memory.store.delete_messages([berlin.id], thread_id="t")
    assert towns(memory) == ["Lyon"]
    assert [note.replaced_by for note in memory.notes.list("ada")] == [None]


def test_a_reflected_fact_is_replaced_too(open_memory):
    memory = open_memory(model=mover)
    say(memory, "Lyon", 1)
    (note,) = memory.notes.list("ada")
    version = record(memory).version
    memory.store.create_reflection_generation("ada", "## 2024-01-01\n! Lives in Lyon now", version)
    say(memory, "Porto", 2)
    assert towns(memory) == ["Porto"] and memory.notes.list("ada")[0].replaced_by
    memory.thread("t", resource_id="ada").pop()
    assert towns(memory) == ["Lyon"] and memory.notes.list("ada")[0] == note


def test_a_model_cannot_replace_a_note_on_another_topic(open_memory):
    answers = ["[high] User has a nut allergy", "[high] User lives in Porto [replaces n1]"]
    memory = open_memory(model=lambda _: answers.pop(0))
    say(memory, "Nuts", 1)
    say(memory, "Porto", 2)
    assert "nut allergy" in record(memory).active_observations


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Leeds.", "I moved to Postgres."),
        ("I live in Lyon.", "I moved to Porto."),
        ("I work at Initech.", "I now work at Globex."),
        ("I eat meat.", "I no longer eat meat."),
        ("My email is ada@old.example.", "My new email is ada@new.example."),
    ],
)
def test_without_a_model_nothing_is_hidden(memory, old, new):
    say(memory, old, 1)
    say(memory, new, 2)
    text = record(memory).active_observations
    assert old in text and text.endswith(new)


@pytest.mark.parametrize("months", [(1, 2, 3), (1, 1, 1)])
@pytest.mark.parametrize("wording", ["I live in {}.", "I moved to {}."])
def test_a_fact_that_is_said_again_is_the_latest(memory, wording, months):
    for month, town in zip(months, ["Lyon", "Porto", "Lyon"], strict=True):
        say(memory, wording.format(town), month)
    assert towns(memory)[-1] == "Lyon" and towns(memory).count("Lyon") == 1


def test_one_sentence_in_six_batches_is_one_note(memory):
    said = [say(memory, "I live in Lyon.", month) for month in range(1, 7)]
    memory.store.delete_messages([said[-1].id], thread_id="t")
    (note,) = memory.notes.list("ada")
    assert towns(memory) == ["Lyon"]
    memory.notes.forget(note.id, resource_id="ada")
    assert (towns(memory), memory.notes.list("ada")) == ([], [])


@pytest.mark.parametrize("model", [None, FactModel()])
def test_a_correction_does_not_outrank_a_later_fact(open_memory, model):
    memory = open_memory(model=model, reflect_at_tokens=90)
    say(memory, "I live in factLyon.", 1)
    memory.notes.correct(memory.notes.list("ada")[0].id, "User lives in Porto", resource_id="ada")
    say(memory, "I moved to Berlin, factBerlin.", 6)
    for number in range(12):
        add_facts(memory, [number])
        memory.observe("ada", force=True)
    assert record(memory).generation > 0 and towns(memory)[-1] == "Berlin"


def test_notes_are_in_order_of_time_and_only_grow_at_the_end_when_they_can(memory):
    say(memory, "I like Berlin.", 9)
    say(memory, "I like Lyon.", 2, "older")
    before = record(memory).active_observations
    say(memory, "I like Porto.", 10)
    assert towns(memory) == ["Lyon", "Berlin", "Porto"]
    assert record(memory).active_observations.startswith(before)


EVENING = datetime(2024, 3, 10, 19, 30, tzinfo=timezone(timedelta(hours=-7)))


@pytest.mark.parametrize("way", ["add", "extend", "zone"])
def test_tomorrow_is_reckoned_on_the_speakers_clock(memory, chat, way):
    text = "I fly to Rome tomorrow."
    memory.configure("ada", timezone="America/Phoenix" if way == "zone" else "Asia/Tokyo")
    if way == "extend":
        chat.extend([Message(role="user", text=text, created_at=EVENING)])
    else:
        chat.add("user", text, created_at=EVENING.astimezone(UTC) if way == "zone" else EVENING)
    memory.observe("ada", force=True)
    expected = "## 2024-03-10\n- User: I fly to Rome tomorrow (2024-03-11)."
    assert record(memory).active_observations == expected


def recalled_towns(memory):
    context = memory.thread("new", resource_id="ada").context(query="Where do I live?")
    return re.findall("Lyon|Porto|Berlin", context.memory_text.partition("<recalled>")[2])


@pytest.mark.parametrize("model", [mover])
@pytest.mark.parametrize("is_reflected", [False, True])
def test_a_recalled_message_with_an_old_fact_is_followed_by_the_current_one(
    open_memory, model, is_reflected
):
    memory = open_memory(model=model)
    say(memory, "I live in Lyon.", 1)
    say(memory, "I moved to Porto.", 2, "second")
    say(memory, "I moved to Berlin.", 3, "third")
    if is_reflected:
        memory.store.create_reflection_generation("ada", "Berlin", record(memory).version)
    assert recalled_towns(memory) == ["Lyon", "Berlin"]
    copy_store(memory.store, (copy := open_memory(model=model)).store)
    assert recalled_towns(copy) == ["Lyon", "Berlin"]
    memory.store.delete_thread("third")
    assert recalled_towns(memory) == ["Lyon", "Porto"]
    memory.notes.forget(memory.notes.list("ada")[-1].id, resource_id="ada")
    assert "Porto" not in recalled_towns(memory)
