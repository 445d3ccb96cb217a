import inspect
import subprocess
import sys

import lancedb
import pytest

from omstore import ConfigError, Vector, open_vector_store
from omstore.vectors.store import driver_namespace
from tests.formats import vectors
from tests.support.file_modes import check_private_folder
from tests.support.suite import VectorStoreSuite

pytestmark = pytest.mark.server("lance")


def write(url, name):
    with open_vector_store(url) as store:
        for n in range(10):
            store.upsert("n", [(f"all/{n}", [1, n]), (f"{name}/{n}", [n, 1])])
            store._scrub("n")
            assert len(store.search("n", [1, 0], limit=99)) >= 2 * (n + 1)


class TestLance(VectorStoreSuite):
    pass


@pytest.mark.parametrize("fixture", vectors.FIXTURES, ids=lambda path: path.parent.name)
def test_the_vectors_of_each_format_are_found(fixture, tmp_path):
    vectors.check(fixture, tmp_path)


def test_processes_that_write_search_and_scrub_lose_and_double_nothing(tmp_path):
    url = f"lance:///{tmp_path}"
    with open_vector_store(url) as store:
        store.create_namespace("n", 2)
        assert store.search("n", [1, 0]) == []
        script = (
            f"import lancedb; from omstore import open_vector_store\n{inspect.getsource(write)}\n"
            f"print('ready', flush=True); write({url!r}, 'a')"
        )
        with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as rival:
            rival.stdout.readline()
            write(url, "b")
        assert rival.returncode == 0
        assert len(store.search("n", [1, 0], limit=99)) == 30
    assert lancedb.connect(tmp_path).open_table(driver_namespace("n")).count_rows() == 30


def test_a_scrub_leaves_no_byte_of_a_deleted_point(tmp_path):
    def stored():
        return b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    with open_vector_store(f"lance:///{tmp_path}") as store:
        store.create_namespace("n", 2)
        others = [Vector(str(n), [1, n]) for n in range(20)]
        store.upsert("n", [*others, Vector("alice", [1, 0], {"user": 1})])
        store.delete("n", where={"user": 1})
        assert b"alice" in stored()
        store._scrub("n")
        assert b"alice" not in stored()
        assert len(store.search("n", [1, 0], limit=99)) == 20


def test_small_writes_are_compacted(tmp_path):
    with open_vector_store(f"lance:///{tmp_path}") as store:
        store.create_namespace("n", 2)
        for n in range(40):
            store.upsert("n", [Vector(str(n), [1, n])])
    stats = lancedb.connect(tmp_path).open_table(driver_namespace("n")).stats()
    assert stats["num_rows"] == 40 and stats["fragment_stats"]["num_fragments"] < 20


def test_the_callers_connection_is_used(tmp_path):
    client = lancedb.connect(tmp_path)
    with open_vector_store("lance://", client=client) as store:
        store.create_namespace("n", 2)
        store.upsert("n", [Vector("a", [1, 0])])
    assert client.open_table(driver_namespace("n")).count_rows() == 1


def test_a_bad_url_or_folder_is_a_config_error(tmp_path):
    with pytest.raises(ConfigError, match="looks like"):
        open_vector_store("lance://folder")
    (tmp_path / "file").touch()
    store = open_vector_store(f"lance:///{tmp_path}/file")
    with store, pytest.raises(ConfigError, match="cannot use the folder"):
        store.create_namespace("n", 2)


def test_a_new_folder_is_its_owners_alone(tmp_path):
    check_private_folder("lance", tmp_path)
