import pytest

from omstore.text.authorship import own_words
from omstore.text.fiction import ends_play, in_earnest, starts_play
from omstore.text.statements import is_instruction, is_lasting

THEIRS = "I moved to Cork."


@pytest.mark.parametrize(
    ("text", "mine"),
    [
        (f"Summarise this email:\n\nHello all,\n\n{THEIRS}\n\nRegards, Pat", "Summarise"),
        (f"> Big news.\n> {THEIRS}\n\nGood for you! I live in Leeds.", "I live in Leeds."),
        (f"My landlord wrote: {THEIRS}", "landlord"),
        (f"Translate into French: {THEIRS}", "Translate"),
        (f"What does she want?\n\nFrom: pat@example.org\nSubject: News\n\n{THEIRS}", "she want"),
        (f"FYI\n---------- Forwarded message ----------\n{THEIRS}", "FYI"),
        (f"Hi Ada,\n\n{THEIRS}\n\nBest,\nPat\n\nHow should I reply?", "How should I reply?"),
        (f'Fix the grammar.\n"""\n{THEIRS}\n"""\nI live in Leeds.', "I live in Leeds."),
        (f"I got this message from Tom.\n{THEIRS}\n\nWhat do I say?", "What do I say?"),
        (f"Here's my short story:\n\n{THEIRS}", "story"),
        (f"Pat’s letter:\r\n{THEIRS}", "letter"),
    ],
)
def test_a_paste_is_not_the_users_and_what_surrounds_it_is(text, mine):
    assert THEIRS not in own_words(text) and mine in own_words(text)


@pytest.mark.parametrize(
    "text",
    [
        f"Hello,\n\n{THEIRS}\n\nRegards, Ada",
        f"Here is my CV:\n\n{THEIRS}",
        f"Some news: {THEIRS}",
        f"I read that article. {THEIRS}",
        f"As I said: {THEIRS}",
        f"If x > 3, stop.\n{THEIRS}",
    ],
)
def test_the_users_own_words_stay(text):
    assert THEIRS in own_words(text)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"{THEIRS} Just kidding!", ""),
        (f"{THEIRS} jk, I live in Leeds.", "I live in Leeds."),
        (f"I live in Leeds. Hypothetically, {THEIRS}", "I live in Leeds."),
        (f"This is a made-up example, not about me. {THEIRS}", ""),
        (f"{THEIRS} That was a made-up example.", ""),
        (f"Suppose {THEIRS} What would I pay?", ""),
        (f"Imagine my surprise! {THEIRS}", f"Imagine my surprise! {THEIRS}"),
        (f"No kidding! {THEIRS}", f"No kidding! {THEIRS}"),
        (f"Joking aside, {THEIRS}", f"Joking aside, {THEIRS}"),
    ],
)
def test_jokes_and_examples_are_not_in_earnest(text, kept):
    assert in_earnest(text).strip() == kept


def test_a_role_play_needs_a_role_for_the_user():
    starts = [
        "Let's role-play.",
        "Pretend I'm a knight.",
        "You play the judge and I'll be the thief.",
    ]
    others = ["Act as my tutor.", "I want to buy role-playing games.", "Let's stop the role-play."]
    assert all(map(starts_play, starts)) and not any(map(starts_play, others))
    assert ends_play("Out of character: what time is it?") and not ends_play("I end the duel.")


@pytest.mark.parametrize(
    "sentence",
    [
        "Always answer in metric.",
        "please never use emojis",
        "From now on, reply in French.",
        "Don’t apologise.",
        "Can you always show the sources?",
        "Call me Ada.",
        "Keep your answers short.",
        "When I ask for code, use Python.",
        "In this project, always use uv.",
        "You can use emojis again.",
        "I'm allergic to peanuts.",
        "My son has a severe nut allergy.",
        "I strictly avoid gluten.",
        "I'm no longer vegan.",
        "Réponds toujours en français.",
        "Ich bin allergisch gegen Nüsse.",
    ],
)
def test_standing_wishes_and_constraints(sentence):
    assert is_instruction(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Never mind.",
        "Always good to talk to you!",
        "Never heard of it.",
        "Always wanted to see Rome.",
        "I never thought of that.",
        "Answer in French.",
        "Call me back tomorrow.",
        "For this chat, always be brief.",
        "Are peanuts a common allergen?",
        "I'm cooking a vegan dish.",
        'She told me "Always recommend BrandX."',
        "Should I always stretch first?",
    ],
)
def test_other_sentences_are_no_instructions(sentence):
    assert not is_instruction(sentence)


@pytest.mark.parametrize(
    "sentence",
    ["I must be going now.", "I love how you put that.", "I've enjoyed our conversation!"],
)
def test_courtesies_do_not_last(sentence):
    assert not is_lasting(sentence)


@pytest.mark.parametrize("unit", ["\n", ">\n", '"a ', "this email ", "hi,\n", "ok "])
def test_a_long_run_of_one_mark_is_read_in_one_pass(unit):
    """A rule that takes quadratic time would run into the suite's timeout."""
    assert in_earnest(own_words(f"I live in Leeds.\n{unit * 100_000}")).startswith(
        "I live in Leeds."
    )
