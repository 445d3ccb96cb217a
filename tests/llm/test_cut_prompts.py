"""A server that reads less than it was sent must not make messages count as observed."""

import re

import pytest

from omstore import ModelError, ModelReply, Usage
from omstore_conformance.scripted import echo_facts
from tests.support.scripted import facts, reachable, record

ALL = {f"fact{number}" for number in range(120)}


class Server:
    """Its tokens are runs of characters, so it shares nothing with omstore's estimate."""

    def __init__(self, window=10**6, kept=None, characters=4, report=lambda count: count):
        self._window, self._kept = window, kept or window
        self._characters, self._report = characters, report
        self.read, self.calls = set(), 0

    def __call__(self, request):
        self.calls += request.purpose == "observe"
        text = f"{request.system}\n{request.prompt}"
        if len(text) > self._window * self._characters:
            text = text[-self._kept * self._characters :]
        found = re.findall(r"fact\d+(?= )", text)
        self.read.update(found)
        lines = (f"[high] {fact} is what the user said on a long and quiet day" for fact in found)
        answer = "\n".join(["<notes>", *lines, "</notes>"])
        if request.purpose != "observe":
            answer = echo_facts(request.model_copy(update={"prompt": text}))
        usage = Usage(input_tokens=self._report(len(text) // self._characters))
        return ModelReply(text=answer, usage=usage)


def talk(memory):
    chat = memory.thread("t", resource_id="ada")
    for fact in sorted(ALL):
        chat.add("user", f"{fact} it is. " + "It was a long and quiet day. " * 8)
    memory.observe("ada", force=True)


def open_with(open_memory, server, **options):
    return open_memory(model=server, observe_at_tokens=10**5, **options)


@pytest.mark.parametrize(
    ("window", "kept"), [(4096, 2051), (4096, 4095), (2048, 1027), (3000, 2700), (5000, 5000)]
)
def test_every_message_is_read_though_the_server_cuts_prompts(open_memory, window, kept):
    talk(memory := open_with(open_memory, Server(window, kept)))
    assert set(facts(record(memory).active_observations)) == ALL
    assert memory.stats().failures == []


def test_no_note_is_lost_to_a_reflector_that_cuts_prompts(open_memory):
    talk(memory := open_with(open_memory, Server()))
    small = Server(2048, 1027)
    open_memory(memory.store, model=small, reflect_at_tokens=500).observe("ada", force=True)
    assert record(memory).generation and set(reachable(memory)) == ALL


def test_a_window_too_small_for_any_call_leaves_the_messages_pending(open_memory):
    memory = open_with(open_memory, Server(700))
    with pytest.raises(ModelError, match="context_window"):
        talk(memory)
    assert memory.stats().pending_messages == len(ALL)


@pytest.mark.parametrize(
    "server",
    [
        Server(characters=10),
        Server(report=lambda count: count // 10),
        Server(report=lambda count: max(0, count - 700)),
        Server(report=lambda count: 1000),
        Server(report=lambda count: 0),
    ],
    ids=["better tokenizer", "discount", "cached instructions", "constant", "no count"],
)
def test_a_low_count_alone_does_not_make_calls_smaller(open_memory, server):
    talk(open_with(open_memory, usual := Server()))
    talk(open_with(open_memory, server))
    assert server.read == ALL and server.calls <= usual.calls + 1
