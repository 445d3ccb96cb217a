"""Connections to one file, for many threads, of which none is carried across a fork."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable

_MAX_IDLE = 8


class Pool:
    def __init__(self, connect: Callable[[], sqlite3.Connection]) -> None:
        self._connect = connect
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        _gate.pools.add(self)

    def take(self) -> sqlite3.Connection:
        _gate.enter()
        try:
            try:
                return self._idle.pop()
            except IndexError:
                return self._connect()
        except BaseException:
            _gate.leave()
            raise

    def give_back(self, connection: sqlite3.Connection) -> None:
        try:
            # Closing rolls back whatever an error left open.
            if self._closed or connection.in_transaction or len(self._idle) >= _MAX_IDLE:
                connection.close()
            else:
                self._idle.append(connection)
        finally:
            _gate.leave()

    def close_idle(self) -> None:
        while self._idle:
            try:
                self._idle.pop().close()
            except IndexError:
                return

    def close(self) -> None:
        self._closed = True
        self.close_idle()


class _ForkGate:
    """Makes a fork wait for the running statements, then closes every connection.

    A child inherits SQLite's record of its file locks but not the locks. It would write unguarded,
    even through a new connection, and the parent could delete the write-ahead log under it.
    """

    def __init__(self) -> None:
        self.pools: weakref.WeakSet[Pool] = weakref.WeakSet()
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()  # Quicker to enter than the condition.
        self._changed = threading.Condition(self._lock)
        self._users: list[int] = []
        self._forks = 0

    def enter(self) -> None:
        me = threading.get_ident()
        with self._lock:
            while self._forks and me not in self._users:
                self._changed.wait()
            self._users.append(me)

    def leave(self) -> None:
        with self._lock:
            self._users.remove(threading.get_ident())
            if self._forks:
                self._changed.notify_all()

    def shut(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: not self._users)
            for pool in list(self.pools):
                pool.close_idle()

    def open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


_gate = _ForkGate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_gate.shut, after_in_parent=_gate.open, after_in_child=_gate.reset)
