import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import chromadb
import pytest

from omstore import (
    ConfigError,
    Memory,
    UnsupportedError,
    Vector,
    open_vector_store,
)
from omstore_chroma.driver import ChromaDriver
from omstore_chroma.urls import parse
from tests.servers.processes import HOST
from tests.suite import VectorStoreSuite, check_failing_connections, use_once

on_server, embedded = pytest.mark.server("chroma"), pytest.mark.server("chroma-embedded")


@on_server
class TestChroma(VectorStoreSuite):
    pass


@embedded
class TestEmbeddedChroma(VectorStoreSuite):
    pass


@on_server
def test_a_namespace_that_another_client_made_again_is_found(server):
    name = uuid.uuid4().hex
    with open_vector_store(server.url) as first, open_vector_store(server.url) as second:
        first.create_namespace(name, 2)
        second.delete_namespace(name)
        second.create_namespace(name, 2)
        first.upsert(name, [Vector("a", [1, 0])])
        assert [it.id for it in second.search(name, [1, 0])] == ["a"]
        first.delete_namespace(name)


@on_server
def test_a_missing_database_is_a_config_error(server):
    with pytest.raises(ConfigError, match="absent"):
        use_once(ChromaDriver(f"{server.url}?database=absent"))


@on_server
@pytest.mark.timeout(20)
def test_a_connection_that_fails_is_a_typed_error():
    check_failing_connections(ChromaDriver, "chroma")


@on_server
def test_a_proxy_that_refuses_the_key_is_a_config_error():
    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401 if self.headers["Authorization"] == "Bearer hunter2" else 500)

    with HTTPServer((HOST, 0), Refuse) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        with pytest.raises(ConfigError, match="401"):
            use_once(ChromaDriver(f"chroma://:hunter2@{HOST}:{proxy.server_port}?tls=false"))


@on_server
def test_the_key_of_the_environment_goes_only_to_the_cloud(monkeypatch):
    monkeypatch.setenv("CHROMA_API_KEY", "k")
    assert parse("chroma://api.trychroma.com")[:2] == ("https://api.trychroma.com", "k")
    assert parse("chroma://localhost")[:2] == ("http://localhost:8000", "")
    for url in ("chroma://", "chroma:///", "chroma://./folder", "chroma://h?tsl=true"):
        with pytest.raises(ConfigError, match="looks like"):
            parse(url)


@embedded
def test_a_folder_is_shared_within_a_process_and_refused_to_another(tmp_path):
    url = f"chroma:///{tmp_path}"
    script = f"import omstore; print(omstore.open_vector_store({url!r}).search('n', [1, 0]))"

    with open_vector_store(url) as first:
        with open_vector_store(url) as second:
            second.create_namespace("n", 2)
            first.upsert("n", [Vector("kept", [1, 0])])
        rival = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert "Another process" in rival.stderr
    with open_vector_store(url) as store:
        assert [it.id for it in store.search("n", [1, 0])] == ["kept"]


@embedded
def test_points_that_the_graph_misses_are_found(tmp_path, monkeypatch):
    nothing = {"distances": [[]], "metadatas": [[]]}
    monkeypatch.setattr(chromadb.Collection, "query", lambda *arguments, **options: nothing)
    with open_vector_store(f"chroma:///{tmp_path}") as store:
        store.create_namespace("n", 2)
        store.upsert("n", [Vector(str(n), [1, n], {"odd": n % 2}) for n in range(9)])
        assert [it.id for it in store.search("n", [0, 1], limit=2, where={"odd": 1})] == ["7", "5"]


@embedded
def test_the_callers_client_is_used_and_left_open(tmp_path):
    client = chromadb.PersistentClient(tmp_path, chromadb.Settings(anonymized_telemetry=False))
    with open_vector_store("chroma://", client=client) as store:
        store.create_namespace("n", 2)
    assert client.count_collections() == 1
    client.close()


@embedded
def test_it_is_no_record_store(server):
    with pytest.raises(UnsupportedError, match="beside a record store"):
        Memory(server.url)
