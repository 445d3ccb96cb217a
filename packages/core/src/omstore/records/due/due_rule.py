"""The options by which a tenant's index of due work is kept.

Writers mark what is due and workers clear the marks, so all must agree on what that is. The first
writer stores its rule, a worker replaces it with its own, and everyone follows the stored one.
"""

import itertools
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from omstore.db import writes
from omstore.db.directory import directory
from omstore.db.tenant import Tenant
from omstore.db.transaction import Transaction
from omstore.drivers.kinds import Kind
from omstore.models.options import Options
from omstore.records.scopes import WHOLE_RESOURCE
from omstore.values.names import new_id
from omstore.values.times import after_seconds

PARTITION = "due"
INDEX = (Kind.SETTINGS, "index")
CACHED_SECONDS = 10
"""For how long a writer in another process may go on with a rule that was replaced."""
SWEEP_SECONDS = 86_400

_changes = itertools.count(1)
_latest_change = 0


class DueRule(NamedTuple):
    """The field names are stored, so they never change."""

    per_thread: bool
    observe_at_tokens: int
    reflect_at_tokens: int
    observe_after_idle: float | None
    generate_title: bool
    language: str | None
    embeds: bool
    """Whether workers embed new messages."""

    @classmethod
    def of(cls, options: Options, *, embeds: bool = False) -> "DueRule":
        return cls(
            options.scope == "thread",
            options.observe_at_tokens,
            options.reflect_at_tokens,
            options.observe_after_idle,
            options.generate_title,
            options.language,
            embeds,
        )

    def scope_of(self, thread_key: str) -> str:
        return thread_key if self.per_thread else WHOLE_RESOURCE

    def notes_are_full(self, tokens: int, batches: int) -> bool:
        # Reflecting while the next batch still has room keeps the notes within their limit.
        limit = self.reflect_at_tokens
        next_batch = min(self.observe_at_tokens // 4, limit // 8) if batches else 0
        return tokens + next_batch >= limit

    def covers(self, other: "DueRule") -> bool:
        """Whether all that is due under `other` is due under this rule too."""
        idle, other_idle = (
            math.inf if rule.observe_after_idle is None else rule.observe_after_idle
            for rule in (self, other)
        )
        return (
            (self.per_thread, self.language) == (other.per_thread, other.language)
            and self.observe_at_tokens <= other.observe_at_tokens
            and self.reflect_at_tokens <= other.reflect_at_tokens
            and idle <= other_idle
            and self.generate_title >= other.generate_title
            and self.embeds >= other.embeds
        )


@dataclass
class IndexState:
    """The field names are stored, so they never change."""

    rule: DueRule
    id: str
    """Changes when the marks no longer suffice, so that a sweep which is under way starts over."""
    is_complete: bool
    """Whether every resource has been checked against the rule."""
    followed_from: str
    """When all writers will have read the rule."""
    sweep_at: str


def index_in(tx: Transaction) -> IndexState | None:
    stored = tx.get(INDEX)
    return stored and IndexState(**{**stored, "rule": DueRule(**stored["rule"])})


def stored_index(tenant: Tenant) -> IndexState | None:
    return index_in(tenant.begin(PARTITION))


def save_index(tx: Transaction, index: IndexState) -> None:
    writes.put(tx, INDEX, {**vars(index), "rule": index.rule._asdict()})


def stored_rule(tenant: Tenant) -> DueRule | None:
    """None if there is no index yet. Whoever starts one then sweeps, so nothing is lost."""
    cached = tenant.connection.hints.get((INDEX, tenant.name))
    if cached and cached.change == _latest_change and time.monotonic() < cached.until:
        return cached.rule  # type: ignore[no-any-return]
    change, until = _latest_change, time.monotonic() + CACHED_SECONDS
    if (index := stored_index(tenant)) is None:
        return None
    tenant.connection.hints.put((INDEX, tenant.name), _Cached(index.rule, change, until))
    return index.rule


def rule_for_writing(tenant: Tenant, options: Options | None) -> DueRule:
    """The stored rule. If there is none, the writer's own options become it."""
    if rule := stored_rule(tenant):
        return rule

    def start(tx: Transaction) -> DueRule:
        if (index := index_in(tx)) is None:
            save_index(tx, index := _new_index(tenant, DueRule.of(options or Options._defaults())))
        return index.rule

    started = tenant.transact(PARTITION, start, idempotent=True)
    return stored_rule(tenant) or started  # Read now, so that the next append finds it cached.


def adopt(tenant: Tenant, rule: DueRule) -> IndexState:
    """Have the index kept by a worker's rule from now on."""
    global _latest_change

    def replace(tx: Transaction) -> tuple[IndexState, bool]:
        index = index_in(tx)
        if index and index.rule == rule:
            return index, False
        if index is None or not index.rule.covers(rule):
            index = _new_index(tenant, rule)
        index.rule = rule
        save_index(tx, index)
        return index, True

    index, has_changed = tenant.transact(PARTITION, replace, idempotent=True)
    if has_changed:
        _latest_change = next(_changes)  # The writers of this process follow at once.
    return index


def _new_index(tenant: Tenant, rule: DueRule) -> IndexState:
    now, is_empty = tenant.now(), next(directory(tenant, page=1), None) is None
    followed_from = after_seconds(now, CACHED_SECONDS)
    return IndexState(rule, new_id(), is_empty, followed_from, after_seconds(now, SWEEP_SECONDS))


class _Cached(NamedTuple):
    rule: DueRule
    change: int
    until: float
