"""Deletes the copies of messages that are in ADK's sessions and LangGraph's checkpoints.

The adapters keep those in the resource's key-value memory, so they change in the commit that
deletes the messages, whether or not the adapters are installed. What a session or a graph needs in
order to go on stays, unless its whole thread is deleted or has expired.
"""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import partial

from omstore.db.resource import Resource
from omstore.db.resource_status import ResourceTransaction
from omstore.message_formats import graph_state
from omstore.records.conversations import messages, threads
from omstore.records.memories import adk_sessions, checkpoints
from omstore.records.memories.adk_sessions import Session
from omstore.records.memories.checkpoints import Checkpoints
from omstore.values.codec import Json
from omstore.values.names import digest

_DISTINCTIVE_BYTES = 12


def remove_messages(tx: ResourceTransaction, thread: Json, message_ids: Collection[str]) -> None:
    """`thread` is the body of the thread that loses them."""
    if head_key := adk_sessions.head_key_of(thread):
        chosen = set(message_ids)
        Session(tx, head_key).remove_content(
            lambda event: adk_sessions.message_id(event) in chosen, _is_distinctive
        )
    if ids := {id for id in message_ids if id.startswith(graph_state.ID_PREFIX)}:
        own = Checkpoints(tx, checkpoints.prefix_of(thread["id"]))
        for each in [own] if own else _without_threads(tx):
            if each.is_readable:
                texts = _texts(tx, digest(thread["id"]), ids) if each.has_delta_channels else {}
                _remove_from_checkpoints(tx, each, ids, texts)
            elif each is own:
                _remove_checkpoints(tx, own)
                return
        own.announce_deletion(ids)  # Also those that a run has not put in a checkpoint yet.


def remove_thread(tx: ResourceTransaction, thread: Json, message_ids: Iterable[str]) -> None:
    """`message_ids` is only read if the thread has no session or checkpoints of its own."""
    if head_key := adk_sessions.head_key_of(thread):
        Session(tx, head_key).remove()
    elif own := Checkpoints(tx, checkpoints.prefix_of(thread["id"])):
        _remove_checkpoints(tx, own)
    elif next(checkpoints.prefixes(tx), None):
        remove_messages(tx, thread, list(message_ids))


def prune(resource: Resource, before: datetime) -> tuple[bool, bool]:
    """Delete what is older and is no message of a thread, since not all is recorded as one.

    Returns whether anything was deleted, and whether all could be read.
    """
    reader = resource.begin()
    head_keys = list(adk_sessions.head_keys(reader))
    keys = list(threads.all_keys(reader)) if head_keys else []
    bodies = filter(None, reader.peek_all([threads.body_key(key) for key in keys]))
    thread_keys = {adk_sessions.head_key_of(body): digest(body["id"]) for body in bodies}
    changed, complete = False, True
    for key in head_keys:
        changed |= resource.write(partial(_prune_session, key, thread_keys.get(key), before))
    for prefix in list(checkpoints.prefixes(reader)):
        outcome = resource.write(partial(_prune_checkpoints, prefix, before))
        changed, complete = changed or bool(outcome), complete and outcome is not None
    return changed, complete


def _prune_session(
    head_key: str, thread_key: str | None, before: datetime, tx: ResourceTransaction
) -> bool:
    session, time = Session(tx, head_key), before.timestamp()
    events = session.events().values()
    old = {adk_sessions.message_id(event) for event in events if event["timestamp"] < time}
    if thread_key is None and len(old) == len(events) and session.is_idle_since(time):
        session.remove()
    else:
        old = _not_in_thread(tx, thread_key, old)
        session.remove_content(lambda it: adk_sessions.message_id(it) in old, _is_distinctive)
    return bool(tx.writes)


def _prune_checkpoints(prefix: str, before: datetime, tx: ResourceTransaction) -> bool | None:
    """Returns whether anything was deleted, or None if the checkpoints cannot be read."""
    stored = Checkpoints(tx, prefix)
    if not stored.is_readable:
        return None
    if not (old := stored.older_than(before)):
        return False
    thread_key = _thread_of(tx, stored)
    if thread_key is None and len(old) == len(stored.by_key):
        _remove_checkpoints(tx, stored)
    else:
        said = {message.id for message in stored.messages(old) if message.type != "system"}
        _remove_from_checkpoints(tx, stored, _not_in_thread(tx, thread_key, said), {}, old)
    return bool(tx.writes)


def _remove_from_checkpoints(
    tx: ResourceTransaction,
    stored: Checkpoints,
    ids: set[str],
    texts_by_id: dict[str, str],
    expired: Collection[str] = (),
) -> None:
    held = list(stored.messages(stored.by_key))
    # A `DeltaChannel` stores its input as it was given, and may give it a new id at each reading.
    unknown = texts_by_id.keys() - {message.id for message in held}
    texts = {texts_by_id[id] for id in unknown} - {""}
    found = [message for message in held if message.id in ids or message.text in texts]
    if not (found or texts or expired):
        return
    texts |= {message.text for message in found if _is_distinctive(message.text)}
    without = graph_state.StateFilter({message.id for message in found}, texts)
    stored.remove_content(without, expired)
    stored.announce_deletion({message.id for message in found})

    def again(later: ResourceTransaction) -> None:
        Checkpoints(later, stored.prefix).remove_content(without)

    # A run may add a checkpoint between our reading and our commit, and that fails no check.
    tx.after_commit.append(lambda data: data.write(again))


def _remove_checkpoints(tx: ResourceTransaction, stored: Checkpoints) -> None:
    def again(later: ResourceTransaction) -> None:
        if not (left := Checkpoints(later, stored.prefix)).alive:
            left.remove()

    stored.remove()
    tx.after_commit.append(lambda data: data.write(again))


def _texts(tx: ResourceTransaction, thread_key: str, ids: set[str]) -> dict[str, str]:
    stored = messages.to_messages(tx.scan(messages.thread_span(thread_key)))
    return {message.id: message.text for message in stored if message.id in ids}


def _without_threads(tx: ResourceTransaction) -> Iterator[Checkpoints]:
    """The middleware may be given another thread id than the checkpointer."""
    for prefix in checkpoints.prefixes(tx):
        thread_id = checkpoints.thread_id_at(tx, prefix)
        if thread_id is not None and not tx.peek(threads.head_key(digest(thread_id))):
            yield Checkpoints(tx, prefix)


def _thread_of(tx: ResourceTransaction, stored: Checkpoints) -> str | None:
    key = digest(checkpoints.thread_id_at(tx, stored.prefix) or "")
    return key if tx.peek(threads.head_key(key)) else None


def _not_in_thread(tx: ResourceTransaction, thread_key: str | None, ids: set[str]) -> set[str]:
    if thread_key is None:
        return ids
    listed = list(ids)
    seqs = tx.peek_all([messages.message_id_key(thread_key, id) for id in listed])
    return {id for id, seq in zip(listed, seqs, strict=True) if not seq}


def _is_distinctive(text: str) -> bool:
    """Whether an equal string in the state is a copy. "tea" may just as well be in a cart."""
    return len(text.encode(errors="replace")) >= _DISTINCTIVE_BYTES
