"""What the notes keep, and how long they are, before any reflection.

Memora: a message is cited if it is the source of a note, and worth remembering if it is the user's
and its authors flagged it.

LoCoMo: a fact is a single-hop question whose answer has two or more words of four or more letters,
all found in one evidence turn. It is kept if one line of the notes, of at most 400 characters,
holds all those words. Words are compared by their first five letters.
"""

import argparse
import re
from pathlib import Path
from typing import NamedTuple, TypeVar

from benchmarks.locomo import Conversation, read_locomo
from benchmarks.memora import read_memora
from omstore import Memory, Note, Options

BATCH_TOKENS = 2000


class Retention(NamedTuple):
    facts: int
    kept: int
    text_length: int
    notes_length: int


def key_words(text: str) -> set[str]:
    return {word[:5] for word in re.findall("[a-z]{4,}", text.lower())}


def facts_of(conversation: Conversation) -> list[set[str]]:
    turns = {message.id: key_words(message.text) for message in conversation.messages}
    return [
        words
        for question in conversation.questions
        if question.category == 4 and len(words := key_words(question.answer)) >= 2
        if any(words <= turns.get(turn, set()) for turn in question.evidence)
    ]


class Selection(NamedTuple):
    worthy: int
    cited: int
    worthy_and_cited: int
    text_length: int
    notes_length: int


Counts = TypeVar("Counts", Retention, Selection)


def observed(conversation: Conversation, tokens: int, model: str | None) -> tuple[str, list[Note]]:
    """The notes as a prompt shows them, and one by one."""
    options = Options(
        observe_at_tokens=tokens, reflect_at_tokens=10**9, background=False, generate_title=False
    )
    resource = conversation.resource_id
    with Memory("memory://", model=model, options=options) as memory:
        conversation.store_in(memory)
        memory.observe(resource, force=True)
        record = memory.store.get_observational_memory(resource)
        return record.active_observations, memory.notes.list(resource)


def select(conversation: Conversation, tokens: int, model: str | None = None) -> Selection:
    text, notes = observed(conversation, tokens, model)
    messages = conversation.messages
    cited = {source for note in notes for source in note.sources}
    worthy = {it.id for it in messages if it.role == "user" and it.metadata["share_memory"]}
    length = sum(len(message.text) for message in messages)
    return Selection(len(worthy), len(cited), len(worthy & cited), length, len(text))


def measure(conversation: Conversation, tokens: int, model: str | None = None) -> Retention:
    notes, _ = observed(conversation, tokens, model)
    lines = [key_words(line) for line in notes.splitlines() if len(line) <= 400]
    facts = facts_of(conversation)
    kept = sum(any(fact <= line for line in lines) for fact in facts)
    return Retention(len(facts), kept, sum(len(m.text) for m in conversation.messages), len(notes))


def total(results: list[Counts]) -> Counts:
    return type(results[0])(*map(sum, zip(*results, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, nargs="?", help="a LoCoMo JSON file")
    parser.add_argument("--memora", type=Path, help="a folder of Memora's personas")
    parser.add_argument("--model", help="such as openai:NAME, which costs money. None by default")
    parser.add_argument("--observe-at-tokens", type=int, default=BATCH_TOKENS)
    given = parser.parse_args()
    personas = read_memora(given.memora) if given.memora else []
    conversations = read_locomo(given.locomo) if given.locomo else []
    if not (personas or conversations):
        parser.error("Give a LoCoMo file, a folder with Memora's conversations, or both.")
    rows = []
    if personas:
        chosen = total([select(each, given.observe_at_tokens, given.model) for each in personas])
        rows += [
            (
                "Memora: turns worth remembering that are kept",
                chosen.worthy_and_cited,
                chosen.worthy,
            ),
            ("Memora: cited messages that are such turns", chosen.worthy_and_cited, chosen.cited),
            ("Memora: length of the notes", chosen.notes_length, chosen.text_length),
        ]
    if conversations:
        kept = total(
            [measure(each, given.observe_at_tokens, given.model) for each in conversations]
        )
        rows += [
            ("LoCoMo: facts kept", kept.kept, kept.facts),
            ("LoCoMo: length of the notes", kept.notes_length, kept.text_length),
        ]
    for name, part, whole in rows:
        print(f"{name:47} {part / max(whole, 1):6.1%}  ({part:,} of {whole:,})")


if __name__ == "__main__":
    main()
