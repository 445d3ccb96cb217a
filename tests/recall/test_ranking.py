from datetime import UTC, datetime, timedelta

import pytest

from omstore import InvalidInputError
from tests.support.recall import found, store

NOW = datetime(2030, 5, 16, 12, tzinfo=UTC)  # A Thursday.
LECTURE = "Sourdough needs patience, and a sourdough starter needs feeding every day. " * 40


def test_the_later_of_two_statements_comes_first(memory):
    store(memory, "I work at Initech", created_at=NOW - timedelta(days=300))
    store(memory, "I left that job. I now work at Globex", created_at=NOW)
    assert [text.split()[-1] for text in found(memory, "Where do I work?")] == ["Globex", "Initech"]


def test_later_means_said_later_and_not_stored_later(memory):
    store(memory, "I live in Porto", created_at=NOW)
    store(memory, "I live in Lyon", created_at=NOW - timedelta(days=300))
    assert found(memory, "Where do I live?")[0] == "I live in Porto"


@pytest.mark.parametrize(
    ("query", "role"),
    [
        ("What is my sourdough starter called?", "user"),
        ("What did you tell me about my sourdough starter?", "assistant"),
        ("Remind me of your advice on the sourdough starter", "assistant"),
    ],
)
def test_the_query_says_whose_words_it_wants(memory, chat, query, role):
    for _ in range(3):
        chat.extend(
            [{"role": "user", "content": "Go on."}, {"role": "assistant", "content": "Rye. " * 300}]
        )
    chat.add("user", "My sourdough starter is named Hubert.")
    chat.add("assistant", LECTURE)
    assert memory.recall(query, resource_id="ada")[0].message.role == role


@pytest.mark.parametrize("lines", [5000, 50_000])
def test_the_passage_is_the_part_that_matched(memory, chat, lines):
    log = "".join(f"INFO step {n} finished without trouble\n" for n in range(lines))
    chat.add("user", log + "FATAL disk quota exceeded")
    (hit,) = memory.recall("quota", resource_id="ada")
    assert hit.passage.endswith("FATAL disk quota exceeded") and len(hit.passage) < 700
    assert hit.text.startswith("INFO step 0")


def test_the_passage_of_a_short_message_is_all_of_it(memory):
    store(memory, "I keep bees.")
    assert memory.recall("bees", resource_id="ada")[0].passage == "I keep bees."


@pytest.mark.parametrize(
    ("phrase", "days_ago"),
    [
        ("today", {0}),
        ("yesterday", {1}),
        ("the day before yesterday", {2}),
        ("3 days ago", {3}),
        ("three days ago", {3}),
        ("on Monday", {3}),
        ("last Thursday", {7}),
        ("last weekend", {4, 5}),
        ("last week", {4, 5, 7}),
        ("two weeks ago", {14}),
        ("last month", {30}),
        ("in March", {60}),
        ("in December", {150}),
        ("last year", {150, 430}),
        ("in the last 2 days", {0, 1, 2}),
    ],
)
@pytest.mark.parametrize("question", ["What did I say {}?", "Which bird did I see {}?"])
def test_the_named_time_ranks_first(open_memory, question, phrase, days_ago):
    memory = open_memory(clock=lambda: NOW)
    for days in (0, 1, 2, 3, 4, 5, 7, 14, 30, 60, 150, 430):
        store(memory, f"A bird, x{days}", created_at=NOW - timedelta(days=days))
    store(
        memory,
        "I see a bird, I say.",
        created_at=NOW - timedelta(days=900),
    )
    first = found(memory, question.format(phrase), limit=len(days_ago))
    assert set(first) == {f"A bird, x{days}" for days in days_ago}


def test_yesterday_is_a_day_in_the_resources_zone(open_memory):
    memory = open_memory(clock=lambda: NOW, timezone="Asia/Tokyo")
    store(memory, "early", created_at=datetime(2030, 5, 14, 20, tzinfo=UTC))
    store(memory, "late", created_at=datetime(2030, 5, 16, 3, tzinfo=UTC))
    assert found(memory, "What did I say yesterday?") == ["early"]
    memory.configure("ada", timezone="America/Los_Angeles")
    assert found(memory, "What did I say yesterday?") == ["late"]


def test_a_date_as_a_bound_includes_that_day_in_the_resources_zone(open_memory):
    memory = open_memory(timezone="Asia/Tokyo")
    for hour in (14, 15):
        store(memory, f"tea {hour}", created_at=datetime(2030, 5, 15, hour, tzinfo=UTC))
    assert found(memory, "tea", after=NOW.date()) == ["tea 15"]
    assert found(memory, "tea", before=NOW.date() - timedelta(days=1)) == ["tea 14"]
    with pytest.raises(InvalidInputError):
        found(memory, "tea", before=datetime.max.date())


@pytest.mark.parametrize(
    "query",
    ["", " \n", "?!", "\0\ud800", "31 February 2023", "999 years ago", "in 0000-00", "9999-12-31"],
)
def test_an_odd_query_finds_nothing(memory, query):
    store(memory, "zebra")
    assert found(memory, query) == []


@pytest.mark.parametrize("filler", ["\u0301\u0316", "word ", "you ", "x"])
def test_a_huge_query_is_read_at_both_ends(memory, filler):
    store(memory, "zebra", "walrus")
    assert set(found(memory, f"zebra {filler * 1_000_000} walrus")) == {"zebra", "walrus"}


@pytest.mark.parametrize(
    "question",
    [
        "Can I have walnut cake today?",
        "I ate a walnut yesterday. Is this cake safe?",
        "This may be a walnut cake.",
        "Day 2 may need walnut cake.",
    ],
)
def test_a_time_in_passing_does_not_outweigh_the_topic(open_memory, question):
    memory = open_memory(clock=lambda: NOW)
    store(memory, "I have a walnut allergy.", created_at=NOW - timedelta(days=400))
    for number in range(40):
        said_at = NOW - timedelta(days=number % 2)
        store(memory, f"Rotate log x{number}.", f"Order cake x{number}.", created_at=said_at)
    hits = found(memory, question, limit=100)
    assert hits[0] == "I have a walnut allergy." and "Rotate" not in str(hits)


@pytest.mark.parametrize(
    ("role", "name"),
    [
        ("tool", "search_flight"),
        ("tool", "Flight"),
        ("assistant", "Flight Agent"),
        ("user", "flight_fan"),
    ],
)
def test_a_name_takes_no_word_from_the_query(memory, role, name):
    store(memory, "For any flight I want an aisle.", "Please book the dentist.", name="Ada")
    memory.thread("t", resource_id="ada").add(role, "Nothing to report.", name=name)
    assert "For any flight I want an aisle." in found(memory, "Book me a flight")
