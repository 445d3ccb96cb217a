"""Keeps a message from bringing back what was corrected or forgotten in its notes."""

from collections.abc import Collection, Mapping

from omstore.notes.notebook import Notebook
from omstore.notes.retraction import observe_amended
from omstore.records.conversations import messages
from omstore.records.notes import amendments, batches
from omstore.records.notes.amendments import Amendment
from omstore.records.notes.note import StoredNote
from omstore.records.scopes import observing_scope
from omstore.records.search import search_index
from omstore.values.times import to_iso


def notes_citing(book: Notebook, seqs: Collection[int]) -> dict[int, list[StoredNote]]:
    """The notes that name each of these messages as a source, in any scope."""
    cites = [each for batch in batches.reading(book.tx, seqs) for each in batch.cites.items()]
    notes = book.get_all(id for id, cited in cites if any(seq in seqs for seq in cited))
    found: dict[int, list[StoredNote]] = {seq: [] for seq in seqs}
    for note in sorted(notes, key=lambda note: note.number):
        for seq in note.seqs & found.keys():
            found[seq].append(note)
    return found


def notes_in_place_of(
    book: Notebook, scope: str, seqs: Collection[int]
) -> dict[int, dict[str, str]]:
    """For each message, the text of its notes by id, with corrections in place of what they fix."""

    def as_corrected(note: StoredNote) -> StoredNote:
        for why, later in book.successors(note):
            if why == "replaced":
                break
            note = later if why == "corrected" else note
        return note

    return {
        seq: {
            it.id: it.text for it in map(as_corrected, notes) if observing_scope(it.scope) == scope
        }
        for seq, notes in notes_citing(book, seqs).items()
    }


def amend(
    book: Notebook, texts: Mapping[int, dict[str, str]], scope: str | None, *, forgotten: bool
) -> None:
    """Let these texts stand in for the messages, by seq, wherever memory uses them.

    The notes of `scope` are in order already. Any other scope observes the messages again.
    """
    tx, at = book.tx, to_iso(book.now)
    tx.rule_out_deletions()
    entries = messages.timeline_entries(tx, sorted(texts))  # A pruned message needs none.
    seqs = [entry.seq for entry in entries]
    before = amendments.read(tx, seqs)
    for seq in seqs:
        was_forgotten = seq in before and before[seq].is_forgotten
        amendments.save(tx, seq, Amendment(at, forgotten or was_forgotten, texts[seq]))
    search_index.invalidate(tx, "messages", seqs)
    observe_amended(book, entries, in_order=[scope] if scope else [])
    if forgotten:
        book.note_forgetting()
