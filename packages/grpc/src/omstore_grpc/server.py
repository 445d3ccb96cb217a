"""Listens, checks tokens, and turns errors into status codes."""

import hashlib
import ipaddress
import logging
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

import omstore
from omstore import ConfigError, Memory, OmstoreError
from omstore_grpc.protocol import METHODS, SERVICE
from omstore_grpc.service import Service

MAX_REQUEST_BYTES = 17 * 1024 * 1024
SHORTEST_TOKEN = 16

_THREADS = 32
_CACHED_EPISODES = 100_000  # Of all tenants together.
_TENANTS_WITH_A_FULL_SHARE = 10
_STATUS = {
    omstore.LimitError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    omstore.InvalidInputError: grpc.StatusCode.INVALID_ARGUMENT,
    omstore.NotFoundError: grpc.StatusCode.NOT_FOUND,
    omstore.ConflictError: grpc.StatusCode.ABORTED,
    omstore.AccessDeniedError: grpc.StatusCode.PERMISSION_DENIED,
    omstore.UnavailableError: grpc.StatusCode.UNAVAILABLE,
    omstore.ModelError: grpc.StatusCode.UNAVAILABLE,
    omstore.UnsupportedError: grpc.StatusCode.UNIMPLEMENTED,
    omstore.ConfigError: grpc.StatusCode.FAILED_PRECONDITION,
}
log = logging.getLogger("omstore.grpc")


class Server:
    """Starts serving at once.

    Args:
        memory: It stays yours to close. Without tokens, its tenant is the one that is served.
        port: 0 picks a free one.
        tokens: Each token with its tenant. Required unless `host` is a loopback address.
        tls: The private key and the certificate chain, as PEM.

    Attributes:
        address: Where it listens.
    """

    def __init__(
        self,
        memory: Memory,
        *,
        host: str = "127.0.0.1",
        port: int = 50051,
        tokens: Mapping[str, str] | None = None,
        tls: tuple[bytes, bytes] | None = None,
    ) -> None:
        check_exposure(host, tokens)
        if not (isinstance(port, int) and 0 <= port < 2**16):  # gRPC would wrap it around.
            raise ConfigError("The port must be a number from 0 to 65535.")
        names = set((tokens or {}).values())
        share = max(_CACHED_EPISODES // max(len(names), _TENANTS_WITH_A_FULL_SHARE), 1)
        tenants = {name: Service(memory.tenant(name), share) for name in names}
        # By hash, so that the time of a lookup tells nothing about a token.
        self._by_token = {_hash(token): tenants[name] for token, name in (tokens or {}).items()}
        self._without_token = None if tokens else Service(memory, share)
        self._threads = ThreadPoolExecutor(_THREADS, "omstore-grpc")
        self._server = grpc.server(
            self._threads,
            handlers=[self._handlers()],
            options=[
                ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
                ("grpc.so_reuseport", 0),
            ],
            maximum_concurrent_rpcs=8 * _THREADS,
        )
        self._health = health.HealthServicer()
        self._health.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self.address = self._listen(f"[{host}]" if ":" in host else host, port, tls)
        self._server.start()

    def _listen(self, host: str, port: int, tls: tuple[bytes, bytes] | None) -> str:
        address = f"{host}:{port}"
        try:
            if tls:
                credentials = grpc.ssl_server_credentials([tls])
                return f"{host}:{self._server.add_secure_port(address, credentials)}"
            return f"{host}:{self._server.add_insecure_port(address)}"
        except RuntimeError:
            remedy = "Check that the port is free" + (
                ", and the key and certificate." if tls else "."
            )
            raise ConfigError(f"Cannot listen on {address}. {remedy}") from None

    def stop(self, grace: float = 30) -> None:
        """Take no more calls, and give those in flight `grace` seconds."""
        self._health.enter_graceful_shutdown()
        self._server.stop(grace).wait()
        self._threads.shutdown(wait=False)

    def _handlers(self) -> Any:
        handlers = {
            name: grpc.unary_unary_rpc_method_handler(
                partial(self._call, name),
                method.request.FromString,
                method.response.SerializeToString,
            )
            for name, method in METHODS.items()
        }
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    def _call(self, name: str, request: Any, context: Any) -> Any:
        scheme, _, token = (
            dict(context.invocation_metadata()).get("authorization", "").partition(" ")
        )
        service = self._without_token or self._by_token.get(
            _hash(token) if scheme.lower() == "bearer" else b""
        )
        if service is None:
            context.abort(grpc.StatusCode.UNAUTHENTICATED, 'Send "authorization: Bearer TOKEN".')
        try:
            method = getattr(service, re.sub("(?<=.)(?=[A-Z])", "_", name).lower())
            return METHODS[name].response(**method(request))
        except OmstoreError as error:
            status, details = _status_of(error), str(error)[:2000]
        except Exception as error:
            log.error("%s failed with %s.", name, type(error).__name__)
            status, details = grpc.StatusCode.INTERNAL, "The server failed."
        return context.abort(status, details.encode(errors="replace").decode())


def check_exposure(host: str, tokens: Mapping[str, str] | None) -> None:
    if any(not isinstance(token, str) or len(token) < SHORTEST_TOKEN for token in tokens or ()):
        raise ConfigError(f"A token needs {SHORTEST_TOKEN} characters or more.")
    try:
        is_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    if not (is_loopback or tokens):
        raise ConfigError(f"Others can reach {host}, so it needs tokens. Give --tokens FILE.")


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _status_of(error: OmstoreError) -> grpc.StatusCode:
    if getattr(error, "outcome_unknown", False):
        return grpc.StatusCode.UNKNOWN  # Clients retry on UNAVAILABLE, which could apply it twice.
    return next(
        (it for kind, it in _STATUS.items() if isinstance(error, kind)), grpc.StatusCode.INTERNAL
    )
