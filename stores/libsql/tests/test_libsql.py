import json
import os
import threading
from contextlib import closing

import httpx
import pytest

from omstore import ConfigError, Memory, UnavailableError, open_store
from omstore.plugin import Commit, Keys, Kind, Partition, Span
from omstore_libsql.driver import open_driver
from omstore_libsql.remote import RemoteDriver
from tests.support.file_modes import check_private_database
from tests.support.suite import QUIET, RecordStoreSuite, check_failing_connections, scratch_memory

on_libsql, on_turso = pytest.mark.server("libsql"), pytest.mark.server("turso")


@on_libsql
class TestLibsql(RecordStoreSuite):
    pass


@on_turso
class TestTurso(RecordStoreSuite):
    pass


def answering(reply):
    return httpx.Client(transport=httpx.MockTransport(reply))


@on_libsql
def test_an_erasure_leaves_nothing_in_the_files(tmp_path):
    def stored():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    with Memory(f"libsql:///{tmp_path}/memory.db", options=QUIET) as memory:
        memory.thread("t", resource_id="r").add("user", "I live in Oslo")
        assert b"Oslo" in stored()
        assert memory.erase("r").complete
        assert b"Oslo" not in stored()


@on_libsql
def test_a_file_is_durable_and_may_be_named_by_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TURSO_DATABASE_URL", f"file:{tmp_path}/memory.db")
    open_store("turso://").close()
    with closing(open_driver(f"libsql:///{tmp_path}/memory.db")) as driver:
        assert driver.tenants() == ["default"]
        assert [finding.ok for finding in driver.diagnose()] == [True]


@on_libsql
def test_a_file_that_cannot_be_used_is_a_config_error(tmp_path):
    (tmp_path / "notes.txt").write_text("no database " * 100)
    for name, remedy in (("notes.txt", "another path"), ("missing/memory.db", "folder exists")):
        with pytest.raises(ConfigError, match=remedy):
            open_store(f"libsql:///{tmp_path}/{name}")


@on_libsql
def test_waiting_for_a_lock_lets_its_holder_run(tmp_path):
    url, partition = f"libsql:///{tmp_path}/memory.db", Partition("default", "p")
    with closing(open_driver(url)) as holder, closing(open_driver(url)) as waiter:
        holder.setup("default")
        with holder.exclusive(partition):
            thread = threading.Thread(target=waiter.setup, args=["other"])
            thread.start()
            thread.join(0.2)
        thread.join()
        assert sorted(holder.tenants()) == ["default", "other"]


@on_turso
def test_an_append_is_two_requests_through_the_callers_client(server):
    requests = []
    with httpx.Client(event_hooks={"request": [requests.append]}) as client:
        with open_store(server.url, client=client) as store:
            chat = Memory(store, options=QUIET).thread("t", resource_id="r")
            chat.add("user", "first")
            requests.clear()
            chat.add("user", "second")
        assert len(requests) == 2
        assert not client.is_closed


def limiting_replies(client, size, on_refusal=lambda: None):
    """As a libSQL server does, and Turso's local one does not."""

    def reply(request):
        if len((answer := client.send(request)).content) <= size:
            return answer
        on_refusal()
        error = {"code": "RESPONSE_TOO_LARGE", "message": "Response is too large"}
        return httpx.Response(200, json={"results": [{"type": "error", "error": error}]})

    return answering(reply)


@on_turso
def test_a_thread_over_the_reply_limit_is_read_exported_and_erased(server):
    texts = [f"{number} é " * 2000 for number in range(12)]
    with (
        httpx.Client() as client,
        open_store(server.url, client=limiting_replies(client, 50_000)) as store,
        scratch_memory(store, options=QUIET) as memory,
    ):
        chat = memory.thread("t", resource_id="r")
        chat.extend([{"role": "user", "content": text} for text in texts])
        assert [message.text for message in chat.messages()] == texts
        assert sum(record["type"] == "message" for record in memory.export()) == len(texts)
        assert memory.erase("r").complete


@on_turso
def test_a_reply_that_is_refused_because_of_others_in_flight_is_asked_for_again(server):
    def reply(request):
        return (crowded if next(refusals, False) else client).send(request)

    refusals = iter(())
    with (
        httpx.Client() as client,
        open_store(server.url, client=answering(reply)) as store,
        scratch_memory(store, options=QUIET) as memory,
    ):
        crowded = limiting_replies(client, 0)
        memory.kv.set("key", "value")
        refusals = iter([True] * 4)
        assert memory.kv.get("key") == "value"


@on_turso
def test_a_read_of_several_requests_never_mixes_two_states(server):
    here, large = Partition("default", "torn"), "1" * 3000
    with httpx.Client() as client, closing(RemoteDriver(server.url)) as writer:

        def write(keys, body):
            writes = {(Kind.KV, key): body for key in keys}
            assert writer.commit(here, Commit({}, writes, os.urandom(8).hex()))

        def read(meanwhile):
            reader = RemoteDriver(server.url, limiting_replies(client, 5000, meanwhile))
            return [row.body for row in reader.read(here, [Span(Kind.KV)])[0]]

        writer.setup("default")
        write("ab", large)
        # A counter that keeps changing must not starve the reader.
        assert read(lambda: write("c", "2")) == [large, large, "2"]
        with pytest.raises(UnavailableError, match="changed"):
            read(lambda: write("ab", large))


@on_turso
def test_keys_are_found_through_the_whole_index(server):
    with closing(RemoteDriver(server.url)) as driver:
        driver.setup("default")
        pairs = (Kind.MESSAGES, "'default'", "'p'", "json_each('[]')")
        for sql, parameters in (
            driver.select(Partition("default", "p"), [Keys(Kind.MESSAGES, ["a", "b"])]),
            (driver.deleting(*pairs), ()),
        ):
            assert "key=?" in str(driver.fetch(f"EXPLAIN QUERY PLAN {sql}", parameters))


def test_a_stream_is_closed_and_a_token_goes_only_to_its_own_host(monkeypatch):
    monkeypatch.setenv("TURSO_DATABASE_URL", "libsql://a.example")
    monkeypatch.setenv("TURSO_AUTH_TOKEN", "inherited")
    seen = []

    def reply(request):
        assert json.loads(request.content)["requests"][-1] == {"type": "close"}
        seen.append((str(request.url), request.headers.get("Authorization")))
        result = {"type": "ok", "response": {"result": {"rows": []}}}
        return httpx.Response(200, json={"results": [result]})

    for url in ("libsql://a.example", "libsql://b.example", "turso://b.example?authToken=given"):
        open_driver(url, client=answering(reply)).tenants()
    assert seen == [
        ("https://a.example/v2/pipeline", "Bearer inherited"),
        ("https://b.example/v2/pipeline", None),
        ("https://b.example/v2/pipeline", "Bearer given"),
    ]


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (401, {"error": "hunter2 is no JWT"}),
        (200, {"results": [{"type": "error", "error": {"code": "BLOCKED", "message": "no"}}]}),
    ],
)
def test_a_wrong_or_read_only_token_is_a_config_error(status, body):
    client = answering(lambda _: httpx.Response(status, json=body))
    with pytest.raises(ConfigError, match="TURSO_AUTH_TOKEN") as raised:
        open_store("libsql://a.example?authToken=hunter2", client=client)
    assert "hunter2" not in str(raised.value)


@pytest.mark.timeout(20)
def test_a_connection_that_fails_is_a_typed_error():
    check_failing_connections(open_driver, "turso")


@on_libsql
def test_a_new_file_is_its_owners_alone(tmp_path):
    check_private_database("libsql", tmp_path)


@on_libsql
def test_two_engines_cannot_have_one_file_open_in_a_process(tmp_path):
    path = tmp_path / "m.db"
    with Memory(path), Memory(path), pytest.raises(ConfigError, match="another copy of SQLite"):
        Memory(f"libsql:///{path}")
    Memory(f"libsql:///{path}").close()
