"""Notices that an append ends a long pause.

A timer needs a process that outlives it. A script that runs for two seconds a day has none, so the
first append after a pause makes the earlier messages due.
"""

from datetime import datetime

from omstore.db.resource import Resource
from omstore.db.resource_status import ResourceTransaction
from omstore.models.conversations import Message
from omstore.records.conversations import messages
from omstore.records.notes.log import ObservationLog
from omstore.records.notes.state import state_key
from omstore.records.scopes import WHOLE_RESOURCE


def make_earlier_due(resource: Resource, scope: str, seq: int, idle: float, now: datetime) -> bool:
    """Returns whether `idle` seconds passed before the message `seq`, with others pending."""
    hints, key = resource.tenant.connection.hints, (make_earlier_due, resource.partition, scope)
    last_append = hints.get(key)
    hints.put(key, now)
    if last_append and (now - last_append).total_seconds() < idle:
        return False
    earlier = _pending_before(resource.begin(), scope, seq)
    if earlier is None or (now - earlier.created_at).total_seconds() < idle:
        return False

    def mark(tx: ResourceTransaction) -> None:
        log = ObservationLog(tx, scope)
        if tx.get(messages.timeline_key(earlier.seq)) and log.ensure(resource):
            log.state.note_pause_after(earlier.seq)
            log.save_state()

    resource.write(mark, idempotent=True)
    return True


def _pending_before(tx: ResourceTransaction, scope: str, seq: int) -> Message | None:
    """The scope's last message before `seq`, unless it is observed."""
    is_whole = scope == WHOLE_RESOURCE
    span = messages.timeline_span(0, seq) if is_whole else messages.thread_span(scope, 0, seq)
    (rows,) = tx.fetch(state_key(scope), span._replace(limit=1, reverse=True))
    if not rows or messages.seq_in(rows[0][0]) <= ObservationLog(tx, scope).state.cursor:
        return None
    found = (
        messages.load(tx, map(messages.to_entry, rows)) if is_whole else messages.to_messages(rows)
    )
    return next(found, None)
