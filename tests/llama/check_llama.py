"""A real server and a tiny model. It proves the plumbing and the output checks, not quality."""

import pytest

from omstore import ModelError, OpenAIModel
from tests.llama.server import llama_server

# A model this small runs on unless the server's schema also bounds the answer's length.
TEXT = {"type": "string", "pattern": "^User [a-z ]{10,40}$"}
NOTE = {"type": "object", "properties": {"text": TEXT}, "required": ["text"]}
NOTES = {"type": "array", "items": NOTE, "minItems": 1, "maxItems": 1}
SCHEMA = {"type": "object", "properties": {"notes": NOTES}, "required": ["notes"]}
FORM = {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": SCHEMA}}}


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama")) as url:
        yield f"{url}/v1"


def remember(open_memory, base_url, calls, max_tokens):
    settings = {"max_tokens": max_tokens, "seed": 1, "extra_body": FORM}
    model = OpenAIModel("smollm2", base_url=base_url, api_key="none", **settings)
    memory = open_memory(model=model, on_model_call=calls.append)
    memory.thread("t", resource_id="ada").add("user", "I'm vegetarian and I live in Lyon.")
    return memory


def test_a_real_reply_becomes_notes(open_memory, base_url):
    memory = remember(open_memory, base_url, calls := [], max_tokens=300)
    memory.observe("ada", force=True)
    print(memory.store.get_observational_memory("ada").active_observations, calls)
    assert memory.notes.list("ada") and memory.stats().pending_messages == 0
    assert calls[0].usage.input_tokens > 400 and calls[0].usage.output_tokens > 0


def test_a_real_truncation_is_refused(open_memory, base_url):
    memory = remember(open_memory, base_url, calls := [], max_tokens=2)
    with pytest.raises(ModelError, match="cut off"):
        memory.observe("ada", force=True)
    assert (len(calls), memory.stats().pending_messages) == (3, 1)
