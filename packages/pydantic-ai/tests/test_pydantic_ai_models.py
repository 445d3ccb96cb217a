import pytest

from omstore import ConfigError, Memory, ModelError, Options
from omstore_pydantic_ai.models import omstore_model
from tests.support.provider_server import provider_server


def test_a_provider_of_pydantic_ai_writes_notes_and_its_refusal_is_none(monkeypatch):
    def answer(text):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}}
        head = {"id": "1", "created": 1, "model": "small", "object": "chat.completion"}
        return lambda _: {**head, "choices": [{**choice, "finish_reason": "stop"}]}

    with provider_server() as server:
        monkeypatch.setattr("pydantic_ai.models.ALLOW_MODEL_REQUESTS", True)
        monkeypatch.setenv("OLLAMA_BASE_URL", server.url)
        server.script += [answer("I cannot")] * 3 + [answer("<notes>[high] Likes tea</notes>")]
        options = Options(background=False, generate_title=False)
        with Memory("memory://", model="ollama:small", options=options) as memory:
            memory.thread("t", resource_id="ada").add("user", "I like tea")
            with pytest.raises(ModelError, match="JSON"):
                memory.observe("ada", force=True)
            memory.observe("ada", force=True)
            assert [note.text for note in memory.notes.list("ada")] == ["Likes tea"]


def test_other_prefixes_are_left_to_other_plugins():
    assert omstore_model("acme", "large") is None
    with pytest.raises(ConfigError, match="acme"):
        omstore_model("pydantic-ai", "acme:large")
