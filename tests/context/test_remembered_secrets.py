"""All that is remembered reaches a model without secrets. What is stored stays exact."""

import pytest

from omstore import ModelError
from tests.support.conversations import call, result, said

SECRET = "Sunflower77"
SAID = f"The staging password is {SECRET} for now."
KEY_LINES = [
    f"MIIE{number:02}vQIBADANBgkqhkiG9w0BAQEFAASC/{SECRET}/BKcwggSjAgEAAoIBAQC7"
    for number in range(40)
]
PRIVATE_KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])


def all_that_a_model_sees(memory, query="staging"):
    tools = memory.tools("ada", thread_id="new", edit_notes=True)
    hits = memory.recall(query, resource_id="ada")
    return "\n".join(
        [
            str(memory.thread("new", resource_id="ada").context(query=query).to_openai()),
            tools["recall"]({"query": query}),
            *(tools["read_messages"]({"reference": hit.reference}) for hit in hits),
            tools["search_knowledge"]({"query": query}),
            tools["update_working_memory"]({"patch": {"city": "Lyon"}}),
            tools["forget"]({"id": f"the {query}"}),
        ]
    )


PLACES = {
    "message": lambda memory, chat: chat.add("user", SAID),
    "tool output": lambda memory, chat: chat.extend([call(), result(content=SAID)]),
    "neighbour": lambda memory, chat: chat.extend([said("user", "staging"), said("user", SAID)]),
    "stated note": lambda memory, chat: memory.notes.add(SAID, resource_id="ada"),
    "pinned note": lambda memory, chat: memory.notes.add(SAID, resource_id="ada", pinned=True),
    "working memory": lambda memory, chat: memory.working.set("ada", {"password": SECRET}),
    "knowledge": lambda memory, chat: memory.knowledge.as_user("ada").put(
        "staging password", SECRET
    ),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("is_observed", [False, True])
def test_a_secret_is_in_no_prompt_and_no_tools_result(open_memory, place, is_observed):
    memory = open_memory(recall_message_range=1)
    PLACES[place](memory, memory.thread("t", resource_id="ada"))
    if is_observed:
        memory.observe("ada", force=True)
    seen = all_that_a_model_sees(memory)
    assert SECRET not in seen and "[redacted]" in seen
    assert SECRET in all_that_a_model_sees(memory.with_options(redact_secrets=False))


def test_a_passage_from_the_middle_of_a_key_is_redacted(memory, chat):
    chat.extend([call(), result(content=PRIVATE_KEY)])
    memory.observe("ada", force=True)
    query = KEY_LINES[20].partition("/")[0]
    assert SECRET in memory.recall(query, resource_id="ada")[0].passage
    assert SECRET not in all_that_a_model_sees(memory, query)


def test_the_threads_own_history_and_recall_stay_exact(memory, chat):
    chat.add("user", SAID)
    assert chat.context().to_openai() == [said("user", SAID)]
    assert memory.recall("staging", resource_id="ada")[0].text == SAID


def test_the_applications_own_redaction_applies_too(open_memory):
    memory = open_memory(redact=lambda text: text.replace("EMP-204", "[employee]"))
    memory.thread("t", resource_id="ada").add("user", "The staging owner is EMP-204.")
    seen = all_that_a_model_sees(memory)
    assert "EMP-204" not in seen and "[employee]" in seen


def test_nothing_is_shown_if_the_applications_redaction_fails(open_memory):
    memory = open_memory(redact=lambda text: 1 / 0)
    memory.working.set("ada", "EMP-204")
    with pytest.raises(ModelError, match="redact failed"):
        memory.thread("t", resource_id="ada").context()
