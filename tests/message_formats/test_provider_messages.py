import json

import pytest
from anthropic.types import Message as AnthropicMessage
from openai.types.chat import ChatCompletionMessage

from omstore import InvalidInputError
from tests.support.data import data_path

CALL = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"a":  1}'}}
OPENAI = [
    {"role": "developer", "content": "Be brief.", "name": "ops"},
    {"role": "user", "content": [{"type": "text", "text": "One part"}]},
    {
        "role": "user",
        "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}],
    },
    {
        "role": "assistant",
        "content": None,
        "refusal": None,
        "tool_calls": [CALL, {**CALL, "id": "c2"}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "1", "name": "f"},
    {"role": "tool", "tool_call_id": "c2", "content": [{"type": "text", "text": "2"}]},
    {"role": "assistant", "content": "", "future_field": {"a": 1}},
]
USE = {"type": "tool_use", "id": "t1", "name": "f", "input": {"a": 1}}
ANTHROPIC = [
    {
        "role": "user",
        "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}],
    },
    {
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm", "signature": "s"}, USE],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "t1", "content": "1", "is_error": False},
            {"type": "text", "text": "And?"},
        ],
    },
    {"role": "assistant", "content": "Done"},
]


def test_openai_messages_come_back_with_only_what_the_api_takes(chat):
    chat.extend(OPENAI)
    results = [{"role": "tool", "tool_call_id": f"c{n}", "content": str(n)} for n in (1, 2)]
    assert chat.context().to_openai() == [*OPENAI[:4], *results]


def test_anthropic_messages_come_back_exactly(chat):
    chat.extend(ANTHROPIC)
    assert chat.context(system="S").to_anthropic(cache=False) == {
        "system": "S",
        "messages": ANTHROPIC,
    }


def test_recorded_anthropic_requests_come_back_exactly(memory):
    paths = sorted(data_path("formats/anthropic").glob("*.json"))
    assert paths
    for path in paths:
        messages = json.loads(path.read_text())["messages"]
        chat = memory.thread(path.name, resource_id=path.name)
        chat.extend(messages)
        assert chat.context().to_anthropic(cache=False)["messages"] == messages


def test_openai_messages_are_translated_for_anthropic(chat):
    chat.extend(OPENAI)
    request = chat.context().to_anthropic(cache=False)
    _, image, calls, results = request["messages"]
    assert request["system"] == "Be brief."
    assert image["content"][0]["source"] == {
        "type": "base64",
        "media_type": "image/png",
        "data": "AA",
    }
    assert calls == {"role": "assistant", "content": [{**USE, "id": "c1"}, {**USE, "id": "c2"}]}
    assert [block["tool_use_id"] for block in results["content"]] == ["c1", "c2"]


def test_anthropic_messages_are_translated_for_openai(chat):
    chat.extend(ANTHROPIC)
    call = {"id": "t1", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
    assert chat.context().to_openai()[:4] == [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "t1", "content": "1"},
        {"role": "user", "content": "And?"},
    ]


def test_sdk_objects_are_stored_without_their_ids(chat):
    reply = AnthropicMessage(
        id="msg_1",
        type="message",
        role="assistant",
        model="m",
        content=[{"type": "text", "text": "A"}],
        usage={"input_tokens": 1, "output_tokens": 1},
    )
    nested = {"role": "user", "content": reply.content}
    stored = chat.extend(
        [nested, reply, reply, ChatCompletionMessage(role="assistant", content="B")]
    )
    assert [each.text for each in stored] == ["A", "A", "A", "B"]
    assert "msg_1" not in {each.id for each in stored}
    written = chat.context().to_anthropic(cache=False)["messages"][1]
    assert written == {"role": "assistant", "content": [{"type": "text", "text": "A"}]}


@pytest.mark.parametrize(
    "bad",
    [
        "text",
        {"content": "x"},
        {"role": "user", "content": 5},
        {"role": "assistant", "tool_calls": [{"id": "c"}]},
        None,
    ],
)
def test_one_bad_message_stores_none(chat, bad):
    with pytest.raises(InvalidInputError):
        chat.extend([{"role": "user", "content": "fine"}, bad])
    assert chat.messages() == []
