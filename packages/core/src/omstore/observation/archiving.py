"""Chooses the notes that leave the standing part of the prompt when nothing else makes room."""

from collections.abc import Collection

from omstore.notes.choosing import Chooser, within
from omstore.records.notes.current import Entry
from omstore.records.notes.note import StoredNote
from omstore.text.tokens import count_tokens


def to_archive(notes: list[StoredNote], tokens: int, proposed: Collection[str]) -> list[StoredNote]:
    """Those that a model proposed, and those that must go for the rest to fit into `tokens`.

    A note stays for as long as an earlier one on its subject does.
    """
    chooser = Chooser(list(map(Entry.of, notes)))
    ranked = chooser.ranked({note.id for note in notes if note.author == "user"})
    groups = (chooser.with_sequels(entry) for entry in ranked if entry.id not in proposed)
    kept = {entry.id for entry in within(groups, tokens, count_tokens)}
    return [note for note in notes if note.id not in kept]
