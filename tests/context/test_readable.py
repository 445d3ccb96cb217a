"""What helps a model to read a prompt: the date, the speakers, and whole sentences."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from omstore import AsyncMemory, InvalidInputError, LimitError

SATURDAY_NIGHT = datetime(2030, 3, 16, 23, 30, tzinfo=UTC)


@pytest.fixture
def memory(open_memory):
    return open_memory(model=lambda _: "NONE", clock=lambda: SATURDAY_NIGHT)


def remembered(memory, query, **limits):
    memory.observe("ada", force=True)
    return memory.thread("new", resource_id="ada").context(query=query, **limits).memory_text


def test_todays_date_is_the_users_and_stays_out_of_the_cached_start(memory):
    memory.notes.add("Ada keeps bees.", resource_id="ada")
    memory.configure("ada", timezone="Asia/Tokyo")
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "Hello")
    system, request = chat.context().to_openai()
    assert "Today is Sunday, 2030-03-17." in str(request) and "Today" not in system["content"]


def test_conversations_are_set_apart_and_relative_times_are_resolved(memory):
    memory.thread("a", resource_id="ada").add("user", "The bees swarmed yesterday.")
    memory.thread("a", resource_id="ada").add("user", "The bees are calm.")
    memory.thread("b", resource_id="ada").add("user", "Bees need water.")
    lines = remembered(memory, "bees").partition("<recalled>\n")[2].splitlines()[:5]
    assert [line.rpartition("user: ")[2] for line in lines] == [
        "## 2030-03-16",
        "The bees swarmed yesterday. [yesterday = 2030-03-15]",
        "The bees are calm.",
        "--",
        "Bees need water.",
    ]


@pytest.mark.parametrize("recall_tokens", [160, 2500])
@pytest.mark.parametrize("padding", range(300, 700, 37))
def test_no_cut_goes_through_the_name_or_the_item_that_matched(memory, padding, recall_tokens):
    item = "7. Visit Dr. Ada M. Quill in St. Ives. She opens at nine. Bring cash."
    filler = ("Some other words go here. " * 40)[:padding]
    memory.thread("a", resource_id="ada").add("assistant", f"{filler}\n{item}\n{filler * 4}")
    assert item in remembered(memory.with_options(recall_tokens=recall_tokens), "Quill")


def test_extra_goes_with_the_latest_request_and_is_never_stored(memory):
    chat = memory.thread("t", resource_id="ada")
    chat.extend([{"role": it, "content": "Hi"} for it in ("user", "assistant", "user")])
    plain, context = chat.context(system="S"), chat.context(system="S", extra="She is in Oslo.")
    assert context.to_openai()[:-1] == plain.to_openai()[:-1] and context.tokens > plain.tokens
    for request in (context.to_anthropic()["messages"], context.to_responses()["input"]):
        assert "She is in Oslo." in str(request[-1])
    assert "Oslo" not in json.dumps(list(memory.export())) + str(chat.context().to_openai())
    with pytest.raises(LimitError, match="extra"):
        chat.context(extra="word " * 500, max_tokens=100)
    with pytest.raises(InvalidInputError, match="extra"):
        chat.context(extra=3)


def test_extra_in_the_async_twin():
    async def main():
        async with AsyncMemory("memory://") as memory:
            return await memory.thread("t", resource_id="ada").context(extra="In Oslo.")

    assert asyncio.run(main()).to_openai() == [{"role": "user", "content": "In Oslo."}]


def test_a_group_chat_says_who_spoke_in_every_form(memory):
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "I am vegan.", name="Ann")
    chat.add("assistant", "Noted.", name="Helper")
    chat.add("user", "Who is vegan?", name="Bob")
    context = chat.context()
    for request in (context.to_anthropic(cache=False)["messages"], context.to_responses()["input"]):
        assert [it["content"] for it in request] == [
            "Ann: I am vegan.",
            "Noted.",
            "Bob: Who is vegan?",
        ]
