"""Gives up on a call that does not return. No database client offers that for all of its calls."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from omstore.errors import TimedOut
from omstore.process.child_processes import after_fork

T = TypeVar("T")

_MOST_STUCK = 256
_IDLE_SECONDS = 30


class Timeout:
    """Makes calls in daemon threads. A `ThreadPoolExecutor` would wait for stuck ones at exit."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._stuck: set[Future[Any]] = set()

    def call(self, action: Callable[..., T], *arguments: Any) -> T:
        if len(self._stuck) >= _MOST_STUCK:
            raise TimedOut(self.seconds)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="omstore-call", daemon=True).start()
        future, context = Future[T](), copy_context()
        self._calls.put((future, lambda: context.run(action, *arguments)))
        if not wait([future], self.seconds).done:
            self._stuck.add(future)
            future.add_done_callback(self._stuck.discard)
            raise TimedOut(self.seconds)
        return future.result()

    def _serve(self) -> None:
        while True:
            try:
                future, call = self._calls.get(timeout=_IDLE_SECONDS)
            except Empty:
                if self._idle.acquire(blocking=False):
                    return
                continue
            try:
                result, error = call(), None
            except BaseException as raised:
                result, error = None, raised
            self._idle.release()  # Before the caller goes on, so that its next call finds it.
            future.set_exception(error) if error else future.set_result(result)
            del future, call, result, error
