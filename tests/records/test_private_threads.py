import json
from datetime import UTC, datetime, timedelta

import pytest

from omstore import ConflictError, copy_store
from omstore.plugin import Kind
from omstore_conformance.samples import Compass
from tests.support.scripted import FactModel


class Listening(Compass):
    def __init__(self):
        super().__init__()
        self.heard = []

    def embed(self, text):
        self.heard.append(text)
        return super().embed(text)


@pytest.mark.parametrize("scope", ["resource", "thread", "organization"])
def test_a_word_said_only_in_a_private_thread_leaves_no_trace(open_memory, driver, scope):
    model, embedder = FactModel(), Listening()
    memory = open_memory(driver, model=model, embedder=embedder, generate_title=True, scope=scope)
    public = memory.thread("public", resource_id="ada")
    public.extend([{"role": "user", "content": "factlyon is east"}] * 130)
    private = memory.thread("private", resource_id="ada")
    private.create(remember=False)
    private.add("user", "factzebra is north")
    private.fork("fork").add("user", "factzebra again")
    private.context(query="factzebra")
    tools = memory.tools("ada", thread_id="fork", edit_notes=True)
    for name, arguments in {
        "remember": {"text": "factzebra"},
        "forget": {"id": "factzebra"},
        "update_working_memory": {"patch": {"a": "factzebra"}},
        "save_knowledge": {"key": "k", "value": "factzebra"},
    }.items():
        assert tools[name](arguments).startswith("Error: This conversation is private")
    tools["recall"]({"query": "factzebra"})
    prompts = [public.context()]
    memory.observe("ada", force=True)
    memory.run_pending()
    private.delete()  # The fork now holds the shared message.
    prompts.append(public.context(query="north"))

    assert "factzebra" not in str([each.to_openai() for each in prompts])
    assert [each.omitted for each in prompts] == [0, 0]
    assert "factzebra" not in str([model.requests, embedder.heard])
    assert not driver.holds("factzebra", *(kind for kind in Kind if kind is not Kind.MESSAGES))
    assert len(driver.rows(Kind.VECTORS)) == 130
    assert all("zebra" not in hit.text for hit in memory.recall("factzebra", resource_id="ada"))


def test_a_private_thread_reads_the_memory_and_keeps_all_its_own_history(memory, chat):
    chat.add("user", "I live in Lyon.")
    private = memory.thread("private", resource_id="ada")
    private.create(remember=False)
    private.extend({"role": "user", "content": f"Secret {n}"} for n in range(30))
    assert memory.stats("ada").pending_messages == 1
    memory.observe("ada", force=True)
    context = private.context()
    assert "Lyon" in context.observations and len(context.messages) == 30


def test_only_its_own_tools_open_a_private_message(memory):
    private = memory.thread("private", resource_id="ada")
    private.create(remember=False)
    private.add("user", "Secret. " * 5000)
    cut = private.context(max_tokens=500).messages[0].text
    reference = {"reference": cut[cut.index(" m1-") :][:20]}
    own = memory.tools("ada", thread_id="private")["read_messages"](reference)
    assert json.loads(own)["text"].startswith("Secret.")
    for thread in (None, "other"):
        assert memory.tools("ada", thread_id=thread)["read_messages"](reference).startswith("Error")


def test_a_thread_cannot_become_private_afterwards(memory, chat):
    chat.add("user", "Hello")
    with pytest.raises(ConflictError):
        chat.create(remember=False)
    with pytest.raises(ConflictError):
        memory.store.save_thread(chat.update().model_copy(update={"remember": False}))


@pytest.mark.parametrize("how", ["delete", "prune", "copy"])
@pytest.mark.parametrize("has_the_handle", [False, True])
def test_a_temporary_chat_that_is_deleted_in_use_stays_private(open_memory, how, has_the_handle):
    memory = open_memory()
    chat = memory.thread("temporary", resource_id="ada")
    chat.create(remember=False)
    chat.add("user", "A question.")
    if how == "prune":
        memory.prune(before=datetime.now(UTC) + timedelta(days=1))
    else:
        chat.delete()
    if how == "copy":
        copy_store(memory.store, (memory := open_memory()).store)
    remember = memory.tools("ada", thread_id="temporary", edit_notes=True)["remember"]
    assert "private" in remember({"text": "Has lupus"})
    if how == "copy" or not has_the_handle:
        chat = memory.thread("temporary", resource_id="ada")
    chat.add("user", "I have lupus.")
    memory.observe("ada", force=True)
    assert memory.notes.list("ada") == memory.recall("lupus", resource_id="ada") == []
    chat.delete()
    assert chat.create().remember
