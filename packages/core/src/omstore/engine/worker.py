"""Background threads, which exist only while there is work."""

import logging
import threading
import time
from collections.abc import Callable, Hashable

from omstore.errors import OmstoreError
from omstore.values.forks import after_fork

Task = Callable[[], float | None]
"""Gives the seconds after which it wants to run again, if it does."""

THREADS = 4

log = logging.getLogger("omstore.engine")


class Worker:
    """Tasks with one key never overlap, and those that wait are merged."""

    def __init__(self) -> None:
        self._closing = False
        self.stopped = False
        self._reset()
        after_fork(self._reset)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._ready: dict[Hashable, Task] = {}
        self._delayed: dict[Hashable, tuple[float, Task]] = {}
        self._running: set[Hashable] = set()
        self._threads = 0

    def submit(self, key: Hashable, task: Task) -> None:
        with self._changed:
            if self._closing:
                return
            self._delayed.pop(key, None)
            self._ready[key] = task
            self._changed.notify_all()
            if key not in self._running and self._threads < min(THREADS, self._demand()):
                self._threads += 1
                threading.Thread(target=self._serve, name="omstore-worker", daemon=True).start()

    def _demand(self) -> int:
        return len(self._running) + len(self._ready)

    def is_idle(self) -> bool:
        return not self._threads

    def close(self, timeout: float) -> None:
        """Finish the tasks that are ready, for up to `timeout` seconds."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            self._changed.wait_for(self.is_idle, timeout)
            self.stopped = True
            self._ready.clear()

    def _serve(self) -> None:
        while taken := self._take():
            key, task = taken
            delay = None
            try:
                delay = task()
            except Exception as error:
                if not self.stopped:
                    reason = error if isinstance(error, OmstoreError) else type(error).__name__
                    log.warning("Background work failed, and is still due: %s", reason)
            with self._changed:
                self._running.remove(key)
                if delay is not None and key not in self._ready:
                    self._delayed[key] = time.monotonic() + delay, task

    def _take(self) -> tuple[Hashable, Task] | None:
        with self._changed:
            while True:
                now = time.monotonic()
                if self._closing:
                    self._delayed.clear()
                for key in [key for key, (due, _) in self._delayed.items() if due <= now]:
                    self._ready[key] = self._delayed.pop(key)[1]
                for key in self._ready:
                    if key not in self._running:
                        self._running.add(key)
                        return key, self._ready.pop(key)
                if not self._delayed:
                    self._threads -= 1
                    self._changed.notify_all()
                    return None
                self._changed.wait(min(due for due, _ in self._delayed.values()) - now)
