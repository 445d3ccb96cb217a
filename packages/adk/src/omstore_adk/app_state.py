"""The state under `app:`, which is the tenant's and so cannot be in the commit of a user's event.

A change is first announced beside the state, then confirmed by a receipt in the event's commit, and
then applied. If its writer dies, the next reader or writer applies it if it finds the receipt.
"""

import os
import time
from typing import Any

from omstore_adk.users import User

Json = dict[str, Any]

_ABANDONED_AFTER_SECONDS = 3600
"""Far longer than a write may keep trying."""


class AppChange:
    """Does nothing if `delta` is empty."""

    def __init__(self, user: User, delta: Json) -> None:
        self._user, self._delta, self._token = user, delta, os.urandom(8).hex()

    def announce(self) -> None:
        if self._delta:
            app_state(self._user)  # An earlier change must not be applied over this one.
            change = {"user": self._user.id, "delta": self._delta, "at": time.time()}
            self._user.memory.kv.set(_change_key(self._user, self._token), change)

    def confirm(self, tx: Any) -> None:
        """Call it in the transaction that stores the event."""
        if self._delta:
            tx.set(_receipt_key(self._user, self._token), True)

    def settle(self) -> None:
        """Call it once that transaction has committed, or certainly never will."""
        if self._delta:
            _settle(self._user, self._token, is_over=True)


def app_state(user: User) -> Json:
    """Its keys keep their prefix."""
    key, values = user.key("state"), user.memory.kv
    changes = values.query(prefix=key)
    state: Json = changes.pop(key, {})
    for change_key, change in sorted(changes.items(), key=lambda each: each[1]["at"]):
        writer = User(user.memory, user.app_name, change["user"])
        is_abandoned = time.time() - change["at"] > _ABANDONED_AFTER_SECONDS
        _settle(writer, change_key.rpartition("/")[2], is_over=is_abandoned)
    return dict(values.get(key, {})) if changes else state


def _settle(writer: User, token: str, *, is_over: bool) -> None:
    state_key, change_key = writer.key("state"), _change_key(writer, token)
    is_confirmed = writer.kv.get(_receipt_key(writer, token))

    def apply(tx: Any) -> None:
        if (change := tx.get(change_key)) and is_confirmed:
            tx.set(state_key, tx.get(state_key, {}) | change["delta"])
        tx.delete(change_key)

    if is_confirmed or is_over:
        writer.memory.kv.transaction(apply, prefetch=[state_key, change_key])
    if is_confirmed:
        writer.kv.delete(_receipt_key(writer, token))


def _change_key(user: User, token: str) -> str:
    return user.key("state", token)


def _receipt_key(user: User, token: str) -> str:
    return user.key("receipts", token)
