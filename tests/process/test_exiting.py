"""A program that ends without `close` keeps the notes that it has paid for."""

import os
import subprocess
import sys

import pytest

from omstore import Memory

# Each model answers only once the program is on its way out.
PRELUDE = """
import asyncio, multiprocessing, os, sys, threading, time
from omstore import AsyncMemory, Memory, Options
from omstore.process import exiting

exiting.CLOSE_SECONDS = 3600
options = Options(observe_at_tokens=5, generate_title=False)
called, NOTES = threading.Event(), "<notes>\\nThe user has a dog\\n</notes>"

def model(request):
    called.set()
    while not threading._SHUTTING_DOWN:
        time.sleep(0.01)
    time.sleep(0.2)
    return NOTES

async def async_model(request):
    await asyncio.to_thread(model, request)
    return await asyncio.to_thread(lambda: NOTES)

def talk(memory):
    memory.thread("t", resource_id="ada").add("user", "I have a dog, and it is called Rex.")
    called.wait()

async def talk_async(model):
    memory = AsyncMemory("m.db", model=model, options=options)
    await memory.thread("t", resource_id="ada").add("user", "I have a dog, and it is called Rex.")
    while not called.is_set():
        await asyncio.sleep(0.01)
"""
FORKED = (
    'memory = Memory("m.db", model=model, options=options); memory.thread("t", resource_id="ada")\n'
)
PROGRAMS = {
    "plain": 'talk(Memory("m.db", model=model, options=options))',
    "async model": 'talk(Memory("m.db", model=async_model, options=options))',
    "AsyncMemory": "asyncio.run(talk_async(model))",
    "model on the application's loop": """
async def on_the_loop(request):
    called.set()
    while not main.done():
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.2)
    return NOTES

async def run():
    global main
    main = asyncio.current_task()
    await talk_async(on_the_loop)

asyncio.run(run())
""",
    "fork": FORKED + "os.wait() if os.fork() else talk(memory)",
    "fork of multiprocessing": FORKED
    + 'child = multiprocessing.get_context("fork").Process(target=talk, args=[memory])\n'
    + "child.start(); child.join()",
    "a thread that outlives the main one": FORKED
    + "threading.Thread(target=lambda: (threading.main_thread().join(), talk(memory))).start()",
}
STARTING_A_THREAD_LATE = ("async model", "a thread that outlives the main one")


def run(folder, program):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + program]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    with Memory(folder / "m.db") as memory:
        return [note.text for note in memory.notes.list("ada")]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_model_call_in_flight_is_finished_and_stored(tmp_path, name):
    if "fork" in name and not hasattr(os, "fork"):
        pytest.skip("This system cannot fork.")
    if name in STARTING_A_THREAD_LATE and (3, 12) <= sys.version_info < (3, 12, 3):
        pytest.skip("This Python starts no thread once the main one has ended.")
    assert run(tmp_path, PROGRAMS[name]) == ["The user has a dog"]


def test_an_idle_timer_does_not_hold_the_exit_up(tmp_path):
    assert run(tmp_path, 'Memory("m.db").thread("t", resource_id="ada").add("user", "Hi.")') == []


def test_a_call_that_close_gave_up_on_is_not_waited_for(tmp_path):
    program = """
async def hang(request):
    called.set()
    await asyncio.Event().wait()

async def main():
    memory = AsyncMemory("m.db", model=hang, options=options)
    await memory.thread("t", resource_id="ada").add("user", "I have a dog, and it is called Rex.")
    await asyncio.to_thread(called.wait)
    await memory.close(0)

import logging; logging.disable()
asyncio.run(main())
"""
    assert run(tmp_path, program) == []
