"""schemathesis sends what the OpenAPI document allows, and what it does not."""

import json

import httpx
import pytest
import schemathesis
from hypothesis import settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from omstore import Memory, Options
from omstore_web import create_app, demo
from tests.support.two_agents import Customer

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    demo.fill(url := str(tmp_path_factory.mktemp("schema") / "memory.db"), "default")
    with Memory(url, options=Options(background=False, profile=Customer)) as opened:
        yield opened


@pytest.fixture
def address(memory, serve):
    return serve(create_app(memory))


@pytest.fixture(scope="module")
def http():
    """Shared, since each new client loads the certificates, which costs more than a request."""
    with httpx.Client(headers={"content-type": "application/json"}, timeout=60) as client:
        yield client


with Memory("memory://") as empty:
    schema = schemathesis.openapi.from_dict(create_app(empty).openapi())


@schema.parametrize()
@settings(max_examples=settings.default.max_examples // 10)
def test_no_reply_is_a_server_error_or_outside_the_schema(case, memory, address, http):
    case.call_and_validate(address, checks=CHECKS)
    # Random ids find nothing, so the same request then goes to what exists.
    if not (notes := memory.notes.page("ada").items):
        notes = [memory.notes.add("Keeps bees", resource_id="ada")]
    message = memory.thread("t", resource_id="ada").add("user", "I have a cat.")
    ids = {"resource_id": "ada", "thread_id": "t", "note_id": notes[0].id, "message_id": message.id}
    case.query = {**(case.query or {}), **ids, "tenant": "default"}
    case.call_and_validate(address, checks=CHECKS)
    if isinstance(case.body, dict):
        # Sent without schemathesis, whose own validator fails on such a string.
        content = json.dumps(with_surrogates(case.body))
        reply = http.request(case.method, address + case.path, params=ids, content=content)
        assert reply.status_code < 500, reply.text


def with_surrogates(value, name=""):
    """No generator makes half of a pair, since UTF-8 cannot hold it. JSON's escapes can."""
    if isinstance(value, dict):
        is_free = name in ("metadata", "value", "fields", "where")
        return {key + "\udc00" * is_free: with_surrogates(it, key) for key, it in value.items()}
    if isinstance(value, list):
        return [with_surrogates(it, name) for it in value]
    is_text = isinstance(value, str) and name not in ("format", "kind", "role")
    return f"{value}\ud83d" if is_text else value
