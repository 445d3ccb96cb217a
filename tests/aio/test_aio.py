import asyncio
import threading

import pytest

from omstore import (
    AsyncMemory,
    open_async_store,
)
from omstore.aio.bridge import THREADS
from omstore_conformance.samples import Compass


@pytest.mark.parametrize(
    "search",
    [
        lambda memory: memory.recall("x", resource_id="ada"),
        lambda memory: memory.thread("other", resource_id="ada").context(query="x"),
    ],
    ids=["recall", "context"],
)
def test_an_embedder_that_hangs_keeps_no_append_waiting(memory, search):
    released = threading.Event()

    class Hanging(Compass):
        def embed(self, text):
            released.wait()
            return super().embed(text)

    async def run():
        async with AsyncMemory(memory.store, embedder=Hanging(), options=memory.options) as it:
            await (chat := it.thread("t", resource_id="ada")).add("user", "east")
            searches = asyncio.gather(*(search(it) for _ in range(THREADS)))
            try:
                await asyncio.sleep(0)
                await asyncio.wait_for(chat.add("user", "north"), 60)
            finally:
                released.set()
                await searches

    asyncio.run(run())


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_async_objects_have_the_same_members(memory, chat):
    awaited = AsyncMemory("memory://")
    assert public(awaited) == public(memory)
    assert public(awaited.thread("t", resource_id="ada")) == public(chat)
    for name in public(memory) & vars(awaited).keys() - {"options"}:
        assert public(getattr(awaited, name)) == public(getattr(memory, name))


def test_an_async_memory_is_bound_to_no_event_loop(tmp_path):
    memory = AsyncMemory(tmp_path / "m.db")
    chat = memory.thread("t", resource_id="ada")

    async def write():
        await asyncio.gather(*(chat.add("user", f"I own {number} cats.") for number in range(20)))
        await memory.observe("ada", force=True)

    async def read():
        async with memory, await open_async_store(tmp_path / "m.db") as store:
            return await store.list_messages(thread_id="t"), await memory.notes.list("ada")

    asyncio.run(write())
    messages, notes = asyncio.run(read())
    assert ([message.seq for message in messages], len(notes)) == (list(range(1, 21)), 20)


def test_any_call_may_be_the_first_of_an_async_memory(tmp_path):
    assert asyncio.run(AsyncMemory(tmp_path / "m.db").tenants()) == ["default"]


def test_closing_does_not_queue_behind_calls_to_a_model(memory):
    released, asked = threading.Event(), threading.Semaphore(0)

    def hanging(request):
        asked.release()
        released.wait()
        return "NONE"

    async def run():
        it = AsyncMemory(memory.store, model=hanging, options=memory.options)
        for number in range(THREADS):
            await it.thread(f"t{number}", resource_id=f"r{number}").add("user", "hello")
        calls = asyncio.gather(*(it.observe(f"r{n}", force=True) for n in range(THREADS)))
        try:
            for _ in range(THREADS):
                assert await asyncio.to_thread(asked.acquire, timeout=60)
            await asyncio.wait_for(it.close(timeout=0), 60)
        finally:
            released.set()
            await calls

    asyncio.run(run())


def test_a_context_that_may_wait_for_an_embedder_takes_no_thread_from_appends():
    threads = []

    def count(text):
        threads.append(threading.current_thread().name)
        return len(text)

    async def scenario():
        async with AsyncMemory("memory://", token_counter=count) as memory:
            await (chat := memory.thread("t", resource_id="ada")).add("user", "Hello.")
            for build in (chat.context, chat.preview_context):
                for query, lane in ((None, "search"), ("", "quick")):
                    await build(system=f"{build} {lane}", query=query)
                    assert lane in threads[-1]

    asyncio.run(scenario())
