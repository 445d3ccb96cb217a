"""Gives work in flight time to finish when a program ends without calling `close`."""

import atexit
import functools
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from types import MethodType
from typing import Any, cast

CLOSE_SECONDS = 10

_waits: weakref.WeakKeyDictionary[Any, Callable[..., None]] = weakref.WeakKeyDictionary()


def before_exit(wait: Callable[[float], None]) -> None:
    """Call a bound method with a `time.monotonic` deadline, if its object still lives at exit.

    It is called when the main thread ends, and again after the program's other threads have.
    """
    method = cast(MethodType, wait)
    _waits[method.__self__] = method.__func__
    _register()


@functools.cache
def _register() -> None:
    # Hooks run last in, first out. Executors refuse work once their hook has run, and an async
    # client needs one to look a host up, so their module must register before this one.
    import concurrent.futures.thread  # noqa: F401

    atexit.register(_wait_for_all)
    # Unlike atexit, this hook also runs in a child of multiprocessing. It is private to CPython.
    with suppress(AttributeError, RuntimeError):
        threading._register_atexit(_wait_for_all)  # type: ignore[attr-defined]


def _wait_for_all() -> None:
    deadline = time.monotonic() + CLOSE_SECONDS
    for owner, wait in list(_waits.items()):
        wait(owner, deadline)
