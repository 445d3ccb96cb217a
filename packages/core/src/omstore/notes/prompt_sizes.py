"""The prompt's size over time, worked out from what is stored now."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from omstore.db.cached import Cached
from omstore.db.resource_status import COUNTER, DELETIONS
from omstore.models.observations import PromptSize
from omstore.notes.history import history_of
from omstore.records.conversations import messages
from omstore.records.conversations.remembered import without_private
from omstore.records.notes import batches
from omstore.records.notes.log import ObservationLog
from omstore.records.notes.state import state_key

_SAMPLES = 60
_BYTES_AN_ITEM = 200
_seq = attrgetter("seq")


class _Timeline(NamedTuple):
    """The messages that memory may use."""

    entries: list[messages.TimelineEntry]
    totals: list[int]
    """The tokens of the first so many."""


class _Step(NamedTuple):
    """The notes after a batch."""

    covers_to: int
    tokens: int
    generation: int


def prompt_sizes(log: ObservationLog) -> list[PromptSize]:
    log.tx.fetch(state_key(log.scope), COUNTER, DELETIONS)
    entries, totals = _timeline(log)
    counts = {-(-len(entries) * part // _SAMPLES) for part in range(1, _SAMPLES + 1)} - {0}
    cache = Cached[list[_Step]](log.tx, (_Step, log.scope), state_key(log.scope))
    if (steps := cache.get()) is None:
        cache.put(steps := _steps(log), _BYTES_AN_ITEM * len(steps))
    sizes = []
    for message in messages.load(log.tx, (entries[count - 1] for count in sorted(counts))):
        step = steps[bisect_right(steps, message.seq, key=lambda each: each.covers_to) - 1]
        history = totals[bisect_right(entries, message.seq, key=_seq)]
        pending = history - totals[bisect_right(entries, step.covers_to, key=_seq)]
        sizes.append(
            PromptSize(
                at=message.created_at,
                history_tokens=history,
                prompt_tokens=step.tokens + pending,
                generation=step.generation,
            )
        )
    return sizes


def _timeline(log: ObservationLog) -> _Timeline:
    """Unless something was deleted, this reads only the messages since the last call."""
    tx, cache = log.tx, Cached[_Timeline](log.tx, (_Timeline, log.scope), DELETIONS)
    known = cache.get() or _Timeline([], [0])
    last = known.entries[-1].seq if known.entries else 0
    entries = without_private(tx, messages.entries_after(tx, last, log.thread_key))
    totals = accumulate((entry.tokens for entry in entries), initial=known.totals[-1])
    timeline = _Timeline(known.entries + entries, [*known.totals[:-1], *totals])
    cache.put(timeline, _BYTES_AN_ITEM * len(timeline.totals))
    return timeline


def _steps(log: ObservationLog) -> list[_Step]:
    """A generation's first and last size are stored. Its batches share the growth by length."""
    history = history_of(log.tx)
    by_generation: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for batch in batches.scan(log.tx):
        if batch.scope == log.scope and batch.author == "observer":
            length = sum(len(note.text) for note in history.load(list(batch.cites)))
            by_generation[batch.generation].append((max(batch.seqs), length))
    steps = [_Step(0, 0, 0)]
    for generation in log.generations() if log.exists else ():
        first, own = generation.first_tokens, sorted(by_generation[generation.number])
        whole = sum(length for _, length in own)
        steps.append(_Step(steps[-1].covers_to, first, generation.number))
        for (seq, _), length in zip(own, accumulate(it for _, it in own), strict=True):
            tokens = round(first + (length / whole if whole else 1) * (generation.tokens - first))
            steps.append(_Step(max(seq, steps[-1].covers_to), tokens, generation.number))
    return steps
