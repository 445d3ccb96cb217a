import os
import socket

import httpx
import pytest

from omstore import ConfigError, NotFoundError
from omstore_web import cli
from tests.support import application
from tests.support.inspector import running_ui


def test_the_demo_serves_on_loopback_and_leaves_nothing_behind(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with running_ui("--demo", cwd=tmp_path, env=environment) as (address, process):
        assert address.startswith("http://127.0.0.1:")
        assert "Grenoble" in httpx.get(f"{address}/resource?resource_id=ada", timeout=60).text
        assert list(tmp_path.iterdir())
    assert (process.returncode, list(tmp_path.iterdir())) == (0, [])


def test_it_takes_a_token_file_and_creates_none_of_its_tenants(url, memory, tmp_path):
    (tokens := tmp_path / "tokens.toml").write_text(f'acme = "{"b" * 16}"\ndefault = "{"a" * 16}"')
    with running_ui("--url", url, "--tokens", tokens, "--read-only") as (address, _):

        def status(method, token):
            headers = {"authorization": f"Bearer {token}"}
            path = "/v1/thread?resource_id=ada&thread_id=move"
            return httpx.request(method, address + path, headers=headers, timeout=60).status_code

        assert [status("GET", it * 16) for it in "abc"] == [200, 404, 401]
        assert status("DELETE", "a" * 16) == 403
    assert memory.tenants() == ["default"]


def test_another_address_needs_tokens(monkeypatch):
    monkeypatch.setattr(cli, "_listen", lambda host, port: pytest.fail("It would listen."))
    with pytest.raises(ConfigError, match="--tokens"):
        cli.main(["--demo", "--host", "0.0.0.0"])


def test_a_typo_creates_no_store_and_no_tenant(url, memory, tmp_path):
    with pytest.raises(ConfigError, match="--create"):
        cli.main(["--port=0", "--url", str(tmp_path / "typo.db")])
    with pytest.raises(NotFoundError, match="--create"):
        cli.main(["--port=0", "--url", url, "--tenant", "typo"])
    assert not (tmp_path / "typo.db").exists() and memory.tenants() == ["default"]


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with pytest.raises(ConfigError, match=port):
            cli.main(["--demo", "--port", port])


def test_replies_are_sent_without_waiting_for_an_acknowledgement():
    with cli._listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_it_runs_with_the_applications_settings_or_not_at_all(tmp_path):
    application.install(tmp_path)
    refused = application.omstore(tmp_path, "ui", "--port=0", "--url=m.db", "--tenant=acme")
    assert refused.returncode == 1 and "lacks: redact, scope" in refused.stderr
    with running_ui("--app=shop:awaited", cwd=tmp_path) as (address, _):
        httpx.post(f"{address}/v1/observe?resource_id=ada&force=true", timeout=60)
        assert "[employee]" in httpx.get(f"{address}/v1/notes?resource_id=ada", timeout=60).text
