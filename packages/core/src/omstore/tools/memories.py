"""The tools for working memory and knowledge."""

from typing import Any

from omstore.errors import InvalidInputError
from omstore.memories.knowledge import Knowledge
from omstore.memories.working import WorkingMemory
from omstore.models.memories import KnowledgeEntry
from omstore.models.options import Options
from omstore.recall.redaction import Redaction
from omstore.text.tokens import first_tokens
from omstore.tools.tool import Tool, object_schema, text_schema
from omstore.values.codec import Json, encode

_RESULT_TOKENS = 500


def _brief(value: Any) -> Any:
    """The value, or the start of its text if it would flood a prompt."""
    text = value if isinstance(value, str) else encode(value)
    start = first_tokens(text, _RESULT_TOKENS)
    return value if start == text else start + "…"


def working_memory_tool(
    working: WorkingMemory,
    options: Options,
    resource_id: str,
    thread_id: str | None,
    redaction: Redaction,
) -> Tool:
    patch: Json = {"type": "object", "additionalProperties": True}
    if options.working_memory_schema:
        patch = options.working_memory_schema.model_json_schema()
        patch.pop("required", None)
    definitions = {"$defs": patch.pop("$defs")} if "$defs" in patch else {}
    description = (
        "Update the working memory, which you see in every conversation, when you learn something "
        "lasting. Give only the fields that change, by their names. null removes one."
    )

    def run(arguments: Json) -> Any:
        if not isinstance(arguments["patch"], dict):
            raise InvalidInputError("patch must be an object.")
        return redaction.value(working.update(resource_id, arguments["patch"], thread_id=thread_id))

    return Tool("update_working_memory", description, object_schema(patch=patch) | definitions, run)


def knowledge_tools(knowledge: Knowledge, redaction: Redaction) -> list[Tool]:
    def search(arguments: Json) -> Any:
        entries = knowledge.query(pattern=arguments["query"], limit=10)
        return [{"key": it.key, "value": _brief(redacted(it)), "tags": it.tags} for it in entries]

    def redacted(entry: KnowledgeEntry) -> Any:
        # The key may be all that announces the secret, as in "wifi password".
        if not isinstance(entry.value, str):
            return redaction.value(entry.value)
        return redaction.text(f"{entry.key}: {entry.value}").removeprefix(f"{entry.key}: ")

    def save(arguments: Json) -> Any:
        knowledge.put(arguments["key"], arguments["value"], arguments.get("tags") or ())
        return "saved"

    tags = {"tags": {"type": "array", "items": {"type": "string"}}}
    return [
        Tool(
            "search_knowledge",
            "Look up what you or the team have found out before.",
            object_schema(query=text_schema("A few words, all of which must occur.")),
            search,
        ),
        Tool(
            "save_knowledge",
            "Keep a finding for later, privately. It replaces your own with the same key.",
            object_schema(
                tags, key=text_schema("A short name."), value=text_schema("The finding.")
            ),
            save,
        ),
    ]
