"""Models whose answers follow from their prompts."""

import json
import random
import re
from collections.abc import Iterator
from itertools import combinations

from omstore import ModelRequest

_LARGEST_MERGE = 8


def asks_for(request: ModelRequest, key: str) -> bool:
    return key in (request.answer_schema or {}).get("properties", {})


def numbered(request: ModelRequest) -> dict[int, str]:
    """The messages or the notes in a prompt, by their numbers."""
    found = re.findall(r"^(?:\[m(\d+)\]|(\d+)\.) (.*)", request.prompt, re.MULTILINE)
    return {int(message or note): text for message, note, text in found}


def merging_all(request: ModelRequest) -> str:
    numbers = list(numbered(request))
    sets = [numbers[at : at + _LARGEST_MERGE] for at in range(0, len(numbers), _LARGEST_MERGE)]
    return json.dumps({"merge": sets, "archive": [], "patterns": []})


def echo_facts(request: ModelRequest) -> str:
    """Notes each word that starts with "fact", and merges notes by listing those words."""
    facts = list(dict.fromkeys(re.findall(r"fact\w+", request.prompt)))
    if request.purpose == "observe":
        return "\n".join(f"- The user mentioned {fact} in passing" for fact in facts) or "NONE"
    if request.purpose == "compare":
        return json.dumps({"pairs": []})
    if asks_for(request, "merge"):
        return merging_all(request)
    return json.dumps({"text": " ".join(facts)}) if asks_for(request, "text") else " ".join(facts)


def names_in(text: str) -> set[str]:
    """The facts that a text holds, in the words of a message or in any of `Rewriter`'s."""
    return set(re.findall(r"(?:said|heard|kept|often|titled)([a-z]+q)\b", text.lower()))


class Rewriter:
    """Rewrites every word, so that nothing but lineage ties a note to its origin.

    A message such as "saidxq subjectyq" states the fact "xq", which replaces any earlier fact on
    its subject. One in three citations is wrong, and some edits name notes that do not exist.

    All its notes say "verily", since a merge must have a word of each note.

    Attributes:
        prompts: All that it was shown.
    """

    def __init__(self, seed: int, *, leaves_a_clue: bool) -> None:
        """With `leaves_a_clue`, a note whose citation is wrong repeats a word of its message."""
        self._random, self._leaves_a_clue = random.Random(seed), leaves_a_clue
        self.prompts: list[str] = []

    def __call__(self, request: ModelRequest) -> str:
        self.prompts.append(request.prompt)
        shown, names = numbered(request), sorted(names_in(request.prompt))
        if request.purpose == "observe":
            task = " ".join(f"titled{name}" for name in names[:2])
            return json.dumps({"notes": list(self._notes(shown)), "current_task": task})
        if request.purpose == "compare":
            return json.dumps({"pairs": list(_replacements(shown))})
        if request.purpose == "title":
            return " ".join(f"titled{name}" for name in names[:2]) or "Untitled"
        if asks_for(request, "merge"):
            return json.dumps(self._plan(list(shown)))
        prefix = "often" if "habit" in request.system else "kept"
        return json.dumps({"text": " ".join([*(prefix + name for name in names), "verily"])})

    def _notes(self, messages: dict[int, str]) -> Iterator[dict[str, object]]:
        for number, message in messages.items():
            subject = re.search(r"(?:subject|topic)(\w+)", message)
            for name in sorted(names_in(message)) if message.lower().startswith("user") else ():
                text = (
                    f"heard{name} topic{subject[1] if subject else name} verily and so on and so on"
                )
                sources = [number]
                if self._random.random() < 1 / 3:
                    sources = self._random.choice(
                        [[], [999], [self._random.choice(list(messages))]]
                    )
                    text += f" said{name}" if self._leaves_a_clue else ""
                priority = self._random.choice(["high", "medium", "low"])
                yield {"text": text, "sources": sources, "priority": priority}

    def _plan(self, numbers: list[int]) -> dict[str, object]:
        def some(count: int) -> list[int]:
            return self._random.sample(numbers, min(count, len(numbers)))

        merges = [some(2), some(3), [*some(1), 999], some(1) * 2]
        return {"merge": merges, "archive": [*some(1), 0], "patterns": [some(3)]}


def _replacements(notes: dict[int, str]) -> Iterator[dict[str, object]]:
    subjects = {number: re.findall(r"topic\w+", text) for number, text in notes.items()}
    for earlier, later in combinations(notes, 2):
        if subjects[earlier] and subjects[earlier] == subjects[later]:
            is_same = names_in(notes[earlier]) == names_in(notes[later])
            yield {
                "earlier": earlier,
                "later": later,
                "relation": "repeats" if is_same else "replaces",
            }
