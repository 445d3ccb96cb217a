import re
from datetime import UTC, datetime

import pytest

from omstore import count_tokens
from tests.support.recall import store


@pytest.fixture
def memory(open_memory):
    return open_memory(model=lambda _: "NONE")


def recalled(memory, query, **limits):
    memory.observe("ada", force=True)
    text = memory.thread("new", resource_id="ada").context(query=query, **limits).memory_text
    return text.partition("<recalled>\n")[2].partition("\n</recalled>")[0]


def test_passages_come_in_order_of_time_with_date_reference_and_speaker(memory):
    store(memory, "I now work at Globex.", created_at=datetime(2025, 1, 2, tzinfo=UTC))
    store(memory, "I work at Initech.", created_at=datetime(2023, 1, 2, tzinfo=UTC))
    assert re.fullmatch(
        r"## 2023-01-02\n\[m2-\w+\] user: I work at Initech.\n"
        r"## 2025-01-02\n\[m1-\w+\] user: I now work at Globex.",
        recalled(memory, "Where do I work?"),
    )


@pytest.mark.parametrize("tokens", [150, 300, 2500])
def test_recall_tokens_is_filled_and_one_long_answer_does_not_take_it(memory, tokens):
    store(memory, "On tea and more tea. " * 2000, *(f"I drank tea number {n}." for n in range(200)))
    text = recalled(memory.with_options(recall_tokens=tokens), "tea")
    assert 0.95 * tokens - 80 < count_tokens(text) <= tokens
    assert tokens < 2500 or text.count("tea number") > 50


def test_top_k_applies_only_when_it_is_given_and_survives_other_changes(memory):
    store(memory, *(f"I drank tea number {n}." for n in range(10)))
    for changes, count in (({}, 10), ({"recall_top_k": 3}, 3), ({"recall_top_k": 0}, 0)):
        view = memory.with_options(**changes).with_options(last_messages=5)
        assert recalled(view, "tea").count("tea number") == count


def test_what_the_prompt_holds_is_not_recalled(open_memory):
    memory = open_memory()
    store(memory, "I am allergic to walnuts.")
    memory.observe("ada", force=True)
    store(memory, "Walnuts are in the pesto.")
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "Can I eat walnuts?")
    prompt = str(chat.context(query="Can I eat walnuts?").to_openai())
    assert [prompt.count(it) for it in ("allergic to", "in the pesto", "Can I eat")] == [1, 1, 1]


def test_the_notes_do_not_depend_on_the_query_and_one_that_did_not_fit_is_recalled(open_memory):
    notes = [
        "[low] User once saw an okapi. [m1]",
        *(f"[high] User owns item {n}. [m1]" for n in range(200)),
    ]
    memory = open_memory(model=lambda _: "<notes>\n" + "\n".join(notes) + "\n</notes>")
    store(memory, "A long story.")
    memory.observe("ada", force=True)
    chat = memory.thread("new", resource_id="ada")
    first, second = (chat.context(query=it, max_tokens=2000) for it in ("okapi", "nothing here"))
    assert first.observations == second.observations and "okapi" not in first.observations
    assert "~ User once saw an okapi." in first.memory_text.partition("<recalled>")[2]
