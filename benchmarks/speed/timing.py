"""Times rivals in turns, so that a machine's moods touch them all alike."""

import asyncio
import inspect
import random
from collections.abc import Callable, Hashable, Mapping
from statistics import median
from time import perf_counter
from typing import Any, TypeVar

K = TypeVar("K", bound=Hashable)

Action = Callable[[], Any]
"""A function or a coroutine function."""

loop = asyncio.new_event_loop()


def result_of(action: Action) -> Any:
    return loop.run_until_complete(action()) if inspect.iscoroutinefunction(action) else action()


async def _times(action: Action, calls: int) -> list[float]:
    times, is_async = [], inspect.iscoroutinefunction(action)
    for _ in range(calls):
        began = perf_counter()
        await action() if is_async else action()
        times.append(perf_counter() - began)
    return times


def medians(actions: Mapping[K, Action], *, rounds: int, calls: int = 20) -> dict[K, float]:
    """The median seconds of each action. A first round warms them up, and is not counted."""
    times: dict[K, list[float]] = {name: [] for name in actions}
    order, shuffle = list(actions), random.Random(0).shuffle
    for number in range(rounds + 1):
        shuffle(order)
        for name in order:
            turn = loop.run_until_complete(_times(actions[name], calls))
            times[name] += turn if number else []
    return {name: median(each) for name, each in times.items()}
