"""What every contender is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

from benchmarks.speed.timing import Action
from benchmarks.synthetic import Writer
from omstore import Chat, Message

STORED = 1000
"""Messages and values that are there before the timing starts."""

_writer = Writer()
TEXTS = [_writer.sentence(40) for _ in range(STORED)]
VALUES = {
    f"user-{number}": {"plan": "team", "seats": number, "note": text[:60]}
    for number, text in enumerate(TEXTS)
}


def texts() -> Callable[[], str]:
    return cycle(TEXTS).__next__


def keys() -> Callable[[], str]:
    return cycle(VALUES).__next__


def fill(chat: Chat, count: int) -> None:
    for start in range(0, count, STORED):
        chat.extend([Message(role="user", text=text) for text in TEXTS[: count - start]])


@dataclass
class Contender:
    """An action is None where the library has no such operation.

    `last_10` gives a list of ten messages, and `kv_get` one of `VALUES`.
    """

    append: Action | None = None
    last_10: Action | None = None
    kv_get: Action | None = None
