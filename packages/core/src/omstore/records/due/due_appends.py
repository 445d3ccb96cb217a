"""Marks the work that an append makes due. Most appends read and write nothing here."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from omstore.db.resource import ResourceData
from omstore.errors import UnavailableError
from omstore.records.conversations import openings, threads
from omstore.records.conversations.encoding import EncodedMessage
from omstore.records.conversations.messages import to_message
from omstore.records.due import due_marks, observed_tokens
from omstore.records.due.due_marks import Mark
from omstore.records.due.due_rule import DueRule
from omstore.values.codec import decode
from omstore.values.times import after_seconds, to_iso

QUIET_SECONDS = 60
logger = logging.getLogger("omstore.engine")


def quiet_tokens(rule: DueRule) -> int:
    """How much a writer may append after its mark, so that a backlog does not slow every append."""
    return rule.observe_at_tokens // 4


@dataclass
class _Known:
    """What this process has read of a scope, and what it has marked."""

    observed: int | None = None
    quiet_below: int = 0
    quiet_until: str = ""
    idle_at: str = ""


def forget(resource: ResourceData, scope: str) -> None:
    resource.tenant.connection.hints.pop((_Known, resource.partition, scope))


def announce(
    resource: ResourceData,
    rule: DueRule,
    appended: Sequence[EncodedMessage],
    total_tokens: int,
    has_new_thread: bool,
    now: datetime,
) -> bool:
    """Returns whether it marked work as due."""
    by_scope: dict[str, list[EncodedMessage]] = {}
    for message in appended:
        by_scope.setdefault(rule.scope_of(message.thread_key), []).append(message)
    marked = False
    try:
        for scope, messages in by_scope.items():
            if has_new_thread:  # The resource may have been erased, and its counters with it.
                forget(resource, scope)
            wants_title = rule.generate_title and _opens_a_thread(
                resource, messages, has_new_thread
            )
            marked |= _announce(resource, scope, rule, total_tokens, wants_title, now)
    except UnavailableError as error:
        logger.warning("Work that may be due waits for the next append or sweep: %s", error)
    return marked


def _announce(
    resource: ResourceData, scope: str, rule: DueRule, total: int, wants_title: bool, now: datetime
) -> bool:
    hints, key = resource.tenant.connection.hints, (_Known, resource.partition, scope)
    if (known := hints.get(key)) is None:
        hints.put(key, known := _Known())
    at, idle = to_iso(now), rule.observe_after_idle
    is_quiet = at < known.quiet_until

    is_full = False
    if not (is_quiet and total < known.quiet_below):
        if known.observed is None or total - known.observed >= rule.observe_at_tokens:
            known.observed = observed_tokens.read(resource.begin(), scope)
        is_full = total - known.observed >= rule.observe_at_tokens
    wants_embedding = rule.embeds and not is_quiet
    idle_at = None if idle is None else after_seconds(now, idle)
    wants_timer = idle_at is not None and not at < known.idle_at <= idle_at
    if not (is_full or wants_title or wants_embedding or wants_timer):
        return False

    quiet_until = after_seconds(now, QUIET_SECONDS)

    def edit(mark: Mark) -> None:
        if is_full or wants_title:
            mark.set_due(at)
        if wants_embedding:
            mark.set_upkeep(at)
        if is_full or wants_embedding:
            mark.quiet_until = max(mark.quiet_until or "", quiet_until)
        if idle_at and not at < (mark.idle_at or "") <= idle_at:
            mark.idle_at = idle_at

    if mark := due_marks.change(resource, scope, edit):
        known.idle_at = mark.idle_at or ""
        if is_full or wants_embedding:
            known.quiet_until = quiet_until
            known.quiet_below = total + quiet_tokens(rule) if is_full else 0
    return is_full or wants_title


def _opens_a_thread(
    resource: ResourceData, messages: list[EncodedMessage], has_new_thread: bool
) -> bool:
    """Whether the user spoke in an untitled thread, for the first time that this process knows."""
    hints, opened = resource.tenant.connection.hints, []
    for message in messages:
        key = openings, resource.partition, message.thread_key
        if message.role != "user" or message.thread_key in opened:
            continue
        is_known = not has_new_thread and hints.get(key)
        if not is_known and openings.is_said_by_user(to_message(0, decode(message.body))):
            hints.put(key, True)
            opened.append(message.thread_key)
    if not opened:
        return False
    bodies = resource.begin().peek_all([threads.body_key(key) for key in opened])
    return any(body and threads.needs_title(body) for body in bodies)
