"""Takes notes back. What a removed note had retired comes back, or passes to its successor."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from omstore.notes.notebook import Notebook
from omstore.records.conversations import forks, messages, threads
from omstore.records.notes import amendments, batches
from omstore.records.notes.batches import Batch
from omstore.records.notes.log import space_logs
from omstore.records.notes.note import Reason, Retirement, StoredNote, ids_in
from omstore.records.notes.state import state_key
from omstore.records.scopes import EVERY_THREAD, WHOLE_RESOURCE, observing_scope
from omstore.records.search import search_index


def remove(book: Notebook, notes: Iterable[StoredNote], *, spare_pinned: bool) -> set[str]:
    """Remove the notes, and all that the Reflector wrote in view of them. Returns their ids."""

    def readers(note: StoredNote) -> list[str]:
        return [it.id for it in book.get_all(note.read_by) if not (spare_pinned and it.pinned)]

    doomed = book.reachable((it for it in notes if not (spare_pinned and it.pinned)), readers)
    for note in book.get_all(id for each in doomed.values() for id in _neighbours(each)):
        if note.id not in doomed:
            _mend(book, note, doomed)
    for note in doomed.values():
        book.discard(note)
    # Like a pin, a correction is the user's own, and a fork may still hold its message.
    _strike(book, [it for it in doomed.values() if not (spare_pinned and it.corrected)])
    return set(doomed)


def _strike(book: Notebook, notes: list[StoredNote]) -> None:
    """Let these notes stand in for their messages no longer."""
    cited = {seq for note in notes for seq in note.seqs}
    if not (amended := amendments.strike(book.tx, cited, {note.id for note in notes})):
        return
    search_index.invalidate(book.tx, "messages", amended)
    # A note on several messages has shown other scopes, in place of one, what the others said.
    mixed = [note for note in notes if len(note.seqs) > 1]
    if seqs := {seq for note in mixed for seq in note.seqs}.intersection(amended):
        entries = messages.timeline_entries(book.tx, sorted(seqs))
        observe_amended(book, entries, in_order={observing_scope(note.scope) for note in mixed})


def observe_amended(
    book: Notebook, entries: list[messages.TimelineEntry], *, in_order: Collection[str]
) -> None:
    """Have every scope but those `in_order` observe these messages again, as they now stand."""
    tx, own_keys = book.tx, {entry.thread_key for entry in entries}
    keys = {key for own in own_keys for key in forks.family(tx, own) or [own]}
    tx.fetch(*map(threads.body_key, keys), *map(state_key, keys))
    for key in keys:
        threads.drop_derived(tx, key)
    for log in map(book.log, sorted({WHOLE_RESOURCE, *keys})):
        if not log.exists:
            continue
        if log.scope in in_order:
            log.drop_buffered([entry.seq for entry in entries])
        else:
            _observe_again(book, log.scope, entries)
        log.state.cancel_running_work()
        book.touch(log.scope)


def _observe_again(book: Notebook, scope: str, entries: list[messages.TimelineEntry]) -> None:
    log = book.log(scope)
    if log.thread_key:
        own = book.tx.peek_all([messages.message_key(scope, entry.seq) for entry in entries])
        pairs = zip(entries, own, strict=True)
        entries = [entry._replace(thread_key=scope) for entry, body in pairs if body]
    retract(book, scope, {entry.seq for entry in entries})
    log.state.observe_again(entry for entry in entries if entry.seq <= log.state.cursor)


def _neighbours(note: StoredNote) -> list[str]:
    successor = [note.retired.by] if note.retired and note.retired.by else []
    return [
        *note.made_from,
        *note.replaces,
        *note.read,
        *note.read_by,
        *note.repeated_by,
        *successor,
    ]


def _mend(book: Notebook, note: StoredNote, doomed: Mapping[str, StoredNote]) -> None:
    for links in (note.made_from, note.replaces, note.read, note.read_by, note.repeated_by):
        links[:] = [id for id in links if id not in doomed]
    if note.retired and note.retired.by in doomed:
        inherited = _inherited(note.retired, doomed)
        note.retired = None
        if inherited:
            book.retire(note, inherited.why, inherited.at, by=book.get(inherited.by))


def _inherited(retired: Retirement, doomed: Mapping[str, StoredNote]) -> Retirement | None:
    """How a note stands once the removed ones are cut out of its line of successors."""
    reasons: list[Reason] = [retired.why]
    for _ in doomed:
        if retired.by is None or retired.by not in doomed:
            break
        if (following := doomed[retired.by].retired) is None:
            return None
        reasons.append((retired := following).why)
    if retired.by is None:
        return retired
    strongest_first: list[Reason] = ["replaced", "corrected", "merged", "repeated"]
    return replace(retired, why=next(why for why in strongest_first if why in reasons))


def retract(book: Notebook, scope: str, gone: Collection[int]) -> None:
    """Remove what the scope has noted from these messages, and cancel running work on them.

    This follows what each call read, since a model may echo a message without citing it.
    """
    log = book.log(scope)
    log.state.skip_deleted(gone)
    log.drop_buffered(gone)
    affected = [batch for batch in batches.reading(book.tx, gone) if batch.scope == scope]
    book.get_all(id for batch in affected for id in batch.cites)
    doomed = [note for batch in affected for note in _trim(book, batch, set(gone))]
    derived = book.reachable(doomed, lambda note: note.read_by)
    remove(book, doomed, spare_pinned=True)
    for note in book.get_all(derived):  # Only pinned ones are left.
        note.sources = [source for source in note.sources if source.seq not in gone]
    book.touch(scope)


def _trim(book: Notebook, batch: Batch, gone: set[int]) -> list[StoredNote]:
    """Take the messages out of a batch. Returns the notes that must go."""
    tx, notes = book.tx, book.get_all(batch.cites)
    batches.delete(tx, batch)
    if batch.author == "reflector":  # A reflection of an older format, which read all notes.
        return notes
    again = {} if batch.exact else _to_observe_again(book, batch, gone)
    book.log(batch.scope).state.observe_again(again.values())
    if batch.author == "user":
        # A correction is in the user's own words, so it lasts as long as any of its messages.
        doomed = [note for note in notes if note.seqs <= gone]
        for note in notes:
            note.sources = [source for source in note.sources if source.seq not in gone]
    else:
        doomed = [note for note in notes if not note.seqs.isdisjoint([*gone, *again])]
    kept = {note.id for note in notes} - {note.id for note in doomed if not note.pinned}
    cites = {id: [seq for seq in batch.cites[id] if seq not in gone] for id in kept}
    cited = {seq for seqs in cites.values() for seq in seqs}
    if seqs := [it for it in batch.seqs if it not in gone and (it not in again or it in cited)]:
        seen_with = [seq for seq in batch.seen_with if seq not in gone]
        cites = {id: cites[id] for id in batch.cites if id in kept}
        batches.save(tx, replace(batch, seqs=seqs, seen_with=seen_with, cites=cites))
    return doomed


def _to_observe_again(
    book: Notebook, batch: Batch, gone: set[int]
) -> dict[int, messages.TimelineEntry]:
    """Pruned and amended messages are not among them, since their notes are all that is left."""
    left = [seq for seq in batch.seqs if seq not in gone]
    amended = amendments.read(book.tx, left)
    own_thread = None if batch.scope == WHOLE_RESOURCE else batch.scope
    return {
        entry.seq: entry._replace(thread_key=own_thread or entry.thread_key)
        for entry in messages.timeline_entries(book.tx, left)
        if entry.seq not in amended
    }


def clear(book: Notebook, scope: str) -> set[str]:
    """Remove a scope, its spaces and all but the pinned notes. Returns the keys of its threads."""
    tx, log = book.tx, book.log(scope)
    found = batches.scan(tx) if log.thread_key is None else batches.of_thread(tx, scope)
    own = [batch for batch in found if batch.scope == scope]
    logs = [log, *(space_logs(tx) if scope == WHOLE_RESOURCE else ())]
    notes = book.get_all(id for each in logs for id in ids_in(tx, each.scope))
    # Without such a note, nothing would tie its text in one message to the deletion of another.
    _strike(book, [it for it in notes if len(it.seqs) > 1 and not (it.pinned or it.corrected)])
    for note in notes:
        if note.pinned:
            note.made_from, note.replaces, note.read, note.read_by = [], [], [], []
            note.scope, note.sources = EVERY_THREAD if log.thread_key else note.scope, []
        else:
            book.discard(note)
    for batch in own:
        batches.delete(tx, batch)
    for each in logs:
        book.log(each.scope).remove()
    return {batch.thread_key for batch in own}
