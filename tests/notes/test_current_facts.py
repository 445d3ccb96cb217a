"""The notes show what is current, in the order in which it was said."""

import json
import re
from datetime import UTC, date, datetime, timedelta, timezone
from itertools import groupby

import pytest

from omstore import Message, copy_store
from omstore_conformance.target import Clock
from tests.support.scripted import Editor, record


def say(memory, text, month, thread="t"):
    said_at = datetime(2024, month, 1, tzinfo=UTC)
    message = memory.thread(thread, resource_id="ada").add("user", text, created_at=said_at)
    memory.observe("ada", force=True)
    return message


def towns(memory):
    return re.findall("Lyon|Porto|Berlin", record(memory).active_observations)


LYON, PORTO, BERLIN = (f"I live in {town}." for town in ("Lyon", "Porto", "Berlin"))


@pytest.fixture
def mover(open_memory):
    return open_memory(model=Editor(replaces={PORTO: LYON, BERLIN: PORTO}))


def test_a_new_fact_replaces_an_old_one_until_it_is_deleted(mover):
    memory = mover
    say(memory, LYON, 1)
    porto = say(memory, PORTO, 2, "other")
    berlin = say(memory, BERLIN, 3)
    first, second, third = memory.notes.list("ada")
    assert [it.replaced_by for it in (first, second, third)] == [second.id, third.id, None]
    assert towns(memory) == ["Berlin"]
    memory.store.delete_messages([porto.id], thread_id="other")
    assert towns(memory) == ["Berlin"]
    assert memory.notes.list("ada")[0].replaced_by == third.id
    memory.store.delete_messages([berlin.id], thread_id="t")
    assert towns(memory) == ["Lyon"]
    assert [note.replaced_by for note in memory.notes.list("ada")] == [None]


def test_a_note_tells_what_it_replaced_and_when(mover):
    say(mover, LYON, 1)
    say(mover, PORTO, 3)
    old, new = mover.notes.list("ada")
    assert mover.notes.replaced([old.id, new.id], resource_id="ada") == {old.id: [], new.id: [old]}
    believed = [mover.notes.page("ada", as_of=date(2024, month, 2)).items for month in (2, 3)]
    assert believed == [[old], [new]]
    assert mover.notes.page("ada", as_of=date(2023, 1, 1)).items == []


def test_mending_a_replaced_note_leaves_it_replaced(mover):
    say(mover, LYON, 1)
    say(mover, PORTO, 2)
    mended = mover.notes.correct(mover.notes.list("ada")[0].id, "In Lyons", resource_id="ada")
    assert (mended.status, towns(mover)) == ("replaced", ["Porto"])


def test_an_old_conversation_that_is_imported_late_replaces_nothing(open_memory):
    memory = open_memory(model=Editor(replaces={LYON: PORTO}))
    say(memory, PORTO, 6)
    say(memory, LYON, 1, "imported")
    assert towns(memory) == ["Lyon", "Porto"]


def test_a_model_cannot_replace_a_note_on_another_topic(open_memory):
    nuts, both = "I am allergic to nuts.", "I live without nuts."
    memory = open_memory(model=(model := Editor(replaces={PORTO: nuts})))
    for text in (nuts, LYON):
        say(memory, text, 1)
    memory.thread("t", resource_id="ada").add(
        "user", both, created_at=datetime(2024, 2, 1, tzinfo=UTC)
    )
    say(memory, PORTO, 3)
    assert nuts in model.requests[-1].prompt
    assert nuts in record(memory).active_observations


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


def test_a_correction_does_not_outrank_a_later_fact(open_memory):
    memory = open_memory(clock=(clock := Clock()))
    note = memory.notes.add(LYON, resource_id="ada")
    memory.notes.correct(note.id, PORTO, resource_id="ada")
    clock.advance(60)
    memory.thread("t", resource_id="ada").add("user", BERLIN)
    memory.observe("ada", force=True)
    assert towns(memory) == ["Porto", "Berlin"]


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
    found = re.findall("Lyon|Porto|Berlin", context.memory_text.partition("<recalled>")[2])
    return [town for town, _ in groupby(found)]


@pytest.mark.parametrize("is_reflected", [False, True])
def test_a_recalled_message_with_an_old_fact_is_followed_by_the_current_one(
    open_memory, mover, is_reflected
):
    memory = mover
    say(memory, LYON, 1)
    say(memory, PORTO, 2, "second")
    say(memory, BERLIN, 3, "third")
    if is_reflected:
        memory.store.create_reflection_generation("ada", "Berlin", record(memory).version)
    assert recalled_towns(memory) == ["Lyon", "Porto", "Berlin"]
    copy_store(memory.store, (copy := open_memory(model=Editor())).store)
    assert recalled_towns(copy) == ["Lyon", "Porto", "Berlin"]
    memory.store.delete_thread("third")
    assert recalled_towns(memory) == ["Lyon", "Porto"]
    memory.notes.forget(memory.notes.search("Porto", resource_id="ada")[0].id, resource_id="ada")
    assert "Porto" not in recalled_towns(memory)


def test_a_note_that_shares_one_word_with_a_longer_one_does_not_repeat_it(open_memory):
    def model(request):
        repeat = {"earlier": 1, "later": 2, "relation": "repeats"}
        return (
            json.dumps({"pairs": [repeat]}) if request.purpose == "compare" else Editor()(request)
        )

    memory = open_memory(model=model)
    say(memory, "My sister Ines teaches violin at the conservatory in Lyon.", 1)
    say(memory, LYON, 2)
    assert [note.status for note in memory.notes.list("ada")] == ["current", "current"]
