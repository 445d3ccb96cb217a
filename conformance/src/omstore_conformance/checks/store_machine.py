"""Random calls to the whole `Store`, against a model that shares none of its logic."""

from dataclasses import dataclass, field
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from omstore import (
    AccessDeniedError,
    ConflictError,
    NotFoundError,
    ObservationalMemoryRecord,
    Thread,
    count_tokens,
)
from omstore_conformance.machine import Machine
from omstore_conformance.registry import check, expect, raises, same
from omstore_conformance.samples import TEXTS, message
from omstore_conformance.target import Target

_resources = st.sampled_from(["ada", "ada", "Ada"])
_threads = st.sampled_from(["t", "t/1", "%"])
_ids = st.sampled_from(["m", "M", "m_", "m1", "m2", "m3"])
_texts = st.sampled_from(TEXTS)
_metadata = st.dictionaries(st.sampled_from(["a", "$b", "c.d"]), st.integers() | _texts)


@dataclass
class _Thread:
    owner: str
    title: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    messages: dict[str, tuple[int, str]] = field(default_factory=dict)
    marked: set[str] = field(default_factory=set)


@dataclass
class _Record:
    version: int
    texts: list[str] = field(default_factory=lambda: [""])
    tokens: int = 0
    patterns: list[str] = field(default_factory=list)
    added: dict[str, int] = field(default_factory=dict)
    live: dict[str, Any] = field(
        default_factory=lambda: {
            "buffered_observations": "",
            "buffered_reflection": "",
            "is_observing": False,
            "is_reflecting": False,
        }
    )


class StoreMachine(Machine):
    def __init__(self, target: Target) -> None:
        super().__init__()
        self.store, self.memory, self.prefix = target.store, target.memory(), target.unique("m")
        self.threads: dict[str, _Thread] = {}  # Latest activity last.
        self.records: dict[str, _Record] = {}
        self.last_seq: dict[str, int] = {}
        self.spent_version: dict[str, int] = {}

    def _is_foreign(self, thread: str, owner: str) -> bool:
        return thread in self.threads and self.threads[thread].owner != owner

    def _touch(self, thread: str, owner: str) -> _Thread:
        self.threads[thread] = self.threads.pop(thread, _Thread(owner))
        return self.threads[thread]

    def _own(self, owner: str) -> dict[str, _Thread]:
        return {name: thread for name, thread in self.threads.items() if thread.owner == owner}

    def begin(self, seed: int) -> None:
        self.save_messages("ada", "t", {"m": "first", "m1": "second"})
        self.initialize_record("ada")

    @rule(owner=_resources, thread=_threads, title=st.none() | _texts, metadata=_metadata)
    def save_thread(self, owner: str, thread: str, title: str | None, metadata: Any) -> None:
        owner, thread = self.prefix + owner, self.prefix + thread
        given = Thread(id=thread, resource_id=owner, title=title, metadata=metadata)
        if self._is_foreign(thread, owner):
            with raises(AccessDeniedError, "Saving another's thread"):
                self.store.save_thread(given)
            return
        self.store.save_thread(given)
        model = self._touch(thread, owner)
        model.title, model.metadata = title, metadata

    @rule(thread=_threads, metadata=_metadata, removed=st.sampled_from(["a", "x"]))
    def update_thread(self, thread: str, metadata: dict[str, Any], removed: str) -> None:
        thread, patch = self.prefix + thread, {**metadata, removed: None}
        if thread not in self.threads:
            with raises(NotFoundError, "Updating no thread"):
                self.store.update_thread(thread, metadata=patch)
            return
        model = self._touch(thread, "")
        model.metadata = {k: v for k, v in (model.metadata | patch).items() if v is not None}
        same(self.store.update_thread(thread, metadata=patch).metadata, model.metadata, "Metadata")

    @rule(owner=_resources, thread=_threads, batch=st.dictionaries(_ids, _texts, min_size=1))
    def save_messages(self, owner: str, thread: str, batch: dict[str, str]) -> None:
        owner, thread = self.prefix + owner, self.prefix + thread
        given = [message(owner, thread, text, id=id) for id, text in batch.items()]
        held = self.threads[thread].messages if thread in self.threads else {}
        foreign = self._is_foreign(thread, owner)
        if foreign or any(id in held and held[id][1] != text for id, text in batch.items()):
            with raises(AccessDeniedError if foreign else ConflictError, "Saving"):
                self.store.save_messages(given)
            return
        for stored in self.store.save_messages(given):
            if stored.id in held:
                same(stored.seq, held[stored.id][0], "The seq of a message that is saved again")
            else:
                expect(stored.seq > self.last_seq.get(owner, 0), "a seq is never reused")
                self.last_seq[owner] = stored.seq
                self._touch(thread, owner).messages[stored.id] = (stored.seq, batch[stored.id])

    @rule(thread=_threads, ids=st.sets(_ids, min_size=1, max_size=2))
    def delete_messages(self, thread: str, ids: set[str]) -> None:
        model = self.threads.get(thread := self.prefix + thread, _Thread(""))
        gone = [id for id in ids if model.messages.pop(id, None)]
        model.marked -= ids
        same(self.store.delete_messages(sorted(ids), thread_id=thread), len(gone), "The count")
        if gone and model.owner in self.records:
            self.records[model.owner].version += 1

    @rule(thread=_threads)
    def delete_thread(self, thread: str) -> None:
        model = self.threads.pop(thread := self.prefix + thread, None)
        same(self.store.delete_thread(thread), model is not None, "Whether it existed")
        if model and (record := self.records.get(model.owner)):
            record.version += 1
            record.added.pop(thread, None)

    @rule(thread=_threads, ids=st.sets(_ids, min_size=1))
    def mark(self, thread: str, ids: set[str]) -> None:
        model = self.threads.get(thread := self.prefix + thread, _Thread(""))
        self.store.mark_messages_as_buffering(sorted(ids), thread_id=thread)
        model.marked |= ids & model.messages.keys()
        expected = [id for id in model.messages if id in model.marked]
        same(self.store.list_buffering_message_ids(thread), expected, "The marked messages")

    @rule(thread=_threads, limit=st.none() | st.integers(0, 3))
    def read_thread(self, thread: str, limit: int | None) -> None:
        model = self.threads.get(thread := self.prefix + thread)
        found = self.store.get_thread_by_id(thread)
        same(
            found and (found.resource_id, found.title, found.metadata),
            model and (model.owner, model.title, model.metadata),
            "The thread",
        )
        expected = list(model.messages.values()) if model else []
        expected = expected if limit is None else expected[::-1][:limit][::-1]
        listed = self.store.list_messages(thread_id=thread, limit=limit)
        same([(each.seq, each.text) for each in listed], expected, "The messages")

    @rule(owner=_resources)
    def read_resource(self, owner: str) -> None:
        own = self._own(owner := self.prefix + owner)
        listed = self.store.list_threads_by_resource_id(owner)
        same([thread.id for thread in listed], list(own)[::-1], "The threads")
        expected = sorted(pair for thread in own.values() for pair in thread.messages.values())
        messages = self.store.list_messages(resource_id=owner)
        same([(each.seq, each.text) for each in messages], expected, "The resource's messages")
        history = self.store.get_observational_memory_history(owner)
        record = self.records.get(owner)
        texts = [(each.generation, each.active_observations) for each in history]
        same(texts, list(enumerate(record.texts))[::-1] if record else [], "The generations")
        if record:
            self._compare(history[0], owner)

    def _compare(self, found: ObservationalMemoryRecord, owner: str) -> None:
        record = self.records[owner]
        pending = dict(record.added)
        for name, thread in self._own(owner).items():
            tokens = sum(count_tokens(text) + 4 for _, text in thread.messages.values())
            pending[name] = pending.get(name, 0) + tokens
        expected = record.live | {
            "version": record.version,
            "active_observations": record.texts[-1],
            "observation_token_count": record.tokens,
            "patterns": record.patterns,
            "pending_message_tokens": {name: count for name, count in pending.items() if count},
        }
        same({name: getattr(found, name) for name in expected}, expected, "The record")

    @rule(owner=_resources)
    def initialize_record(self, owner: str) -> None:
        found = self.store.initialize_observational_memory(owner := self.prefix + owner)
        if owner not in self.records:
            expect(found.version > self.spent_version.get(owner, -1), "a version is never reused")
            self.records[owner] = _Record(found.version)
        self._compare(found, owner)

    @rule(owner=_resources, text=_texts, lag=st.sampled_from([0, 0, 1, -1]))
    def update_active(self, owner: str, text: str, lag: int) -> None:
        record = self.records.get(owner := self.prefix + owner)
        applied = self.store.update_active_observations(
            owner, text, 7, (record.version if record else 0) - lag
        )
        same(applied, bool(record and not lag), "Whether the update applied")
        if record and applied:
            record.texts[-1], record.tokens, record.version = text, 7, record.version + 1

    @rule(owner=_resources, text=_texts, stale=st.booleans(), patterns=st.none() | st.lists(_texts))
    def reflect(self, owner: str, text: str, stale: bool, patterns: list[str] | None) -> None:
        record = self.records.get(owner := self.prefix + owner)
        if record is None or stale:
            with raises(ConflictError, "Reflecting from a wrong version"):
                self.store.create_reflection_generation(
                    owner, text, record.version - 1 if record else 0
                )
            return
        made = self.store.create_reflection_generation(
            owner, text, record.version, patterns=patterns
        )
        record.texts.append(text)
        record.tokens, record.version = count_tokens(text), record.version + 1
        record.patterns = record.patterns if patterns is None else patterns
        self._compare(made, owner)

    @rule(owner=_resources, text=_texts, flag=st.booleans(), reflection=st.booleans())
    def buffer_and_flag(self, owner: str, text: str, flag: bool, reflection: bool) -> None:
        if (record := self.records.get(owner := self.prefix + owner)) is None:
            with raises(NotFoundError, "Buffering without a record"):
                self.store.update_buffered_observations(owner, text)
        elif reflection:
            self.store.update_buffered_reflection(owner, text)
            self.store.set_reflecting_flag(owner, flag)
            record.live |= {"buffered_reflection": text, "is_reflecting": flag}
        else:
            self.store.update_buffered_observations(owner, text)
            self.store.set_observing_flag(owner, flag)
            record.live |= {"buffered_observations": text, "is_observing": flag}

    @rule(thread=_threads, tokens=st.integers(-50, 50))
    def add_pending(self, thread: str, tokens: int) -> None:
        model = self.threads.get(thread := self.prefix + thread)
        if model and (record := self.records.get(model.owner)):
            self.store.add_pending_message_tokens(model.owner, thread, tokens)
            record.added[thread] = record.added.get(thread, 0) + tokens

    @rule(owner=_resources, erase=st.booleans())
    def clear_or_erase(self, owner: str, erase: bool) -> None:
        own = self._own(owner := self.prefix + owner)
        if record := self.records.pop(owner, None):
            self.spent_version[owner] = record.version
        if erase:
            counts = self.memory.erase(owner).counts
            expected = len(own), sum(len(self.threads.pop(name).messages) for name in own)
            same((counts["threads"], counts["messages"]), expected, "The receipt")
        else:
            self.store.clear_observational_memory(owner)
            for thread in own.values() if record else ():
                thread.marked.clear()

    def finish(self) -> None:
        for owner in ("ada", "Ada"):
            self.read_resource(owner)


@check
def behaves_like_the_model(target: Target) -> None:
    target.explore(lambda: StoreMachine(target), runs=4, steps=30)
