"""Adds a session's events to its thread, each once, and takes back those that were rewound.

A row lists the events that were seen. It keeps a deleted message from coming back with its session,
and tells where an invocation began.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from google.adk.events import Event

from omstore import Chat
from omstore.plugin import add_new, take_back
from omstore_adk.messages import message_id, to_message
from omstore_adk.users import User, name_of


class _Seen(NamedTuple):
    message_id: str
    invocation: str
    rewinds_before: str | None


def record(user: User, chat: Chat, session_id: str | None, events: Sequence[Event]) -> None:
    by_id = {message_id(event.id): event for event in reversed(events) if not event.partial}
    given = [_seen(event) for event in events if not event.partial]
    key = user.key("recorded", name_of(session_id))
    earlier = [_Seen(*each) for each in user.kv.get(key, [])]
    if len(seen := _joined(earlier, given)) == len(earlier):
        return
    before, after = _standing(earlier), _standing(seen)
    take_back(chat, [id for id in before if id not in after])
    new = (by_id[id] for id in after if id not in before and id in by_id)
    if messages := [message for each in new if (message := to_message(each, user.app_name))]:
        is_first = not earlier or not chat.messages(limit=1)
        add_new(chat, messages)
        if is_first:  # Deleting a message finds the session by this.
            chat.update(metadata={"adk_app": user.app_name, "adk_session": session_id})

    def note(tx: Any) -> None:
        latest = [_Seen(*each) for each in tx.get(key, [])]
        tx.set(key, [list(each) for each in _joined(latest, given)])

    # Last, since after a crash a message's id makes its repeat harmless.
    user.kv.transaction(note, prefetch=[key])


def not_rewound(events: Sequence[Event]) -> list[Event]:
    seen = [_seen(event) for event in events]
    standing = _standing(seen)
    return [event for event, each in zip(events, seen, strict=True) if each.message_id in standing]


def _seen(event: Event) -> _Seen:
    target = event.actions.rewind_before_invocation_id
    return _Seen(message_id(event.id), event.invocation_id, target)


def _joined(earlier: list[_Seen], given: list[_Seen]) -> list[_Seen]:
    by_id: dict[str, _Seen] = {}
    for each in (*earlier, *given):
        by_id.setdefault(each.message_id, each)
    return list(by_id.values())


def _standing(seen: list[_Seen]) -> dict[str, None]:
    """The ids in order. A rewind undoes all from its invocation's start, earlier rewinds too."""
    starts: dict[str, int] = {}
    for place, each in enumerate(seen):
        starts.setdefault(each.invocation, place)
    ids, place = [], len(seen) - 1
    while place >= 0:
        if target := seen[place].rewinds_before:
            place = min(place, starts.get(target, place))
        else:
            ids.append(seen[place].message_id)
        place -= 1
    return dict.fromkeys(reversed(ids))
