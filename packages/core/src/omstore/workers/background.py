"""Background threads, which exist only while there is work."""

import logging
import math
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress

from omstore.errors import OmstoreError
from omstore.process.child_processes import after_fork
from omstore.process.exiting import before_exit
from omstore.workers.requirements import MissingSettingsError

Task = Callable[[], float | None]
"""Returns the seconds after which it wants to run again, if it does."""

AT_ONCE = 4
SLOW_SECONDS = 1.0
"""A task that takes longer is waiting for a model or a broker, and makes room for another."""
MOST_THREADS = 64

logger = logging.getLogger("omstore.engine")


class BackgroundThreads:
    """Tasks with one key never overlap, and those that wait are merged."""

    def __init__(self) -> None:
        self._closing = False
        self.stopped = False
        self._reset()
        self._last_refusal = ""
        after_fork(self._reset)
        before_exit(self._finish_in_flight)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._ready: dict[Hashable, Task] = {}
        self._delayed: dict[Hashable, tuple[float, Task]] = {}
        self._next_timer = math.inf
        """No timer is due before this. Every active user has one, too many to scan often."""
        self._slow_at: dict[Hashable, float] = {}
        """When each running task will count as slow."""
        self._threads = 0
        self._has_had_its_time = False

    def submit(self, key: Hashable, task: Task) -> None:
        with self._changed:
            if self._closing:
                return
            self._delayed.pop(key, None)
            self._ready[key] = task
            self._has_had_its_time = False
            self._changed.notify_all()
            self._keep_a_thread_free()

    def is_idle(self) -> bool:
        """Whether nothing runs or is ready. Timers may be waiting."""
        return not (self._threads and (self._ready or self._slow_at))

    def close(self, timeout: float) -> None:
        """Finish the tasks that are ready, for up to `timeout` seconds."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._threads, timeout)
            self.stopped = True
            self._ready.clear()
            self._changed.notify_all()

    def _finish_in_flight(self, deadline: float) -> None:
        """Wait for the tasks that run or are ready, but not for timers. More may be submitted."""
        with self._changed:
            if not (self.stopped or self._has_had_its_time):
                self._has_had_its_time = True
                self._changed.wait_for(self.is_idle, deadline - time.monotonic())

    def _next_ready(self) -> Hashable | None:
        return next((key for key in self._ready if key not in self._slow_at), None)

    def _keep_a_thread_free(self) -> None:
        is_needed = self._delayed or self._next_ready() is not None
        if is_needed and self._threads == len(self._slow_at) < MOST_THREADS:
            # From 3.12 on, Python starts no thread while it exits. Those that run take the task.
            with suppress(RuntimeError):
                threading.Thread(target=self._serve, name="omstore-worker", daemon=True).start()
                self._threads += 1

    def _serve(self) -> None:
        key, delay, task = None, None, None
        while True:
            with self._changed:
                if task:
                    del self._slow_at[key]
                    if delay is not None and key not in self._ready:
                        self._delayed[key] = (due := time.monotonic() + delay), task
                        self._next_timer = min(self._next_timer, due)
                    self._changed.notify_all()
                if (key := self._wait_for_task()) is None:
                    self._threads -= 1
                    self._changed.notify_all()
                    return
                task = self._ready.pop(key)
                self._slow_at[key] = time.monotonic() + SLOW_SECONDS
                self._keep_a_thread_free()
            delay = self._run(task)

    def _run(self, task: Task) -> float | None:
        try:
            return task()
        except Exception as error:
            if isinstance(error, MissingSettingsError):  # Every append would meet it again.
                if str(error) == self._last_refusal:
                    return None
                self._last_refusal = str(error)
            if not self.stopped:
                reason = error if isinstance(error, OmstoreError) else type(error).__name__
                logger.warning("Background work failed, and is still due: %s", reason)
            return None

    def _wait_for_task(self) -> Hashable | None:
        """None if this thread is not needed."""
        while True:
            now = time.monotonic()
            if self._closing:
                self._delayed.clear()
            if self._next_timer <= now:
                self._release_timers(now)
            moments = [self._next_timer] if self._delayed else []
            if (key := self._next_ready()) is not None:
                busy = [at for at in self._slow_at.values() if at > now]
                if len(busy) < AT_ONCE:
                    return key
                moments += busy
            another_is_free = self._threads - len(self._slow_at) > 1
            if another_is_free or not moments:
                return None
            self._changed.wait(min(moments) - now)

    def _release_timers(self, now: float) -> None:
        for key in [key for key, (due, _) in self._delayed.items() if due <= now]:
            self._ready[key] = self._delayed.pop(key)[1]
        self._next_timer = min((due for due, _ in self._delayed.values()), default=math.inf)
