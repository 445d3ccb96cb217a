import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import chromadb
import httpx
import pytest

from omstore import (
    ConfigError,
    LimitError,
    Memory,
    UnsupportedError,
    Vector,
    open_vector_store,
)
from omstore_chroma.driver import ChromaDriver
from omstore_chroma.urls import parse
from tests.support.file_modes import check_private_folder
from tests.support.servers.json_api import json_api
from tests.support.servers.processes import HOST
from tests.support.suite import VectorStoreSuite, check_failing_connections, use_once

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


class Cloud:
    """Stands before a real server, with the Cloud's limit on writes and its replies."""

    def __init__(self, client):
        self.client, self.writers = client, threading.Semaphore(10)
        self.refusals, self.refused = [], 0

    def answer(self, method, path, headers, body):
        if not path.endswith("/upsert"):
            return self.forward(method, path, body)
        if self.refusals:
            status, message = self.refusals.pop()
            return status, {"error": "ChromaError", "message": message}
        if not self.writers.acquire(blocking=False):
            self.refused += 1
            return 429, {"error": "ChromaError", "message": "Too many requests"}
        try:
            return self.forward(method, path, body)
        finally:
            self.writers.release()

    def forward(self, method, path, body):
        reply = self.client.request(method, path, content=body)
        return reply.status_code, reply.json()


@pytest.fixture
def cloud(server):
    json_only = {"Content-Type": "application/json"}
    with httpx.Client(base_url=parse(server.url).origin, headers=json_only, timeout=60) as client:
        cloud = Cloud(client)
        with json_api(cloud.answer) as cloud.port:
            yield cloud


@on_server
def test_many_writers_stay_within_the_clouds_limit(cloud):
    name = uuid.uuid4().hex
    with open_vector_store(f"chroma://{HOST}:{cloud.port}") as store, ThreadPoolExecutor(64) as it:
        store.create_namespace(name, 2)
        list(it.map(lambda n: store.upsert(name, [Vector(str(n), [1, n])]), range(128)))
        assert (len(store.search(name, [1, 0], limit=200)), cloud.refused) == (128, 0)


@on_server
@pytest.mark.parametrize("with_client", [False, True])
def test_a_rate_limit_is_retried_and_a_quota_is_not(cloud, with_client):
    settings, name = chromadb.Settings(anonymized_telemetry=False), uuid.uuid4().hex
    client = chromadb.HttpClient(HOST, cloud.port, settings=settings) if with_client else None
    with open_vector_store(f"chroma://{HOST}:{cloud.port}", client=client) as store:
        store.create_namespace(name, 2)
        cloud.refusals = [(429, "Too many requests")] * 2
        store.upsert(name, [Vector("a", [1, 0])])
        cloud.refusals = [(422, "Quota exceeded: 'Number of records' exceeded quota limit")]
        with pytest.raises(LimitError, match="quota"):
            store.upsert(name, [Vector("b", [1, 0])])
        assert [hit.id for hit in store.search(name, [1, 0])] == ["a"]


@on_server
def test_the_tenant_and_database_of_the_environment_are_for_the_cloud(monkeypatch):
    monkeypatch.setenv("CHROMA_TENANT", "t")
    monkeypatch.setenv("CHROMA_DATABASE", "d")
    assert parse("chroma://api.trychroma.com")[2:4] == ("t", "d")
    assert parse("chroma://api.trychroma.com?database=own")[2:4] == ("t", "own")
    assert parse("chroma://localhost")[2:4] == (None, None)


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


@embedded
def test_a_new_folder_is_its_owners_alone(tmp_path):
    check_private_folder("chroma", tmp_path)
