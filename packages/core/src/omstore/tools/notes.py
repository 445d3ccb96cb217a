"""The tools with which a model adds and removes notes."""

from itertools import islice
from typing import Any

from omstore.db.resource import Resource
from omstore.errors import NotFoundError
from omstore.observation.notes import Notes
from omstore.recall.search import Searcher, Texts
from omstore.tools.tool import Tool, object_schema, text_schema
from omstore.values.checks import check_type
from omstore.values.codec import Json, encode

_SUGGESTIONS = 5


def note_tools(notes: Notes, searcher: Searcher, resource: Resource) -> list[Tool]:
    def remember(arguments: Json) -> Any:
        return {"id": notes.add(arguments["text"], resource_id=resource.id).id}

    def forget(arguments: Json) -> Any:
        given = check_type(arguments["id"], str, "id")
        if given.isalnum() and len(given) < 40 and notes.forget(given, resource_id=resource.id):
            return {"forgotten": given}
        # The prompt shows no ids, so this is how a model learns them.
        current = notes.page(resource.id, limit=10**9).items
        places = searcher.rank_texts(resource, given, Texts(note.text for note in current))
        best = [current[place] for place in islice(places, _SUGGESTIONS)]
        alike = [{"id": note.id, "text": searcher.redaction.text(note.text)} for note in best]
        hint = f" These notes match. Call again with an id: {encode(alike)}" if alike else ""
        raise NotFoundError(f"No note has this id, so nothing was forgotten.{hint}")

    return [
        Tool(
            "remember",
            "Keep one fact that the user asks you to remember. Write it so that it stands alone.",
            object_schema(text=text_schema("The fact.")),
            remember,
        ),
        Tool(
            "forget",
            "Remove a note for good. To learn its id, first pass some of its words as the id.",
            object_schema(id=text_schema("The note's id.")),
            forget,
        ),
    ]
