import pytest
import typer
from typer.testing import CliRunner

from omstore import ConfigError
from omstore.cli import plugins

PLUGIN = """
from omstore.plugin import Command, hookimpl

@hookimpl
def omstore_commands():
    return [Command(name=name, help="Says it back.", main="builtins:print") for name in NAMES]
"""


def run(*arguments):
    app = typer.Typer()
    app.command("stats")(lambda: print("built in"))
    plugins.add_plugin_commands(app)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def test_a_plugin_adds_a_command_and_replaces_none(tmp_path, monkeypatch):
    (tmp_path / "acme_commands.py").write_text(PLUGIN + "NAMES = 'echo', 'stats'")
    (tmp_path / "acme_broken.py").write_text(PLUGIN)
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[omstore.commands]\na = acme_broken\nb = acme_commands")
    monkeypatch.syspath_prepend(tmp_path)
    assert "['--help', 'x']" in run("echo", "--help", "x")
    assert "Says it back." in run("--help")
    assert run("stats") == "built in\n"


@pytest.mark.parametrize(("name", "extra"), [("ui", "web"), ("serve", "grpc"), ("mcp", "mcp")])
def test_a_missing_command_says_what_to_install(name, extra, monkeypatch):
    monkeypatch.setattr(plugins, "plugin_hooks", lambda group: [])
    with pytest.raises(ConfigError, match=rf"omstore-{extra}\. Install .*packages/{extra}"):
        run(name, "--port", "1")
