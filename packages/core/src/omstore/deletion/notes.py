"""Takes the notes on deleted messages back."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from omstore.db.resource_status import ResourceTransaction
from omstore.notes import forks, retraction
from omstore.notes.notebook import Notebook
from omstore.records.conversations import messages
from omstore.records.notes import batches
from omstore.records.scopes import WHOLE_RESOURCE


class Removal(NamedTuple):
    """The messages that a deletion takes out of one thread."""

    thread_key: str
    gone: set[int]
    shared: set[int]
    """Those that live on in a fork, or in the thread that this one was forked from."""
    whole_thread: bool
    keeps_notes: bool = False


def remove_notes(tx: ResourceTransaction, removals: Sequence[Removal], now: datetime) -> None:
    """From the resource's notes, and from those of each thread that keeps its own."""
    book, gone = Notebook(tx, now), set[int]()
    for each in removals:
        forks.hand_over(book, each.thread_key, each.shared)
        if each.whole_thread:
            gone |= each.gone | _pruned(tx, each.thread_key)
            if book.log(each.thread_key).exists:
                retraction.clear(book, each.thread_key)
        elif not each.keeps_notes:
            gone |= each.gone
            if book.log(each.thread_key).exists:
                retraction.retract(book, each.thread_key, each.gone | each.shared)
    if book.log(WHOLE_RESOURCE).exists and not all(each.keeps_notes for each in removals):
        retraction.retract(book, WHOLE_RESOURCE, gone)
    book.save()


def _pruned(tx: ResourceTransaction, thread_key: str) -> set[int]:
    """The thread's messages of which only notes are left. Those notes go with the thread."""
    noted = {seq for batch in batches.of_thread(tx, thread_key) for seq in batch.seqs}
    return noted - {entry.seq for entry in messages.timeline_entries(tx, sorted(noted))}
