"""Memory as tools that a model may call. Their resource is fixed, so a model cannot choose it."""

from dataclasses import replace
from typing import Any

from omstore.db.resource import Resource
from omstore.errors import InvalidInputError
from omstore.memories.knowledge import Knowledge
from omstore.memories.working import WorkingMemory
from omstore.observation.notes import Notes
from omstore.recall.search import Searcher
from omstore.tools.history import History, read_messages_tool, recall_tool
from omstore.tools.memories import knowledge_tools, working_memory_tool
from omstore.tools.notes import note_tools
from omstore.tools.tool import Tool
from omstore.values.codec import Json

__all__ = ["Tool", "standard_tools"]


_WRITING = ("update_working_memory", "save_knowledge", "remember", "forget")


def standard_tools(
    resource: Resource,
    thread_id: str | None,
    searcher: Searcher,
    working: WorkingMemory,
    knowledge: Knowledge,
    notes: Notes | None,
) -> dict[str, Tool]:
    history = History(resource, thread_id, searcher)
    tools = [
        recall_tool(history),
        working_memory_tool(
            working, searcher.options, resource.id, history.only_thread, searcher.redaction
        ),
        *knowledge_tools(knowledge, searcher.redaction),
        read_messages_tool(history),
        *(note_tools(notes, searcher, resource) if notes else ()),
    ]
    return {it.name: _unless_private(it, history) if it.name in _WRITING else it for it in tools}


def _unless_private(tool: Tool, history: History) -> Tool:
    def run(arguments: Json) -> Any:
        if history.is_private():
            raise InvalidInputError(
                "This conversation is private, so nothing can be saved from it."
            )
        return tool._run(arguments)

    return replace(tool, _run=run)
