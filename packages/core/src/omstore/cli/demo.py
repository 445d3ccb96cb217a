"""Replays a made-up conversation through the engine, and shows what is remembered."""

import tempfile
import textwrap
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from omstore.cli.output import say
from omstore.memory import Memory
from omstore.message_formats.incoming import read_message
from omstore.models.conversations import Message
from omstore.models.options import Options
from omstore.models.parts import count_message_tokens
from omstore.values.names import new_id

_OPTIONS = Options(observe_at_tokens=500, reflect_at_tokens=1000, background=False)
_QUESTION = "Which port does the staging database use?"


def demo(
    url: Annotated[str | None, typer.Option(help="A store to use, not a temporary file.")] = None,
    tenant: Annotated[str, typer.Option(help="The organization.")] = "default",
) -> None:
    """Replay a conversation and show what is remembered. It leaves nothing behind."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory(url or Path(folder, "demo.db"), tenant=tenant, options=_OPTIONS) as memory,
    ):
        memory._runtime.waive_requirements()
        user = f"demo-{new_id()[:8]}"
        try:
            _show(memory, user)
        finally:
            memory.erase(user)


def _show(memory: Memory, user: str) -> None:
    script = list(_script())
    for message in script:
        memory.thread(f"{user}/{message.thread_id}", resource_id=user).extend([message])
        memory.observe(user)
    memory.observe(user, force=True)
    titles = [thread.title or "" for thread in reversed(memory.threads(resource_id=user).items)]
    _section(f"Replayed {len(script)} messages in {len(titles)} threads", "\n".join(titles))

    chat = memory.thread(f"{user}/dinner", resource_id=user)
    chat.add("user", "Where should I eat tonight?")
    context = chat.context(system="You are a helpful assistant.", max_tokens=4000)
    _section("Notes, picked without a model", context.observations)

    raw = sum(count_message_tokens(message.parts) for message in script)
    saving = f"{raw:,} tokens of history became a prompt of {context.tokens:,}"
    _section("Token saving", f"{saving}: {1 - context.tokens / raw:.0%} less.")

    hits = memory.recall(_QUESTION, resource_id=user, limit=1)
    _section(f"Recall: {_QUESTION}", "\n".join(hit.text for hit in hits))

    sent = map(read_message, context.to_openai())
    prompt = (f"[{message.role}]\n{message.text}" for message in sent)
    _section("The prompt of a new thread", "\n".join(prompt))


def _section(heading: str, text: str) -> None:
    say(f"== {heading} ==")
    for line in text.splitlines():
        say(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="    "))
    say()


def _script() -> Iterator[Message]:
    text = resources.files(__package__).joinpath("demo.txt").read_text(encoding="utf-8")
    for conversation in text.split("# ")[1:]:
        heading, *turns = conversation.strip().split("\n\n")
        thread_id, day = heading.split()
        said = datetime.fromisoformat(day).replace(tzinfo=UTC)
        for turn in turns:
            role, _, words = " ".join(turn.split()).partition(": ")
            yield Message(thread_id=thread_id, role=role, text=words, created_at=said)
