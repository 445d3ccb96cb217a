"""Prints what SmolLM2-1.7B answers to the Observer's, the Reflector's and the titles' prompts.

A batch is the opening of a real session, of at most 150 tokens. Two batches make a resource,
which is then reflected. Each call gets one attempt. The answers are printed to be read, and the
counts at the end say only whether the parser took them.
"""

import argparse
import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from benchmarks.beam import read_beam
from benchmarks.locomo import Conversation, read_locomo
from benchmarks.memora import read_memora
from omstore import Memory, Message, ModelError, ModelReply, ModelRequest, OpenAIModel, Options
from omstore.text.tokens import count_tokens, first_tokens
from tests.llama.server import WINDOW, llama_server

BATCH_TOKENS = 150
BATCHES = 2


class PrintedModel(OpenAIModel):
    calls: ClassVar[Counter[str]] = Counter()

    def __call__(self, request: ModelRequest) -> ModelReply:
        if "could not be used" in request.system:
            raise ModelError("It has had its attempt.")
        reply = super().__call__(request)
        self.calls[request.purpose] += 1
        notes = f"{request.prompt}\n" if request.purpose in ("compare", "reflect") else ""
        print(f"--- {request.purpose}, cut off: {reply.truncated}\n{notes}{reply.text}", flush=True)
        return reply


def opening(session: list[Message]) -> Iterator[Message]:
    left = BATCH_TOKENS
    for message in session:
        text = first_tokens(message.text, BATCH_TOKENS // 3)
        left -= count_tokens(text)
        if left < 0:
            return
        yield Message(
            role=message.role, name=message.name, text=text, created_at=message.created_at
        )


def remember(memory: Memory, conversation: Conversation, taken: Counter[str]) -> None:
    resource = conversation.resource_id
    for thread_id, session in itertools.islice(conversation.threads.items(), BATCHES):
        chat = memory.thread(thread_id, resource_id=resource)
        print(f"\n=== {thread_id}")
        for message in chat.extend(list(opening(session))):
            print(f"{message.name or message.role}: {message.text}")
        with suppress(ModelError):
            memory.observe(resource, force=True)
        print("--- stored title:", memory.store.get_thread_by_id(thread_id).title)
        if memory.stats(resource).pending_messages:
            print("--- not taken")
            chat.delete()  # Or the next batch would hold it too.
        else:
            taken["observe"] += 1
    before = chat.context().observations
    memory.with_options(reflect_at_tokens=count_tokens(before) or 1).observe(resource)
    after = chat.context().observations
    taken["reflect"] += 1
    taken["merged"] += sum(note.status == "merged" for note in memory.notes.list(resource))
    print(f"--- notes\n{before}\n--- after the reflection\n{after}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with memora/, beam/ and locomo/")
    parser.add_argument(
        "--llama-server", help="your own build. conda-forge's has no AVX, and is many times slower"
    )
    given = parser.parse_args()
    data = given.data
    sets = (
        read_memora(data / "memora"),
        read_beam(data / "beam"),
        read_locomo(next((data / "locomo").glob("*.json"))),
    )
    taken = Counter[str]()
    with (
        tempfile.TemporaryDirectory() as folder,
        llama_server(Path(folder), "1.7B", "Q4_0", given.llama_server) as url,
    ):
        server = {"base_url": f"{url}/v1", "api_key": "none", "timeout": 600}
        model = PrintedModel(
            "smollm2", context_window=WINDOW, max_tokens=700, temperature=0.2, seed=1, **server
        )
        with Memory("memory://", model=model, options=Options(background=False)) as memory:
            for conversations in itertools.islice(zip(*sets, strict=False), 2):
                for conversation in conversations:
                    remember(memory, conversation, taken)
    print(f"Observer: {taken['observe']} of {model.calls['observe']} answers taken")
    print(f"Reflector: {taken['reflect']} reflections; {taken['merged']} notes were merged")


if __name__ == "__main__":
    main()
