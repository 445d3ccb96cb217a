"""Fills the recalled section of a context with the passages that best match a query."""

import math
from collections.abc import Callable, Collection, Hashable
from datetime import tzinfo
from itertools import islice
from typing import NamedTuple

from omstore.models import notation
from omstore.models.conversations import Message
from omstore.models.options import Options
from omstore.models.parts import describe
from omstore.models.references import reference_to
from omstore.models.results import Hit
from omstore.recall.hits import RecallFilter
from omstore.recall.search import Searcher, Texts
from omstore.records import forks, note_history, threads
from omstore.records.note_batches import NoteBatch, StoredNote
from omstore.records.observation_log import Generation, ObservationLog
from omstore.records.thread_handle import ThreadHandle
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
_MOST_NOTES = 5


class Candidate(NamedTuple):
    """A passage or a note that matched the query."""

    reference: str
    thread_id: str
    message_id: str
    text: str
    score: float
    tokens: int
    is_note: bool = False


class Recalled(NamedTuple):
    text: str
    """With its tags escaped."""
    shown: list[Candidate]
    left_out: list[Candidate]
    """The best of those for which there was no room."""


def recall_share(options: Options, budget: int) -> int:
    """The tokens that are kept for recall. They never depend on the words of the query."""
    return 0 if options.recall_top_k == 0 else min(options.recall_tokens, budget * 5 // 8)


def recall(
    thread: ThreadHandle,
    searcher: Searcher,
    query: str,
    *,
    log: ObservationLog,
    generation: Generation | None,
    visible: Collection[int],
    last_seq: int | None,
    shown_notes: str,
    tokens: int,
    count: Callable[[str], int],
) -> Recalled:
    """At most `tokens` of text by `count`, with nothing that the prompt already holds.

    `visible` has the sequence numbers of the resource's messages that the prompt shows whole.
    """
    options, resource, redaction = searcher.options, thread.resource, searcher.redaction
    most = tokens if options.recall_top_k is None else options.recall_top_k
    zone = searcher.settings_of(resource).zone
    section = _Section(resource.id, tokens, count, zone, shown_notes)
    if tokens < _SMALLEST_ENTRY:
        return section.result()
    only_thread = thread.ref.thread_id if options.scope == "thread" else None
    page = min(most, tokens // _USUAL_ENTRY + _MOST_LEFT_OUT)
    # What is said in a private thread goes to no embedder.
    by_meaning = not (
        searcher.vector_index.embedder and threads.private_among(resource.begin(), [thread.key])
    )
    recall_filter = RecallFilter(
        only_thread, skip=visible, by_meaning=by_meaning, asked_in=thread.key, last_seq=last_seq
    )
    hits = searcher.hits(resource, query, recall_filter, page, options.recall_message_range)

    def offer_note(batch: NoteBatch, note: StoredNote, room: int) -> None:
        section.offer_note(batch, {**note, "text": redaction.text(note["text"])}, room)

    if generation and options.recall_top_k is None:
        for batch, note in _notes_left_out(thread, searcher, query, log, generation, shown_notes):
            offer_note(batch, note, tokens // 8)

    def offer(message: Message, passage: str, whole: str, score: float) -> None:
        is_shown = section.offer(message, passage, whole, score)
        # Recalled text comes after the notes, so an old fact alone would seem to override them.
        if is_shown and generation and message.resource_id == resource.id:
            for batch, note in note_history.replacing(log, generation, message.seq):
                offer_note(batch, note, tokens)

    around: list[Message] = []
    for rank, hit in enumerate(map(redaction.hit, islice(hits, min(most, 4 * page)))):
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


def _with_sequel(hit: Hit) -> str:
    start = hit.text.find(hit.passage)
    _, stop = next(passage_spans(hit.text, start + len(hit.passage)))
    return hit.text[start:stop]


def _notes_left_out(
    thread: ThreadHandle,
    searcher: Searcher,
    query: str,
    log: ObservationLog,
    generation: Generation,
    shown_notes: str,
) -> list[tuple[NoteBatch, StoredNote]]:
    """The best matches among a model's notes that did not fit.

    Notes that are picked sentences add nothing to the passages that they were picked from.
    """
    if shown_notes.endswith(generation.text):
        return []
    shown = {line.text for line in notation.parse(shown_notes)}
    notes = [
        (batch, note)
        for batch in forks.on_branch(
            log.tx, thread.key, log.batches(generation.upto, generation.end)
        )
        for note in ([] if batch.exact else batch.notes)
        if note["seqs"] and not note.get("replaced_by")
    ]
    places = searcher.rank_texts(
        thread.resource, query, Texts(note["text"] for _, note in notes), by_meaning=False
    )
    return [notes[place] for place in places if notes[place][1]["text"] not in shown][:_MOST_NOTES]


class _Section:
    """Takes entries, best first, while they fit, and lists them in order of time."""

    def __init__(
        self, resource_id: str, tokens: int, count: Callable[[str], int], zone: tzinfo, notes: str
    ) -> None:
        self._resource_id = resource_id
        self._room, self._count, self._zone, self._notes = tokens, count, zone, notes
        self._note_tokens = 0
        self._entries: list[tuple[tuple[str, float, int], str]] = []
        self._seen: set[Hashable] = set()
        self.shown: list[Candidate] = []
        self.left_out: list[Candidate] = []

    def offer(self, message: Message, passage: str, whole: str, score: float) -> bool:
        """Returns whether it is shown."""
        passage, speaker = passage.strip(), notation.speaker_for(message, self._resource_id)
        day = local_date(message.created_at, self._zone).isoformat()
        reference = reference_to(message.resource_id, message.seq)
        # The same words on another day are kept, since they may make an old fact current again.
        keys = {reference, (day, speaker, passage)}
        if not passage or keys & self._seen or f": {one_line(passage)}\n" in f"{self._notes}\n":
            return False
        self._seen |= keys
        head, text = f"[{day} {reference}] {speaker}: ", marked(passage, whole)
        entry = escape_tags(head + indented(_without_blank_lines(text)))
        if not self._entries:
            entry = self._cut_to_fit(entry)
        size = self._count(entry) + 1
        candidate = Candidate(reference, message.thread_id, message.id, text, score, size)
        return self._add(candidate, (day, message.created_at.timestamp(), message.seq), entry)

    def offer_note(self, batch: NoteBatch, note: StoredNote, room: int) -> None:
        reference = reference_to(self._resource_id, note["seqs"][-1])
        entry = escape_tags(f"[{note['date']} {reference}] your note: {note['text']}")
        size = self._count(entry) + 1
        if note["id"] not in self._seen and self._note_tokens + size <= room:
            self._seen.add(note["id"])
            self._note_tokens += size
            source = note["sources"][-1]
            candidate = Candidate(reference, batch.thread_id, source, note["text"], 0, size, True)
            self._add(candidate, (note["date"], math.inf, note["seqs"][-1]), entry)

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


def _without_blank_lines(text: str) -> str:
    return "\n".join(line for line in text.splitlines() if line.strip())
