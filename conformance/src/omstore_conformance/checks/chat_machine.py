"""Random forks of forks, annotations, deletions and notes, against an independent model."""

import re
from dataclasses import dataclass, field
from typing import Any

from hypothesis import strategies as st
from hypothesis.stateful import rule

from omstore import Chat, ConflictError, NotFoundError
from omstore_conformance.machine import Machine
from omstore_conformance.registry import check, expect, raises, same
from omstore_conformance.scripted import echo_facts
from omstore_conformance.target import QUIET, Target

_NAMES = "abcdef"
_threads = st.sampled_from(_NAMES)
_places = st.integers(0, 9)


@dataclass
class _Thread:
    is_private: bool = False
    family: object = field(default_factory=object)
    messages: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The annotations of each message. Its id is also its one distinctive word."""


def _facts(text: str) -> list[str]:
    return re.findall(r"fact\d+", text)


class ChatMachine(Machine):
    def __init__(self, target: Target, scope: str = "resource") -> None:
        super().__init__()
        self.memory = target.memory(model=echo_facts).with_options(QUIET, scope=scope)
        self.owner = target.unique("chatting")
        self.threads: dict[str, _Thread] = {}
        self.stated: dict[str, str] = {}
        self.count = 0

    def _chat(self, name: str) -> Chat:
        return self.memory.thread(f"{self.owner}/{name}", resource_id=self.owner)

    def _new_fact(self) -> str:
        self.count += 1
        return f"fact{self.count}"

    def _pick(self, name: str, place: int) -> str | None:
        ids = list(self.threads[name].messages) if name in self.threads else []
        return ids[place % len(ids)] if ids else None

    def begin(self, seed: int) -> None:
        self.add("a", 4)
        self.fork("a", "b", 2)
        self.add("b", 2)
        self.fork("b", "c", 3)
        self.fork("a", "d", 1)

    @rule(name=_threads, count=st.integers(1, 3))
    def add(self, name: str, count: int) -> None:
        for fact in [self._new_fact() for _ in range(count)]:
            self._chat(name).add("user", f"This is {fact}", id=fact)
            self.threads.setdefault(name, _Thread()).messages[fact] = {}

    @rule(name=_threads, place=_places)
    def repeat(self, name: str, place: int) -> None:
        if id := self._pick(name, place):
            chat = self._chat(name)
            same(chat.add("user", f"This is {id}", id=id), chat.get(id), "A repeated message")
            with raises(ConflictError, "Repeating an id with other content"):
                chat.add("user", "Something else", id=id)

    @rule(name=_threads)
    def create_private(self, name: str) -> None:
        if self.threads.setdefault(name, _Thread(is_private=True)).is_private:
            expect(not self._chat(name).create(remember=False).remember, "the thread is private")
        else:
            with raises(ConflictError, "Making a thread private afterwards"):
                self._chat(name).create(remember=False)

    @rule(name=_threads, new=_threads, place=_places)
    def fork(self, name: str, new: str, place: int) -> None:
        at, new_id = self._pick(name, place), self._chat(new).thread_id
        if name not in self.threads or new in self.threads:
            with raises(ConflictError if name in self.threads else NotFoundError, "Forking"):
                self._chat(name).fork(new_id, at=at)
            return
        self._chat(name).fork(new_id, at=at)
        source = self.threads[name]
        shared = list(source.messages)[: list(source.messages).index(at) + 1] if at else []
        self.threads[new] = _Thread(
            source.is_private, source.family, {id: source.messages[id] for id in shared}
        )

    @rule(name=_threads, place=_places, rating=st.none() | st.integers(-1, 1))
    def annotate(self, name: str, place: int, rating: int | None) -> None:
        if id := self._pick(name, place):
            self._chat(name).annotate(id, {"rating": rating})
            self.threads[name].messages[id] = {} if rating is None else {"rating": rating}

    @rule(name=_threads, place=_places, rewind=st.booleans())
    def delete_messages(self, name: str, place: int, rewind: bool) -> None:
        if id := self._pick(name, place):
            ids = list(held := self.threads[name].messages)
            if rewind:
                self._chat(name).rewind(id, inclusive=True)
            else:
                self._chat(name).delete_messages([id])
            for gone in ids[ids.index(id) :] if rewind else [id]:
                del held[gone]

    @rule(name=_threads)
    def pop(self, name: str) -> None:
        held, popped = self.threads.get(name, _Thread()).messages, self._chat(name).pop()
        same(popped and popped.id, held.popitem()[0] if held else None, "The popped message")

    @rule(name=_threads)
    def delete_thread(self, name: str) -> None:
        existed = self.threads.pop(name, None) is not None
        same(self._chat(name).delete(), existed, "Whether the thread existed")

    @rule(pinned=st.booleans(), forget=st.booleans())
    def state_or_forget(self, pinned: bool, forget: bool) -> None:
        if forget and self.stated:
            _, id = self.stated.popitem()
            expect(self.memory.notes.forget(id, resource_id=self.owner), "the note existed")
        else:
            fact = self._new_fact()
            self.stated[fact] = self.memory.notes.add(
                fact, resource_id=self.owner, pinned=pinned
            ).id

    @rule()
    def observe(self) -> None:
        self.memory.observe(self.owner, force=True)
        remembered = [id for it in self.threads.values() if not it.is_private for id in it.messages]
        expected = {*remembered, *self.stated}
        notes = self.memory.notes.page(self.owner, limit=1000).items
        noted = [fact for note in notes for fact in _facts(note.text)]
        same(sorted(noted), sorted(expected), "The facts in the notes")
        hits = self.memory.recall(" ".join(remembered[:50]), resource_id=self.owner, limit=1000)
        found = [hit.message.id for hit in hits]
        same(len(found), len(set(found)), "The number of distinct hits")
        expect(
            set(remembered[:50]) <= set(found) <= set(remembered), "recall finds what is remembered"
        )
        for name, thread in self.threads.items():
            is_alone = self.memory.options.scope == "thread"
            relatives = (it for it in self.threads.values() if it.family is thread.family)
            others = expected.difference(*(it.messages for it in relatives))
            known = {*thread.messages, *(self.stated if is_alone else others)}
            prompt = str(self._chat(name).context().to_openai())
            same(set(_facts(prompt)), known, "The facts in the prompt")

    @rule(name=_threads, place=_places, limit=st.integers(1, 4))
    def read(self, name: str, place: int = 0, limit: int = 2) -> None:
        held, chat = self.threads.get(name, _Thread()).messages, self._chat(name)
        found = chat.messages()
        same([(it.id, it.annotations) for it in found], list(held.items()), "The messages")
        expect(all(it.thread_id == chat.thread_id for it in found), "they name their thread")
        same(chat.messages(limit=limit), found[-limit:], "The last messages")
        if id := self._pick(name, place):
            at = list(held).index(id)
            same(chat.messages(before=id, limit=limit), found[:at][-limit:], "Earlier messages")
            same(chat.messages(after=id, limit=limit), found[at + 1 :][:limit], "Later messages")
        if self.count:
            id = f"fact{1 + place % self.count}"
            same(chat.get(id), next((it for it in found if it.id == id), None), "A message by id")

    def finish(self) -> None:
        self.observe()
        for name in _NAMES:
            self.read(name)
        distinct = {id for thread in self.threads.values() for id in thread.messages}
        same(self.memory.stats(self.owner).messages, len(distinct), "The number of messages")


@check
def forks_annotations_and_notes_behave_like_the_model(target: Target) -> None:
    target.explore(lambda: ChatMachine(target), runs=1, steps=15)
