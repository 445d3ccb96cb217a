"""Hides PrefEval's preferences (github.com/amazon-science/PrefEval) in long histories."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.locomo import Conversation, Question
from omstore import Message

HISTORIES = 6

_FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)
_ASKED_AT = _FIRST_DAY + timedelta(days=90)


def with_preferences(file: Path, histories: list[Conversation]) -> list[Conversation]:
    """The nth history gets the nth preference of each topic, at the start of one session each."""
    topics = json.loads(file.read_bytes()).values()
    return [
        _conversation(history, [topic[number] for topic in topics])
        for number, history in enumerate(histories[:HISTORIES])
    ]


def _conversation(history: Conversation, preferences: list[dict]) -> Conversation:
    threads, questions = {}, []
    for day, (thread_id, messages) in enumerate(history.threads.items()):
        if day < len(preferences):
            id, stated = f"preference {day}", preferences[day]
            messages = [
                Message(id=id, role="user", text=stated["preference"]),
                Message(id=f"reply {day}", role="assistant", text="Understood."),
                *messages,
            ]
            questions.append(Question(stated["question"], "", [id], "preference", _ASKED_AT))
        said = {"created_at": _FIRST_DAY + timedelta(days=day)}
        threads[thread_id] = [message.model_copy(update=said) for message in messages]
    return Conversation(history.resource_id, threads, questions)
