"""What was deleted stays gone when the same file is imported again."""

import json
from datetime import UTC, datetime

import pytest

from omstore import import_history


@pytest.fixture
def load(memory, tmp_path):
    def load(*texts):
        messages = [
            {"uuid": text, "sender": "human", "text": text, "created_at": f"202{year}-01-01T00:00Z"}
            for year, text in enumerate(texts)
        ]
        export = [{"uuid": "t", "name": "On lupus", "chat_messages": messages}]
        (path := tmp_path / "conversations.json").write_text(json.dumps(export))
        return import_history(memory, path, resource_id="ada")

    return load


def texts(chat):
    return [each.text for each in chat.messages()]


@pytest.mark.parametrize(
    ("delete", "left"),
    [
        (lambda memory, chat: chat.delete_messages(["lupus"]), ["bees"]),
        (lambda memory, chat: chat.pop(), ["lupus"]),
        (lambda memory, chat: chat.delete(), []),
        (lambda memory, chat: memory.prune(before=datetime(2020, 6, 1, tzinfo=UTC)), ["bees"]),
    ],
)
def test_deleted_messages_are_skipped_and_new_ones_added(memory, chat, load, delete, left):
    load("lupus", "bees")
    delete(memory, chat)
    report = load("lupus", "bees")
    assert texts(chat) == left and report.added == {} and not report.problems
    assert report.skipped == {"messages that were deleted here": 2 - len(left)}
    assert len(memory.threads(resource_id="ada").items) == bool(left)
    load("lupus", "bees", "oboe")
    assert texts(chat) == [*left, "oboe"]


def test_a_deleted_threads_title_stays_gone(memory, chat, load):
    load("lupus")
    chat.delete()
    load("lupus", "bees")
    assert "lupus" not in json.dumps(list(memory.export("ada")))


def test_a_forgotten_note_stays_forgotten(memory, load):
    load("I have lupus.")
    memory.observe("ada", force=True)
    memory.notes.forget(memory.notes.list("ada")[0].id, resource_id="ada")
    load("I have lupus.")
    memory.observe("ada", force=True)
    assert memory.notes.list("ada") == memory.recall("lupus", resource_id="ada") == []


def test_an_erasure_ends_it(memory, chat, load):
    load("lupus")
    chat.delete()
    memory.erase("ada")
    assert load("lupus").added == {"thread": 1, "message": 1}
