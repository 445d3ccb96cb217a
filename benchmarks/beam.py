"""Reads BEAM's chats (github.com/mohammadtavakoli78/BEAM), whose authors named the evidence."""

import gzip
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.locomo import Conversation, Question
from omstore import Message

_GENERATORS_MARK = re.compile(r"\s*->->.*")


def read_beam(folder: Path) -> list[Conversation]:
    """Each chat is a numbered folder, as its authors give it, or one file such as `1.json.gz`."""
    chats = {}
    for file in folder.glob("*/chat.json"):
        asked = file.parent / "probing_questions/probing_questions.json"
        chats[int(file.parent.name)] = json.loads(file.read_bytes()), json.loads(asked.read_bytes())
    for file in folder.glob("*.json.gz"):
        packed = json.loads(gzip.decompress(file.read_bytes()))
        chats[int(file.name.split(".")[0])] = packed["chat"], packed["probing_questions"]
    return [_conversation(f"beam-{number}", *chats[number]) for number in sorted(chats)]


def _conversation(name: str, batches: list[dict], by_kind: dict) -> Conversation:
    threads, said = {}, datetime(2024, 1, 1, tzinfo=UTC)
    for batch in batches:
        messages = threads[f"{name}/{batch['batch_number']}"] = []
        for turn in (turn for exchange in batch["turns"] for turn in exchange):
            if anchor := turn.get("time_anchor"):
                said = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
            text = _GENERATORS_MARK.sub("", turn["content"])
            messages.append(
                Message(id=str(turn["id"]), role=turn["role"], text=text, created_at=said)
            )
    questions = [
        Question(it["question"], it.get("answer", ""), list(dict.fromkeys(_ids(ids))), kind, said)
        for kind, asked in by_kind.items()
        for it in asked
        if (ids := it.get("source_chat_ids"))
    ]
    return Conversation(name, threads, questions)


def _ids(nested: object) -> Iterator[str]:
    if isinstance(nested, dict | list):
        for each in nested.values() if isinstance(nested, dict) else nested:
            yield from _ids(each)
    else:
        yield str(nested)
