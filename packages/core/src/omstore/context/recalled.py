"""Fills the recalled section of a context with the passages that best match a query."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import replace
from datetime import tzinfo
from itertools import chain, islice
from typing import NamedTuple

from omstore.db.resource_status import ResourceTransaction
from omstore.models.conversations import Message
from omstore.models.options import Options
from omstore.models.parts import describe
from omstore.models.references import reference_to
from omstore.models.results import Hit
from omstore.models.speakers import speaker_for
from omstore.notes.finding import NoteFinder
from omstore.recall.hits import RecallFilter
from omstore.recall.search import Searcher
from omstore.records.conversations import threads
from omstore.records.conversations.thread_handle import ThreadHandle
from omstore.records.notes.current import Entry
from omstore.records.notes.note import StoredNote
from omstore.records.settings import settings_in
from omstore.text.lines import indented, one_line
from omstore.text.passages import LONGEST, marked, passage_spans
from omstore.text.tags import escape_tags
from omstore.values.times import local_date

_USUAL_ENTRY = 50  # Tokens.
_SMALLEST_ENTRY = 20
_MOST_LEFT_OUT = 10
_LONGER_ENTRIES = 3
"""The best hits also show what follows their passage, where the answer to a heading stands."""
_ROOM_FOR_LONGER_ENTRIES = 1500
_MOST_NOTES = 8
_SHARE_FOR_NOTES = 6
"""Notes that match take one part in so many of the room."""


class Candidate(NamedTuple):
    """A passage or a note that matched the query."""

    reference: str
    thread_id: str
    text: str
    score: float
    tokens: int


class Recalled(NamedTuple):
    text: str
    """With its tags escaped."""
    shown: list[Candidate]
    left_out: list[Candidate]
    """The best of those for which there was no room."""


class KnownNotes(NamedTuple):
    """What the rest of the context knows of the notes."""

    scope: str
    shown: list[Entry]
    has_more: bool
    outdated: Mapping[str, list[str]]
    """Maps a message's seq to its notes that were replaced."""


def recall_share(options: Options, budget: int) -> int:
    """The tokens that are kept for recall. They never depend on the words of the query."""
    return 0 if options.recall_top_k == 0 else min(options.recall_tokens, budget * 5 // 8)


def recall(
    thread: ThreadHandle,
    tx: ResourceTransaction,
    searcher: Searcher,
    query: str,
    *,
    notes: KnownNotes,
    visible: Collection[int],
    last_seq: int | None,
    tokens: int,
    count: Callable[[str], int],
) -> Recalled:
    """At most `tokens` of text by `count`, with nothing that the prompt already holds.

    `visible` has the sequence numbers of the resource's messages that the prompt shows whole.
    """
    options, resource, redaction = searcher.options, thread.resource, searcher.redaction
    most = tokens if options.recall_top_k is None else options.recall_top_k
    zone = settings_in(tx, options).zone
    section = _Section(resource.id, tokens, count, zone, notes.shown)
    if tokens < _SMALLEST_ENTRY:
        return section.result()
    only_thread = thread.ref.thread_id if options.scope == "thread" else None
    page = min(most, tokens // _USUAL_ENTRY + _MOST_LEFT_OUT)
    # What is said in a private thread goes to no embedder.
    by_meaning = not (searcher.vector_index.embedder and threads.private_among(tx, [thread.key]))
    recall_filter = RecallFilter(
        only_thread,
        skip=visible,
        by_meaning=by_meaning,
        asked_in=thread.key,
        for_a_model=True,
        last_seq=last_seq,
    )
    hits = searcher.hits(resource, query, recall_filter, page, options.recall_message_range, tx)

    finder = NoteFinder(resource, tx, searcher, notes.scope, thread.key)

    def offer_notes(found: list[StoredNote], score: float, room: int) -> None:
        redacted = [replace(note, text=redaction.text(note.text)) for note in found]
        section.offer_notes(redacted, score, room)

    best = list(islice(hits, page))
    if notes.has_more:
        shown = {entry.id for entry in notes.shown}
        matches = finder.matching(query, _MOST_NOTES, by_meaning=by_meaning, skip=shown)
        for rank, (found, score) in enumerate(islice(matches, _MOST_NOTES)):
            if any(it.id not in shown and _adds_to(best, it, rank) for it in found):
                offer_notes(found, score, tokens // _SHARE_FOR_NOTES)

    def offer(message: Message, passage: str, whole: str, score: float) -> None:
        is_shown = section.offer(message, passage, whole, score)
        # Recalled text comes after the notes, so an old fact alone would seem to override them.
        if is_shown and message.resource_id == resource.id:
            offer_notes(finder.in_place_of(notes.outdated.get(str(message.seq), [])), 0, tokens)

    around: list[Message] = []
    for rank, hit in enumerate(map(redaction.hit, islice(chain(best, hits), min(most, 4 * page)))):
        is_longer = rank < _LONGER_ENTRIES and tokens >= _ROOM_FOR_LONGER_ENTRIES
        passage = _with_sequel(hit) if is_longer else hit.passage
        offer(hit.message, passage, hit.text, hit.score)
        around += hit.neighbours
        if len(section.left_out) >= _MOST_LEFT_OUT:
            break
    for message in around:
        if message.resource_id != resource.id or message.seq not in visible:
            text = redaction.text(describe(message.parts))
            offer(message, text[:LONGEST], text, 0)
    return section.result()


def _adds_to(hits: list[Hit], note: StoredNote, rank: int) -> bool:
    """A picked sentence says less than its passage, so it is for when its message is not found."""
    if not note.is_quote:
        return True
    return (rank == 0 or len(hits) < _MOST_NOTES) and note.seqs.isdisjoint(
        it.message.seq for it in hits
    )


def _with_sequel(hit: Hit) -> str:
    start = hit.text.find(hit.passage)
    _, stop = next(passage_spans(hit.text, start + len(hit.passage)))
    return hit.text[start:stop]


class _Section:
    """Takes entries, best first, while they fit, and lists them in order of time."""

    def __init__(
        self,
        resource_id: str,
        tokens: int,
        count: Callable[[str], int],
        zone: tzinfo,
        notes: list[Entry],
    ) -> None:
        self._resource_id = resource_id
        self._room, self._count, self._zone = tokens, count, zone
        self._noted = {_said_in(entry.text) for entry in notes}
        self._note_tokens = 0
        self._entries: list[tuple[tuple[str, float, int], str]] = []
        self._seen: set[Hashable] = set()
        self.shown: list[Candidate] = []
        self.left_out: list[Candidate] = []

    def offer(self, message: Message, passage: str, whole: str, score: float) -> bool:
        """Returns whether it is shown."""
        passage, speaker = passage.strip(), speaker_for(message, self._resource_id)
        day = local_date(message.created_at, self._zone).isoformat()
        reference = reference_to(message.resource_id, message.seq)
        # The same words on another day are kept, since they may make an old fact current again.
        keys = {reference, (day, speaker, passage)}
        if not passage or keys & self._seen or one_line(passage) in self._noted:
            return False
        self._seen |= keys
        head, text = f"[{day} {reference}] {speaker}: ", marked(passage, whole)
        entry = escape_tags(head + indented(_without_blank_lines(text)))
        if not self._entries:
            entry = self._cut_to_fit(entry)
        size = self._count(entry) + 1
        candidate = Candidate(reference, message.thread_id, text, score, size)
        return self._add(candidate, (day, message.created_at.timestamp(), message.seq), entry)

    def offer_notes(self, notes: list[StoredNote], score: float, room: int) -> None:
        """A note and the one that replaced it are shown together or not at all."""
        entries = [(note, self._entry_for(note)) for note in notes if note.id not in self._seen]
        sizes = [self._count(entry) + 1 for _, entry in entries]
        # The best match is shown even if it is longer than the share of the notes.
        if sum(sizes) > self._room or (self._note_tokens and self._note_tokens + sum(sizes) > room):
            return
        self._note_tokens += sum(sizes)
        for (note, entry), size in zip(entries, sizes, strict=True):
            self._seen.add(note.id)
            self._noted.add(_said_in(note.text))
            thread_id = note.sources[-1].thread_id if note.sources else ""
            candidate = Candidate(self._reference_of(note), thread_id, note.text, score, size)
            self._add(candidate, (note.date, math.inf, note.number), entry)

    def _entry_for(self, note: StoredNote) -> str:
        label = "your outdated note" if note.is_retired_as("replaced") else "your note"
        head = f"{note.date} {self._reference_of(note)}".rstrip()
        return escape_tags(f"[{head}] {label}: {one_line(note.text)}")

    def _reference_of(self, note: StoredNote) -> str:
        return reference_to(self._resource_id, max(note.seqs)) if note.sources else ""

    def _cut_to_fit(self, entry: str) -> str:
        """The best hit is worth showing even in part."""
        while self._count(entry) >= self._room and len(entry) > 2 * _SMALLEST_ENTRY:
            entry = entry[: len(entry) * 3 // 4] + " …"
        return entry

    def _add(self, candidate: Candidate, when: tuple[str, float, int], entry: str) -> bool:
        if candidate.tokens > self._room:
            self.left_out.append(candidate)
            return False
        self._room -= candidate.tokens
        self._entries.append((when, entry))
        self.shown.append(candidate)
        return True

    def result(self) -> Recalled:
        text = "\n".join(entry for _, entry in sorted(self._entries))
        return Recalled(text, self.shown, self.left_out)


def _said_in(note: str) -> str:
    """A note that is a picked sentence has its speaker before it. The passage would add nothing."""
    return note.partition(": ")[2]


def _without_blank_lines(text: str) -> str:
    return "\n".join(line for line in text.splitlines() if line.strip())
