"""Stores imported conversations in large commits, and accounts for every record."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime

from omstore.errors import AccessDeniedError, ConflictError, InvalidInputError
from omstore.models.base import Model
from omstore.storage import appending, threads
from omstore.storage.drafts import Destination, Draft, check_call
from omstore.storage.resource import Resource
from omstore.storage.tenant import Tenant
from omstore.transfer.conversation import Conversation, Turn
from omstore.values.checks import check_id
from omstore.values.codec import check_value
from omstore.values.names import digest
from omstore.values.times import stamp, utc_now

MAX_PROBLEMS = 1000

# Large, since a batch also commits to each of the sixteen partitions of thread owners.
_BATCH_MESSAGES = 4000
_BATCH_CHARACTERS = 4 * 1024 * 1024
_REFUSALS = (InvalidInputError, ConflictError, AccessDeniedError)


class Problem(Model):
    """A record that was not imported."""

    position: str
    cause: str


class ImportReport(Model):
    """Counts are by type of record: "thread", "message" and so on.

    Attributes:
        added: What was written, or in a dry run what was read.
        unchanged: What was there already.
        skipped: What was left out on purpose, by reason.
        problems: The first 1,000 of `problem_count`.
    """

    formats: list[str]
    added: dict[str, int]
    unchanged: dict[str, int]
    skipped: dict[str, int]
    problems: list[Problem]
    problem_count: int


class Writer:
    """Without a tenant it only checks and counts."""

    def __init__(self, tenant: Tenant | None, resource_id: str) -> None:
        self.tenant, self.resource_id = tenant, check_id(resource_id, "resource_id")
        self.formats: set[str] = set()
        self.added: Counter[str] = Counter()
        self.unchanged: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self._problems: list[Problem] = []
        self._problem_count = 0
        self._repeats: Counter[int] = Counter()
        self._owner = resource_id
        self._batch: list[tuple[str, Draft]] = []
        self._details: dict[str, dict[str, object]] = {}
        self._characters = 0

    def report(self) -> ImportReport:
        return ImportReport(
            formats=sorted(self.formats),
            added=dict(+self.added),
            unchanged=dict(+self.unchanged),
            skipped=dict(+self.skipped),
            problems=self._problems,
            problem_count=self._problem_count,
        )

    def count(self, type: str, is_new: bool, number: int = 1) -> None:
        (self.added if is_new else self.unchanged)[type] += number

    def problem(self, position: str, cause: str) -> None:
        self._problem_count += 1
        if len(self._problems) < MAX_PROBLEMS:
            self._problems.append(Problem(position=position, cause=cause))

    def attempt(self, position: str, action: Callable[[], object]) -> None:
        try:
            action()
        except _REFUSALS as error:
            self.problem(position, str(error))
        except RecursionError:
            self.problem(position, "It is nested too deep.")

    def add(self, position: str, conversation: Conversation) -> None:
        self.formats.add(conversation.format)
        self.skipped += conversation.skipped
        for place, cause in conversation.faults:
            self.problem(f"{position}, {place}", cause)
        if not conversation.messages:
            self.skipped["empty conversations"] += not conversation.faults
            return
        thread_id = self._thread_id(conversation)
        details = _details(conversation)
        placed = [(f"{position}, {place}", message) for place, message in conversation.messages]
        self._details[thread_id] = details
        self.count("thread", True)  # Corrected below, if it turns out to exist.
        self.add_messages(self.resource_id, thread_id, placed)

    def add_thread(self, conversation: Conversation, **om: str | None) -> None:
        """Create a thread now, unless it exists."""
        self.formats.add(conversation.format)
        thread_id, details = check_id(conversation.id, "id"), _details(conversation) | {"om": om}
        owner = check_id(conversation.resource_id, "resource_id")
        created = self.tenant is None or threads.ensure(
            Resource(self.tenant, owner), thread_id, details
        )
        self.count("thread", created)

    def add_messages(
        self, owner: str, thread_id: str, messages: Sequence[tuple[str, Turn]]
    ) -> None:
        if owner != self._owner:
            self.flush()
            self._owner = owner
        now, destination = self._now(), Destination.of(owner, thread_id)
        for position, message in messages:
            try:
                draft = destination.draft(message, now)
                check_call((draft,))
            except InvalidInputError as error:
                self.problem(position, str(error))
                continue
            self._batch.append((position, draft))
            self._characters += len(draft.body)
            if len(self._batch) >= _BATCH_MESSAGES or self._characters >= _BATCH_CHARACTERS:
                self.flush()

    def flush(self) -> None:
        batch, self._batch, self._characters = self._batch, [], 0
        self._store(batch)
        for thread_id in {draft.thread_id for _, draft in batch} & self._details.keys():
            del self._details[thread_id]
            if self.tenant:
                self.added["thread"] -= 1
                self.unchanged["thread"] += 1

    def _store(self, batch: list[tuple[str, Draft]]) -> None:
        if self.tenant is None or not batch:
            return self.count("message", True, len(batch))
        resource, drafts = Resource(self.tenant, self._owner), [draft for _, draft in batch]
        try:
            outcome = appending.append(resource, drafts, self._now(), details=self._details)
        except _REFUSALS as error:
            if len(batch) == 1:
                return self.problem(batch[0][0], str(error))
            self._store(batch[: len(batch) // 2])
            return self._store(batch[len(batch) // 2 :])
        for thread_id in outcome.new_threads:
            self._details.pop(thread_id, None)
        self.count("message", True, outcome.added)
        return self.count("message", False, len(batch) - outcome.added)

    def _now(self) -> datetime:
        return self.tenant.now() if self.tenant else utc_now()

    def _thread_id(self, conversation: Conversation) -> str:
        """The same for the same conversation and resource, so that a second run adds nothing."""
        if conversation.id is None:
            content = [(it["role"], it.get("name"), it["parts"]) for _, it in conversation.messages]
            identity = digest(
                json.dumps([self.resource_id, conversation.metadata, content], sort_keys=True)
            )
            self._repeats[key := int(identity[:15], 16)] += 1
            repeat = f"-{self._repeats[key]}" if self._repeats[key] > 1 else ""
            return f"{conversation.format}-{identity[:20]}{repeat}"
        own = check_id(conversation.id, "id")
        if self.tenant:
            resource, alias = (
                Resource(self.tenant, self.resource_id),
                f"{own[:50]}-{digest(self.resource_id + own)[:12]}",
            )
            # Another resource may have imported the same file.
            return alias if threads.is_taken(resource, own, alias) else own
        return own


def _details(conversation: Conversation) -> dict[str, object]:
    details: dict[str, object] = {"title": conversation.title, "metadata": conversation.metadata}
    if conversation.created_at:
        details["created_at"] = stamp(conversation.created_at)
    check_value(details, "The conversation")
    return details
