"""An error's command must work here, and must ask no index for a name that anyone could take."""

import json
import shlex

import pytest

from omstore.process.installing import extra_hint, plugin_hint
from tests.support.manual import ROOT


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Puts a distribution with this record of its origin in front of the real one."""

    def installed(origin, name="omstore"):
        (info := tmp_path / f"{name.replace('-', '_')}-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        if origin:
            (info / "direct_url.json").write_text(json.dumps(origin))
        monkeypatch.syspath_prepend(tmp_path)

    return installed


def arguments_in(hint):
    words = shlex.split(hint.partition("with: ")[2])
    words = words[words.index("install") + 1 :]
    return words[2:] if words[0] == "--python" else words


@pytest.mark.parametrize("flags", [[], ["-e"]])
def test_a_checkout_gives_its_folders(installed, flags):
    installed({"url": (ROOT / "packages/core").as_uri(), "dir_info": {"editable": bool(flags)}})
    folders = [str(ROOT / "stores" / name) for name in ("upstash", "redis")]
    assert arguments_in(plugin_hint("stores/upstash")) == [*flags, folders[0], *flags, folders[1]]


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ada:hunter2@example.com/o.git?token=hunter2", "https://example.com/o.git"),
        ("ssh://git@example.com/o.git", "ssh://git@example.com/o.git"),
    ],
)
def test_a_git_url_gives_the_same_commit_without_credentials(installed, url, shown):
    installed({"url": "file:///removed/clone/packages/core", "dir_info": {}})
    installed({"url": url, "vcs_info": {"vcs": "git", "commit_id": "abc"}}, "omstore-workspace")
    wanted = f"omstore-web @ git+{shown}@abc#subdirectory=packages/web"
    assert arguments_in(plugin_hint("packages/web")) == [wanted]


def test_a_wheel_gives_the_wheel_beside_it(installed, tmp_path):
    (folder := tmp_path / "my wheels").mkdir()
    (wheel := folder / "omstore_cloudflare_d1-1-py3-none-any.whl").touch()
    installed({"url": (folder / "omstore-1-py3-none-any.whl").as_uri(), "archive_info": {}})
    assert arguments_in(plugin_hint("stores/cloudflare-d1")) == [str(wheel)]


def test_an_unknown_origin_points_to_a_checkout(installed):
    installed(None), installed(None, "omstore-workspace")
    assert arguments_in(plugin_hint("stores/redis")) == [".[redis]"]


def test_an_extra_gives_the_packages_of_other_makers():
    assert [it.partition(">")[0] for it in arguments_in(extra_hint("openai"))] == ["openai"]
