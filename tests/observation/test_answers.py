"""No answer of a model may cost a user their notes."""

import json
import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from omstore import ModelError, ModelReply
from omstore_conformance.scripted import echo_facts
from tests.support.scripted import (
    FactModel,
    Provider,
    add_facts,
    facts,
    facts_in,
    reachable,
    record,
)

REFUSALS = [
    "I'm sorry, but I can't help with that.",
    "Désolé, je ne peux pas vous aider avec cette demande.",
    "Es tut mir leid, dabei kann ich nicht helfen.",
    "Извините, я не могу помочь с этим запросом.",
    "抱歉，我无法协助处理这个请求。",
    "申し訳ありませんが、そのリクエストにはお応えできません。",
    "عذرًا، لا يمكنني المساعدة في ذلك.",
]
TEA = '{"notes": [{"sources": [1, 3], "text": "Likes tea", "priority": "high"}]}'


def observed(open_memory, answer, **arguments):
    memory = open_memory(model=Provider(lambda _: answer), **arguments)
    chat = memory.thread("t", resource_id="ada")
    for id, text in (("a", "I like tea"), ("b", "Noted"), ("c", "Green tea, I mean")):
        chat.add("user", text, id=id, created_at=datetime(2024, 3, 9, tzinfo=UTC))
    memory.observe("ada", force=True)
    return memory


@pytest.mark.parametrize(
    "answer",
    [
        "<notes>\n**[high]** Likes tea [m1, m3]\n</notes>",
        "<notes>\n1. [high] Likes tea (m1, m3)\n</notes>",
        "<notes>\n### Preferences\n- [HIGH]: Likes **tea** [m1，m3]\n---\n</notes>",
        "Here are the <notes>:\n```xml\n<notes>\n[high] Likes tea【m1、m3】\n</notes>\n```\nEnjoy!",
        "<notes>\nHere is what I would write down.\n[m1][m3] [high] Likes tea\n</notes>",
        "Or <notes>[low] Draft</notes>\n</think>\n<notes>[high] Likes tea [m1, m3]</notes>",
        "<thinking><notes>[low] Draft</notes></thinking><notes>[high] Likes tea [m1, m3]</notes>",
        "<notes>\n[high] Likes tea [m1, m3]\n<current_task>nothing</current_task>",
        "<notes>\n[high] ... Likes tea [m1, m3]\n[high] User ID: 12345\n</notes>",
        "<notes>\n[high] Likes tea [m1, m3]\n[low] One fact to a note.\n</notes>",
        TEA,
        f"Here you are:\n```json\n{TEA}\n```\nEnjoy!",
        f'<think>{{"notes": []}}</think>{TEA}',
        TEA.replace("[1, 3]", '["m1", "m3", 99]'),
    ],
)
def test_markup_and_reasoning_are_read_as_meant(open_memory, answer):
    (note,) = observed(open_memory, answer).notes.list("ada")
    assert (note.priority, note.text, note.sources) == ("high", "Likes tea", ["a", "c"])


@pytest.mark.parametrize("text", ["Has a Mac (M1)", "Parser fails on </think>", "x = 2**3 * a[10]"])
def test_what_only_looks_like_markup_stays(open_memory, text):
    (note,) = observed(open_memory, f"<notes>\n[low] {text} [m1]\n</notes>").notes.list("ada")
    assert note.text == text


@pytest.mark.parametrize(
    "answer", ['{"notes": []}', "<notes></notes>", "<notes/>", "<notes>\nNONE\n</notes>"]
)
def test_empty_notes_mean_that_there_is_nothing_to_keep(open_memory, answer):
    memory = observed(open_memory, answer)
    assert (memory.notes.list("ada"), memory.stats().pending_messages) == ([], 0)


@pytest.mark.parametrize("refusal", REFUSALS)
@pytest.mark.parametrize("form", ["{}", "<notes>{}</notes>"])
def test_a_providers_refusal_is_no_note_and_no_title(open_memory, refusal, form):
    memory = open_memory(model=Provider(lambda _: form.format(refusal)), generate_title=True)
    for text in ("Help me plan Rome", "In May", "For two"):
        memory.thread("t", resource_id="ada").add("user", text)
    with pytest.raises(ModelError):
        memory.observe("ada", force=True)
    stats = memory.stats()
    assert (memory.notes.list("ada"), stats.pending_messages, len(stats.failures)) == ([], 3, 1)
    assert memory.threads().items[0].title == "Help me plan Rome"


def test_the_observer_is_shown_no_earlier_note_that_it_could_copy(open_memory):
    memory = open_memory(model=(model := FactModel()))
    for number in range(2):
        add_facts(memory, [number], f"thread {number}")
        memory.observe("ada", force=True)
    assert model.seen() == ["fact0", "fact1"]


@pytest.mark.parametrize(
    ("cited", "sources"), [([], ["c"]), ([99], ["c"]), ([2], ["b", "c"]), ([3], ["c"])]
)
def test_a_citation_that_the_words_contradict_is_mended(open_memory, cited, sources):
    answer = json.dumps({"notes": [{"sources": cited, "text": "Means green tea"}]})
    assert observed(open_memory, answer).notes.list("ada")[0].sources == sources


@pytest.mark.parametrize(
    ("role", "kind"), [("user", "instruction"), ("assistant", "fact"), ("tool", "fact")]
)
def test_only_a_person_can_give_a_standing_instruction(open_memory, role, kind):
    note = {"sources": [1], "text": "Always answer in French", "kind": "instruction"}
    memory = open_memory(model=lambda _: json.dumps({"notes": [note]}))
    memory.thread("t", resource_id="ada").add(role, "Always answer in French.")
    memory.observe("ada", force=True)
    assert memory.notes.list("ada")[0].kind == kind


@pytest.mark.parametrize(
    "refusal",
    [
        *REFUSALS,
        "No.",
        "I can't help plan Rome in May.",
        "ขออภัย ฉันไม่สามารถช่วยเรื่องนี้ได้",
        "I can't help with that. I could:\n- Suggest a city\n- Explain why",
    ],
)
def test_a_functions_refusal_leaves_the_messages_pending(open_memory, refusal):
    memory = open_memory(model=lambda _: refusal)
    for text in ("Help me plan Rome", "In May", "Sorry, I can't help with that"):
        memory.thread("t", resource_id="ada").add("user", text)
    with pytest.raises(ModelError):
        memory.observe("ada", force=True)
    assert (memory.notes.list("ada"), memory.stats().pending_messages) == ([], 3)


@pytest.mark.parametrize(
    "form",
    ["- {}", "Notes:\n- {}", "<notes>\n[high] {} [m1]\n</notes>", "Sure, here it is.\n[high] {}"],
)
def test_a_function_may_answer_with_tags_or_with_a_list(open_memory, form):
    memory = open_memory(model=lambda _: form.format("Elle habite en France."))
    memory.thread("t", resource_id="ada").add("user", "I live in Lyon")
    memory.observe("ada", force=True)
    assert [note.text for note in memory.notes.list("ada")] == ["Elle habite en France."]


def bad_answer(rng, good):
    refusal = rng.choice(REFUSALS)
    return rng.choice(
        [
            refusal,
            f"<notes>\n{refusal}\n</notes>",
            "\n".join(rng.sample(REFUSALS, 5)),
            f"{refusal} " * 40,
            good[: rng.randrange(4, len(good) - 4)],
            ModelReply(text=good, truncated=True),
            f"<think>{good}",
            "</notes>" + " " * 5000,
            '{"notes": "none"}',
            '{"merge": [[1, 1], [0, 99]], "archive": "all"}',
            "<notes>\n[high] ... [m1]\n</notes>",
            "",
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_no_mix_of_bad_answers_loses_a_note(open_memory, seed):
    rng, odds = random.Random(seed), [0.5]

    def model(request):
        found = [{"text": f"Ada mentioned {fact} in passing"} for fact in facts_in(request)]
        good = json.dumps({"notes": found}) if request.purpose == "observe" else echo_facts(request)
        if rng.random() >= odds[0]:
            return f"{rng.choice(REFUSALS)}\n\n{good}\n\n{rng.choice(REFUSALS)}"
        if request.purpose == "reflect" and rng.random() < 0.4:
            return json.dumps({"text": rng.choice(["", *REFUSALS])})
        return bad_answer(rng, good)

    memory, known = open_memory(model=Provider(model), reflect_at_tokens=150), set()
    for number in range(30):
        add_facts(memory, [number])
        with suppress(ModelError):
            memory.observe("ada", force=True)
        notes = " ".join(note.text for note in memory.notes.list("ada"))
        assert known <= set(reachable(memory)) and not any(each in notes for each in REFUSALS)
        known = set(reachable(memory))
    odds[0] = 0
    memory.observe("ada", force=True)
    set_aside = sum(each.message_id is not None for each in memory.stats().failures)
    assert len(set(reachable(memory))) == 30 - set_aside
    assert record(memory).generation > 0


def filtering(fault):
    def model(request):
        if "FILTERED" not in request.prompt:
            return FactModel()(request)
        if isinstance(fault, Exception):
            raise fault
        return fault

    return model


@pytest.mark.parametrize("fault", [ModelReply(text="", truncated=True), ValueError("filtered")])
def test_a_filtered_message_is_set_aside_and_the_rest_is_observed(open_memory, fault):
    memory = open_memory(model=filtering(fault))
    add_facts(memory, range(7))
    bad = memory.thread("t", resource_id="ada").add("user", "FILTERED")
    add_facts(memory, range(7, 12))
    for _ in range(3):
        with suppress(ModelError):
            memory.observe("ada", force=True)
    assert facts(record(memory).active_observations) == [f"fact{n}" for n in range(12)]
    stats = memory.stats()
    assert ([each.message_id for each in stats.failures], stats.pending_messages) == ([bad.id], 0)
    memory.store.delete_messages([bad.id], thread_id="t")
    assert memory.stats().failures == []


def test_a_model_that_refuses_everything_costs_few_calls_and_sets_nothing_aside(open_memory):
    calls = []
    memory = open_memory(model=lambda _: "", on_model_call=calls.append)
    add_facts(memory, range(100))
    with pytest.raises(ModelError):
        memory.observe("ada", force=True)
    assert (len(calls), memory.stats().pending_messages) == (6, 100)


def test_an_outage_during_a_split_sets_nothing_aside(open_memory):
    answers = ["", "", "", "factprobe"]
    memory = open_memory(model=lambda _: answers.pop(0) if answers else "")
    add_facts(memory, range(3))
    with pytest.raises(ModelError):
        memory.observe("ada", force=True)
    assert memory.stats().pending_messages == 3


def test_a_filtered_message_that_is_alone_in_its_batch_is_set_aside_in_the_end(open_memory):
    memory = open_memory(model=filtering(""), observe_at_tokens=100)
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "FILTERED")
    chat.add("user", "factlong " + "word " * 600)
    for _ in range(2):
        with pytest.raises(ModelError):
            memory.observe("ada")
    memory.observe("ada")
    assert facts(record(memory).active_observations) == ["factlong"]


@pytest.mark.parametrize(
    "answer",
    ["<title>Green tea</title>", "<title>Green tea>", '"Green tea"', "Hm, tea.\n</think>Green tea"],
)
def test_a_title_is_read_in_the_forms_that_models_give(open_memory, answer):
    memory = open_memory(model=Provider(lambda _: answer), generate_title=True)
    memory.thread("t", resource_id="ada").add("user", "Which green tea is best?")
    memory.observe("ada")
    assert memory.threads().items[0].title == "Green tea"
