"""The wheels outside the checkout, on SQLite and PostgreSQL, with a generated TypeScript client."""

import json
import re
import shutil
from pathlib import Path

import httpx
import pytest

from omstore_web import demo, pages
from tests.support.inspector import running_ui
from tests.support.manual import ROOT
from tests.support.new_environment import new_environment
from tests.support.servers.programs import run

TOKEN = "a" * 16
NPM = ("openapi-fetch@0.17.0", "openapi-typescript@7.13.0", "typescript@5.9.3")
PAGES = {it.path for router in pages.ROUTERS for it in router.routes if "GET" in it.methods}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    for member in ("packages/core", "packages/web", "stores/postgres"):
        run("uv", "build", "--wheel", "--out-dir", folder, ROOT / member)
    new_environment(folder)("pip", "install", *folder.glob("*.whl"))
    (folder / "tokens.toml").write_text(f'default = "{TOKEN}"')
    (folder / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", *NPM, cwd=folder)
    return folder


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, folder, servers):
    url = servers("postgres").url if request.param == "postgres" else str(folder / "memory.db")
    demo.fill(url, "default")
    arguments = ("--url", url, "--tokens", "tokens.toml")
    with running_ui(*arguments, python=folder / "venv/bin/python", cwd=folder) as (address, _):
        yield address


def test_the_pages_and_a_generated_client_work(address, folder):
    with httpx.Client(base_url=address, headers={"authorization": f"Bearer {TOKEN}"}) as client:
        query = {"resource_id": "ada", "thread_id": "running", "question": "knee"}
        query["note_id"] = client.get("/v1/notes", params=query).json()["items"][0]["id"]
        query["message_id"] = client.get("/v1/messages", params=query).json()["items"][0]["id"]
        for path in PAGES - {"/picture", "/receipt", "/sign-in", "/sign-out"}:
            client.get(path, params=query).raise_for_status()
        files = set(re.findall(r'"(/static/[^"]+)"', client.get("/").text))
        assert [client.get(file).status_code for file in files] == [200] * 3

    programs = folder / "node_modules/.bin"
    shutil.copy(Path(__file__).with_name("client.ts"), folder)
    options = ("--default-non-nullable=false", "-o", "omstore.d.ts")
    run(programs / "openapi-typescript", f"{address}/openapi.json", *options, cwd=folder)
    run(programs / "tsc", "--strict", "--module", "nodenext", "client.ts", cwd=folder)
    script = f"""import {{ converse }} from "./client.js";
        console.log(JSON.stringify(await converse("{address}", "{TOKEN}")));"""
    seen = json.loads(run("node", "--input-type=module", "-e", script, cwd=folder))
    request = seen.pop("request")
    assert "Lives in Porto" in str(request["system"]) and "Lyon" not in str(request["system"])
    assert "Where do I live?" in str(request["messages"][-1])
    assert seen == {"ids": ["1", "2"], "hit": "1", "erased": 3, "error": "not_found"}
