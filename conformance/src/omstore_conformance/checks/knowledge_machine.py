"""Random puts, shares and reads by several callers: nobody ever sees what they may not."""

from typing import Any, NamedTuple

from hypothesis import strategies as st
from hypothesis.stateful import rule

from omstore import AccessDeniedError, NotFoundError, Store
from omstore_conformance.machine import Machine
from omstore_conformance.registry import check, raises, same
from omstore_conformance.target import Target

_TEAMS = {"ann": "red", "Ann": "blue", "bo": "red", "cy": "", "": ""}  # The last has no name.
_callers = st.sampled_from(list(_TEAMS))
_keys = st.sampled_from("kK")
_visibilities = st.sampled_from(["private", "team", "organization", "public"])


class _Entry(NamedTuple):
    owner: str
    visibility: str
    value: int

    def is_seen_by(self, caller: str) -> bool:
        return (
            caller == self.owner
            or self.visibility == "public"
            or (self.visibility == "organization" and caller != "")
            or (self.visibility == "team" and _TEAMS[caller] == _TEAMS[self.owner])
        )


class KnowledgeMachine(Machine):
    def __init__(self, target: Target, store: Store) -> None:
        super().__init__()
        self.memory, self.tag = target.memory(store), target.unique("tag")
        self.model: dict[str, _Entry] = {}
        self.ids = ["unknown"]

    def _as(self, caller: str) -> Any:
        knowledge, team = self.memory.knowledge, _TEAMS[caller]
        return knowledge.as_user(self.tag + caller, team=team or None) if caller else knowledge

    def _pick(self, caller: str, number: int) -> tuple[str, _Entry | None]:
        entry = self.model.get(id := self.ids[-1 - number % len(self.ids)])
        return id, entry if entry and entry.is_seen_by(caller) else None

    @rule(caller=_callers, key=_keys, visibility=_visibilities, value=st.integers())
    def put(self, caller: str, key: str, visibility: Any, value: int) -> None:
        visibility = "private" if visibility == "team" and not _TEAMS[caller] else visibility
        id = self._as(caller).put(self.tag + key, value, [self.tag], visibility=visibility)
        same(self.model.get(id, (caller,))[0], caller, "The owner of the id")
        self.model[id] = _Entry(caller, visibility, value)
        self.ids.append(id)

    @rule(caller=_callers, number=st.integers(0, 9), visibility=st.none() | _visibilities)
    def share_or_forget(self, caller: str, number: int, visibility: str | None) -> None:
        (id, entry), knowledge = self._pick(caller, number), self._as(caller)
        visibility = "private" if visibility == "team" and not _TEAMS[caller] else visibility
        if entry and entry.owner != caller:
            with raises(AccessDeniedError, "Changing another's entry"):
                knowledge.share(id, visibility) if visibility else knowledge.forget(id)
        elif visibility is None:
            same(knowledge.forget(id), bool(entry and self.model.pop(id)), "Whether it was there")
        elif entry:
            knowledge.share(id, visibility)
            self.model[id] = entry._replace(visibility=visibility)
        else:
            with raises(NotFoundError, "Sharing an unseen entry"):
                knowledge.share(id, visibility)

    @rule(caller=_callers.filter(bool))
    def erase(self, caller: str) -> None:
        own = [id for id, entry in self.model.items() if entry.owner == caller]
        exported = [
            it["key"] for it in self.memory.export(self.tag + caller) if it["type"] == "knowledge"
        ]
        same(sorted(exported), sorted(own), "The caller's export")
        same(self.memory.erase(self.tag + caller).counts["knowledge"], len(own), "The receipt")
        self.model = {id: entry for id, entry in self.model.items() if id not in own}

    @rule(caller=_callers, number=st.integers(0, 9))
    def read(self, caller: str, number: int) -> None:
        (id, entry), knowledge = self._pick(caller, number), self._as(caller)
        found = knowledge.get(id)
        same(found and found.value, entry and entry.value, "The entry")
        same(knowledge.refresh(id), entry is not None, "Its freshness")
        seen = {id: each.value for id, each in self.model.items() if each.is_seen_by(caller)}
        same({it.id: it.value for it in knowledge.query(pattern=self.tag)}, seen, "What is found")
        same(knowledge.stats()["entries"], len(seen), "The count")

    def finish(self) -> None:
        for caller in _TEAMS:
            self.read(caller, 0)
        for id, entry in self.model.items():
            self._as(entry.owner).forget(id)


@check
def nobody_sees_or_changes_what_they_may_not(target: Target) -> None:
    store = target.new_tenant()
    target.explore(lambda: KnowledgeMachine(target, store), runs=2, steps=25)
