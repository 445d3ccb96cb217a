"""A command runs with the application's settings, or refuses and says how to give them."""

import json
from functools import partial

import pytest

from omstore import Memory, Options
from omstore.records.due import due_rule
from tests.support import application

FLAGS = ("--url=m.db", "--tenant=acme")


@pytest.fixture
def omstore(tmp_path):
    application.install(tmp_path)
    return partial(application.omstore, tmp_path)


@pytest.fixture
def notes(tmp_path):
    def notes(tenant="acme"):
        with Memory(tmp_path / "m.db", tenant=tenant) as memory:
            return [note.text for note in memory.notes.list("ada")]

    return notes


@pytest.mark.parametrize(
    "command",
    ["worker --once", "observe ada", "context t", "prune --keep-notes --before=2999-01-01 --yes"],
)
def test_a_command_without_them_is_refused(omstore, notes, command):
    done = omstore(*command.split(), *FLAGS)
    assert done.returncode == 1 and "lacks: redact, scope." in done.stderr
    assert "--app" in done.stderr and 'redact = "module:function"' in done.stderr
    assert (done.stdout, notes()) == ("", []) and "has started" not in done.stderr


@pytest.mark.parametrize(
    "command",
    [
        "worker --once --app=shop:memory",
        "worker --once --all-tenants --app=shop:awaited",
        "observe ada --app=shop:create",
    ],
)
def test_the_applications_own_memory_observes(omstore, notes, command):
    assert omstore(*command.split()).returncode == 0
    assert notes() == ["User: I am [employee] and I live in Lyon."]


def test_what_the_application_prints_stays_out_of_the_output(omstore):
    assert json.loads(omstore("context", "t", "--app=shop:memory", "--json").stdout)["messages"]


def test_a_worker_for_all_tenants_leaves_out_the_one_that_it_cannot_serve(omstore, notes, tmp_path):
    options = Options(background=False, observe_after_idle=0)
    with Memory(tmp_path / "m.db", tenant="globex", options=options) as memory:
        memory.thread("t", resource_id="ada").add("user", "I live in Oslo.")
        memory.with_options(scope="thread").tenant("initech").thread("t", resource_id="ada").add(
            "user", "I live in Bern."
        )
    (tmp_path / "omstore.toml").write_text('url = "m.db"\noptions.observe_after_idle = 0')
    done = omstore("worker", "--once", "--all-tenants")
    assert done.returncode == 1 and "'acme'" in done.stderr and "'initech'" in done.stderr
    assert [len(notes(tenant)) for tenant in ("acme", "globex", "initech")] == [0, 1, 0]
    with Memory(tmp_path / "m.db", tenant="acme") as memory:
        assert due_rule.stored_rule(memory._tenant).per_thread, "The worker replaced the rule."


def test_settings_are_listed_and_dropped(omstore):
    assert json.loads(omstore("settings", *FLAGS, "--json").stdout) == {"acme": ["redact", "scope"]}
    assert omstore("settings", "--url=m.db", "--all-tenants", "--drop=redact").returncode == 0
    assert omstore("observe", "ada", "--scope=thread", *FLAGS).returncode == 0


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--app=shop", 2, "module:name"),
        ("--app=shop:memory --model=openai:any", 2, "Leave out --model"),
        ("--app=store:memory", 1, "cannot import store"),
        ("--app=shop:settings", 1, "gives a dict"),
    ],
)
def test_a_wrong_app_is_named(omstore, flags, code, message):
    done = omstore("worker", "--once", *flags.split())
    assert done.returncode == code and message in done.stderr and "Traceback" not in done.stderr


def test_the_demo_needs_none_since_it_observes_only_its_own_text(omstore, notes):
    assert (omstore("demo", *FLAGS).returncode, notes()) == (0, [])
