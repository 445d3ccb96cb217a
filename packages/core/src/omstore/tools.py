"""Memory as tools that a model may call. Their resource is fixed, so a model cannot choose it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from omstore.errors import InvalidInputError
from omstore.memories.knowledge import Knowledge
from omstore.memories.working import WorkingMemory
from omstore.models.options import Options
from omstore.models.results import Hit
from omstore.values.codec import Json, encode
from omstore.values.tokens import first_tokens

_RESULT_TOKENS = 500


@dataclass(frozen=True)
class Tool:
    """Call it with the model's arguments, as JSON text or a dict, to get the text of the result.

    Arguments that are wrong give a result that says so, from which the model can recover.
    """

    name: str
    description: str
    parameters: Json
    """A JSON Schema."""
    _run: Callable[[Json], Any] = field(repr=False)

    def __call__(self, arguments: str | Mapping[str, Any]) -> str:
        try:
            given = json.loads(arguments) if isinstance(arguments, str) else dict(arguments)
        except (ValueError, TypeError, RecursionError):
            given = None
        required = self.parameters["required"]
        if not isinstance(given, dict) or not given.keys() >= set(required):
            return f"Error: the arguments must be a JSON object with {', '.join(required)}."
        try:
            return encode(self._run(given))
        except InvalidInputError as error:
            return f"Error: {error}"

    def to_openai(self) -> Json:
        function = {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
        }
        return {"type": "function", "function": function}

    def to_anthropic(self) -> Json:
        return {"name": self.name, "description": self.description, "input_schema": self.parameters}


def _object(optional: Json | None = None, **required: Json) -> Json:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _text(description: str) -> Json:
    return {"type": "string", "description": description}


def _brief(value: Any) -> Any:
    """The value, or the start of its text if it would flood a prompt."""
    text = value if isinstance(value, str) else encode(value)
    start = first_tokens(text, _RESULT_TOKENS)
    return value if start == text else start + "…"


def recall_tool(recall: Callable[[str], list[Hit]]) -> Tool:
    def run(arguments: Json) -> Any:
        return [
            {
                "date": hit.message.created_at.date().isoformat(),
                "speaker": hit.message.name or hit.message.role,
                "text": _brief(hit.text),
            }
            for hit in recall(arguments["query"])
        ]

    description = "Search earlier conversations for the exact words. The results are quotations."
    return Tool("recall", description, _object(query=_text("A question or keywords.")), run)


def working_memory_tool(
    working: WorkingMemory, options: Options, resource_id: str, thread_id: str | None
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
        return working.update(resource_id, arguments["patch"], thread_id=thread_id)

    return Tool("update_working_memory", description, _object(patch=patch) | definitions, run)


def knowledge_tools(knowledge: Knowledge) -> list[Tool]:
    def search(arguments: Json) -> Any:
        entries = knowledge.query(pattern=arguments["query"], limit=10)
        return [{"key": it.key, "value": _brief(it.value), "tags": it.tags} for it in entries]

    def save(arguments: Json) -> Any:
        knowledge.put(arguments["key"], arguments["value"], arguments.get("tags") or ())
        return "saved"

    tags = {"tags": {"type": "array", "items": {"type": "string"}}}
    return [
        Tool(
            "search_knowledge",
            "Look up what you or the team have found out before.",
            _object(query=_text("A few words, all of which must occur.")),
            search,
        ),
        Tool(
            "save_knowledge",
            "Keep a finding for later, privately. It replaces your own with the same key.",
            _object(tags, key=_text("A short name."), value=_text("The finding.")),
            save,
        ),
    ]
