"""Random edits to notes and messages: nothing forgotten or deleted returns, nothing else goes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from string import ascii_lowercase

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from omstore import Chat, Note, NotFoundError, ObservationalMemoryRecord, Options
from omstore_conformance.machine import Machine
from omstore_conformance.registry import check, expect, raises, same
from omstore_conformance.scripted import Rewriter, names_in
from omstore_conformance.target import Clock, Target

_LIMIT = 120
_threads = st.sampled_from("abc")
_places = st.integers(0, 40)


@dataclass
class _Fact:
    subject: str = ""
    messages: set[str] = field(default_factory=set)
    """The messages that it rests on. A stated fact has none."""
    corrects: set[str] = field(default_factory=set)


def _turns(note: Note) -> set[str]:
    return {id.removesuffix("/reply") for id in note.sources}


class NotesMachine(Machine):
    """A fact's name is also the id of the message that states it."""

    def __init__(self, target: Target, scope: str = "resource") -> None:
        super().__init__()
        self.target, self.scope, self.clock = target, scope, Clock()
        self.owner = target.unique("noting")
        self.threads: dict[str, list[str]] = {}
        self.facts: dict[str, _Fact] = {}
        self.gone: set[str] = set()
        self.amended: set[str] = set()
        """The turns in which notes stand in for a message."""
        self.at_risk: set[str] = set()
        """Those whose notes a later removal may have taken. They cannot be observed again."""
        self.adopted: dict[str, set[str]] = {}
        """The facts in each note that was ever pinned, by its id."""
        self.citations_can_be_checked = False

    def begin(self, seed: int) -> None:
        self.citations_can_be_checked = seed % 3 > 0
        self.model = Rewriter(seed, leaves_a_clue=self.citations_can_be_checked)
        options = Options(background=False, reflect_at_tokens=_LIMIT)
        memory = self.target.memory(model=self.model, options=options, clock=self.clock)
        self.memory = memory.with_options(scope=self.scope)
        self.say("a", ["home", "", "", "job", ""])
        self.say("b", ["", "home", ""])
        self.observe()

    # What the user does

    @rule(
        thread=_threads,
        subjects=st.lists(st.sampled_from(["home", "job", ""]), min_size=1, max_size=4),
    )
    def say(self, thread: str, subjects: list[str]) -> None:
        for subject in subjects:
            name = self._new_fact(_Fact(subject))
            self.facts[name].messages.add(name)
            text = f"said{name} subject{subject or name}"
            self._chat(thread).add("user", text, id=name)
            self._chat(thread).add("assistant", f"So said{name}", id=f"{name}/reply")
            self.threads.setdefault(thread, []).append(name)

    @rule(pinned=st.booleans())
    def state(self, pinned: bool) -> None:
        name = self._new_fact(_Fact())
        note = self.memory.notes.add(f"said{name} outright", resource_id=self.owner)
        if pinned:
            self._pin(note)

    @rule(thread=_threads, new=_threads, place=_places)
    def fork(self, thread: str, new: str, place: int) -> None:
        if (name := self._message(thread, place)) and new not in self.threads:
            self._chat(thread).fork(self._chat(new).thread_id, at=f"{name}/reply")
            self.threads[new] = self.threads[thread][: self.threads[thread].index(name) + 1]

    @rule(thread=_threads, place=_places)
    def delete_message(self, thread: str, place: int) -> None:
        if name := self._message(thread, place):
            self._chat(thread).delete_messages([name, f"{name}/reply"])
            self.threads[thread].remove(name)
            self._lose_what_has_no_message()

    @rule(thread=_threads)
    def delete_thread(self, thread: str) -> None:
        self._chat(thread).delete()
        self.threads.pop(thread, None)
        self._lose_what_has_no_message()

    @rule(thread=_threads, place=_places)
    def forget_message(self, thread: str, place: int) -> None:
        if (name := self._message(thread, place)) and self.citations_can_be_checked:
            corrections = {it for it, fact in self.facts.items() if name in fact.messages}
            versions = self._versions({name} | corrections)
            self._chat(thread).forget([name])
            self._forgot(versions)

    @precondition(lambda self: self.citations_can_be_checked)
    @rule(place=_places)
    def forget_note(self, place: int) -> None:
        if note := self._note(place):
            versions = self._versions(self._tied_to(note))
            expect(self.memory.notes.forget(note.id, resource_id=self.owner), "it is forgotten")
            self._forgot(set() if note.kind == "pattern" else versions)
            self.amended |= _turns(note)

    @precondition(lambda self: self.citations_can_be_checked)
    @rule(place=_places)
    def correct(self, place: int) -> None:
        note = self._note(place)
        if note and note.kind == "fact" and note.status == "current" and self._is_sole(note):
            wrong = names_in(note.text)
            messages = {id for name in wrong for id in self.facts[name].messages}
            name = self._new_fact(_Fact("", messages, wrong))
            self.amended |= _turns(note)
            new = self.memory.notes.correct(note.id, f"said{name} instead", resource_id=self.owner)
            same(new.made_from, [note.id], "What a correction was made from")

    @rule(place=_places)
    def pin(self, place: int) -> None:
        if (note := self._note(place)) and note.kind == "fact":
            self._pin(note)

    @rule(place=_places)
    def name_anothers_note(self, place: int) -> None:
        if note := self._note(place):
            with raises(NotFoundError, "Forgetting another resource's note"):
                self.memory.notes.forget(note.id, resource_id=f"{self.owner}/other")

    @rule()
    def observe(self) -> None:
        self.memory.observe(self.owner, force=True)
        self._check_that_nothing_returns()
        self._check_that_nothing_else_goes()

    def finish(self) -> None:
        self.observe()

    # What must hold

    def _check_that_nothing_returns(self) -> None:
        notes = self.memory.notes.list(self.owner)
        self._lacks(" ".join(note.text for note in notes), self.gone, "the notes")
        self._lacks(" ".join(self.model.prompts), self.gone, "the model's prompts")
        query = " ".join(f"said{it} heard{it} kept{it}" for it in [*self.gone, *self.corrected])
        found = self.memory.tools(self.owner)["recall"]({"query": query or "nothing"})
        self._lacks(found, self.gone | self.corrected, "what the recall tool finds")
        for thread in [*self.threads, "new"]:
            context = self._chat(thread).context(query=query)
            self._lacks(str(context.to_openai()), self.gone, "a prompt")
            self._lacks(context.memory_text, self.corrected, "the memory in a prompt")
            stored = self.target.store.get_thread_by_id(self._chat(thread).thread_id)
            self._lacks(str(stored and stored.title), self.gone, "a title")
            for record in self._generations(thread):
                self._lacks(
                    f"{record.active_observations} {record.patterns}", self.gone, "a record"
                )
            for record in self._generations(thread)[:1]:
                expect(record.observation_token_count <= _LIMIT, "the notes are within their limit")

    def _check_that_nothing_else_goes(self) -> None:
        notes = {note.id: note for note in self.memory.notes.list(self.owner)}
        for name in self.facts.keys() - self.gone - self.corrected:
            if self.facts[name].messages & self.at_risk:
                continue
            query = f"said{name} heard{name} kept{name}"
            found = self.memory.notes.search(query, resource_id=self.owner, limit=50)
            expect(any(name in names_in(note.text) for note in found), f"a search finds {name}")
        taken_in = {id for note in notes.values() for id in self._originals(note)}
        for note in notes.values():
            expect(note.status != "merged" or note.id in taken_in, "a merged note has a successor")
        for note in notes.values() if self.citations_can_be_checked else ():
            if note.status == "replaced" and not (later := notes[str(note.replaced_by)]).corrected:
                old, new = max(names_in(note.text)), max(names_in(later.text))
                # A note counts as of the last message that it cites, even by mistake.
                expect(old < max([new, *later.sources]), "only a later fact replaces one")
                subjects = {self.facts[name].subject for name in names_in(later.text)}
                expect(self.facts[old].subject in subjects, "a successor is on the same subject")
            if not (note.pinned or self._is_second_hand(note)):
                behind = self._messages_behind(note)
                expect(behind <= set(note.sources), "a note leads to its messages")
        prompt = self._chat("new").context(query="").memory_text.splitlines()
        for note in notes.values():
            if note.id in self.adopted and note.status != "corrected":
                expect(any(line.endswith(note.text) for line in prompt), "a pinned note is shown")

    def _lacks(self, text: str, names: set[str], where: str) -> None:
        same(names_in(text) & names, set(), f"What has come back in {where}")

    # The machine's own account

    @property
    def corrected(self) -> set[str]:
        lasting = (fact for name, fact in self.facts.items() if name not in self.gone)
        return {name for fact in lasting for name in fact.corrects}

    def _chat(self, thread: str) -> Chat:
        return self.memory.thread(f"{self.owner}/{thread}", resource_id=self.owner)

    def _generations(self, thread: str) -> list[ObservationalMemoryRecord]:
        thread_id = self._chat(thread).thread_id if self.scope == "thread" else None
        return self.target.store.get_observational_memory_history(self.owner, thread_id=thread_id)

    def _new_fact(self, fact: _Fact) -> str:
        self.clock.advance(60)
        high, low = divmod(len(self.facts), len(ascii_lowercase))
        self.facts[name := f"{ascii_lowercase[high]}{ascii_lowercase[low]}q"] = fact
        return name

    def _message(self, thread: str, place: int) -> str | None:
        names = self.threads.get(thread)
        return names[place % len(names)] if names else None

    def _held(self) -> set[str]:
        return {name for names in self.threads.values() for name in names}

    def _note(self, place: int) -> Note | None:
        notes = self.memory.notes.list(self.owner)
        notes = [note for note in notes if self.corrected.isdisjoint(names_in(note.text))]
        # A pinned note that has outlasted its thread no longer stands for a fork's message.
        notes = [note for note in notes if note.sources or not self._messages_behind(note)]
        notes = [note for note in notes if not self._is_second_hand(note)]
        return notes[place % len(notes)] if notes else None

    def _messages_behind(self, note: Note) -> set[str]:
        said_in = {id for name in names_in(note.text) for id in self.facts[name].messages}
        return said_in & self._held()

    def _is_second_hand(self, note: Note) -> bool:
        """Whether a fork has it from a note that stands in for another message than the fact's."""
        is_astray = not self._messages_behind(note) <= set(note.sources)
        return self.scope == "thread" and is_astray and not self.amended.isdisjoint(_turns(note))

    def _is_sole(self, note: Note) -> bool:
        """Whether no pinned note says the same, which a correction would rightly leave alone."""
        return all(names.isdisjoint(names_in(note.text)) for names in self.adopted.values())

    def _pin(self, note: Note) -> None:
        same(
            self.memory.notes.pin(note.id, resource_id=self.owner).id, note.id, "A pinned note's id"
        )
        self.adopted[note.id] = names_in(note.text)

    def _originals(self, note: Note) -> Iterator[str]:
        """Listings leave out exact repeats, so the links are followed through those."""
        for id in note.made_from:
            yield id
            if original := self.memory.notes.get(id, resource_id=self.owner):
                yield from self._originals(original)

    def _tied_to(self, note: Note) -> set[str]:
        """Its facts. A pinned merge outlasts a deletion, but not its ties to what that removed."""
        if not note.text.startswith("kept"):
            return names_in(note.text)
        originals = (self.memory.notes.get(id, resource_id=self.owner) for id in note.made_from)
        return (names_in(note.text) - self._held()).union(
            *map(self._tied_to, filter(None, originals))
        )

    def _versions(self, names: set[str]) -> set[str]:
        """These facts, with those that they replaced or corrected."""
        notes = {note.id: note for note in self.memory.notes.list(self.owner)}
        replaced = [
            (names_in(note.text), names_in(notes[str(note.replaced_by)].text))
            for note in notes.values()
            if note.status == "replaced"
        ]
        links = [*replaced, *((fact.corrects, {name}) for name, fact in self.facts.items())]
        while more := {it for old, new in links if new & names for it in old} - names:
            names = names | more
        return names

    def _forgot(self, names: Iterable[str]) -> None:
        """A pinned note counts as the user's own, so they forget one that says the same too."""
        self._lose(names := set(names))
        for id, held in list(self.adopted.items()):
            if (note := self.memory.notes.get(id, resource_id=self.owner)) is None:
                del self.adopted[id]
            elif held & names:
                versions = self._versions(self._tied_to(note))
                self.memory.notes.forget(id, resource_id=self.owner)
                return self._forgot(names | versions)
        return self._lose_what_has_no_message()

    def _lose_what_has_no_message(self) -> None:
        kept = self._held().union(*self.adopted.values())
        self._lose(
            name
            for name, fact in self.facts.items()
            if fact.messages and name not in kept and fact.messages.isdisjoint(self._held())
        )

    def _lose(self, names: Iterable[str]) -> None:
        self._lacks(" ".join(self.model.prompts), self.gone, "the model's prompts")
        self.model.prompts.clear()
        self.gone |= set(names)
        self.at_risk |= self.amended


@check
def nothing_forgotten_or_deleted_returns_and_nothing_else_goes(target: Target) -> None:
    target.explore(lambda: NotesMachine(target), runs=2, steps=15)


@check
def the_same_holds_where_each_thread_keeps_its_own_notes(target: Target) -> None:
    target.explore(lambda: NotesMachine(target, "thread"), runs=1, steps=15)
