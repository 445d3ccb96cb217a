"""What lets one agent object serve many users: each run says whose memory it works on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from omstore.aio.memory import AsyncMemory, synchronous
from omstore.chat import Chat
from omstore.errors import ConfigError
from omstore.memory import Memory
from omstore.recall.redaction import Redaction
from omstore.tools import Tool

R = TypeVar("R")

FromRun = str | Callable[[R], str | None] | None


@dataclass(frozen=True)
class RunScope(Generic[R]):
    """Each id is a string, or a function of what a framework tells about the current run.

        scope = RunScope(memory, resource_id=lambda run: run.user, tenant=lambda run: run.org)
        scope.tools(run)["recall"]({"query": "allergies"})

    A tenant of None is the memory's own. Every method raises `ConfigError` if a function finds no
    tenant or no resource, since a default would mix the data of different users.
    """

    memory: Memory | AsyncMemory
    resource_id: FromRun[R] = None
    thread_id: FromRun[R] = None
    tenant: FromRun[R] = None
    team: FromRun[R] = None
    edit_notes: bool = False

    def view(self, run: R) -> Memory:
        """Returns the memory of the run's tenant."""
        memory = synchronous(self.memory)
        return memory if self.tenant is None else memory.tenant(_needed(self.tenant, run, "tenant"))

    def thread(self, run: R) -> Chat:
        """Returns a new handle on the run's thread."""
        resource_id = _needed(self.resource_id, run, "resource_id")
        thread_id = _needed(self.thread_id, run, "thread_id")
        return self.view(run).thread(thread_id, resource_id=resource_id)

    def tools(self, run: R) -> dict[str, Tool]:
        """Returns `Memory.tools` for the run's resource."""
        return self.view(run).tools(
            _needed(self.resource_id, run, "resource_id"),
            thread_id=_read(self.thread_id, run),
            team=_read(self.team, run),
            edit_notes=self.edit_notes,
        )

    def tool_descriptions(self) -> Iterable[Tool]:
        """Returns tools to take names and parameters from, which are the same in every run."""
        ids = (self.resource_id, self.thread_id, self.team)
        resource_id, thread_id, team = (None if callable(each) else each for each in ids)
        return (
            synchronous(self.memory)
            .tools(
                "anyone" if resource_id is None else resource_id,
                thread_id=thread_id,
                team=team,
                edit_notes=self.edit_notes,
            )
            .values()
        )


def redaction_of(memory: Memory | AsyncMemory) -> Redaction:
    """Returns what takes secrets out of remembered text, for an adapter that gives it to a model.

    `Memory.recall` is exact, so pass each of its hits through `redaction_of(memory).hit`.
    """
    return synchronous(memory)._searcher.redaction


def _read(given: FromRun[R], run: R) -> str | None:
    return given(run) if callable(given) else given


def _needed(given: FromRun[R], run: R, name: str) -> str:
    if (value := _read(given, run)) is None:
        raise ConfigError(
            f"This run has no {name}. Pass {name}= a string, or a function that finds it."
        )
    return value
