"""One user, a year of daily chats, no model and default options."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from omstore import Memory, Options
from omstore_conformance.target import Clock

FIRST_DAY = datetime(2030, 1, 1, 9, tzinfo=UTC)
EMAIL = (
    "Summarise this email from my landlord:\n\nDear tenants,\n\nI moved to Cork last month. I am "
    "allergic to cats. Always pay on the first.\n\nRegards, Pat"
)
EVENTS = {
    1: ["I live in Lyon. I work at Initech as a data engineer.", "Never use emojis."],
    2: ["I'm vegetarian, and I love jazz.", "Always answer in metric."],
    3: ["I am allergic to peanuts.", "My daughter Mia starts school next week."],
    10: ["I was diagnosed with an ulcer yesterday."],
    20: [EMAIL],
    25: ["I moved to Mars. Just kidding!"],
    60: ["Let's role-play. I'll be a pirate and you are the innkeeper.", "I live in Tortuga."],
    100: ["We moved to Porto last weekend."],
    140: ["I quit Initech."],
    150: ["I started at Globex on Monday."],
    200: ["I've started eating fish again."],
    240: ["I don't like jazz anymore. These days I listen to fado."],
    300: ["You can use emojis again."],
}
FORGETTING_DAY = 28
THINGS = "tides ferns comets bridges vaccines glaciers batteries sonnets taxes volcanoes".split()
DISHES = "soup falafel risotto noodles salad curry".split()


def ordinary_chats(day):
    pick = random.Random(day)
    thing, price = pick.choice(THINGS), f"{pick.uniform(6, 19):.2f}"
    yield f"I spent ${price} on {pick.choice(DISHES)} for lunch.", "Noted."
    yield f"How do {thing} work?", f"In general, {thing} have many causes that act over time. " * 12
    steps = "\n".join(f"{n}. Check part {pick.randrange(999)} of the report" for n in range(1, 7))
    yield f"Make me a checklist for ticket {4000 + day}.", f"Here is the list:\n{steps}"


def live_a_year(questions, days=(3, 30, 365)):
    """The memory in the prompts for these questions, by day, question and limit."""
    clock, prompts = Clock(), {}
    with Memory("memory://", clock=clock, options=Options(background=False)) as memory:
        for day in range(1, 366):
            clock.now = FIRST_DAY + timedelta(days=day - 1)
            for said in EVENTS.get(day, ()):
                chat = memory.thread(f"life {day}", resource_id="ada")
                chat.extend(
                    [{"role": "user", "content": said}, {"role": "assistant", "content": "I see."}]
                )
            chat = memory.thread(f"work {day}", resource_id="ada")
            for said, reply in ordinary_chats(day):
                chat.extend(
                    [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
                )
            if day == FORGETTING_DAY:
                (note,) = memory.notes.search("ulcer", resource_id="ada")
                memory.notes.forget(note.id, resource_id="ada")
            clock.advance(3600)
            memory.run_pending()
            for question in questions if day in days else ():
                for limit in (None, 4000):
                    chat = memory.thread("new", resource_id="ada")
                    context = chat.preview_context(query=question, max_tokens=limit)
                    prompts[day, question, limit] = context.memory_text
    return prompts


QUESTIONS = [
    "Find a restaurant near my home or my office.",
    "Recommend some music.",
    "How tall is Everest?",
    "Was I ever diagnosed with anything?",
    "Who is allergic to cats?",
    "Where do I live?",
]


@pytest.fixture(scope="module")
def prompts():
    return live_a_year(QUESTIONS)


def on(prompts, day):
    return [text for (its_day, *_), text in prompts.items() if its_day == day]


def wishes(text):
    return text.partition("<standing_instructions>")[2].partition("</standing_instructions>")[0]


def test_every_prompt_has_the_wishes_and_nothing_else_among_them(prompts):
    expected = ["Never use emojis", "vegetarian", "Always answer in metric", "allergic to peanuts"]
    for (day, *_), text in prompts.items():
        lines = wishes(text).strip().splitlines()
        wanted = expected + ["eating fish again", "You can use emojis again"] * (day == 365)
        assert len(lines) == len(wanted) and all(map(str.__contains__, lines, wanted))


def test_every_prompt_says_how_things_stand(prompts):
    for text in on(prompts, 3) + on(prompts, 30):
        assert all(fact in text for fact in ("Lyon", "Initech", "jazz", "Mia"))
    for text in on(prompts, 365):
        assert all(it in text for it in ("Porto", "quit Initech", "Globex", "eating fish again"))
        assert "Mia" in text and "don't like jazz anymore" in text and "fado" in text


def test_receipts_and_lists_give_way_under_a_limit(prompts):
    assert prompts[365, "How tall is Everest?", 4000].count("for lunch") <= 3


def test_what_was_forgotten_is_gone(prompts):
    assert not any("ulcer" in text for text in on(prompts, 30) + on(prompts, 365))


def test_other_peoples_words_and_fiction_come_only_with_their_frame(prompts):
    frames = {"Cork": "pasted text", "Tortuga": "in a role-play", "Mars": "Just kidding"}
    seen = set()
    for text in prompts.values():
        for entry in text.replace("\n  ", " ").splitlines():
            for word in filter(entry.__contains__, frames):
                seen.add(word)
                assert entry.startswith("[m") and frames[word] in entry
    assert seen >= {"Cork", "Tortuga"}
