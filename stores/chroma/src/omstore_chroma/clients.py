"""Opens Chroma's client: with a timeout for a server, and under a lock for a folder."""

import os
import threading
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import filelock
import httpx
from chromadb.api.client import Client
from chromadb.auth import UserIdentity
from chromadb.config import DEFAULT_DATABASE, DEFAULT_TENANT, Settings

from omstore import ConfigError
from omstore_chroma.urls import Server

_starting = threading.Lock()  # Or two threads could each start an engine on one folder.


def connect(target: Server | Path, cleanup: ExitStack) -> Client:
    client = _embedded(target, cleanup) if isinstance(target, Path) else _remote(target)
    cleanup.callback(client.close)
    return client


def _settings(**values: Any) -> Settings:
    values |= {"anonymized_telemetry": False, "chroma_otel_granularity": None, "_env_file": None}
    return Settings(**values)


def _remote(server: Server) -> Client:
    class TimedClient(Client):
        # The client has no setting for a timeout, and its constructor makes this request first.
        def get_user_identity(self) -> UserIdentity:
            api: Any = self._server
            api._session.timeout = httpx.Timeout(server.timeout, connect=min(server.timeout, 5))
            api._session.event_hooks["response"] = [_raise_for_gateways]
            return self._server.get_user_identity()

    headers = {"X-Chroma-Token": server.key}
    if not server.cloud:  # A server of one's own leaves authentication to a proxy.
        headers["Authorization"] = f"Bearer {server.key}"
    settings = _settings(
        chroma_api_impl="chromadb.api.fastapi.FastAPI",
        chroma_server_host=server.origin,
        chroma_server_http_port=8000,  # Required, and ignored beside a whole origin.
        chroma_server_headers=headers if server.key else None,
        chroma_overwrite_singleton_tenant_database_access_from_auth=server.cloud,
    )
    if server.cloud:  # There the key implies them.
        return TimedClient(server.tenant, server.database, settings)
    tenant, database = server.tenant or DEFAULT_TENANT, server.database or DEFAULT_DATABASE
    return TimedClient(tenant, database, settings)


def _raise_for_gateways(response: httpx.Response) -> None:
    """The client would turn these into a bare `Exception`, without the status."""
    if response.status_code in (401, 403, 429, 502, 503, 504):
        response.raise_for_status()


@cache
def _engine_process() -> int:
    return os.getpid()


def _embedded(folder: Path, cleanup: ExitStack) -> Client:
    remedy = "Embedded Chroma serves one process. For more, run a Chroma server."
    if _engine_process() != os.getpid():  # The engine's threads are gone, and a call would hang.
        raise ConfigError(f"Chroma was opened before this process forked. {remedy}")
    lock = filelock.FileLock(folder / "omstore.lock", thread_local=False, is_singleton=True)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ConfigError(f"Another process has {folder} open. {remedy}") from None
    except OSError as error:
        raise ConfigError(f"Chroma cannot use the folder {folder}: {error.strerror}.") from None
    cleanup.callback(lock.release)
    settings = _settings(
        chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
        is_persistent=True,
        persist_directory=str(folder),
    )
    with _starting:
        return Client(settings=settings)
