"""Inputs that have broken similar libraries."""

import base64
import random
from typing import Any

from omstore import Message

TEXTS = [
    "a\x00b",
    "\\u0000",
    "\ud83d",
    "x\udc00\ud83d",
    "😀 é e\u0301 \u2028",
    "",
    " ",
    "'\"\\%$1?",
]

METADATA: dict[str, Any] = {
    "score": 0.1,
    "n": 1,
    "whole": 1.0,
    "a.b": {"$gt": 2},
    "$set": [None, True, -0.0, 1e22, 5e-324, 2**63, -(10**40)],
    "_id": {},
    **{text: text for text in TEXTS},
}

IDS = [
    *("john", "John", "john ", "john_doe", "john-doe", "john/doe", "johnxdoe", "%", "_", "*"),
    *("a@b.com", "{a}", "}{", "a:b", "a#b", "..", "'", '"', "\\", "$a.b", "\n", "é", "e\u0301"),
    "é" * 127 + "x",
]


def noise(size: int, seed: int = 0) -> str:
    """Text that does not compress well."""
    return base64.b64encode(random.Random(seed).randbytes(size * 3 // 4 + 3)).decode()[:size]


def message(resource_id: str, thread_id: str, text: str = "hello", **fields: Any) -> Message:
    fields = {"role": "user", "text": text, **fields}
    return Message(resource_id=resource_id, thread_id=thread_id, **fields)


def texts(messages: list[Message]) -> list[str]:
    return [each.text for each in messages]


class Compass:
    """An embedder that counts the words east, north and up, and knows "dawn" for east."""

    def __init__(self, name: str = "compass", dimensions: int = 3) -> None:
        self.name, self.dimensions = name, dimensions

    def embed(self, text: str) -> list[float]:
        words = text.replace("dawn", "east").split()
        counts = [float(words.count(word)) for word in ("east", "north", "up")]
        return counts + [0.0] * (self.dimensions - 3)

    def embed_batch(self, texts: list[str]) -> list[list[float]]:
        return [self.embed(text) for text in texts]
