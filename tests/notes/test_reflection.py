"""A reflection makes room in the prompt, and puts no fact out of reach."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from omstore import ModelError
from omstore_conformance.samples import Compass
from omstore_conformance.scripted import asks_for, echo_facts
from tests.support.scripted import Editor, FactModel, add_facts, facts, reachable, record

HOME = ["I live in Lyon, and have done for years.", "I have two cats at home with me."]
NUTS = ["I am allergic to peanuts.", "My son is allergic to peanuts, and has an EpiPen."]
RUNS = [f"I went for a run on {day}." for day in ("Monday", "Tuesday", "Friday")]
TRIFLES = [f"The weather in town {n} was quite unremarkable all week long." for n in range(8)]
MERGED, HABIT = "Lives in Lyon with two cats", "Often goes for a run"


@pytest.fixture
def reflected(open_memory):
    model = Editor(merges={MERGED: HOME}, archive=TRIFLES, patterns={HABIT: RUNS})
    memory = open_memory(model=model, reflect_at_tokens=150)
    for text in (*HOME, *NUTS, *RUNS, *TRIFLES):
        memory.thread(text, resource_id="ada").add("user", text, id=text)
    memory.observe("ada", force=True)
    return memory


def note(memory, text):
    (found,) = [each for each in memory.notes.list("ada") if each.text == text]
    return found


def statuses(memory):
    return {each.text: each.status for each in memory.notes.list("ada")}


def remembered(memory, query):
    return memory.thread("new", resource_id="ada").context(query=query).memory_text


def test_a_merged_note_and_a_pattern_lead_to_their_notes_and_messages(reflected):
    merged, habit = note(reflected, MERGED), note(reflected, HABIT)
    assert (merged.made_from, merged.sources) == ([note(reflected, it).id for it in HOME], HOME)
    assert (habit.kind, habit.sources, record(reflected).patterns) == ("pattern", RUNS, [HABIT])
    assert [statuses(reflected)[it] for it in (HOME[0], RUNS[0], TRIFLES[0])] == [
        "merged",
        "current",
        "archived",
    ]
    assert reflected.store.get_thread_by_id(HOME[0]).om.last_reflected_at


def test_a_reflection_tells_what_it_merged_and_dropped(reflected):
    newest, first = reflected.notes.reflection("ada"), reflected.notes.reflection("ada", 0)
    assert (newest.merged, newest.added, newest.is_newest) == ({MERGED: HOME}, [HABIT], True)
    assert newest.dropped == [
        it for it, status in statuses(reflected).items() if status == "archived"
    ]
    assert newest.dropped and 0 < newest.tokens_after < newest.tokens_before
    assert (len(first.notes), first.dropped, first.is_newest) == (15, [], False)
    assert reflected.notes.reflection("ada", 2) is reflected.notes.reflection("bob") is None


def test_forgetting_a_note_changes_no_other(reflected):
    before, generation = statuses(reflected), record(reflected).generation
    reflected.notes.forget(note(reflected, NUTS[0]).id, resource_id="ada")
    del before[NUTS[0]]
    assert (statuses(reflected), record(reflected).generation) == (before, generation)
    assert NUTS[0] not in str(reflected.store.get_observational_memory_history("ada"))


def test_a_forgotten_merge_does_not_return_after_a_deletion(reflected):
    reflected.notes.forget(note(reflected, MERGED).id, resource_id="ada")
    reflected.store.delete_thread(NUTS[0])
    reflected.store.clear_observational_memory("ada")
    reflected.observe("ada", force=True)
    assert "Lyon" not in remembered(reflected, "Lyon") + str(statuses(reflected))


@pytest.mark.parametrize("way", ["forget", "delete"])
def test_what_was_written_from_a_note_goes_with_it_and_the_others_return(reflected, way):
    for text in (HOME[0], RUNS[0]):
        if way == "forget":
            reflected.notes.forget(note(reflected, text).id, resource_id="ada")
        else:
            reflected.store.delete_thread(text)
    reflected.observe("ada")
    assert statuses(reflected).keys().isdisjoint([MERGED, HABIT, HOME[0], RUNS[0]])
    assert HOME[1] in record(reflected).active_observations


def test_the_correction_of_a_merged_note_holds_through_other_edits(reflected):
    reflected.notes.correct(note(reflected, MERGED).id, "Lives in Porto", resource_id="ada")
    reflected.notes.forget(note(reflected, NUTS[0]).id, resource_id="ada")
    text = remembered(reflected, "Lyon Porto")
    assert "Porto" in text and "Lyon" not in text


@pytest.mark.parametrize("embedder", [None, Compass()])
def test_an_archived_note_that_no_message_holds_is_found_in_every_way(open_memory, embedder):
    memory = open_memory(reflect_at_tokens=60, embedder=embedder)
    stated = memory.notes.add("Window faces east", resource_id="ada")
    for number in range(12):
        memory.notes.add(f"Owns boat {number} at Pier {number} up in Oslo", resource_id="ada")
    memory.observe("ada")
    query = "dawn" if embedder else "window"
    assert memory.notes.get(stated.id, resource_id="ada").status == "archived"
    assert memory.notes.search(query, resource_id="ada")[0].id == stated.id
    assert stated.text in remembered(memory, query) and stated.text not in remembered(memory, "")
    assert stated.text in memory.tools("ada")["recall"]({"query": query})


@pytest.mark.parametrize(
    "answer",
    [
        ModelError("The model is down."),
        "I'm sorry, but I can't help with that.",
        "<notes>\n! Short\n</notes>",
        {"merge": [], "archive": list(range(1, 31))},
        {"merge": [[1, 2, 3, 4, 5, 6, 7, 8]], "text": "Ok"},
        {"merge": [[1, 2]], "text": "I'm sorry, but I can't help with that."},
        {"merge": [[1, 2]], "text": "fact0 and fact1 " * 20},
        {"merge": [[1, 99], [2, 2], [0, 3], [True, 4]], "archive": [-1, "5"], "text": "Some"},
    ],
    ids=str,
)
def test_whatever_the_model_answers_the_notes_are_bounded_and_whole(open_memory, answer):
    def model(request):
        if request.purpose != "reflect":
            return echo_facts(request)
        if isinstance(answer, Exception):
            raise answer
        return answer if isinstance(answer, str) else json.dumps(answer)

    memory = open_memory(model=model, reflect_at_tokens=200)
    for start in range(0, 100, 10):
        add_facts(memory, range(start, start + 10))
        memory.observe("ada", force=True)
        assert record(memory).observation_token_count <= 200
    assert reachable(memory) == sorted(f"fact{n}" for n in range(100))


def test_a_merged_text_that_is_more_json_is_not_taken(open_memory):
    def model(request):
        answer = echo_facts(request)
        return json.dumps({"text": answer}) if asks_for(request, "text") else answer

    memory = open_memory(model=model, reflect_at_tokens=100)
    add_facts(memory, range(12))
    memory.observe("ada", force=True)
    assert memory.notes.reflection("ada").merged == {}


def test_a_note_that_two_edits_name_is_edited_once(open_memory):
    def model(request):
        plan = {"merge": [[1, 2], [2, 3]], "archive": [1]}
        return json.dumps(plan) if asks_for(request, "merge") else echo_facts(request)

    memory = open_memory(model=model, reflect_at_tokens=100)
    add_facts(memory, range(12))
    memory.observe("ada", force=True)
    assert list(memory.notes.reflection("ada").merged) == ["fact0 fact1"]
    assert reachable(memory) == sorted(f"fact{n}" for n in range(12))


def test_a_model_cannot_archive_an_important_note_while_trifles_stay(open_memory):
    model = Editor(archive=NUTS, priority="high")
    memory = open_memory(model=model, reflect_at_tokens=120)
    for texts, model.priority in ((NUTS, "high"), (TRIFLES, "low")):
        memory.thread("t", resource_id="ada").extend(
            {"role": "user", "content": it} for it in texts
        )
        memory.observe("ada", force=True)
    assert record(memory).generation and [statuses(memory)[it] for it in NUTS] == ["current"] * 2


def test_the_reflector_sees_no_instruction_no_pinned_note_and_no_secret(open_memory):
    key = "sk-" + "proj-" + "Zx81" * 10
    memory = open_memory(model=(model := FactModel()), reflect_at_tokens=100)
    memory.notes.add("Answer in factfrench", resource_id="ada", kind="instruction")
    memory.notes.add("Is factpinned", resource_id="ada", pinned=True)
    memory.notes.add(f"The factkey is {key}", resource_id="ada")
    add_facts(memory, range(12))
    memory.observe("ada", force=True)
    assert {"factkey", "factfrench", "factpinned"} & set(model.seen("reflect")) == {"factkey"}
    assert key not in str(model.requests)
    assert "factfrench" in facts(record(memory).active_observations)


def test_a_merge_is_dropped_if_one_of_its_notes_is_forgotten_meanwhile(open_memory, driver):
    def model(request):
        if asks_for(request, "text") and "fact0" in request.prompt:
            memory.notes.forget(memory.notes.list("ada")[0].id, resource_id="ada")
        return echo_facts(request)

    memory = open_memory(model=model, reflect_at_tokens=100)
    add_facts(memory, range(12))
    memory.observe("ada", force=True)
    assert reachable(memory) == sorted(f"fact{n}" for n in range(1, 12))


def test_a_picked_sentence_is_recalled_once_its_message_is_pruned(open_memory):
    memory = open_memory(reflect_at_tokens=60)
    for number in range(12):
        chat = memory.thread(f"t{number}", resource_id="ada")
        chat.add("user", f"I keep my boat{number} in Oslo.")
        memory.observe("ada", force=True)
    archived = next(it for it in memory.notes.list("ada") if it.status == "archived")
    query = archived.text.split()[4]
    assert "your note" not in remembered(memory, query) and query in remembered(memory, query)
    memory.prune(before=datetime.now(UTC) + timedelta(1), keep_notes=True)
    assert archived.text in remembered(memory, query).partition("<recalled>")[2]
