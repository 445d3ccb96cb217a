"""Lets small threads share a call, whose instructions would otherwise be most of its cost."""

from collections.abc import Sequence

from omstore.observation.writers.base import Observation, Turn
from omstore.text.tokens import count_tokens

FEWEST_TO_SHARE = 5
"""Fewer save little, and a thread that shares gets no new current task."""

_SMALL_TOKENS = 500


def sharing_a_call(threads: Sequence[list[Turn]]) -> list[list[Turn]]:
    small = [
        turns
        for turns in threads
        if 0 < sum(count_tokens(turn.text) for turn in turns) <= _SMALL_TOKENS
    ]
    return small if len(small) >= FEWEST_TO_SHARE else []


def share_of(turns: list[Turn], shared: Observation, seen: Sequence[Turn]) -> Observation:
    """One thread's part of an observation. A note goes to the thread of its last source."""
    thread_id = turns[0].message.thread_id

    def is_own(turn: Turn) -> bool:
        return turn.message.thread_id == thread_id

    return Observation(
        notes=[
            note._replace(sources=list(filter(is_own, note.sources)))
            for note in shared.notes
            if is_own(note.sources[-1])
        ],
        set_aside=[message for message in shared.set_aside if message.thread_id == thread_id],
        seen_with=[turn.message for turn in seen if not is_own(turn)],
    )
