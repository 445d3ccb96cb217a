"""A note on two messages stands in for the first, which a fork holds without the second."""

import json

import pytest

from omstore_conformance.scripted import numbered


def model(request):
    if request.purpose != "observe":
        return '{"pairs": []}' if request.purpose == "compare" else "Untitled"
    shown = numbered(request)
    notes = [{"text": "Keeps bees", "sources": [n]} for n in shown if "bees" in shown[n]]
    if any("Zanzibar" in text for text in shown.values()):
        notes.append({"text": "Sails to Zanzibar", "sources": list(shown)})
    return json.dumps({"notes": notes})


@pytest.mark.parametrize(
    "remove",
    [
        lambda chat: chat.forget(["2"]),
        lambda chat: chat.delete_messages(["2"]),
        lambda chat: chat.delete(),
    ],
    ids=["forgetting", "deleting", "deleting its thread"],
)
def test_what_the_fork_has_learnt_from_it_goes_with_the_second(open_memory, remove):
    memory = open_memory(model=model, scope="thread")
    chat = memory.thread("source", resource_id="ada")
    chat.add("user", "I keep bees, and I have a boat.", id="1")
    chat.add("user", "I will sail it to Zanzibar.", id="2")
    memory.observe("ada", force=True)
    fork = chat.fork("fork", at="1")
    bees = next(note for note in memory.notes.list("ada") if note.text == "Keeps bees")
    memory.notes.forget(bees.id, resource_id="ada")
    memory.observe("ada", force=True)
    assert "Zanzibar" in fork.context().observations

    remove(chat)
    memory.observe("ada", force=True)
    assert not [note for note in memory.notes.list("ada") if "Zanzibar" in note.text]
    assert "Zanzibar" not in str(fork.context(query="sailing").to_openai())
