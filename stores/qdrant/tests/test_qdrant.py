import pytest
from qdrant_client import QdrantClient

from omstore import ConfigError, NotFoundError, Vector, open_vector_store
from omstore_qdrant.driver import QdrantDriver
from omstore_qdrant.urls import parse
from tests.support.file_modes import check_private_folder
from tests.support.suite import VectorStoreSuite, check_failing_connections

pytestmark = pytest.mark.server("qdrant")


class TestQdrant(VectorStoreSuite):
    pass


def test_drivers_share_a_folder_and_another_client_excludes_them(tmp_path):
    url = f"qdrant:///{tmp_path}"
    with open_vector_store(url) as first:
        with open_vector_store(url) as second:
            second.create_namespace("n", 2)
        first.upsert("n", [Vector("kept", [1, 0])])
    other = QdrantClient(path=str(tmp_path))
    with open_vector_store(url) as store:
        with pytest.raises(ConfigError, match="Another client"):
            store.search("n", [1, 0])
        other.close()
        assert [it.id for it in store.search("n", [1, 0])] == ["kept"]


def test_a_scrub_leaves_no_byte_of_a_deleted_point(tmp_path):
    with open_vector_store(f"qdrant:///{tmp_path}") as store:
        store.create_namespace("n", 2)
        store.upsert("n", [Vector(user, [1, 0], {"user": user}) for user in ("alice", "robert")])
        store.delete("n", where={"user": "alice"})
        store._scrub("n")
        stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"robert" in stored and b"alice" not in stored


def test_the_callers_client_is_used_and_left_open():
    client = QdrantClient(":memory:")
    with open_vector_store("qdrant://", client=client) as store:
        store.create_namespace("n", 2)
        assert client.delete_collection(client.get_collections().collections[0].name)
        with pytest.raises(NotFoundError):
            store.upsert("n", [Vector("a", [1, 0])])
    assert not client.collection_exists("other")


@pytest.mark.timeout(20)
@pytest.mark.filterwarnings("ignore:Api key is used with an insecure connection")
def test_a_connection_that_fails_is_a_typed_error():
    check_failing_connections(QdrantDriver, "qdrant")


def test_the_key_of_the_environment_goes_only_to_the_cloud(monkeypatch):
    monkeypatch.setenv("QDRANT_API_KEY", "k")
    assert parse("qdrant://a.cloud.qdrant.io")[:2] == ("https://a.cloud.qdrant.io:6333", "k")
    assert parse("qdrant://localhost")[:2] == ("http://localhost:6333", "")
    for url in ("qdrant://", "qdrant:///", "qdrant://./folder", "qdrant://h?tsl=true"):
        with pytest.raises(ConfigError, match="looks like"):
            parse(url)


def test_a_new_folder_is_its_owners_alone(tmp_path):
    check_private_folder("qdrant", tmp_path)
