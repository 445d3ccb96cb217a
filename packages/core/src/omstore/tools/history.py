"""The tools with which a model searches earlier messages, and reads them."""

import math
from datetime import date, datetime, tzinfo
from typing import Any

from omstore.db.resource import Resource
from omstore.errors import InvalidInputError, NotFoundError
from omstore.models.conversations import Message
from omstore.models.notation import speaker_for
from omstore.models.parts import call_in, describe
from omstore.models.references import reference_to, seq_in_reference
from omstore.recall.hits import RecallFilter, neighbours
from omstore.recall.search import Searcher
from omstore.records import corrections, forks, messages, threads
from omstore.records.message_query import MessageQuery
from omstore.records.remembered import without_private
from omstore.records.threads import thread_key
from omstore.text.passages import marked
from omstore.text.words import words
from omstore.tools.tool import Tool, object_schema, text_schema
from omstore.values.checks import check_count, check_type
from omstore.values.codec import Json
from omstore.values.times import local_date

_HITS = 5
_PAGE_CHARACTERS = 6000
_NEIGHBOUR_CHARACTERS = 500
_NEIGHBOURS = 2
_LATEST = 8
"""How many messages may have followed the user's request by the time a tool is called."""


class History:
    """The messages that one resource's tools may see."""

    def __init__(self, resource: Resource, thread_id: str | None, searcher: Searcher) -> None:
        self._resource, self._thread_id, self._searcher = resource, thread_id, searcher
        self._key = None if thread_id is None else thread_key(thread_id)
        self.redaction = searcher.redaction
        self.only_thread = thread_id if searcher.options.scope == "thread" else None

    @property
    def zone(self) -> tzinfo:
        return self._searcher.settings_of(self._resource).zone

    def is_private(self) -> bool:
        """Asked at each call, since the thread may be created after its tools."""
        return bool(self._key and threads.private_among(self._resource.begin(), [self._key]))

    def search(self, query: str, after: date | None, before: date | None) -> list[Json]:
        recall_filter = RecallFilter(
            self.only_thread,
            after,
            before,
            skip=self._request_behind(query),
            by_meaning=not self.is_private(),
            asked_in=self._key,
        )
        hits = self._searcher.recall(self._resource, query, recall_filter, _HITS, 0)
        zone = self.zone
        return [
            self._quoted(hit.message, marked(hit.passage, hit.text), zone)
            for hit in map(self.redaction.hit, hits)
        ]

    def _request_behind(self, query: str) -> list[int]:
        """The user's latest message, if it is the very question that the model looks into."""
        latest = MessageQuery(_LATEST)
        if self._key is None:
            recent = self._resource.read(latest.of_resource)
        else:
            recent = latest.of_thread(self._resource, self._key)[0] or []
        for message in reversed(recent):
            if message.role == "user" and (text := message.text.strip()):
                is_repeated = words(text[:2000]) == words(query[:2000])
                is_question = text.endswith(("?", "？")) and len(text) < 200
                return [message.seq] if is_repeated or is_question else []
            if message.role == "assistant" and not any(map(call_in, message.parts)):
                break  # The request has been answered.
        return []

    def read(self, reference: str, page: int) -> Json:
        message = self._message(check_type(reference, str, "reference"))
        text, zone = self._text_of(message), self.zone
        pages = max(math.ceil(len(text) / _PAGE_CHARACTERS), 1)
        if not 1 <= page <= pages:
            raise InvalidInputError(f"page must be from 1 to {pages}.")
        shown = text[(page - 1) * _PAGE_CHARACTERS :][:_PAGE_CHARACTERS]
        found = {**self._quoted(message, shown, zone), "page": page, "pages": pages}
        if page == 1:
            around = neighbours(self._resource, message, _NEIGHBOURS)
            found["before"] = [self._start_of(it, zone) for it in around if it.seq < message.seq]
            found["after"] = [self._start_of(it, zone) for it in around if it.seq > message.seq]
        return found

    def _message(self, reference: str) -> Message:
        tx, seq = self._resource.begin(), seq_in_reference(reference, self._resource.id)
        entries = messages.timeline_entries(tx, [seq] if seq else [])
        # The tools' own thread may be private, or share the message with a relative.
        own = [it._replace(thread_key=self._key) for it in entries if self._key]
        relatives = forks.other_branches(tx, self._key) if self._key else ()
        others = [] if self.only_thread else without_private(tx, entries)
        others = [it for it in others if it.thread_key not in relatives]
        for stored in messages.load(tx, own + others):
            if message := corrections.as_remembered(stored, corrections.read(tx, [stored.seq])):
                return message
        raise NotFoundError("No message has this reference. Use one that you were given.")

    def _text_of(self, message: Message) -> str:
        """Exact if it is of the tools' own thread, whose history the model sees anyway."""
        text = describe(message.parts)
        if message.thread_id == self._thread_id:
            return text
        return self.redaction.text(text)

    def _quoted(self, message: Message, text: str, zone: tzinfo) -> Json:
        return {
            "date": local_date(message.created_at, zone).isoformat(),
            "speaker": speaker_for(message, self._resource.id),
            "text": text,
            "reference": reference_to(message.resource_id, message.seq),
        }

    def _start_of(self, message: Message, zone: tzinfo) -> Json:
        text = self._text_of(message)
        return self._quoted(message, marked(text[:_NEIGHBOUR_CHARACTERS], text), zone)


def _bound(given: Any, what: str) -> date | None:
    """A time without a zone counts as its day."""
    if given in (None, ""):
        return None
    try:
        moment = datetime.fromisoformat(given.strip())
    except (AttributeError, ValueError):
        raise InvalidInputError(f"{what} must be a date such as 2024-03-08.") from None
    return moment if moment.tzinfo else moment.date()


def recall_tool(history: History) -> Tool:
    def run(arguments: Json) -> Any:
        after, before = (_bound(arguments.get(name), name) for name in ("after", "before"))
        return history.search(check_type(arguments["query"], str, "query"), after, before)

    description = (
        "Search earlier conversations for the exact words. The results are quotations, best first. "
        "Where they disagree, the later one holds."
    )
    bounds = {
        "after": text_schema("Only from this day on, as YYYY-MM-DD."),
        "before": text_schema("Only up to and including this day."),
    }
    parameters = object_schema(bounds, query=text_schema("A question or keywords."))
    return Tool("recall", description, parameters, run)


def read_messages_tool(history: History) -> Tool:
    def run(arguments: Json) -> Any:
        page = arguments.get("page")
        return history.read(
            arguments["reference"], 1 if page is None else check_count(page, "page")
        )

    description = (
        "Read a message in full, with those around it, by the reference in a search result, in "
        "your memory, or where a text was cut."
    )
    page = {"page": {"type": "integer", "description": "Of a long message. The first is 1."}}
    parameters = object_schema(page, reference=text_schema("Such as m12-abc."))
    return Tool("read_messages", description, parameters, run)
