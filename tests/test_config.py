import os
import subprocess
import sys

import pytest

from omstore import ConfigError, Memory, Options
from omstore.cli.options import open_memory

FILE = """
model = "openai:small"
[options]
scope = "thread"
recall_top_k = 3
last_messages = 4
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMSTORE_URL", "memory://")
    return tmp_path / "omstore.toml"


def test_the_file_applies_under_the_variable_and_an_argument_wins(config):
    config.write_text(FILE)
    with Memory(options=Options(last_messages=7)) as memory:
        assert memory.options == Options(scope="thread", recall_top_k=3, last_messages=7)
        assert memory._runtime.writer.editor
    with Memory("memory://") as memory:
        assert (memory.options.scope, memory._runtime.writer.editor) == ("resource", None)


def test_the_command_agrees_with_the_application(config):
    config.write_text(FILE)
    with open_memory(None, "default", may_create=True, model=None) as memory:
        assert (memory.options.scope, memory.options.background) == ("thread", False)
        assert memory._runtime.writer.editor


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('modle = "x"', "'model'"),
        ("[options]\nobserve_after_idel = 5", "'observe_after_idle'"),
        ('[options]\ntimezone = "Europe/Pariss"', "'Europe/Paris'"),
        ('[options]\nlanguage = "fra"', "'fr'"),
        ('language = "fr"', "table options"),
        ("model = 3", "string"),
        ('redact = "rules.py"', "module:function"),
        ('redact = "no_such_module:redact"', "cannot import no_such_module"),
        ('redact = "json:no_such_function"', "json has no no_such_function"),
        ('redact = "json:__name__"', "must name module:function"),
        ('working_memory_schema = "json:dumps"', "working_memory_schema"),
        ('[options]\nredact = "json:dumps"', "above the table"),
        ("[options]\nlast_messages = false", "last_messages"),
    ],
)
def test_a_mistake_names_the_file_and_the_nearest_value(config, text, hint):
    config.write_text(text)
    with pytest.raises(ConfigError, match=hint) as raised:
        Memory()
    assert str(config) in str(raised.value)


def test_equal_options_merge_with_the_file_alike(config):
    config.write_text(FILE)
    given = Options(observe_after_idle=None)
    for options in (given, Options(**given.model_dump())):
        with Memory(options=options) as memory:
            assert (memory.options.scope, memory.options.last_messages) == ("thread", 4)
            assert memory.options.observe_after_idle is None


def test_a_flag_wins_over_the_file_even_if_it_names_the_default(config):
    config.write_text(FILE)
    with open_memory(None, "default", "resource", may_create=True) as memory:
        assert (memory.options.scope, memory.options.last_messages) == ("resource", 4)


def test_false_switches_an_option_off(config):
    config.write_text("[options]\nobserve_after_idle = false\nbackground = false")
    with Memory() as memory:
        assert memory.options == Options(observe_after_idle=None, background=False)


RULES = """
from pydantic import BaseModel
print("imported")
def redact(text): return text.replace("Lyon", "[city]")
class Profile(BaseModel):
    age: int
"""
NAMES_CODE = 'url = "m.db"\nredact = "rules:redact"\nworking_memory_schema = "rules:Profile"'
USES_THE_FILE = """
from omstore import Memory
with Memory() as memory:
    memory.thread("t", resource_id="ada").add("user", "I live in Lyon.")
    memory.observe("ada", force=True)
    print(memory.notes.list("ada")[0].text, memory.options.working_memory_schema.__name__)
"""


def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def test_code_that_the_file_names_is_found_beside_it_and_imported_only_when_needed(tmp_path):
    (tmp_path / "omstore.toml").write_text(NAMES_CODE)
    (tmp_path / "rules.py").write_text(RULES)
    (below := tmp_path / "below").mkdir()
    assert (
        python(below, "-c", USES_THE_FILE).stdout == "imported\nUser: I live in [city]. Profile\n"
    )
    for command in ("threads", "stats", "messages t", "export"):
        done = python(below, "-m", "omstore", *command.split())
        assert "imported" not in done.stdout + done.stderr
    done = python(below, "-m", "omstore", "context", "t", "--json")
    assert "imported" in done.stderr and done.stdout.startswith("{")


@pytest.mark.parametrize("started_as", [["rules.py"], ["-m", "rules"]])
def test_a_script_that_the_file_names_runs_once(tmp_path, started_as):
    (tmp_path / "omstore.toml").write_text(NAMES_CODE)
    (tmp_path / "rules.py").write_text(RULES + USES_THE_FILE)
    assert python(tmp_path, *started_as).stdout.count("imported") == 1


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="It needs POSIX permissions.")
def test_another_users_file_in_a_shared_folder_imports_nothing(config, monkeypatch):
    config.write_text('redact = "json:dumps"')
    config.parent.chmod(0o777)
    Memory().close()
    monkeypatch.setattr(os, "getuid", lambda: config.stat().st_uid + 1)
    with pytest.raises(ConfigError, match="another user's"):
        Memory()
