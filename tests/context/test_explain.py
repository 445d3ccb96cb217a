import pytest

from omstore import Context, InvalidInputError
from tests.support.conversations import call, result, said
from tests.support.scripted import FactModel


def test_it_names_each_note_that_does_not_fit(open_memory):
    memory = open_memory(model=FactModel())
    memory.thread("old", resource_id="ada").extend([said("user", f"fact{n}") for n in range(129)])
    memory.observe("ada", force=True)
    context = memory.thread("new", resource_id="ada").context(max_tokens=600)
    explanation = context.explain()
    notes = [entry for entry in explanation.entries if entry.kind == "note"]
    lines = [line[2:] for line in context.observations.splitlines() if not line.startswith("#")]
    assert [note.text for note in notes if note.status == "shown"] == lines
    assert 0 < len(lines) < len(notes) == 129
    assert f"{129 - len(lines)} of 129 notes are left out" in str(explanation)


def test_it_gives_hits_their_source_and_score_and_the_sections_add_up(open_memory):
    memory = open_memory(model=lambda _: "NONE", recall_tokens=200)
    old = memory.thread("old", resource_id="ada")
    old.extend([said("user", f"The code of door {n} is {n * 4711}.") for n in range(30)])
    memory.observe("ada", force=True)
    memory.working.set("ada", "Prefers tea")
    chat = memory.thread("new", resource_id="ada")
    chat.add("user", "Which code?")
    context = chat.context(system="Be brief.", query="door code")
    entries = context.explain().entries
    hits = [entry for entry in entries if entry.kind == "hit"]
    assert {hit.status for hit in hits} == {"shown", "left out"}
    assert all(hit.score > 0 and hit.source.startswith("old m") for hit in hits)
    assert all((hit.text in context.memory_text) == (hit.status == "shown") for hit in hits)
    assert sum(entry.tokens for entry in entries if entry.kind == "section") == context.tokens


def test_it_says_why_a_message_is_cut_or_missing(chat):
    chat.extend([said("user", "Go"), call(), result(content="word " * 900), call("open")])
    messages = [it for it in chat.context(max_tokens=300).explain().entries if it.kind == "message"]
    assert [each.status for each in messages] == ["shown", "shown", "cut", "left out"]
    assert "without its result" in messages[-1].reason


def test_a_context_that_was_not_built_has_no_explanation():
    with pytest.raises(InvalidInputError):
        Context(messages=[]).explain()


def test_a_preview_makes_nothing_due(memory, chat):
    chat.extend([said("user", "I own a cat.")] * 100)
    assert chat.preview_context(max_tokens=100).omitted
    memory.run_pending()
    assert memory.stats().pending_messages == 100
