"""Tells the calls and results of omstore's own tools from those of an application's.

A name is not enough, since an application may have a tool called `recall` too. So the arguments
must be ours, and a result must have the form that ours has. A framework may wrap or quote that
result, which is why its form is a pattern and not a schema.
"""

import json
import re
from typing import NamedTuple

from omstore.models.parts import ToolCall, ToolResult


class _Form(NamedTuple):
    arguments: frozenset[str]
    result: re.Pattern[str]


def _form(arguments: str, result: str) -> _Form:
    return _Form(frozenset(arguments.split()), re.compile(result))


_REFERENCE = r"(?:reference|id)\W{1,8}m\d+-[a-z]{3}\b|note_id\W{1,8}r?[0-9a-f]{16}\b"
_QUOTES = re.compile(rf"{_REFERENCE}|No note has this id|\]\W{{1,20}}working_memory\W")
_NOTHING = r"^\W*(?:results?\W+)*$|^(?:\W*result\W+)?Error"
_FORMS = {
    "recall": _form("query after before limit", f"{_REFERENCE}|{_NOTHING}"),
    "read_messages": _form("reference page", f"{_REFERENCE}|{_NOTHING}"),
    "read_notes": _form("query limit", r"\bworking_memory\b"),
    "update_working_memory": _form("patch", ""),
    "search_knowledge": _form("query", rf"\Wtags\W{{1,6}}\[|{_NOTHING}"),
    "save_knowledge": _form("key value tags", rf"^\W*(?:result\W+)?saved\W*$|{_NOTHING}"),
    "remember": _form("text kind", rf"\Wid\W{{1,8}}[0-9a-f]{{16,32}}\W*$|{_NOTHING}"),
    "forget": _form("id", rf"\Wforgotten\W|{_NOTHING}"),
}
# An MCP client puts the server's name, which the user chose, before that of the tool.
_NAME = re.compile(rf"(?:.*(?:__|[.:/])|.*(?:omstore|memory).*[_-])?({'|'.join(_FORMS)})", re.I)


def own_tool(call: ToolCall) -> str | None:
    """The name of our tool that this may be a call of."""
    if not (named := _NAME.fullmatch(call.name[:200])):
        return None
    try:
        arguments = json.loads(call.arguments_text)
    except (ValueError, RecursionError):
        arguments = {}
    if not isinstance(arguments, dict):  # A model's malformed call still gets our error.
        arguments = {}
    name = named[1].lower()
    return name if arguments.keys() <= _FORMS[name].arguments else None


def is_own_result(tool: str, result: ToolResult) -> bool:
    return bool(_FORMS[tool].result.search(result.text))


def quotes_memory(result: ToolResult) -> bool:
    """Whether it has the form of one of our results that list messages or notes."""
    return bool(_QUOTES.search(result.text))
