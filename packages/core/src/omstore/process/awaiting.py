"""Awaits a coroutine from a thread that has no event loop."""

import asyncio
import threading
from collections.abc import Awaitable
from concurrent import futures
from typing import TypeVar

from omstore.process.child_processes import after_fork

T = TypeVar("T")


class Awaiter:
    """An async client is tied to the loop that first used it, so every call goes to one loop.

    Attributes:
        home: The application's loop, if it has one. Otherwise a loop is started here.
    """

    def __init__(self) -> None:
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self.home: asyncio.AbstractEventLoop | None = None
        self._own: asyncio.AbstractEventLoop | None = None
        self._lock = threading.Lock()

    def wait_for(self, awaitable: Awaitable[T]) -> T:
        """Raises `RuntimeError` if the loop stops first."""

        async def run() -> T:
            return await awaitable

        loop = self._loop()
        future = asyncio.run_coroutine_threadsafe(run(), loop)
        while not futures.wait([future], timeout=1).done:
            if not loop.is_running() and loop is not self._own:
                future.cancel()
                raise RuntimeError("The event loop has stopped.")
        return future.result()

    def _loop(self) -> asyncio.AbstractEventLoop:
        if self.home and self.home.is_running() and not _runs_here(self.home):
            return self.home
        with self._lock:
            if self._own is None:
                self._own = asyncio.new_event_loop()
                name = "omstore-event-loop"
                threading.Thread(target=_serve, args=[self._own], name=name, daemon=True).start()
            return self._own

    def close(self) -> None:
        with self._lock:
            if self._own:
                self._own.call_soon_threadsafe(self._own.stop)
            self._own = None


def _runs_here(loop: asyncio.AbstractEventLoop) -> bool:
    try:
        return asyncio.get_running_loop() is loop
    except RuntimeError:
        return False


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):  # It cancels what is left, and closes the loop.
        loop.run_forever()
