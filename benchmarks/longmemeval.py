"""Reads LongMemEval files (github.com/xiaowu0162/LongMemEval): a history for each question."""

import json
import lzma
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.locomo import Conversation, Question
from omstore import Message


def read_longmemeval(file: Path) -> list[Conversation]:
    """From compressed JSON lines, without the questions that have no answer."""
    with lzma.open(file) as lines:
        instances = [it for it in map(json.loads, lines) if not it["question_id"].endswith("_abs")]
    return list(map(to_conversation, instances))


def _time(text: str) -> datetime:
    return datetime.strptime(text, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)


def to_conversation(instance: dict) -> Conversation:
    name, threads, evidence = instance["question_id"], {}, []
    sessions = zip(instance["haystack_dates"], instance["haystack_sessions"], strict=True)
    for number, (date, turns) in enumerate(sessions):
        ids = [f"{number}:{place}" for place in range(len(turns))]
        evidence += [id for id, turn in zip(ids, turns, strict=True) if turn.get("has_answer")]
        threads[f"{name}/{number}"] = [
            Message(id=id, role=turn["role"], text=turn["content"], created_at=_time(date))
            for id, turn in zip(ids, turns, strict=True)
        ]
    question = Question(
        instance["question"],
        str(instance["answer"]),
        evidence,
        instance["question_type"],
        _time(instance["question_date"]),
    )
    return Conversation(name, threads, [question])
