"""A model whose answers follow from its prompt, and a way to wait for the background."""

import json
import re
import time

from omstore import ModelReply, OpenAIModel
from omstore_conformance.scripted import asks_for, echo_facts, numbered


class FactModel:
    """Notes each word that starts with "fact", and merges notes by listing those words."""

    def __init__(self):
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        return "A title" if request.purpose == "title" else echo_facts(request)

    def seen(self, purpose="observe"):
        return [
            fact for each in self.requests if each.purpose == purpose for fact in facts_in(each)
        ]


class Editor:
    """Notes each message as it is, and makes the edits that it is given, in the notes' own words.

    `merges` maps a merged text to its notes, and `replaces` a later note to an earlier one.
    """

    def __init__(self, merges=(), archive=(), patterns=(), replaces=(), priority="medium"):
        self.merges, self.patterns, self.replaces = dict(merges), dict(patterns), dict(replaces)
        self.archive, self.priority, self.requests = archive, priority, []

    def __call__(self, request):
        self.requests.append(request)
        shown = numbered(request)
        if request.purpose == "title":
            return request.prompt.splitlines()[1]
        if request.purpose == "observe":
            said = ((n, text[6:]) for n, text in shown.items() if text.startswith("user: "))
            notes = [{"sources": [n], "text": text, "priority": self.priority} for n, text in said]
            return json.dumps({"notes": notes})
        return json.dumps(
            self._edit(request, {it.partition("] ")[2]: n for n, it in shown.items()})
        )

    def _edit(self, request, number):
        def sets(edits):
            return [[number[it] for it in notes] for notes in edits if set(notes) <= set(number)]

        if request.purpose == "compare":
            pairs = sets(self.replaces.items())
            return {"pairs": [{"later": a, "earlier": b, "relation": "replaces"} for a, b in pairs]}
        if asks_for(request, "merge"):
            archive = [number[text] for text in self.archive if text in number]
            merge, patterns = sets(self.merges.values()), sets(self.patterns.values())
            return {"merge": merge, "archive": archive, "patterns": patterns}
        texts = (self.patterns if "habit" in request.system else self.merges).items()
        return {"text": next(text for text, notes in texts if set(notes) == set(number))}


class Provider(OpenAIModel):
    """A function's answers, which the engine takes for those of a provider's model."""

    def __init__(self, answer):
        super().__init__("scripted", client=object())
        self._answer = answer

    def __call__(self, request):
        answer = self._answer(request)
        return ModelReply(text=answer) if isinstance(answer, str) else answer


def facts_in(request):
    return re.findall(r"fact\w+", request.prompt)


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def add_facts(memory, numbers, thread="t"):
    chat = memory.thread(thread, resource_id="ada")
    return [chat.add("user", f"fact{number} is one two three four") for number in numbers]


def record(memory, **scope):
    return memory.store.get_observational_memory("ada", **scope)


def facts(text):
    return re.findall(r"fact\w+", text)


def reachable(memory):
    """The facts in the notes that are current or archived, each as often as it is there."""
    notes = (note for note in memory.notes.list("ada") if note.status in ("current", "archived"))
    return sorted(fact for note in notes if note.kind != "pattern" for fact in facts(note.text))
