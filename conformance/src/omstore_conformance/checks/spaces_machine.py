"""Random work in several spaces: what is said in one is seen there, and reaches no other."""

import json
from itertools import count

from hypothesis import strategies as st
from hypothesis.stateful import rule

from omstore import AccessDeniedError, Chat, Memory, NotFoundError, Options
from omstore_conformance.machine import Machine
from omstore_conformance.registry import check, expect, raises, same
from omstore_conformance.scripted import Rewriter, names_in
from omstore_conformance.target import Target

_SPACES = [None, "billing", "support"]
_spaces = st.sampled_from(_SPACES)
_places = st.integers(0, 40)


class SpacesMachine(Machine):
    """A fact's name is also the id of the message that states it."""

    def __init__(self, target: Target, scope: str = "resource") -> None:
        super().__init__()
        self.target, self.scope, self.owner = target, scope, target.unique("spaced")
        self.numbers = count()
        self.space_of: dict[str, str | None] = {}
        self.threads: dict[str, str | None] = {}
        self.said: dict[str, str] = {}
        """The thread of each fact whose message nothing has touched."""

    def begin(self, seed: int) -> None:
        self.model = Rewriter(seed, leaves_a_clue=True)
        options = Options(background=False, reflect_at_tokens=90)
        memory = self.target.memory(model=self.model, options=options)
        self.memory = memory.with_options(scope=self.scope)
        # Enough small threads for the Observer and the titles to share their calls.
        for space in _SPACES * 2:
            self.say(space, None, ["home", "", "job"])
        self.observe()

    @rule(
        space=_spaces,
        place=st.none() | _places,
        subjects=st.lists(st.sampled_from(["home", "job", ""]), min_size=1, max_size=4),
    )
    def say(self, space: str | None, place: int | None, subjects: list[str]) -> None:
        thread = (place is not None and self._thread(place)) or self._new_thread(space)
        for subject in subjects:
            self.said[name := self._new_fact(self.threads[thread])] = thread
            self._chat(thread).add("user", f"said{name} subject{subject or name} verily", id=name)

    @rule(space=_spaces, pinned=st.booleans())
    def state(self, space: str | None, pinned: bool) -> None:
        text = f"said{self._new_fact(space)} verily"
        self._view(space).notes.add(text, resource_id=self.owner, pinned=pinned)

    @rule(space=_spaces)
    def write_through_tools(self, space: str | None) -> None:
        tools, name = self._view(space).tools(self.owner, edit_notes=True), self._new_fact(space)
        tools["remember"]({"text": f"said{name} verily", "kind": "instruction"})
        tools["update_working_memory"]({"patch": {"latest": f"said{name}"}})
        tools["save_knowledge"]({"key": "finding", "value": f"said{name}"})

    @rule(place=_places)
    def fork(self, place: int) -> None:
        if thread := self._thread(place):
            self._chat(thread).fork(self._new_thread(self.threads[thread]))

    @rule(place=_places, how=st.sampled_from(["delete", "forget"]))
    def remove_message(self, place: int, how: str) -> None:
        if self.said:
            chat = self._chat(self.said.pop(name := list(self.said)[place % len(self.said)]))
            if how == "delete":
                chat.delete_messages([name])
            else:
                chat.forget([name])
                self._spare_others_than(self.space_of[name])

    @rule(place=_places)
    def delete_thread(self, place: int) -> None:
        if thread := self._thread(place):
            self._chat(thread).delete()
            self._refuse_other_spaces(thread)
            self.said = {name: own for name, own in self.said.items() if own != thread}
            del self.threads[thread]

    @rule(place=_places, corrects=st.booleans())
    def edit_note(self, place: int, corrects: bool) -> None:
        if not (notes := self.memory.notes.list(self.owner)):
            return
        note = notes[place % len(notes)]
        for other in filter(None, set(_SPACES) - {note.space} if note.space else ()):
            with raises(NotFoundError, "Forgetting a note of another space"):
                self._view(other).notes.forget(note.id, resource_id=self.owner)
        if corrects:
            text = f"said{self._new_fact(note.space)} verily"
            self.memory.notes.correct(note.id, text, resource_id=self.owner)
        else:
            self.memory.notes.forget(note.id, resource_id=self.owner)
        self._spare_others_than(note.space)

    @rule(place=_places)
    def write_from_another_space(self, place: int) -> None:
        if thread := self._thread(place):
            self._refuse_other_spaces(thread)

    @rule()
    def observe(self) -> None:
        self._check()
        self.memory.observe(self.owner, force=True)
        self._check()

    def finish(self) -> None:
        self.observe()

    def _check(self) -> None:
        for prompt in self.model.prompts:
            spaces = {self.space_of[name] for name in names_in(prompt)}
            expect(len(spaces) <= 1, "a call to the model holds the words of one space")
        self.model.prompts.clear()
        query = "verily"  # Every message and every note has it.
        for space in _SPACES:
            view, own = self._view(space), [it for it in self.threads if self.threads[it] == space]
            for thread in [*own[-2:], f"{self.owner}/new"]:
                context = view.thread(thread, resource_id=self.owner).context(query=query)
                self._keeps_to(space, f"{context.to_openai()} {context.explain()}", "a prompt")
            tools = view.tools(self.owner, edit_notes=True)
            found = tools["recall"]({"query": query, "limit": 200})
            results = [found, tools["forget"]({"id": query})]
            results.append(tools["search_knowledge"]({"query": "finding"}))
            self._keeps_to(space, json.dumps(results), "a tool's result")
            visible = {name for name in self.said if self.space_of[name] in (None, space)}
            same(visible - names_in(found), set(), "What the recall tool misses")
        for listed in self.memory.threads(resource_id=self.owner, limit=500).items:
            same(listed.space, self.threads[listed.id], "A thread's space")
            self._keeps_to(listed.space, f"{listed.title} {listed.om}", "a title")
        for note in self.memory.notes.list(self.owner):
            same({self.space_of[it] for it in names_in(note.text)}, {note.space}, "A note's space")

    def _keeps_to(self, space: str | None, text: str, where: str) -> None:
        foreign = {name for name in names_in(text) if self.space_of[name] not in (None, space)}
        same(foreign, set(), f"What has left its space, in {where}")

    def _refuse_other_spaces(self, thread: str) -> None:
        for other in set(_SPACES) - {self.threads[thread]}:
            with raises(AccessDeniedError, "A write from another space"):
                self._view(other).thread(thread, resource_id=self.owner).add("user", "Hello.")

    def _spare_others_than(self, space: str | None) -> None:
        """An edit may reach other messages through lineage, but only within its own space."""
        self.said = {name: it for name, it in self.said.items() if self.space_of[name] != space}

    def _view(self, space: str | None) -> Memory:
        return self.memory if space is None else self.memory.space(space)

    def _chat(self, thread: str) -> Chat:
        return self._view(self.threads[thread]).thread(thread, resource_id=self.owner)

    def _thread(self, place: int) -> str | None:
        return list(self.threads)[place % len(self.threads)] if self.threads else None

    def _new_thread(self, space: str | None) -> str:
        self.threads[thread := f"{self.owner}/{next(self.numbers)}"] = space
        return thread

    def _new_fact(self, space: str | None) -> str:
        name = "".join(chr(ord("a") + int(digit)) for digit in f"{next(self.numbers):03}") + "q"
        self.space_of[name] = space
        return name


@check
def what_is_said_in_one_space_reaches_no_other(target: Target) -> None:
    target.explore(lambda: SpacesMachine(target), runs=1, steps=12)


@check
def a_change_to_an_included_resource_shows_in_the_next_prompt(target: Target) -> None:
    memory, user, handbook = target.memory(), target.unique("r"), target.unique("handbook")
    chat = memory.thread(user, resource_id=user)
    chat.add("user", "How long do refunds take?")

    def prompt() -> str:
        return chat.context(include=[handbook]).memory_text

    same(prompt(), "", "The memory beside an empty handbook")
    note = memory.notes.add("We open at nine.", resource_id=handbook)
    page = memory.thread(handbook, resource_id=handbook)
    page.add("user", "Refunds take five days.")
    expect("at nine" in prompt() and "five days" in prompt(), "its note and its passage are shown")
    memory.notes.forget(note.id, resource_id=handbook)
    expect("at nine" not in prompt(), "a forgotten note is gone")
    page.pop()
    expect("five days" not in prompt(), "a deleted message is gone")
