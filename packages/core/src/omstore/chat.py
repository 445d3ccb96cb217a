"""One thread, as an agent uses it."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from omstore.engine.assembly import Assembly, default_limit
from omstore.engine.context import Context
from omstore.engine.cycle import ensure_record
from omstore.engine.scheduling import Scheduler
from omstore.errors import ConfigError, NotFoundError, UnavailableError
from omstore.memories import working
from omstore.models.conversations import Message, Thread
from omstore.models.parts import to_parts
from omstore.models.results import Hit
from omstore.recall.hits import Narrowing
from omstore.storage import appending, threads
from omstore.storage.claims import refuse_foreign_thread
from omstore.storage.deletion import Deletion, delete_thread
from omstore.storage.drafts import Destination, Draft, check_call, check_length, fields_of
from omstore.storage.ledger import Ledger
from omstore.storage.life import Life, ResourceTransaction
from omstore.storage.messages import Bound, Window, slot_at
from omstore.storage.resource import Resource
from omstore.storage.threads import UNSET
from omstore.values.checks import check_count, check_id, check_list, check_type
from omstore.values.names import new_message_id
from omstore.wire.incoming import plain, read_message

T = TypeVar("T")

log = logging.getLogger("omstore.engine")


class Services(NamedTuple):
    """What a chat needs from its `Memory`."""

    scheduler: Scheduler
    recall: Callable[[Resource, str, Narrowing, int, int], list[Hit]]
    sweep_vectors: Callable[[Resource], bool]


class Chat:
    """A handle on a thread, which is created by its first message. Get one from `Memory.thread`.

    Every method raises `AccessDeniedError` if the thread belongs to another resource. Once the
    resource is erased, a handle that was in use refuses writes with `ConflictError`.
    """

    def __init__(self, resource: Resource, thread_id: str, services: Services) -> None:
        self._destination = Destination.of(resource.id, thread_id)
        self._key = self._destination.thread_key
        self._resource = resource
        self._scheduler, self._recall, self._sweep_vectors = services
        self._seen: int | None = None
        self.thread_id = thread_id
        self.resource_id = resource.id

    def add(
        self,
        role: str,
        content: str | Sequence[Any],
        *,
        id: str | None = None,
        name: str | None = None,
        created_at: datetime | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Message:
        """Append one message. Adding an `id` again with the same content changes nothing."""
        now = self._resource.tenant.now()
        fields = {
            "id": new_message_id() if id is None else id,
            "role": role,
            "name": name,
            "parts": to_parts(plain(content)),
            "created_at": created_at,
            "metadata": metadata,
        }
        return self._append([self._destination.draft(fields, now)], now, None)[0]

    def extend(self, messages: Iterable[Any], *, expected_seq: int | None = None) -> list[Message]:
        """Append all or none: `Message`s, or OpenAI's or Anthropic's dicts or objects.

        Raises:
            ConflictError: If `expected_seq` is not that of the thread's last message, or 0
                where it has none.
        """
        given = check_list(messages, "messages")
        check_length(given)
        now = self._resource.tenant.now()
        drafts = [self._destination.draft(fields_of(read_message(each)), now) for each in given]
        return self._append(drafts, now, expected_seq) if drafts else []

    def _append(self, drafts: list[Draft], now: datetime, expected: int | None) -> list[Message]:
        check_call(drafts)
        outcome = appending.append(
            self._resource, drafts, now, expected_seq=expected, seen=self._seen
        )
        self._seen, tokens = outcome.counters
        self._scheduler.wake(self._resource, self._key, math.inf if outcome.new_threads else tokens)
        return outcome.messages

    def messages(
        self, *, limit: int | None = None, before: Bound = None, after: Bound = None
    ) -> list[Message]:
        """Oldest first.

        Bounds are exclusive: a datetime filters `created_at`, and a message is a position.
        `limit` keeps the newest, or the oldest when only `after` is given.
        """
        found, life = Window(limit, before, after).of_thread(self._resource, self._key)
        self._notice(life)
        if found is None:
            self._refuse_if_foreign()
        return found or []

    def context(
        self, *, system: str | None = None, max_tokens: int | None = None, query: str | None = None
    ) -> Context:
        """The notes and the pending messages, within `max_tokens`. It never waits for a model.

        Args:
            system: Your instructions, which count towards the limit.
            max_tokens: By default a quarter more than the two thresholds together.
            query: Adds the earlier messages that best match it.
        """
        options, scope = self._scheduler.options, self._scheduler.scope_of(self._key)
        limit = default_limit(options) if max_tokens is None else max_tokens
        check_count(limit, "max_tokens", 1)
        check_type("" if system is None else system, str, "system")
        check_type("" if query is None else query, str, "query")

        def recall(shown: set[int]) -> list[Hit]:
            if not query:
                return []
            narrowing = Narrowing(
                self.thread_id if options.scope == "thread" else None,
                skip={(self.thread_id, seq) for seq in shown},
            )
            count, reach = options.recall_top_k, options.recall_message_range
            return self._recall(self._resource, query, narrowing, count, reach)

        tx = self._resource.begin()
        assembly = Assembly(tx, self._key, scope, options, working.working_rows(self._key))
        self._notice(tx.life)
        if not assembly.thread_exists:
            self._refuse_if_foreign()
        now = self._resource.tenant.now()
        document = working.as_text(tx, self._key, options, now) if options.working_memory else ""
        context = assembly.build(system, limit, document, recall)
        if assembly.due_through:
            self._make_due(scope, assembly.due_through)
        return context

    def _make_due(self, scope: str, seq: int) -> None:
        def mark(tx: ResourceTransaction) -> None:
            ledger = Ledger(tx, scope)
            if tx.get(slot_at(seq)) and ensure_record(self._resource, ledger):
                ledger.state.due_through = max(ledger.state.due_through, seq)
                ledger.save_state()

        try:
            self._resource.write(mark, repeatable=True)
        except (UnavailableError, ConfigError) as error:
            log.warning("Messages that a context left out could not be made due: %s", error)
        self._scheduler.wake(self._resource, self._key)

    def pop(self) -> Message | None:
        """Delete the last message, and give it."""
        return self._delete(Deletion.last)

    def rewind(self, to_message: Message | str) -> list[Message]:
        """Delete every message after this one, which may be given by id, and give them.

        Raises:
            NotFoundError: If the thread does not hold it.
        """
        if isinstance(to_message, Message):
            if to_message.thread_id != self.thread_id:
                raise NotFoundError("The message to rewind to is from another thread.")
            to_message = to_message.id
        message_id = check_id(to_message, "to_message")
        if (later := self._delete(lambda deletion: deletion.after(message_id))) is None:
            raise threads.no_such_thread()
        return later

    def update(
        self, *, title: str | None = UNSET, metadata: Mapping[str, Any] | None = None
    ) -> Thread:
        """Set the title, or merge in metadata, where None removes a key.

        Raises:
            NotFoundError: If the thread has not been created.
        """
        change, now = threads.Change(title, metadata), self._resource.tenant.now()
        if (thread := self._write(lambda tx: change.apply(tx, self._key, now))) is None:
            self._refuse_if_foreign()
            raise threads.no_such_thread()
        return thread

    def delete(self) -> bool:
        """Delete the thread and all that was derived from it. False if there was none."""
        if deleted := delete_thread(self._resource, self._key):
            self._after_deletion()
        else:
            self._refuse_if_foreign()
        return deleted

    def _delete(self, delete: Callable[[Deletion], T]) -> T | None:
        def write(tx: ResourceTransaction) -> list[T]:
            deletion = Deletion(tx, self._key, self._resource.tenant.now())
            return [delete(deletion)] if deletion.thread_exists else []

        if not (result := self._write(write)):
            self._refuse_if_foreign()
            return None
        self._after_deletion()
        return result[0]

    def _after_deletion(self) -> None:
        self._sweep_vectors(self._resource)
        self._scheduler.wake(self._resource, self._key)

    def _write(self, work: Callable[[ResourceTransaction], T]) -> T:
        def write(tx: ResourceTransaction) -> tuple[T, Life]:
            result = work(tx)
            if self._seen is not None and tx.life.epoch > self._seen:
                raise appending.erased_since()
            return result, tx.life

        result, life = self._resource.write(write)
        self._notice(life)
        return result

    def _notice(self, life: Life) -> None:
        if self._seen is None:
            self._seen = life.epoch

    def _refuse_if_foreign(self) -> None:
        refuse_foreign_thread(self._resource.tenant, self._key, self._resource.partition.name)
