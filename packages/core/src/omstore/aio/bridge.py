"""Runs a synchronous object's methods off the event loop."""

import asyncio
import contextvars
import functools
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeVar, get_args

from omstore.process.child_processes import after_fork

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

Lane = Literal["quick", "search", "slow", "closing"]
"""Each has threads of its own, so that `add` and `messages` never queue behind calls that wait for
an embedder, nor those behind calls that wait for a language model, and `close` behind none.
"""

THREADS = 32


class Bridge:
    """Tied to no event loop. A cancelled call may still complete."""

    def __init__(
        self, on_use: Callable[[asyncio.AbstractEventLoop], None] = lambda _: None
    ) -> None:
        self._on_use = on_use
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._executors = {
            lane: ThreadPoolExecutor(THREADS, f"omstore-async-{lane}") for lane in get_args(Lane)
        }

    async def run(self, call: Callable[[], T], lane: Lane = "quick") -> T:
        executor, context = self._executors[lane], contextvars.copy_context()
        loop = asyncio.get_running_loop()
        self._on_use(loop)
        return await loop.run_in_executor(executor, context.run, call)

    def release_threads(self) -> None:
        executors = self._executors.values()
        self._reset()
        for executor in executors:
            executor.shutdown(wait=False)


class Wrapper(Generic[S]):
    def __init__(self, wrapped: S, bridge: Bridge) -> None:
        self._wrapped = wrapped
        self._bridge = bridge


def awaited(
    method: Callable[Concatenate[S, P], T], lane: Lane = "quick"
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """The method of a `Wrapper` that awaits `method` on what it wraps."""

    @functools.wraps(method)
    async def call(self: Wrapper[S], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._bridge.run(lambda: method(self._wrapped, *args, **kwargs), lane)

    return call
