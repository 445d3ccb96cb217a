"""This code beside the release of format 1, whose interpreter OMSTORE_TEST_OLD_PYTHON names."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from omstore import Memory, Options, import_history
from omstore_conformance.target import Clock
from tests.formats.databases import new_name

OLD = os.environ["OMSTORE_TEST_OLD_PYTHON"]
OPTIONS = Options(background=False, observe_at_tokens=1)
OPENING = """
import json, sys
from omstore import Memory, Options
memory = Memory(sys.argv[1], tenant=sys.argv[2], options=Options(background=False))
chat = memory.thread("t", resource_id="ada")
"""


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, servers, tmp_path):
    """A URL and a tenant."""
    is_file = request.param == "sqlite"
    return str(tmp_path / "memory.db") if is_file else servers("postgres").url, new_name()


def run(python, place, code):
    return subprocess.run([python, "-c", OPENING + code, *place], capture_output=True, text=True)


def opened(place, **arguments):
    return Memory(place[0], tenant=place[1], options=OPTIONS, **arguments)


@contextmanager
def old_process(place):
    """Yields a function that has it append a message."""
    code = OPENING + "for line in sys.stdin: print(chat.add('user', line.strip()).seq, flush=True)"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([OLD, "-c", code, *place], **pipes) as process:

        def say(text):
            print(text, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield say


def test_the_old_release_refuses_an_upgraded_store(place):
    assert run(OLD, place, "chat.add('user', 'Hello.')").returncode == 0
    opened(place).close()
    assert "Upgrade omstore" in run(OLD, place, "chat.messages()").stderr


def test_what_a_running_old_process_appends_is_kept_and_observed(place):
    clock = Clock()
    with old_process(place) as say:
        say("I keep bees.")
        with opened(place, clock=clock) as memory:
            memory.run_pending()
            for text in ("I play the oboe.", "I grow figs."):
                say(text)
                clock.advance(25 * 3600)  # Only the daily sweep finds it.
                memory.run_pending()
                assert text in memory.notes.list("ada")[-1].text
            assert memory.thread("t", resource_id="ada").add("user", "Hello.").seq == 4
            assert say("Still here.") == 5


def test_an_old_export_is_imported_whole(place, tmp_path):
    code = """
chat.add("user", "I live in Lyon.")
memory.observe("ada", force=True)
memory.working.set("ada", {"diet": "vegan"})
print(*map(json.dumps, memory.export()), sep="\\n")
"""
    (file := tmp_path / "old.jsonl").write_text(run(OLD, place, code).stdout)
    with opened(place) as upgraded, Memory("memory://") as imported:
        import_history(imported, file)
        assert list(imported.export()) == list(upgraded.export())
        assert "Lyon" in imported.notes.list("ada")[0].text


def test_print_the_time_of_the_first_request_on_a_million_messages(place):
    """One resource has a tenth of them, all observed and indexed by the old release."""
    fill = """
batch = [{"role": "user", "content": f"I saw {n} birds in town{n % 97}."} for n in range(1000)]
for number in range(1000):
    resource = "ada" if number < 100 else f"user {number}"
    memory.thread("t" if number < 100 else resource, resource_id=resource).extend(batch)
memory.observe("ada", force=True)
memory.recall("birds", resource_id="ada")
"""
    request = """
chat.add("user", "Where are the birds?")
assert "<recalled>" in str(chat.context(query="birds in town7", max_tokens=8000).to_openai())
"""
    run(OLD, place, fill).check_returncode()
    for which, python in (("old", OLD), ("first", sys.executable), ("next", sys.executable)):
        began = time.perf_counter()
        run(python, place, request).check_returncode()
        print(f"\nA new process and its request, {which}: {time.perf_counter() - began:.2f} s")
