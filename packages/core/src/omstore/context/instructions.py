"""The section for the user's standing wishes and constraints, which is the last to give way."""

from collections.abc import Sequence

from omstore.context.notes import Fitted
from omstore.notes.choosing import Chooser, within
from omstore.notes.rendering import dated_line, without_speaker
from omstore.records.notes.current import Entry
from omstore.text.statements import is_constraint
from omstore.text.tokens import Count

SECTION = "standing_instructions"

_MOST_TOKENS = 4000
_LEAST_TOKENS = 200


def share_of(budget: int) -> int:
    """A quarter. Of a very small budget it may take up to half, or no wish would fit."""
    return min(max(budget // 4, min(_LEAST_TOKENS, budget // 2)), _MOST_TOKENS)


def fit(pinned: Sequence[Entry], others: Sequence[Entry], tokens: int, count: Count) -> Fitted:
    """If not all fit, the pinned ones stay, then limits such as an allergy, then the latest."""
    if (fitted := _listed([*pinned, *others], count)).tokens <= tokens:
        return fitted
    ranked = sorted(others, key=lambda it: (is_constraint(without_speaker(it.text)), it.when))
    groups = map(Chooser([*pinned, *others]).with_sequels, [*pinned, *reversed(ranked)])
    kept = within(groups, tokens, count, dated_line)
    while (fitted := _listed(kept, count)).tokens > max(tokens, 0):
        kept.pop()  # A caller's counter may count a text as more than the sum of its lines.
    return fitted


def _listed(notes: Sequence[Entry], count: Count) -> Fitted:
    text = "\n".join(map(dated_line, sorted(notes)))
    return Fitted(text, count(text), frozenset(note.id for note in notes)) if notes else Fitted()
