import itertools
import json
import multiprocessing
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from omstore import (
    ConfigError,
    ConflictError,
    Memory,
    Message,
    Options,
    UnsupportedError,
    open_store,
)
from omstore.drivers.sqlite.appending import Appender
from omstore.drivers.sqlite.driver import SqliteDriver
from tests.support.file_modes import check_private_database
from tests.support.scripted import FactModel
from tests.support.suite import check_first_migration, check_native_append
from tests.support.systems import posix_only

pytestmark = pytest.mark.server("sqlite")

OPTIONS = Options(observe_at_tokens=40, lease_seconds=1, background=False, generate_title=False)


def add_and_observe(path, number, together, first_death):
    def model(request):
        with first_death.get_lock():
            dies, first_death.value = not first_death.value, first_death.value or number + 1
        if dies:
            os.kill(os.getpid(), signal.SIGKILL)
        return FactModel()(request)

    together.wait()
    with Memory(path, model=model, options=OPTIONS) as memory:
        chat = memory.thread(f"t{number % 3}", resource_id="ada")
        for count in range(25):
            chat.add("user", f"fact{number}_{count}")
            memory.observe("ada")


@posix_only
def test_eight_processes_lose_and_repeat_nothing_when_one_is_killed_mid_observation(tmp_path):
    context, path = multiprocessing.get_context("fork"), tmp_path / "m.db"
    shared = context.Barrier(8), context.Value("i", 0)
    workers = [context.Process(target=add_and_observe, args=(path, n, *shared)) for n in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert sorted(worker.exitcode for worker in workers) == [-signal.SIGKILL, *[0] * 7]
    with Memory(path, model=FactModel(), options=OPTIONS) as memory:
        assert memory.stats().pending_tokens < 40  # The survivors resumed the work.
        memory.observe("ada", force=True)
        stored = Counter(each.text for each in memory.store.list_messages(resource_id="ada"))
        notes = memory.store.get_observational_memory("ada").active_observations
    survivors = [number for number in range(8) if number + 1 != shared[1].value]
    assert {f"fact{n}_{count}" for n in survivors for count in range(25)} < stored.keys()
    assert Counter(re.findall(r"fact\w+", notes)) == stored
    assert set(stored.values()) == {1}


def test_the_file_is_durable_and_can_be_queried(tmp_path):
    with Memory(tmp_path / "m.db") as memory, closing(sqlite3.connect(tmp_path / "m.db")) as other:
        memory.thread("t", resource_id="ada").add("user", "hello")
        assert memory.store._tenant.connection.driver.fetch("PRAGMA synchronous", ()) == [(2,)]
        assert other.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        query = "SELECT json_extract(body, '$.parts[0].text') FROM messages"
        assert other.execute(query).fetchall() == [("hello",)]


def test_no_byte_of_an_erased_resource_stays_in_the_files(tmp_path):
    with Memory(tmp_path / "m.db") as memory:
        memory.thread("zebra-thread", resource_id="zebra-keeper").add("user", "I own a zebra.")
        memory.observe("zebra-keeper", force=True)
        assert memory.erase("zebra-keeper").complete
        assert not any(b"zebra" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("Dear diary, " * 100)
    with pytest.raises(ConfigError, match="no SQLite database"):
        Memory(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("Dear diary, " * 100, [path])


def test_another_programs_tables_are_left_alone(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "app.db")) as app:
        app.execute("CREATE TABLE messages (id)")
    before = path.read_bytes()
    with pytest.raises(ConfigError, match="messages"):
        Memory(path)
    assert path.read_bytes() == before


def test_a_missing_folder_is_explained(tmp_path):
    with pytest.raises(ConfigError, match="folder exists"):
        Memory(tmp_path / "nowhere" / "m.db")


@posix_only
def test_a_read_only_folder_is_explained(tmp_path):
    # Root may write anywhere, so the child gives that up once it has imported all it needs.
    program = (
        "import os, omstore; omstore.Memory('warm.db').close(); os.chmod('.', 0o555);"
        "os.geteuid() or os.seteuid(65534); omstore.Memory('m.db')"
    )
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    tmp_path.chmod(0o755)
    assert re.search(rb"ConfigError: .*may be written", result.stderr)
    assert not (tmp_path / "m.db").exists()


def test_a_newer_schema_is_refused(tmp_path):
    open_store(path := tmp_path / "m.db").close()
    with closing(sqlite3.connect(path)) as other, other:
        other.execute("INSERT INTO omstore_schema VALUES (99)")
    with pytest.raises(UnsupportedError, match="99"):
        open_store(path)


def test_a_later_migration_runs_once_and_keeps_the_data(tmp_path):
    from omstore.drivers.sqlite.driver import SqliteDriver

    class Later(SqliteDriver):
        def migrations(self, tenant):
            return [*super().migrations(tenant), ["ALTER TABLE messages ADD COLUMN extra"]]

    with Memory(path := tmp_path / "m.db") as memory:
        memory.thread("t", resource_id="ada").add("user", "hello")
    for _ in range(2):
        with open_store(lambda: Later(str(path))) as store:
            assert store.list_messages(thread_id="t")[0].text == "hello"
            assert store._tenant.connection.driver.fetch("SELECT extra FROM messages", ()) == [
                (None,)
            ]


def test_a_native_append_writes_the_rows_that_core_would(tmp_path):
    check_native_append(SqliteDriver, str(tmp_path / "memory.db"))


@pytest.mark.timeout(60)
@pytest.mark.parametrize("fails", [False, True])
def test_appends_that_wait_share_a_commit_and_each_applies_once(tmp_path, monkeypatch, fails):
    driver, sizes, append_all = SqliteDriver(str(tmp_path / "m.db")), [], Appender.append_all

    def watched(self, connection, appends):
        sizes.append(len(appends))
        results = append_all(self, connection, appends)
        if fails:
            raise sqlite3.OperationalError("The reply was lost.")
        return results

    with Memory(lambda: driver, options=OPTIONS) as memory, ThreadPoolExecutor(4) as threads:
        chats = [memory.thread(name, resource_id=name) for name in "abcd"]
        for chat in chats:
            chat.add("user", "one", id="1")
        monkeypatch.setattr(Appender, "append_all", watched)
        one, two = Message(role="user", text="one", id="1"), Message(role="user", text="two")
        clash = Message(role="user", text="other", id="1")
        calls = [[two], [two, Message(role="user", text="three")], [one], [two, clash]]
        with driver._writing:
            futures = list(map(threads.submit, (chat.extend for chat in chats), calls))
            while len(getattr(driver._appends._open, "requests", ())) < 4:
                time.sleep(0.01)
        assert [[it.seq for it in each.result()] for each in futures[:3]] == [[2], [2, 3], [1]]
        assert isinstance(futures[3].exception(), ConflictError)
        assert sizes == [4]
        assert [len(chat.messages()) for chat in chats] == [2, 3, 1, 1]


def interrupted_at(step, action):
    """Whether `action` got as far as its `step`-th entry into a function of the driver."""

    def trace(frame, event, argument):
        if "drivers/sqlite" in frame.f_code.co_filename and next(steps) == step:
            raise KeyboardInterrupt  # Python runs signal handlers as it enters a function.

    steps, before = itertools.count(), sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    assert next(steps) <= step, "The interruption was swallowed."
    return False


@pytest.mark.timeout(60)
@pytest.mark.parametrize("use", ["add", "extend", "messages", "update"])
@posix_only
def test_ctrl_c_reaches_the_caller_and_blocks_no_later_write_or_fork(tmp_path, use):
    with Memory(tmp_path / "m.db", options=OPTIONS) as memory:
        chat = memory.thread("t", resource_id="ada")
        chat.add("user", "hello")
        action = {
            "add": lambda: chat.add("user", "one"),
            "extend": lambda: chat.extend([{"role": "user", "content": "two"}] * 2),
            "messages": lambda: chat.messages(limit=1),
            "update": lambda: chat.update(title="Title"),
        }[use]
        step = 0
        while interrupted_at(step, action):
            step += 1
        child = multiprocessing.get_context("fork").Process(target=chat.add, args=("user", "end"))
        child.start()
        child.join()
        assert step > 2
        assert chat.messages()[-1].text == "end"
        assert [each.seq for each in chat.messages()] == list(range(1, len(chat.messages()) + 1))


def test_the_first_migration_is_as_released(tmp_path):
    check_first_migration(SqliteDriver(str(tmp_path / "memory.db")), "sqlite")


@posix_only
def test_a_new_file_is_its_owners_alone(tmp_path):
    check_private_database("sqlite", tmp_path)


IN_LITTLE_MEMORY = """
import sqlite3, sys
from omstore.cli import main
from omstore.drivers.sqlite.driver import SqliteDriver

# Core would get round a failed append, which would hide it.
SqliteDriver.translate = lambda _, error: sys.exit(repr(error))
sqlite3.connect(":memory:").execute("PRAGMA hard_heap_limit = 9000000")
main()
"""


def test_importing_a_long_thread_keeps_no_journal_in_memory(tmp_path):
    """In a process of its own, since nothing can lift that limit again."""
    said = {"type": "user", "content": "word " * 100, "timestamp": "2025-01-01T00:00:00Z"}
    lines = [{"sessionId": "s", "projectHash": "p"}]
    lines += ({"id": f"m{number}", **said} for number in range(16_000))
    (history := tmp_path / "history").write_text("\n".join(map(json.dumps, lines)))
    command = [sys.executable, "-c", IN_LITTLE_MEMORY, "import", history, "--url=m.db", "--json"]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout)["added"]["message"] == 16_000
