import inspect
import itertools
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime
from enum import IntEnum, StrEnum

import pytest

import omstore
from omstore import (
    ConfigError,
    ConflictError,
    InvalidInputError,
    Memory,
    MemoryStorage,
    Message,
    NotFoundError,
    ObservationalMemoryStorage,
    Options,
    UnavailableError,
)
from omstore.records.conversations.message_query import MessageQuery
from omstore.records.conversations.messages import message_id_key
from omstore.values.names import digest


def texts(messages):
    return "".join(message.text for message in messages)


def test_bounds_are_exclusive_and_the_limit_keeps_the_right_end(chat):
    day = [datetime(2024, 1, number + 1, tzinfo=UTC) for number in range(5)]
    _, b, _, _, e = (
        chat.add("user", text, created_at=at) for text, at in zip("abcde", day, strict=True)
    )
    assert texts(chat.messages(limit=2)) == "de"
    assert texts(chat.messages(after=b, limit=2)) == "cd"
    assert texts(chat.messages(after=day[0], before=e, limit=2)) == "cd"
    assert texts(chat.messages(before=day[2])) == "ab"
    assert chat.messages(after=e, before=b) == chat.messages(limit=0) == []


def test_pop_and_rewind_give_what_they_delete(chat):
    assert chat.pop() is None
    first, *_ = (chat.add("user", text) for text in "abcd")
    assert (chat.pop().text, texts(chat.rewind(first)), texts(chat.messages())) == ("d", "bc", "a")
    assert chat.extend([Message(role="user", text="e")], expected_seq=first.seq)
    with pytest.raises(NotFoundError):
        chat.rewind("no such id")


def test_threads_are_paged_latest_activity_first(memory):
    for resource, thread in ("a1", "a2", "b3", "a4", "a1"):
        memory.thread(thread, resource_id=resource).add("user", "x")

    def listed(**scope):
        pages = [memory.threads(limit=2, **scope)]
        while pages[-1].cursor:
            pages.append(memory.threads(limit=2, cursor=pages[-1].cursor, **scope))
        return ["".join(thread.id for thread in page.items) for page in pages]

    assert (listed(resource_id="a"), listed()) == (["14", "2"], ["14", "23"])


def test_marking_without_a_thread_looks_in_each(memory):
    for name in "ab":
        memory.thread(name, resource_id=name).add("user", "x", id=name)
    memory.store.mark_messages_as_buffering(["b", "unknown"])
    assert [memory.store.list_buffering_message_ids(name) for name in "ab"] == [[], ["b"]]


def test_views_share_connections_and_closing_one_closes_nothing(memory, chat):
    chat.add("user", "x")
    with memory.with_options(last_messages=1) as view, memory.tenant("acme") as other:
        assert (view.stats().messages, other.stats().messages) == (1, 0)
        assert (view.options.last_messages, view.options.background) == (1, False)
    assert memory.tenants() == ["acme", "default"]
    memory.close()
    with pytest.raises(UnavailableError, match="closed"):
        chat.messages()


def test_a_store_implements_both_protocols(memory):
    for protocol in (MemoryStorage, ObservationalMemoryStorage):
        for name in (name for name in vars(protocol) if not name.startswith("_")):
            own, declared = (
                inspect.signature(getattr(it, name)) for it in (omstore.Store, protocol)
            )
            assert list(own.parameters) == list(declared.parameters)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda memory, chat: memory.thread(5, resource_id="ada"),
        lambda memory, chat: memory.thread("t", resource_id=""),
        lambda memory, chat: chat.add(None, "x"),
        lambda memory, chat: chat.add("user", None),
        lambda memory, chat: chat.add("user", b"x"),
        lambda memory, chat: chat.add("user", "x", id=7),
        lambda memory, chat: chat.add("user", "x", name=7),
        lambda memory, chat: chat.add("user", "x", metadata=[1]),
        lambda memory, chat: chat.add("user", "x", metadata={"a": {1, 2}}),
        lambda memory, chat: chat.add("user", "x", created_at=datetime(2024, 1, 1)),
        lambda memory, chat: chat.add("user", "x", created_at="2024-01-01"),
        lambda memory, chat: chat.extend({"role": "user", "content": "x"}),
        lambda memory, chat: chat.messages(limit=-1),
        lambda memory, chat: chat.messages(before=2024),
        lambda memory, chat: chat.context(max_tokens=0),
        lambda memory, chat: chat.update(title=5),
        lambda memory, chat: memory.recall(None, resource_id="ada"),
        lambda memory, chat: memory.recall("x", resource_id="ada", where={"a": {"$near": 1}}),
        lambda memory, chat: memory.threads(cursor="nonsense"),
        lambda memory, chat: memory.erase(None),
        lambda memory, chat: memory.with_options(scope="galaxy"),
        lambda memory, chat: memory.store.delete_messages("id", thread_id="t"),
        lambda memory, chat: memory.store.list_messages(),
        lambda memory, chat: Options(observe_at_tokens=0),
        lambda memory, chat: Message(role=5),
        lambda memory, chat: Memory(5),
        lambda memory, chat: memory.kv.query(prefix=0),
        lambda memory, chat: omstore.count_tokens(None),
        lambda memory, chat: omstore.copy_store(memory.store, "memory://", tenant=""),
        lambda memory, chat: Memory("memory://", model=5),
    ],
)
def test_bad_input_gets_a_typed_error_and_writes_nothing(memory, chat, misuse):
    with pytest.raises(InvalidInputError):
        misuse(memory, chat)
    assert memory.resources().items == []


class TestConfiguration:
    @pytest.fixture(autouse=True)
    def project(self, tmp_path, monkeypatch):
        (tmp_path / "src").mkdir()
        monkeypatch.chdir(tmp_path / "src")
        monkeypatch.delenv("OMSTORE_URL", raising=False)

    def test_the_environment_comes_before_omstore_toml_before_pyproject(
        self, tmp_path, monkeypatch
    ):
        def opened():
            Memory().close()
            (path,) = tmp_path.glob("*.db")
            path.unlink()
            return path.name

        (tmp_path / "pyproject.toml").write_text('[tool.omstore]\nurl = "c.db"')
        assert opened() == "c.db"
        (tmp_path / "omstore.toml").write_text('url = "b.db"')
        assert opened() == "b.db"
        monkeypatch.setenv("OMSTORE_URL", str(tmp_path / "a.db"))
        assert opened() == "a.db"

    @pytest.mark.parametrize("content", [None, "url = ", "url = 5", 'uri = "a.db"'])
    def test_a_missing_or_wrong_configuration_is_explained(self, tmp_path, content):
        if content:
            (tmp_path / "omstore.toml").write_text(content)
        with pytest.raises(ConfigError, match=r"omstore\.toml"):
            Memory()

    def test_an_unknown_scheme_names_the_others_and_no_password(self):
        with pytest.raises(
            ConfigError, match=r"No plugin offers the store .oracle.*sqlite"
        ) as raised:
            Memory("oracle://user:hunter2@localhost/db")
        assert "hunter2" not in str(raised.value)


def test_a_chat_that_only_updated_its_thread_notices_an_erasure(memory, chat):
    chat.add("user", "hello")
    later = memory.thread("t", resource_id="ada")
    later.update(title="Hello")
    memory.erase("ada")
    with pytest.raises(ConflictError):
        later.add("user", "hello again")


@pytest.mark.parametrize("prefix", ["a", "a\ud7ff", "a\U0010ffff", "\U0010ffff"])
def test_a_prefix_selects_exactly_the_keys_that_start_with_it(open_memory, tmp_path, prefix):
    kv = open_memory(tmp_path / "memory.db").kv
    for key in (prefix, f"{prefix}\U0010ffff", "b", "A"):
        kv.set(key, 1)
    assert list(kv.query(prefix=prefix)) == [prefix, f"{prefix}\U0010ffff"]


@pytest.mark.parametrize("step", range(12))
def test_a_view_is_made_while_another_thread_first_uses_a_part(step):
    def trace(frame, event, argument):
        if frame.f_code.co_name == "_view" and next(steps, None) == step:
            memory.kv.set("key", "the default tenant's")
        return trace

    with Memory("memory://") as memory:
        steps, before = iter(range(step + 1)), sys.gettrace()
        sys.settrace(trace)
        try:
            other = memory.tenant("other")
        finally:
            sys.settrace(before)
        assert other.kv.get("key") is None


def test_no_background_work_starts_after_a_close_that_came_before_any_use(memory):
    closed = Memory(memory.store)
    closed.close()
    before = set(threading.enumerate())
    closed.thread("t", resource_id="ada").add("user", "I live in Lyon.")
    assert closed._runtime.background.threads.stopped
    assert set(threading.enumerate()) <= before


def test_text_is_stored_alike_with_and_without_metadata(chat):
    class Labelled(StrEnum):
        def __new__(cls, text, code):
            member = str.__new__(cls, text)
            member._value_ = code
            return member

        HELLO = "hello", 1
        ADA = "ada", 2

    for metadata in (None, {"a": 1}):
        assert chat.add("user", Labelled.HELLO, metadata=metadata).text == "hello"
        assert chat.add("user", "hello", name=Labelled.ADA, metadata=metadata).name == "ada"


def test_a_write_to_a_closed_store_is_not_in_doubt(tmp_path):
    with Memory(tmp_path / "m.db") as memory:
        chat = memory.thread("t", resource_id="ada")
        chat.add("user", "hello")
    with pytest.raises(UnavailableError, match="closed") as raised:
        chat.add("user", "again")
    assert not raised.value.outcome_unknown


def test_a_new_process_serialises_any_result_and_builds_no_schema_in_a_worker():
    program = """
import threading, pydantic, pydantic_core
from omstore import Memory, Options

builders, rebuild = set(), pydantic.BaseModel.model_rebuild.__func__

def note(cls, **arguments):
    builders.add(threading.current_thread().name)
    return rebuild(cls, **arguments)

pydantic.BaseModel.model_rebuild = classmethod(note)
calls = []
options = {"on_model_call": calls.append, "options": Options(observe_at_tokens=5)}
with Memory("memory://", model=lambda _: "- Lyon", **options) as m:
    message = m.thread("t", resource_id="ada").add("user", "I live in Lyon, and I like it.")
    assert b"Lyon" in pydantic_core.to_json([message, m.threads()])
assert calls and "omstore-worker" not in builders
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_a_limit_reaches_drivers_as_a_plain_integer():
    assert type(MessageQuery(IntEnum("Number", {"TWO": 2}).TWO)._page) is int


def test_opening_a_store_defines_no_model_and_yet_the_hints_resolve(tmp_path):
    script = (
        "import sys, typing, omstore; memory = omstore.Memory(sys.argv[1]); "
        "print('omstore.models.base' in sys.modules); "
        "print(typing.get_type_hints(memory.recall)['return'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.db"], text=True)
    assert printed.split() == ["False", "list[omstore.models.results.Hit]"]


def test_the_ids_of_later_messages_have_later_keys(monkeypatch):
    monkeypatch.setattr(time, "time_ns", itertools.count(10**18, 10**6).__next__)
    with Memory("memory://", options=Options(background=False)) as memory:
        chat = memory.thread("t", resource_id="r")
        added = [chat.add("user", "hello") for _ in range(20)]
        added += chat.extend([Message(role="user", text="hello") for _ in range(20)])
    keys = [message_id_key("thread", each.id) for each in added]
    assert keys == sorted(set(keys))


def test_an_id_that_is_the_hash_of_another_is_a_message_of_its_own():
    with Memory("memory://", options=Options(background=False)) as memory:
        chat = memory.thread("t", resource_id="r")
        for id in ("first", digest("first")):
            chat.add("user", id, id=id)
        assert [each.text for each in chat.messages()] == ["first", digest("first")]
