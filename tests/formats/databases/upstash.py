from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

import httpx

from tests.formats.databases.redis import commands_of


@contextmanager
def _sender(url):
    parts = urlsplit(url)
    origin = f"{'http' if 'tls=false' in url else 'https'}://{parts.netloc.rpartition('@')[2]}"
    headers = {"Authorization": f"Bearer {unquote(parts.password)}"}
    with httpx.Client(headers=headers, timeout=60) as client:
        yield lambda *command: client.post(origin, json=command).json()["result"]


def dump(url):
    with _sender(url) as send:
        return commands_of(send)


@contextmanager
def loaded(url, contents):
    with _sender(url) as send:
        for command in contents:
            send(*command)
    yield url
