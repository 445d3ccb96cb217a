"""Instructions, idleness, the daily budget and redaction."""

import base64
import random
from datetime import UTC, datetime

import pytest

from omstore import ModelError, ModelReply, Usage
from omstore_conformance.samples import Compass
from omstore_conformance.target import Clock
from tests.support.scripted import FactModel, add_facts, eventually, facts, record

KEY = "sk-" + "proj-" + "Zx81" * 10


def test_stored_settings_win_and_reach_the_observer_and_the_reflector(open_memory):
    model = FactModel()
    memory = open_memory(model=model, instructions="Note pets.", reflect_at_tokens=30)
    memory.configure("ada", instructions="Note sizes.", language="fr", timezone="Asia/Tokyo")
    said_at = datetime(2024, 3, 9, 20, 5, tzinfo=UTC)
    memory.thread("t", resource_id="ada").add("user", "facta factb factc factd", created_at=said_at)
    memory.observe("ada", force=True)
    observe, _, plan, merge = model.requests
    assert "Note sizes." in plan.system
    for system in (observe.system, merge.system):
        assert "Note sizes." in system and '"fr"' in system and "pets" not in system
    assert "2024-03-10 (Sunday) 05:05" in observe.prompt


@pytest.mark.parametrize("scope", ["resource", "thread"])
def test_messages_are_observed_once_they_have_been_idle(open_memory, scope):
    memory = open_memory(clock=(clock := Clock()), observe_after_idle=600, scope=scope)
    pending = []
    for number in range(2):
        add_facts(memory, [number])
        clock.advance(599)
        memory.run_pending()
        pending.append(memory.stats().pending_messages)
    clock.advance(1)
    memory.run_pending()
    assert (pending, memory.stats().pending_messages) == ([1, 2], 0)


def test_the_background_wakes_for_each_idle_spell(open_memory):
    memory = open_memory(observe_after_idle=0.05, background=True)
    for number in range(2):
        add_facts(memory, [number])
        eventually(lambda: memory.stats().pending_messages == 0)
    assert facts(record(memory).active_observations) == ["fact0", "fact1"]


def test_the_daily_budget_holds_across_memories_and_renews(open_memory, tmp_path):
    clock, calls = Clock(), []

    def model(request):
        return ModelReply(text=FactModel()(request), usage=Usage(input_tokens=1000))

    settings = {"clock": clock, "on_model_call": calls.append, "daily_model_tokens": 3500}
    both = [open_memory(tmp_path / "m.db", model=model, **settings) for _ in range(2)]
    for number in range(6):
        add_facts(both[0], [number])
        both[number % 2].observe("ada", force=True)
    stats = both[0].stats()
    assert len(calls) == 3 and 0 < stats.pending_messages < 6
    assert "daily_model_tokens" in stats.failures[0].error
    add_facts(other := both[0].tenant("acme"), [0])
    other.observe("ada", force=True)
    assert other.stats().pending_messages == 0
    clock.advance(86_400)
    both[1].observe("ada", force=True)
    assert (both[0].stats().pending_messages, both[0].stats().failures) == (0, [])


def test_a_backlog_larger_than_the_budget_shrinks_every_day(open_memory):
    clock, calls = Clock(), []
    memory = open_memory(
        model=FactModel(), clock=clock, on_model_call=calls.append, daily_model_tokens=6000
    )
    for thread in range(12):
        add_facts(memory, range(thread * 10, thread * 10 + 10), str(thread))
    for _ in range(6):
        calls.clear()
        memory.observe("ada", force=True)
        assert sum(it.usage.input_tokens + it.usage.output_tokens for it in calls) <= 6000
        clock.advance(86_400)
    assert memory.stats().pending_messages == 0


@pytest.mark.parametrize("has_model", [False, True])
def test_secrets_reach_no_model_embedder_note_or_title(open_memory, has_model):
    sent = []

    def model(request):
        sent.append(request.prompt)
        return f"Key {KEY} of Ada"

    class Listening(Compass):
        def embed_batch(self, texts):
            sent.extend(texts)
            return super().embed_batch(texts)

    memory = open_memory(
        model=model if has_model else None,
        embedder=Listening(),
        generate_title=True,
        redact=lambda text: text.replace("Ada", "someone"),
    )
    text = f"Ada has key {KEY}. My password is hunter2 and my card is 4242 4242 4242 4242."
    message = memory.thread("t", resource_id="ada").add("user", text)
    memory.observe("ada", force=True)
    memory.reindex()
    derived = str([sent, memory.notes.list("ada"), memory.threads().items])
    assert sent and "[redacted]" in derived
    assert not any(secret in derived for secret in ("Zx81", "hunter2", "4242 ", "Ada"))
    assert message.text == text


def test_redaction_can_be_switched_off(open_memory):
    memory = open_memory(redact_secrets=False)
    memory.thread("t", resource_id="ada").add("user", f"My key is {KEY}")
    memory.observe("ada", force=True)
    assert KEY in record(memory).active_observations


def test_nothing_is_sent_if_the_callers_redaction_fails(open_memory):
    memory = open_memory(model=(model := FactModel()), redact=lambda _: 1 / 0, generate_title=True)
    add_facts(memory, [0])
    with pytest.raises(ModelError, match="redact"):
        memory.observe("ada", force=True)
    assert (model.requests, memory.stats().pending_messages) == ([], 1)


def test_the_model_reads_only_what_was_said(open_memory):
    memory = open_memory(model=(model := FactModel()), generate_title=True)
    blob = base64.encodebytes(random.Random(0).randbytes(225_000)).decode()
    memory.thread("t", resource_id="ada").extend(
        [
            {"role": "system", "content": "factsystem"},
            {"role": "user", "content": "<environment_context>factcwd</environment_context>"},
            {"role": "user", "content": "<system-reminder>factharness</system-reminder>factmine"},
            {"role": "tool", "tool_call_id": "1", "content": f"factresult {blob}"},
        ]
    )
    memory.observe("ada", force=True)
    assert (model.seen(), model.seen("title")) == (["factmine", "factresult"], ["factmine"])
    assert len(model.requests[0].prompt) < 500


def test_a_password_that_answers_a_question_is_redacted(memory, chat):
    chat.add("assistant", "What is the password of the router?")
    chat.add("user", "hunter2")
    memory.observe("ada", force=True)
    assert record(memory).active_observations.endswith('router?") [redacted]')
