"""Single notes: stated, listed, searched, corrected and forgotten."""

from collections.abc import Iterable
from datetime import date, datetime
from itertools import islice
from typing import Any

from omstore.db.resource import Resource
from omstore.db.resource_status import ResourceTransaction
from omstore.db.tenant import Tenant
from omstore.errors import InvalidInputError, LimitError, NotFoundError
from omstore.models.observations import Note, PromptSize, Reflection
from omstore.models.results import Page
from omstore.observation import generations, note_edits
from omstore.observation.note_lists import Listed, snapshot_of, to_note
from omstore.recall.search import Searcher
from omstore.records.note_batches import StoredNote
from omstore.records.observation_log import ObservationLog, all_logs
from omstore.records.observation_state import scope_of
from omstore.records.scopes import WHOLE_RESOURCE
from omstore.text.lines import one_line
from omstore.values.checks import check_count, check_id, check_list, check_type
from omstore.values.codec import check_value
from omstore.values.times import local_date

MAX_NOTE_CHARACTERS = 4000

_NO_SUCH_NOTE = "The resource has no note with this id."


class Notes:
    """What a resource's memory holds, note by note. Get it from `Memory.notes`."""

    def __init__(self, tenant: Tenant, searcher: Searcher) -> None:
        self._tenant = tenant
        self._searcher = searcher

    def add(self, text: str, *, resource_id: str, pinned: bool = False) -> Note:
        """Store a fact that the user or the application states, and return its note.

            memory.notes.add("Allergic to walnuts", resource_id="ada", pinned=True)

        A pinned note is in every prompt word for word, and is the last to leave a tight one.
        Any other is reflected and replaced like the Observer's own.

        Raises:
            LimitError: If the text has over 4,000 characters, or 200 notes are pinned already.
        """
        resource, now = Resource(self._tenant, resource_id), self._tenant.now()
        day = local_date(now, self._searcher.settings_of(resource).zone)
        note = note_edits.stated_note(_checked(text), day, now)
        if check_type(pinned, bool, "pinned"):
            note["pinned"] = True
        stored = resource.write(lambda tx: self._store(resource, tx, note, now))
        return to_note(resource.id, Listed(stored))

    def _store(
        self, resource: Resource, tx: ResourceTransaction, note: StoredNote, now: datetime
    ) -> StoredNote:
        if note.get("pinned") or self._searcher.options.scope == "thread":
            return note_edits.add_standing(resource, tx, note)
        log = ObservationLog(tx, WHOLE_RESOURCE)
        log.initialize(resource, None, now)
        note_edits.add_to_log(log, note, now)
        return note

    def pin(self, id: str, *, resource_id: str) -> Note:
        """Put a note in every prompt, word for word, and return the pinned note with its own id.

        Like a stated note, it then stays even if its messages are deleted.

        Raises:
            NotFoundError: If the resource has no such note.
            LimitError: If 200 notes are pinned already.
        """
        resource, now = Resource(self._tenant, resource_id), self._tenant.now()
        check_id(id, "id")

        def pin(tx: ResourceTransaction) -> StoredNote:
            found = _existing(tx, id)
            note = note_edits.stated_note(found["text"], date.fromisoformat(found["date"]), now)
            note.update({"pinned": True, "corrected": found["corrected"]})
            return note_edits.add_standing(resource, tx, note)

        return to_note(resource.id, Listed(resource.write(pin)))

    def unpin(self, id: str, *, resource_id: str) -> Note:
        """Make a pinned note an ordinary one, and return that, which may have another id.

        Raises:
            NotFoundError: If the resource has no such note.
        """
        resource, now = Resource(self._tenant, resource_id), self._tenant.now()
        check_id(id, "id")

        def unpin(tx: ResourceTransaction) -> Listed:
            note = _existing(tx, id).copy()
            if not note.pop("pinned", False):
                return Listed(note)
            note_edits.remove_standing(tx, note)
            observed = (note_edits.same_text_in(log, note["text"]) for log in all_logs(tx))
            same = next(filter(None, observed), None)
            return same or Listed(self._store(resource, tx, note, now))

        return to_note(resource.id, resource.write(unpin))

    def page(
        self, resource_id: str, *, current: bool = True, limit: int = 50, cursor: str | None = None
    ) -> Page[Note]:
        """What is believed now, as the prompt has it: pinned notes first, then the newest.

        That includes the lines of a reflection, each with an id that `correct` and `forget` take.
        With `current=False` it is every note as it was written, the replaced ones too.
        """
        check_type(current, bool, "current")
        check_count(limit, "limit", 1)
        resource = Resource(self._tenant, resource_id)
        return resource.read(snapshot_of).page(resource.id, current, limit, cursor)

    def search(self, query: str, *, resource_id: str, limit: int = 10) -> list[Note]:
        """The notes of `list` that match, best first."""
        check_type(query, str, "query")
        check_count(limit, "limit")
        resource = Resource(self._tenant, resource_id)
        snapshot = resource.read(snapshot_of)
        places = islice(self._searcher.rank_texts(resource, query, snapshot.texts), limit)
        return [to_note(resource.id, snapshot.everything[place]) for place in places]

    def replaced(self, ids: Iterable[str], *, resource_id: str) -> dict[str, list[Note]]:
        """For each of these ids, the earlier notes that its note replaced.

        A reflection's line and a pinned note count for the notes that they were made from.
        """
        wanted = [check_id(each, "id") for each in check_list(ids, "ids")]
        resource = Resource(self._tenant, resource_id)
        snapshot = resource.read(snapshot_of)
        return {id: [to_note(resource.id, it) for it in snapshot.replaced_by(id)] for id in wanted}

    def reflection(
        self, resource_id: str, generation: int | None = None, *, thread_id: str | None = None
    ) -> Reflection | None:
        """What was merged and dropped to make a generation, by default the newest.

        Returns None if there is no such generation. Under thread scope, name the thread.
        """
        number = None if generation is None else check_count(generation, "generation")
        resource, scope = Resource(self._tenant, resource_id), scope_of(thread_id)
        return resource.read(lambda tx: generations.reflection(ObservationLog(tx, scope), number))

    def prompt_sizes(self, resource_id: str, *, thread_id: str | None = None) -> list[PromptSize]:
        """The history's tokens against the prompt's, at up to 60 evenly spaced messages.

        They are worked out from what is stored now, as if each batch had been observed at once.
        A process reads the size of every message once, and again after a deletion. Under thread
        scope, name the thread.
        """
        resource, scope = Resource(self._tenant, resource_id), scope_of(thread_id)
        return resource.read(lambda tx: generations.prompt_sizes(ObservationLog(tx, scope)))

    def correct(self, id: str, text: str, *, resource_id: str) -> Note:
        """Replace a note's text: in the notes, through every reflection, and in recall.

        Returns the note. The correction of a reflection's line has a new id.

        Raises:
            NotFoundError: If the resource has no such note.
            LimitError: If the text has over 4,000 characters.
        """
        if (note := self._revise(resource_id, id, _checked(text))) is None:
            raise NotFoundError(_NO_SUCH_NOTE)
        return note

    def forget(self, id: str, *, resource_id: str) -> bool:
        """Remove a note, also from reflections and from recall. Returns False if there was none."""
        return self._revise(resource_id, id, None) is not None

    def _revise(self, resource_id: str, id: str, text: str | None) -> Note | None:
        resource = Resource(self._tenant, resource_id)
        check_id(id, "id")
        listed = resource.write(lambda tx: note_edits.revise(tx, id, text, self._tenant.now()))
        return to_note(resource.id, listed) if listed else None

    def list(self, resource_id: str) -> list[Note]:
        """Every note as it was written, in the order in which things were said.

        They are kept when a reflection condenses them. What was said again is listed once.
        """
        resource = Resource(self._tenant, resource_id)
        return [to_note(resource.id, each) for each in resource.read(snapshot_of).everything]


def _existing(tx: ResourceTransaction, id: str) -> StoredNote:
    if (note := note_edits.find(tx, id)) is None:
        raise NotFoundError(_NO_SUCH_NOTE)
    return note


def _checked(text: Any) -> str:
    if len(check_type(text, str, "text")) > MAX_NOTE_CHARACTERS:
        raise LimitError(f"A note has up to {MAX_NOTE_CHARACTERS:,} characters.")
    check_value(text, "text")
    if not text.strip():
        raise InvalidInputError("text must not be empty. To remove a note, forget it.")
    return one_line(text)
