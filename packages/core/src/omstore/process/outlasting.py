"""Lets a call that is already paid for finish when `asyncio.run` shuts its loop down."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from omstore.process import exiting
from omstore.process.awaiting import Awaiter

T = TypeVar("T")


class OutlastingAwaiter(Awaiter):
    _is_closed = False

    def wait_for(self, awaitable: Awaitable[T]) -> T:
        async def call() -> T:
            return await awaitable

        async def outlast() -> T:
            return await _OutlastingTask(call(), lambda: not self._is_closed)

        return super().wait_for(outlast())

    def close(self) -> None:
        self._is_closed = True
        super().close()


class _OutlastingTask(asyncio.Task[T]):
    """`asyncio.run` cancels every task while its loop is stopped, and then awaits them all.

    This task puts off such a cancellation. One from a timeout comes while the loop runs.
    """

    def __init__(self, call: Coroutine[Any, Any, T], is_wanted: Callable[[], bool]) -> None:
        super().__init__(call)
        self._is_wanted = is_wanted

    def cancel(self, msg: Any = None) -> bool:
        loop = self.get_loop()
        if loop.is_running() or self.done() or not self._is_wanted():
            return super().cancel(msg)
        loop.call_later(exiting.CLOSE_SECONDS, super().cancel, msg)
        return True
