"""Finds the answer in a model's reply, and reads its lines whatever markup they wear."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omstore.models.observations import Priority
from omstore.text.dates import date_alone

_REASONING = "think|thinking|thought|reasoning|scratchpad|analysis"
_REASONING_BLOCK = re.compile(
    rf"(?:^|(?<=>)) {{0,8}}<({_REASONING})>.*?(?:</\1>|\Z)", re.DOTALL | re.MULTILINE | re.I
)
_REASONING_END = re.compile(rf"</(?:{_REASONING})>", re.I)
_TAG = re.compile(r"<(/?)(notes|current_task|suggested_response|title)\s?(/?)>", re.I)

_BULLET = re.compile(r"(?:([!~])|[*•+–-]|\d{1,3}[.)])\s+")
_LEVEL = "instruction|high|medium|low"
_PRIORITY = re.compile(
    rf"[*_`]{{0,2}}(?:[\[(【](?:priority: ?)?({_LEVEL})(?: priority)?[\])】]|({_LEVEL})\*{{0,2}}:)"
    r"[*_`]{0,2}\s*(?:[:：–-]\s)?\s*",
    re.I,
)
_PRIORITIES: dict[str, Priority] = {
    "!": "high",
    "~": "low",
    "instruction": "high",
    "high": "high",
    "medium": "medium",
    "low": "low",
}
_BRACKETS = re.compile(r" ?[*`]{0,2}[\[(（【]([^\[\]()（）【】]{2,200})[\])）】][*`]{0,2}")
_REFERENCE_LIST = re.compile(r"(?:m?\d{1,6}(?!\d)|sources?|and|[\s,;:，、；&–-])+")
_REFERENCE = re.compile(r"(m?)(\d+)(?: ?[–-] ?m?(\d+))?")
_BOLD = re.compile(r"(?<![\w*])\*\*(?=\S)([^*]{1,200})\*\*(?![\w*])")
_HEADING = re.compile(r"#+ .*|\*\*[^*]+\*\*:?|[^:：]{1,60}[:：]|[-=*_]{3,}|```.*|</?\w+>|Date:.*")
_LONGEST_RANGE = 1000


class MarkedLine(NamedTuple):
    has_bullet: bool
    priority: Priority | None
    text: str
    messages: frozenset[int]
    is_instruction: bool = False


def without_reasoning(reply: str) -> str:
    text = _REASONING_BLOCK.sub("", reply)
    # Some chat templates put the opening tag in the prompt. A note may also quote the closing one.
    for end in reversed(list(_REASONING_END.finditer(text))):
        following = _TAG.search(text, end.end())
        if not (following and following[1]):
            return text[end.end() :].strip()
    return text.strip()


def has_tags(text: str) -> bool:
    return bool(_TAG.search(text + ">"))  # The last one may have lost its end.


def sections(text: str) -> dict[str, list[str | None]]:
    """The contents of each tag, with None for one that is cut off. "" holds what precedes all."""
    tags = list(_TAG.finditer(text))
    found: dict[str, list[str | None]] = {"": [text[: tags[0].start()] if tags else text]}
    for tag, following in zip(tags, [*tags[1:], None], strict=False):
        closes, name, is_empty = tag.groups()
        if closes:
            continue
        if is_empty:
            content = ""
        elif following is None:
            content = None
        elif not following[1] and following[2].lower() == name.lower():
            continue  # The tag was only mentioned, and is opened again.
        else:
            content = text[tag.end() : following.start()].strip()
        found.setdefault(name.lower(), []).append(content)
    return found


def read_lines(text: str) -> Iterator[MarkedLine]:
    """The lines that are no headings."""
    for raw in filter(None, map(str.strip, text.splitlines())):
        line = _read_line(raw)
        is_marked = line.priority or line.messages or line.has_bullet
        if line.text and not date_alone(line.text) and (is_marked or not _HEADING.fullmatch(raw)):
            yield line


def _read_line(text: str) -> MarkedLine:
    priority, level, has_bullet = None, "", bool(_BULLET.match(text))
    for _ in range(2):  # As in "1. ! The fact".
        if bullet := _BULLET.match(text):
            priority, text = _PRIORITIES.get(bullet[1], priority), text[bullet.end() :]
    cited: set[int] = set()
    text = _BRACKETS.sub(lambda brackets: _take_references(brackets, cited), text).strip()
    if mark := _PRIORITY.match(text):
        level = (mark[1] or mark[2]).lower()
        priority, text = _PRIORITIES[level], text[mark.end() :]
    text = _BOLD.sub(r"\1", text).strip()
    return MarkedLine(has_bullet, priority, text, frozenset(cited), level == "instruction")


def _take_references(brackets: re.Match[str], cited: set[int]) -> str:
    """Adds the messages that the brackets cite to `cited`, and returns what is to stay of them."""
    content = brackets[1].lower() if "[" in brackets[0] else brackets[1]  # "(M1)" is a chip.
    references = _REFERENCE.findall(content)
    if not (references and references[0][0] and _REFERENCE_LIST.fullmatch(content)):
        return brackets[0]
    for _, first, last in references:
        cited.update(range(int(first), min(int(last or first), int(first) + _LONGEST_RANGE) + 1))
    return ""
