"""Reads Memora's chats (github.com/geniesinc/Memora), whose authors flagged what to remember."""

import gzip
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.locomo import Conversation, Question
from omstore import Message

_DATED_LINE = re.compile(r"(?:\[|## )(\d{4}-\d\d-\d\d)")
_ENOUGH_WORDS = 3 / 5


class Item(NamedTuple):
    """A taste, a task or a figure, in the words with which the user stated or withdrew it."""

    words: frozenset[str]
    day: str


@dataclass
class StateQuestion(Question):
    """Asks how things stand."""

    current: tuple[Item, ...] = ()
    withdrawn: tuple[Item, ...] = ()

    def scores(self, prompt: str) -> Iterator[tuple[str, float]]:
        """The share of current items that it shows, and for each withdrawn one, if it is stale."""
        lines = list(_dated_lines(prompt))

        def days_with(item: Item) -> set[str]:
            return {day for day, words in lines if item.words <= words}

        if self.current:
            yield "current", sum(it.day in days_with(it) for it in self.current) / len(self.current)
        for item in self.withdrawn:
            yield "stale", max(days_with(item), default=item.day) < item.day


def read_memora(folder: Path) -> list[Conversation]:
    """One conversation for each persona. A flagged message has `share_memory` in its metadata."""
    return [_persona(each) for each in sorted(folder.glob("**/conversations"))]


def read_months(folder: Path) -> list[Conversation]:
    """The same with questions, from one file for each persona."""
    return list(map(_with_questions, sorted(folder.glob("*.json.gz"))))


def _persona(folder: Path) -> Conversation:
    name, files = folder.parent.name, sorted(folder.glob("*.json"))
    threads = {f"{name}/{it.stem}": _messages(json.loads(it.read_bytes())) for it in files}
    return Conversation(name, threads, [])


def _messages(session: dict) -> list[Message]:
    said = datetime.fromisoformat(session["date"]).replace(tzinfo=UTC)
    return [
        Message(
            role="user" if turn["speaker"] == "user_agent" else "assistant",
            text=turn["message"],
            created_at=said,
            metadata={"share_memory": bool(turn.get("share_memory"))},
        )
        for turn in session["conversation"]
    ]


def _with_questions(file: Path) -> Conversation:
    name, persona = file.name.split(".")[0], json.loads(gzip.decompress(file.read_bytes()))
    sessions = {it["session_id"]: _messages(it) for it in persona["sessions"]}
    last_day = max(it.created_at for messages in sessions.values() for it in messages)
    questions: list[Question] = []
    for kind, asked in persona["questions"].items():
        for each in asked:
            can_be_stale = kind == "recommending" or "todos" in each["question_id"]
            withdrawn = each.get("forgetting_evidence") if can_be_stale else None
            items = (tuple(_items(it, sessions)) for it in (each["memory_evidence"], withdrawn))
            questions.append(StateQuestion(each["question"], "", [], kind, last_day, *items))
    return Conversation(name, {f"{name}/{id}": it for id, it in sessions.items()}, questions)


def _items(evidence: object, sessions: dict[int, list[Message]]) -> Iterator[Item]:
    if isinstance(evidence, dict) and (text := _text_of(evidence)):
        words, messages = _words(text), sessions.get(evidence["session_id"], [])
        flagged = [it for it in messages if it.role == "user" and it.metadata["share_memory"]]
        said = max((words & _words(it.text) for it in flagged), key=len, default=frozenset())
        if said and len(said) >= _ENOUGH_WORDS * len(words):
            yield Item(said, flagged[0].created_at.date().isoformat())
    elif isinstance(evidence, dict | list):
        for each in evidence.values() if isinstance(evidence, dict) else evidence:
            yield from _items(each, sessions)


def _text_of(item: dict) -> str:
    if "session_id" not in item:
        return ""
    if "amount" in item:
        return f"{item['amount']:.2f}"
    return str(item.get("value") or item.get("item") or item.get("step_count") or "")


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\d+\.\d+|\w+", re.sub(r"(?<=\d),(?=\d{3})", "", text.lower())))


def _dated_lines(prompt: str) -> Iterator[tuple[str, frozenset[str]]]:
    """A line has the date that starts it, or else the latest such date above it."""
    day = ""
    for line in prompt.splitlines():
        day = dated[1] if (dated := _DATED_LINE.match(line)) else day
        yield day, _words(line)
