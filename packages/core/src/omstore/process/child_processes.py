"""Lets objects replace their locks, threads and sockets in a forked child."""

import os
import threading
import weakref
from collections.abc import Callable
from types import MethodType
from typing import Any, cast

no_fork = threading.RLock()
"""A fork waits for it. Hold it to import in a worker thread: a child could never finish that."""

_resets: weakref.WeakKeyDictionary[Any, Callable[..., None]] = weakref.WeakKeyDictionary()


def after_fork(reset: Callable[[], None]) -> None:
    """Call a bound method in each child, for as long as its object lives."""
    method = cast(MethodType, reset)
    _resets[method.__self__] = method.__func__


def _reset_all() -> None:
    for owner, reset in list(_resets.items()):
        reset(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=no_fork.release
    )
    os.register_at_fork(after_in_child=_reset_all)
