"""A whole turn: append the question, build the prompt from the history, and append the answer."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median
from typing import Any

from benchmarks.speed import floor
from benchmarks.speed.rivals import FLOOR, Seconds
from benchmarks.speed.timing import Action, medians, result_of
from benchmarks.speed.workload import TEXTS
from omstore import Memory, Options

History = list[dict[str, str]]
Start = Callable[[str, History], Action]
"""Stores a new conversation, and gives its turn, which returns the prompt's messages."""
Open = Callable[[str, ExitStack], Start | None]

QUESTION = {"role": "user", "content": TEXTS[-1]}
ANSWER = {"role": "assistant", "content": TEXTS[-2]}
SIZES = (50, 500)
THREADS = 16

_OPTIONS = Options(background=False, generate_title=False, observe_at_tokens=1_000_000)


class Raw:
    def __init__(self, url: str, stack: ExitStack) -> None:
        self._execute = floor.connect(url, stack).execute
        serial, self._mark = ("bigserial", "%s") if floor.is_postgres(url) else ("INTEGER", "?")
        columns = f"id {serial} PRIMARY KEY, thread text, body text"
        self._execute(f"CREATE TABLE IF NOT EXISTS raw_turns ({columns})")
        self._execute("CREATE INDEX IF NOT EXISTS raw_turn_threads ON raw_turns (thread, id)")

    def append(self, thread: str, message: dict[str, str]) -> None:
        insert = f"INSERT INTO raw_turns (thread, body) VALUES ({self._mark}, {self._mark})"
        self._execute(insert, (thread, json.dumps(message)))

    def read(self, thread: str) -> list[Any]:
        select = f"SELECT body FROM raw_turns WHERE thread = {self._mark} ORDER BY id"
        return [json.loads(body) for (body,) in self._execute(select, (thread,)).fetchall()]

    def __call__(self, thread: str, history: History) -> Action:
        for message in history:
            self.append(thread, message)

        def turn() -> list[Any]:
            self.append(thread, QUESTION)
            prompt = self.read(thread)
            self.append(thread, ANSWER)
            return prompt

        return turn


def omstore(url: str, stack: ExitStack) -> Start:
    memory = stack.enter_context(Memory(url, tenant="turns", options=_OPTIONS))

    def start(thread: str, history: History) -> Action:
        chat = memory.thread(thread, resource_id=thread)
        chat.extend(history)

        def turn() -> list[Any]:
            chat.add("user", QUESTION["content"])
            prompt = chat.context(query="").to_openai()
            chat.add("assistant", ANSWER["content"])
            return prompt

        return turn

    return start


def measure(url: str, peers: Mapping[str, Open], rounds: int) -> Seconds:
    with ExitStack() as stack:
        starts = {
            name: start
            for name, opener in {FLOOR: Raw, "omstore": omstore, **peers}.items()
            if (start := opener(url if floor.is_postgres(url) else f"{url}.{name}", stack))
        }
        turns = {f"A turn at {size} messages": _turns(starts, size, rounds // 8) for size in SIZES}
        return {"Warm context of 500": _context(url, stack, rounds), **turns}


def _history(size: int) -> History:
    return [{"role": ("user", "assistant")[n % 2], "content": TEXTS[n]} for n in range(size)]


def _turns(starts: Mapping[str, Start], size: int, conversations: int) -> dict[str, float]:
    """Each conversation has nine turns around `size`, of which the first three warm it up."""
    seconds = defaultdict(list)
    for number in range(max(conversations, 1)):
        history = _history(size - 12)
        turns = {name: start(f"{size}-{number}", history) for name, start in starts.items()}
        for name, turn in turns.items():
            assert len(result_of(turn)) == len(history) + 1, name
        for name, each in medians(turns, rounds=3, calls=2).items():
            seconds[name].append(each)
    return {name: median(each) for name, each in seconds.items()}


def _context(url: str, stack: ExitStack, rounds: int) -> dict[str, float]:
    raw, memory = Raw(url, stack), stack.enter_context(Memory(url, options=_OPTIONS))
    chat = memory.thread("context", resource_id="context")
    raw("context", _history(500))
    chat.extend(_history(500))
    actions = {
        FLOOR: lambda: raw.read("context"),
        "omstore": lambda: chat.context(query="").to_openai(),
    }
    assert actions["omstore"]() == actions[FLOOR]()
    return medians(actions, rounds=rounds)


def appends_a_second(url: str) -> dict[str, float]:
    """From 16 threads, each on its own resource. The raw driver has a connection for each."""
    with ExitStack() as stack, ThreadPoolExecutor(THREADS) as threads:
        memory = stack.enter_context(Memory(url, tenant="threads", options=_OPTIONS))
        raws = [Raw(url, stack) for _ in range(THREADS)]
        chats = [memory.thread(str(n), resource_id=str(n)) for n in range(THREADS)]
        appends = {
            FLOOR: lambda n: raws[n].append(str(n), QUESTION),
            "omstore": lambda n: chats[n].add("user", QUESTION["content"]),
        }

        def rate(append: Callable[[int], object]) -> float:
            began = time.perf_counter()
            list(threads.map(lambda n: [append(n) for _ in range(100)], range(THREADS)))
            return 100 * THREADS / (time.perf_counter() - began)

        rounds = [{name: rate(append) for name, append in appends.items()} for _ in range(8)]
    rates = {name: median(each[name] for each in rounds[1:]) for name in appends}
    return {**rates, "Multiple": rates["omstore"] / rates[FLOOR]}
