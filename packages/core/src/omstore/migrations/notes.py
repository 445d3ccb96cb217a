"""Turns one resource's old rows into records of format 3. Equal rows give equal records."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from omstore.migrations import old_rows
from omstore.migrations.old_rows import OldRows
from omstore.migrations.scope import Scope, note_from
from omstore.records.notes.amendments import Amendment
from omstore.records.notes.current import Entry, Standing
from omstore.records.notes.note import Retirement, StoredNote
from omstore.records.scopes import EVERY_THREAD, WHOLE_RESOURCE
from omstore.values.times import EPOCH, to_iso

Record = tuple[str, str, Any]
"""The type, the key and the data, as in an export."""


def converted(rows: OldRows) -> Iterator[Record]:
    by_scope: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for type in ("generation", "notes"):
        for key, body in sorted(rows.get(type, {}).items()):
            by_scope[key.partition("/")[0]][type].append(body)
    taken: set[str] = set()
    scopes = [
        Scope(name, state, own["generation"], own["notes"], taken)
        for name, state in sorted(rows.get("state", {}).items())
        if (own := by_scope[name])["generation"]
    ]
    standing = _standing(rows, scopes)
    notes = [*(note for scope in scopes for note in scope.notes), *standing]
    for number, note in enumerate(notes, 1):
        note.number = number
        yield "note", f"note/{note.id}", note.body
    for scope in scopes:
        yield from scope.records()

    amendments = dict(_amendments(rows, notes))
    yield from (("amendment", key, asdict(each)) for key, each in amendments.items())
    forgotten = [int(key) for key, each in amendments.items() if each.is_forgotten]
    if standing or forgotten:
        row = Standing(sorted(map(Entry.of, standing)), max(forgotten, default=0))
        yield "standing_notes", "standing", vars(row)


def _standing(rows: OldRows, scopes: list[Scope]) -> list[StoredNote]:
    """Pinning used to copy a note. The original now counts as repeated by that copy."""
    whole = next((scope for scope in scopes if scope.name == WHOLE_RESOURCE), None)
    originals = {note.text: note for note in whole.notes if not note.retired} if whole else {}
    old: list[old_rows.Note] = next(iter(rows.get("standing_notes", {}).values()), [])
    notes = []
    for each in old:
        is_whole = each.get("pinned") and (whole or not scopes)
        notes.append(note := note_from(each, WHOLE_RESOURCE if is_whole else EVERY_THREAD, ""))
        if whole and is_whole and (original := originals.get(note.text)):
            original.retired = Retirement("repeated", note.said_at, note.id, whole.newest_number)
            note.made_from, note.sources = [original.id], []
    return notes


def _amendments(rows: OldRows, notes: list[StoredNote]) -> Iterator[tuple[str, Amendment]]:
    citing: dict[int, list[StoredNote]] = defaultdict(list)
    for note in notes:
        for seq in () if note.is_guess else note.seqs:
            citing[seq].append(note)
    for key, text in sorted(rows.get("amendment", {}).items()):
        cited = citing[int(key)]
        ids = {note.text: note.id for note in cited}
        lines = text.split("\n") if text else []
        texts = {ids[it]: it for it in lines} if ids.keys() >= set(lines) else {"": text}
        # The old rows do not say when, or whether a note was corrected or forgotten.
        is_forgotten = not any(note.corrected for note in cited)
        yield key, Amendment(to_iso(EPOCH), is_forgotten, texts)
