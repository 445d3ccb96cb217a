"""Whose an imported conversation is, whether it is remembered, and what observing it will cost."""

import json
import zipfile

import pytest

from omstore import InvalidInputError, Memory, Options, count_tokens, import_history
from omstore.models.parts import count_message_tokens
from omstore.transfer import writer
from tests.support.data import data_path
from tests.support.histories import HISTORIES, as_lines
from tests.support.importing import node, stored


def open_webui(id, user, text):
    messages = [{"role": "user", "content": text}]
    return {"id": id, "user_id": user, "created_at": 1700000000, "chat": {"messages": messages}}


def claude(id, user, text, **fields):
    messages = [{"uuid": "m", "sender": "human", "text": text}]
    return {"uuid": id, "account": {"uuid": user}, "chat_messages": messages, **fields}


def chatgpt(*texts, **fields):
    nodes = {str(n): node(str(n - 1), "user", text, 1700000000 + n) for n, text in enumerate(texts)}
    return {"id": "c", "mapping": nodes, **fields}


def codex_header(**fields):
    return {"type": "session_meta", "payload": {"id": "c", **fields}}


def codex_turn(text):
    return {"type": "event_msg", "payload": {"type": "user_message", "message": text}}


def said_by(memory, user):
    return [message.text for thread in stored(memory, user) for message in thread]


def tokens_in(messages):
    return sum(count_message_tokens(message.parts) for message in messages)


def team(chat):
    return [chat("1", "ada", "Lyon"), chat("2", "ada", "Bees"), chat("3", "bo", "Oslo")]


@pytest.mark.parametrize("chat", [open_webui, claude])
@pytest.mark.parametrize("save", [list, as_lines, lambda chats: {"chats": chats}])
def test_several_users_are_refused_with_nothing_written(memory, load, chat, save, monkeypatch):
    monkeypatch.setattr(writer, "_BATCH_MESSAGES", 1)
    with pytest.raises(InvalidInputError, match="--by-user"):
        load(save(team(chat)))
    assert memory.threads().items == []


def test_users_in_several_files_are_refused_even_in_a_dry_run(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for chat in team(open_webui):
            archive.writestr(f"{chat['id']}.json", json.dumps([chat]))
    with pytest.raises(InvalidInputError, match="several users"):
        import_history(None, tmp_path / "all.zip")


def test_a_second_user_behind_another_format_is_still_kept_out(memory, load):
    (problem,) = load([chatgpt("Hello"), *team(open_webui)]).problems
    assert "--by-user" in problem.cause
    assert said_by(memory, "imported") == ["Hello", "Lyon", "Bees"]


@pytest.mark.parametrize("chat", [open_webui, claude])
def test_each_user_gets_a_resource_on_request(memory, load, chat):
    chats = [*team(chat), chat("4", "ada", "Tea"), chat("5", None, "Nobody's")]
    first, again = load(chats, by_user=True), load(chats, by_user=True)
    assert [said_by(memory, user) for user in ("ada", "bo", "imported")] == [
        ["Lyon", "Bees", "Tea"],
        ["Oslo"],
        ["Nobody's"],
    ]
    assert first.added == again.unchanged == {"thread": 5, "message": 5}


@pytest.mark.parametrize(("by_user", "resource"), [(True, "ada"), (False, "imported")])
def test_the_copy_of_a_shared_chat_is_no_user(memory, load, by_user, resource):
    chats = [open_webui("2", "shared-1", "Lyon"), open_webui("1", "ada", "Lyon")]
    assert load(chats, by_user=by_user).skipped == {"shared copies of chats": 1}
    assert [(it.id, it.resource_id) for it in memory.threads().items] == [("1", resource)]


SECRET = "I have epilepsy."


@pytest.mark.parametrize(
    "records",
    [
        [chatgpt(SECRET, is_do_not_remember=True)],
        [chatgpt(SECRET, is_do_not_remember="TRUE")],
        [chatgpt(SECRET, is_temporary_chat=True)],
        [chatgpt(SECRET, memory_scope="global_disabled")],
        [chatgpt(SECRET, is_do_not_remember=True), chatgpt(SECRET)],
        [claude("c", "ada", SECRET, is_temporary=True)],
        [codex_header(memory_mode="Disabled "), codex_turn(SECRET)],
        [codex_header(), codex_turn(SECRET), codex_header(memory_mode="disabled")],
    ],
)
def test_what_its_source_does_not_remember_is_a_private_thread(memory, load, records):
    for report in (load(as_lines(records)), load(as_lines(records))):
        assert (report.problems, report.private_threads, report.tokens_to_observe) == ([], 1, 0)
    memory.observe("imported", force=True)
    assert said_by(memory, "imported") == [SECRET]
    assert memory.notes.list("imported") == memory.recall("epilepsy", resource_id="imported") == []


@pytest.mark.parametrize("mark", [False, None, "false", 0])
def test_a_mark_that_is_off_hides_nothing(memory, load, mark):
    load(chatgpt(SECRET, is_do_not_remember=mark, memory_scope="global_enabled"))
    assert memory.recall("epilepsy", resource_id="imported")


def test_a_mark_on_a_thread_that_is_remembered_already_is_reported(memory, load):
    load(chatgpt("Hello"))
    (problem,) = load(chatgpt("Hello", SECRET, is_do_not_remember=True)).problems
    assert "Delete the thread" in problem.cause
    assert said_by(memory, "imported") == ["Hello"]


def test_the_tokens_reported_are_about_those_that_the_model_then_reads(tmp_path):
    picture = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    words = {"type": "text", "text": "I walked to the harbour and back. " * 40}
    turns = [{"role": "user", "content": [words, picture]}] * 20
    path = tmp_path / "chat.json"
    path.write_text(json.dumps([{"role": "system", "content": "Be brief. " * 2000}, *turns]))
    read = []

    def model(request):
        read.append(count_tokens(request.prompt))
        return "<notes></notes>"

    options = Options(background=False, generate_title=False)
    with Memory("memory://", model=model, options=options) as memory:
        dry, real, again = (import_history(it, path) for it in (None, memory, memory))
        memory.observe("imported", force=True)
    assert dry.tokens_to_observe == real.tokens_to_observe == pytest.approx(sum(read), rel=0.1)
    assert again.tokens_to_observe == 0


def test_only_the_new_end_of_a_history_counts(load, tmp_path):
    lines = HISTORIES["codex"]
    reports = [load(as_lines(lines[:end])) for end in range(1, len(lines) + 1)]
    whole = import_history(None, tmp_path / "file.json").tokens_to_observe
    assert sum(it.tokens_to_observe for it in reports) == whole > 0


def test_what_an_export_has_notes_on_does_not_count(load):
    with Memory("memory://", options=Options(background=False)) as source:
        source.thread("old", resource_id="ada").add("user", "I live in Lyon. " * 50)
        source.observe("ada", force=True)
        (private := source.thread("private", resource_id="ada")).create(remember=False)
        private.add("user", SECRET)
        new = [source.thread(it, resource_id=it).add("user", "I moved.") for it in ("ada", "bo")]
        export = as_lines(list(source.export()))
    assert load(export).tokens_to_observe == tokens_in(new)
    assert load(export).tokens_to_observe == 0


@pytest.mark.parametrize("scope", ["resource", "thread"])
def test_what_mastra_has_observed_counts_only_where_its_notes_go_unused(open_memory, scope):
    memory = open_memory(scope=scope)
    report = import_history(memory, data_path("mastra/mastra-sample.db"))
    chats = [memory.thread(it.id, resource_id=it.resource_id) for it in memory.threads().items]
    pending = [it for chat in chats for it in chat.messages() if it.seq > chat.observed_through()]
    # The Observer is not shown reasoning, so the report is a little lower.
    assert 0.85 * tokens_in(pending) <= report.tokens_to_observe <= tokens_in(pending)
