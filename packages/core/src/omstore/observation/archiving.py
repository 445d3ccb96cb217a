"""Chooses the notes that leave the standing part of the prompt when nothing else makes room."""

from omstore.notes.rendering import heading, line_of
from omstore.observation.writers.extractive.salience import Salience
from omstore.records.notes.current import Entry
from omstore.records.notes.note import StoredNote
from omstore.text.tokens import count_tokens
from omstore.text.words import terms

_WEIGHTS = {"high": 2.0, "medium": 1.0, "low": 0.5}
_LONGEST_LABEL = 42


def least_useful(notes: list[StoredNote], tokens: int) -> list[StoredNote]:
    """Those that must go for the rest to fit into `tokens`."""
    # A picked sentence starts with its speaker, whose name says nothing about it.
    labels = (note.text[:_LONGEST_LABEL].rpartition(": ")[0] for note in notes)
    salience = Salience((note.text for note in notes), terms(" ".join(set(labels))))

    def usefulness(note: StoredNote) -> tuple[bool, bool, bool, float, tuple[str, str, int]]:
        score = salience(note.text) * _WEIGHTS[note.priority]
        is_own = note.author == "user"
        return note.kind == "instruction", is_own, note.priority == "high", score, note.position

    dates: set[str] = set()
    unwanted = []
    for note in sorted(notes, key=usefulness, reverse=True):
        cost = count_tokens(line_of(Entry.of(note))) + 1
        cost += 0 if note.date in dates else count_tokens(heading(note.date)) + 1
        if cost <= tokens:
            dates.add(note.date)
            tokens -= cost
        else:
            unwanted.append(note)
    return unwanted
