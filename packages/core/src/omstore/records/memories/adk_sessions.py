"""The sessions that `omstore-adk` keeps in a resource's key-value memory, as deletion sees them.

A session has a head with its state, and a row for each event. An event that loses its content keeps
its row, since ADK pairs calls with results and rewinds state by the events.
"""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from omstore.db.transaction import Transaction
from omstore.records.memories import kv
from omstore.values.codec import Json
from omstore.values.names import digest

ID_PREFIX = "adk-"
"""Of the threads and the messages that are made from sessions and events."""

# All other fields may hold what was said: transcriptions, citations, a node's output and so on.
_KEPT_FIELDS = (
    *("id", "invocation_id", "author", "timestamp", "branch", "isolation_scope", "node_info"),
    "long_running_tool_ids",
)
_KEPT_ACTIONS = (
    *("state_delta", "artifact_delta", "transfer_to_agent", "escalate", "skip_summarization"),
    *("end_of_agent", "agent_state", "route", "rewind_before_invocation_id"),
)


class Session:
    def __init__(self, tx: Transaction, head_key: str) -> None:
        self._tx, self.head_key = tx, head_key
        app, _, name = head_key.rpartition("/sessions/")
        self._user_state_key, self._rows = f"{app}/state", f"{app}/events/{name}/"
        # Every append rewrites the head, so reading it rules them out until the commit.
        self._head = kv.get(tx, head_key)

    def is_idle_since(self, timestamp: float) -> bool:
        return bool(self._head) and self._head["updated"] < timestamp

    def events(self) -> dict[str, Json]:
        """By the keys of their rows."""
        if not self._head:
            return {}
        return kv.values_under(self._tx, f"{self._rows}{self._head['generation']}/log/")

    def remove(self) -> None:
        kv.remove(self._tx, [self.head_key, *kv.values_under(self._tx, self._rows)])

    def remove_content(
        self, is_chosen: Callable[[Json], bool], is_distinctive: Callable[[str], bool]
    ) -> None:
        """Empty the chosen events, with their summaries and the copies of their text in state."""
        events = self.events()
        chosen = {key: event for key, event in events.items() if is_chosen(event)}
        if not chosen:
            return
        times = [event["timestamp"] for event in chosen.values()]
        texts = {
            text for event in chosen.values() for text in _texts(event) if is_distinctive(text)
        }
        without_copies = _Copies(texts).removed_from
        for key, event in events.items():
            left = _emptied(event) if key in chosen or _summarizes(event, times) else dict(event)
            delta = without_copies(left["actions"]["state_delta"])
            left["actions"] = left["actions"] | {"state_delta": delta}
            if "output" in left:
                left["output"] = without_copies(left["output"])
            self._replace(key, event, left)
        state = without_copies(self._head["state"])
        self._replace(self.head_key, self._head, self._head | {"state": state})
        shared = kv.get(self._tx, self._user_state_key)
        self._replace(self._user_state_key, shared, without_copies(shared))

    def _replace(self, key: str, old: Any, new: Any) -> None:
        if new != old:
            kv.put(self._tx, key, new)


class _Copies:
    """`output_key` copies a reply into the state, and parses it if the agent has a schema."""

    def __init__(self, texts: Collection[str]) -> None:
        self._texts, self._parsed = texts, []
        for text in texts:
            with suppress(ValueError, RecursionError):
                if isinstance(value := json.loads(text), dict | list) and value:
                    self._parsed.append(value)

    def removed_from(self, value: Any) -> Any:
        if isinstance(value, str):
            return "" if value in self._texts else value
        if isinstance(value, dict):
            return {key: self._of_item(item) for key, item in value.items()}
        return list(map(self._of_item, value)) if isinstance(value, list) else value

    def _of_item(self, item: Any) -> Any:
        return None if item in self._parsed else self.removed_from(item)


def message_id(event: Json) -> str:
    return ID_PREFIX + _name(event["id"])


def head_key_of(thread: Json) -> str | None:
    """Of the session that a thread was made from, given the thread's body."""
    app, session_id = (thread["metadata"].get(name) for name in ("adk_app", "adk_session"))
    # A fork has the same metadata under another id.
    if thread["id"] != ID_PREFIX + _name(app, thread["resource_id"], session_id):
        return None
    return f"adk/{_name(app)}/sessions/{_name(session_id)}"


def head_keys(tx: Transaction) -> Iterator[str]:
    for app in kv.folders(tx, "adk/"):
        yield from kv.values_under(tx, f"{app}sessions/")


def _name(*ids: Any) -> str:
    return digest(json.dumps(ids))


def _parts(event: Json) -> list[Json]:
    parts: list[Json] = event.get("content", {}).get("parts", [])
    return parts


def _texts(event: Json) -> list[str]:
    said = [part["text"] for part in _parts(event) if "text" in part and not part.get("thought")]
    return [*said, "".join(said)]


def _summarizes(event: Json, times: list[float]) -> bool:
    span = event["actions"].get("compaction")
    return bool(span) and any(
        span["start_timestamp"] <= at <= span["end_timestamp"] for at in times
    )


def _emptied(event: Json) -> Json:
    left = _only(event, _KEPT_FIELDS) | {"actions": _only(event["actions"], _KEPT_ACTIONS)}
    # Calls and results keep their names, since providers refuse one without the other.
    parts: list[Json] = [
        {kind: _only(part[kind], ("id", "name")) | {field: {}}}
        for part in _parts(event)
        for kind, field in (("function_call", "args"), ("function_response", "response"))
        if kind in part
    ]
    return left | {"content": event["content"] | {"parts": parts}} if parts else left


def _only(fields: Json, names: Collection[str]) -> Json:
    return {name: value for name, value in fields.items() if name in names}
