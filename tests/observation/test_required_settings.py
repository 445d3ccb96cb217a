"""Nobody works on a tenant without the settings that it was written with."""

import json

import pytest
from pydantic import BaseModel

from omstore import ConfigError, InvalidInputError, Memory, import_history
from omstore.db import writes
from omstore.records import required_settings
from tests.support.scripted import FactModel

SETTINGS = {
    "redact": lambda text: text.replace("EMP-204", "[employee]"),
    "scope": "thread",
    "model": FactModel(),
    "instructions": "Our secret is 4711.",
    "daily_model_tokens": 0,
    "timezone": "Europe/Paris",
    "language": "fr",
}
WAYS_TO_OBSERVE = [
    lambda memory: memory.observe("ada", force=True),
    lambda memory: memory.run_pending(),
    lambda memory: memory.run_pending(resource_id="ada"),
    lambda memory: memory.prune(before=memory._tenant.now(), keep_notes=True),
]


@pytest.fixture
def url(tmp_path):
    return tmp_path / "memory.db"


def say(memory, resource="ada"):
    memory.thread(resource, resource_id=resource).add("user", "I am EMP-204 and I live in Lyon.")


def recorded(memory):
    return required_settings.stored(memory._tenant)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_memory_that_lacks_one_observes_nothing_until_it_is_dropped(open_memory, url, name):
    say(application := open_memory(url, observe_after_idle=0, **{name: SETTINGS[name]}))
    bare = open_memory(url, observe_after_idle=0)
    for observe in WAYS_TO_OBSERVE:
        with pytest.raises(ConfigError, match=f"lacks: {name}\\. .*--app.*--drop {name}"):
            observe(bare)
    assert application.stats("ada").pending_messages == 1
    assert recorded(bare) == {name: True}
    bare.drop_setting(name)
    assert bare.run_pending() and bare.notes.list("ada")


def test_a_memory_that_has_them_all_observes(open_memory, url):
    say(open_memory(url, **SETTINGS))
    (worker := open_memory(url, **SETTINGS | {"daily_model_tokens": 10**6})).observe(
        "ada", force=True
    )
    assert worker.stats("ada").pending_messages == 0


def test_background_threads_refuse_too_and_say_so_once(open_memory, url, caplog):
    application = open_memory(url, redact=SETTINGS["redact"])
    with open_memory(url, background=True, observe_at_tokens=1, generate_title=True) as script:
        for resource in ("ada", "bob"):
            say(script, resource)
    assert application.stats().pending_messages == 2
    assert [thread.title for thread in application.threads().items] == [None, None]
    assert caplog.text.count("lacks: redact") == 1


def test_nothing_is_embedded_without_the_redaction(open_memory, url):
    class Embedder:
        dimensions, texts = 2, []

        def embed(self, text):
            return self.embed_batch([text])[0]

        def embed_batch(self, texts):
            self.texts += texts
            return [[1.0, 0.0]] * len(texts)

    say(open_memory(url, redact=SETTINGS["redact"]))
    bare = open_memory(url, embedder=Embedder())
    for embed in (bare.reindex, lambda: bare.recall("Lyon", resource_id="ada")):
        with pytest.raises(ConfigError, match="lacks: redact"):
            embed()
    assert "EMP-204" not in str(Embedder.texts)


def test_one_tenant_is_refused_and_the_others_are_served(open_memory, url):
    worker = open_memory(url, observe_after_idle=0)
    say(open_memory(url, tenant="acme", redact=SETTINGS["redact"], observe_after_idle=0))
    say(worker.tenant("globex"))
    with pytest.raises(ConfigError, match="'acme'"):
        worker.run_pending(all_tenants=True)
    assert [len(worker.tenant(it).notes.list("ada")) for it in ("acme", "globex")] == [0, 1]


def test_every_tenant_that_is_written_has_the_record_until_it_is_dropped(
    open_memory, url, tmp_path
):
    application, other = open_memory(url, scope="thread"), open_memory(url)
    (file := tmp_path / "chat.jsonl").write_text(json.dumps({"role": "user", "content": "Hi."}))
    import_history(application.tenant("acme"), file, resource_id="ada")
    assert recorded(other.tenant("acme")) == {"scope": True}
    other.drop_tenant("acme")
    assert recorded(other.tenant("acme")) == {}
    say(application.tenant("acme"))
    assert recorded(other.tenant("acme")) == {"scope": True}


def test_a_setting_that_an_application_gains_is_recorded_and_costs_no_warm_append(
    open_memory, driver, monkeypatch
):
    say(before := open_memory(driver))
    say(after := open_memory(before.store, model=FactModel()))
    assert recorded(before) == {"model": True}
    monkeypatch.setattr(required_settings, "add", lambda *_: pytest.fail("It looked again."))
    say(after)


def test_what_protects_stored_data_is_recorded_on_opening_and_a_model_is_not(open_memory, url):
    class Profile(BaseModel):
        age: int

    opened = open_memory(url, **SETTINGS, working_memory_schema=Profile)
    assert recorded(opened) == {"redact": True, "working_memory_schema": True}


def test_a_view_binds_a_worker_but_not_its_own_application(open_memory, url):
    application = open_memory(url, model=FactModel())
    say(application.with_options(scope="thread"))
    say(application, "bob")
    say(open_memory(url), "cy")
    assert recorded(application) == {"model": True, "scope": False}
    assert application.run_pending()
    restarted = open_memory(url, model=FactModel())
    restarted.observe("bob", force=True)
    with pytest.raises(ConfigError, match="lacks: scope"):
        restarted.run_pending()


def test_a_store_of_format_2_tells_its_scope_by_its_index(open_memory, url):
    say(open_memory(url, scope="thread"))
    worker = open_memory(url)
    worker._tenant.transact("settings", lambda tx: writes.delete(tx, required_settings._REQUIRED))
    with pytest.raises(ConfigError, match="lacks: scope"):
        worker.run_pending()
    worker.drop_setting("scope")
    assert worker.run_pending()


def test_a_misspelt_setting_cannot_be_dropped():
    with Memory("memory://") as memory, pytest.raises(InvalidInputError, match="redact, scope"):
        memory.drop_setting("redaction")
