from collections import Counter

import pytest

from benchmarks import retention
from benchmarks.memora import read_memora
from omstore.observation.writers.extractive.writer import ExtractiveWriter
from tests.support.data import data_path, locomo

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("number", range(5))
def test_the_context_stays_bounded_and_each_message_is_observed_once(
    open_memory, tmp_path, monkeypatch, number
):
    conversation, observed, observe = locomo()[number], Counter(), ExtractiveWriter.observe

    def watched(self, call, batches, *rest):
        observed.update(turn.message.id for batch in batches for turn in batch)
        return observe(self, call, batches, *rest)

    monkeypatch.setattr(ExtractiveWriter, "observe", watched)
    memory = open_memory(tmp_path / "m.db", observe_at_tokens=2000, reflect_at_tokens=4000)
    resource = conversation.resource_id
    for thread_id, messages in conversation.threads.items():
        chat = memory.thread(thread_id, resource_id=resource)
        for start in range(0, len(messages), 2):
            chat.extend(messages[start : start + 2])
            memory.observe(resource)
            context = chat.context(query="", max_tokens=10**6)
            assert context.tokens < 7500 and context.omitted == 0
    memory.observe(resource, force=True)
    assert observed == Counter(message.id for message in conversation.messages)
    assert len(memory.store.get_observational_memory_history(resource)) >= 2


def test_extractive_notes_keep_most_facts_in_a_quarter_of_the_length():
    results = [retention.measure(conversation, 2000) for conversation in locomo()]
    assert all(each.notes_length <= each.text_length / 4 for each in results)
    assert retention.total(results).kept >= 0.63 * retention.total(results).facts


def test_extractive_notes_keep_what_a_user_states_and_little_else():
    personas = read_memora(data_path("memora"))
    found = retention.total([retention.select(persona, 2000) for persona in personas])
    assert found.worthy_and_cited >= max(0.85 * found.worthy, 0.55 * found.cited)
    assert found.notes_length <= 0.12 * found.text_length
