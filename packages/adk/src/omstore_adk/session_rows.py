"""A session's rows in its user's key-value memory, and the state that the user's sessions share.

A session has a head, and for each event a row and a mark by which a repeat is noticed. Events are
kept under the head's random `generation`, so removing the head alone deletes the session.
Core reads these rows when it deletes messages, in `omstore.records.memories.adk_sessions`.
"""

import json
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.sessions import State

from omstore_adk.app_state import AppChange
from omstore_adk.users import User, name_of

Json = dict[str, Any]
T = TypeVar("T")

_MOST_EVENTS = 10**12
_KEYS_IN_A_TRANSACTION = 50


class SessionRows:
    def __init__(self, user: User, session_id: str) -> None:
        self._user, self._id, self._kv = user, session_id, user.kv
        self._head_key = user.key("sessions", name_of(session_id))
        self._state_key = user.key("state")
        self._prefix = user.key("events", name_of(session_id), "")

    def head(self) -> Json | None:
        head: Json | None = self._kv.get(self._head_key)
        return head

    def create(self, state: Json, now: float) -> Json:
        """Returns the head."""
        head = {"id": self._id, "generation": os.urandom(8).hex(), "events": 0, "state": {}}

        def write(tx: Any) -> tuple[Json, bool]:
            if tx.get(self._head_key):
                raise AlreadyExistsError(f"Session with id {self._id} already exists.")
            return self._update(tx, head, state, now), True

        return self._commit(write, state)

    def append(self, event: Json, revision: str | None, updated: float) -> str | None:
        """Returns the new revision, or None if the caller's session has this very event already.

        `revision` and `updated` are those of the caller's session. One that the application has
        built or deserialized has no revision, and is judged by its time, as in ADK's databases.
        """
        delta = event["actions"]["state_delta"]
        mark = name_of(json.dumps(event, sort_keys=True))

        def write(tx: Any) -> tuple[str | None, bool]:
            if not (head := tx.get(self._head_key)):
                raise SessionNotFoundError(f"Session {self._id} not found.")
            if stored := tx.get(mark_key := f"{self._prefix_of(head)}marks/{mark}"):
                # After an error that hid the commit, the caller's session is one event behind.
                is_retry = isinstance(stored, dict) and stored["after"] == revision
                return stored["revision"] if is_retry else None, False
            if revision != revision_of(head) if revision else updated < head["updated"]:
                raise StaleSessionError(
                    "The session has changed since it was loaded. Load it again, and then retry."
                )
            new = head | {"events": head["events"] + 1}
            tx.set(mark_key, {"after": revision_of(head), "revision": revision_of(new)})
            tx.set(self._event_key(head, new["events"]), event)
            return revision_of(self._update(tx, new, delta, event["timestamp"])), True

        return self._commit(write, delta)

    def events(self, head: Json, limit: int | None) -> list[Json]:
        """The latest, oldest first, without any that were appended since `head` was read."""
        if limit == 0:
            return []
        rows = self._kv.query(prefix=f"{self._prefix_of(head)}log/", limit=limit)
        latest = self._event_key(head, head["events"])
        return [event for key, event in reversed(rows.items()) if key >= latest]

    def delete(self) -> None:
        self._kv.delete(self._head_key)
        keys = list(self._kv.query(prefix=self._prefix))
        if head := self.head():  # It has been created again meanwhile.
            keys = [key for key in keys if not key.startswith(self._prefix_of(head))]
        for start in range(0, len(keys), _KEYS_IN_A_TRANSACTION):
            some = keys[start : start + _KEYS_IN_A_TRANSACTION]
            self._kv.transaction(partial(_delete_all, some), prefetch=some)

    def _prefix_of(self, head: Json) -> str:
        return f"{self._prefix}{head['generation']}/"

    def _event_key(self, head: Json, number: int) -> str:
        """Later events have earlier keys, since keys can only be read in ascending order."""
        return f"{self._prefix_of(head)}log/{_MOST_EVENTS - number:013}"

    def _update(self, tx: Any, head: Json, delta: Json, now: float) -> Json:
        shared = (State.APP_PREFIX, State.USER_PREFIX)
        own = {key: value for key, value in delta.items() if not key.startswith(shared)}
        head = head | {"state": head["state"] | own, "updated": now}
        tx.set(self._head_key, head)
        if of_user := _starting_with(State.USER_PREFIX, delta):
            tx.set(self._state_key, tx.get(self._state_key, {}) | of_user)
        return head

    def _commit(self, write: Callable[[Any], tuple[T, bool]], delta: Json) -> T:
        """`write` returns its result, and whether it has written."""
        change = AppChange(self._user, _starting_with(State.APP_PREFIX, delta))

        def attempt(tx: Any) -> T:
            result, has_written = write(tx)
            if has_written:
                change.confirm(tx)
            return result

        change.announce()
        try:
            result: T = self._kv.transaction(attempt, prefetch=[self._head_key, self._state_key])
        except (AlreadyExistsError, SessionNotFoundError, StaleSessionError):
            change.settle()
            raise
        change.settle()
        return result


def revision_of(head: Json) -> str:
    return f"{head['generation']}/{head['events']}"


def heads_of(user: User) -> list[Json]:
    return list(user.kv.query(prefix=user.key("sessions", "")).values())


def user_state(user: User) -> Json:
    """Its keys keep their prefix, as do those of `app_state`."""
    return dict(user.kv.get(user.key("state"), {}))


def _starting_with(prefix: str, state: Mapping[str, Any]) -> Json:
    return {key: value for key, value in state.items() if key.startswith(prefix)}


def _delete_all(keys: list[str], tx: Any) -> None:
    for key in keys:
        tx.delete(key)
