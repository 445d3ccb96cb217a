"""Deletes what is older than a given time."""

import collections
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from omstore.db.erasure import scrub
from omstore.db.resource import Resource
from omstore.db.resource_status import ResourceTransaction
from omstore.db.thread_ownership import release_threads
from omstore.deletion import copies
from omstore.deletion.messages import Deletion
from omstore.deletion.notes import Removal, remove_notes
from omstore.records.conversations import forks, threads
from omstore.records.conversations.message_query import MessageQuery
from omstore.records.conversations.messages import thread_span, to_messages
from omstore.records.notes.log import ObservationLog
from omstore.records.scopes import WHOLE_RESOURCE

_MOST_COMMITS = 16
_SMALLEST_GROUP = 4


def has_older(resource: Resource, before: datetime) -> bool:
    earliest = datetime.min.replace(tzinfo=UTC)
    return bool(resource.read(MessageQuery(1, before, earliest).of_resource))


def prune(
    resource: Resource, before: datetime, counts: collections.Counter[str], *, keep_notes: bool
) -> bool:
    """Adds what it deletes to `counts`, and returns whether all that is older has gone.

    A thread goes with its last message, unless notes are kept. Then a message stays until it is
    observed, which the daily cap on tokens may put off.
    """

    def prune_threads(keys: list[str], tx: ResourceTransaction) -> dict[str, dict[str, int]]:
        now = resource.tenant.now()
        removals: list[Removal] = []
        removed = {
            key: _prune_thread(tx, key, Deletion(tx, key, now, removals), before, keep_notes)
            for key in keys
        }
        remove_notes(tx, removals, now)
        return removed

    total = counts.total()
    for keys in _in_groups(resource.begin(), before):
        removed = resource.write(partial(prune_threads, keys))
        for each in removed.values():
            counts.update(each)
        gone = [key for key in keys if "threads" in removed[key]]
        release_threads(resource.tenant, resource.partition.name, gone)
    lost_copies, complete = copies.prune(resource, before)
    if lost_copies or counts.total() > total:
        scrub(resource.tenant, resource.partition.name)
    return complete and not (keep_notes and has_older(resource, before))


def _in_groups(tx: ResourceTransaction, before: datetime) -> Iterator[list[str]]:
    """The threads that may lose something, grouped by commit.

    Each commit reads all of the resource's notes, so their number is bounded and not their size.
    A thread with forks has its own, since it hands messages and notes over to them.
    """
    plain: list[str] = []
    for key in list(threads.all_keys(tx)):
        reader = tx.detached()
        times = (each.created_at for each in to_messages(reader.scan(thread_span(key))))
        if (first := next(times, None)) and first >= before and all(at >= before for at in times):
            continue  # A thread that is in use would only make the commit conflict.
        if forks.family(reader, key):
            yield [key]
        else:
            plain.append(key)
    size = max(_SMALLEST_GROUP, math.ceil(len(plain) / _MOST_COMMITS))
    yield from (plain[start : start + size] for start in range(0, len(plain), size))


def _prune_thread(
    tx: ResourceTransaction, key: str, deletion: Deletion, before: datetime, keep_notes: bool
) -> dict[str, int]:
    if (thread := threads.load(tx, key)) is None:
        return {}
    dated = [(m.seq, m.id, m.created_at) for m in to_messages(tx.scan(thread_span(key)))]
    old = {seq: message_id for seq, message_id, at in dated if at < before}
    if keep_notes:
        states = [ObservationLog(tx, scope).state for scope in (WHOLE_RESOURCE, key)]
        ids = [id for seq, id in old.items() if any(it.is_observed(seq) for it in states)]
        return {"messages": deletion.by_id(ids, keep_notes=True)}
    if len(old) == len(dated) and (dated or thread.updated_at < before):
        return {"messages": deletion.thread(list(old.values())), "threads": 1}
    return {"messages": deletion.by_id(old.values())}
