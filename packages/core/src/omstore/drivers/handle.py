"""Wraps a driver, to retry its calls, reopen it after a fork, and translate its errors."""

import logging
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from omstore.drivers.interface import BaseDriver, TenantMissingError
from omstore.errors import ConfigError, OmstoreError, UnavailableError
from omstore.process.backoff import Backoff
from omstore.process.child_processes import after_fork
from omstore.process.tracing import span
from omstore.values.secrets import redact

if TYPE_CHECKING:
    from omstore.process.timeouts import Timeout

T = TypeVar("T")
D = TypeVar("D", bound=BaseDriver)

logger = logging.getLogger("omstore.storage")

# Collecting a driver that came across a fork would close the parent's sockets.
_inherited: list[BaseDriver] = []


class DriverHandle(Generic[D]):
    most_patience = math.inf

    def __init__(self, open_driver: Callable[[], D], url: str = "") -> None:
        self._open_driver = open_driver
        self._url = url
        self._closed = False
        self._timeout: Timeout | None = None
        self.driver = self._open()
        after_fork(self._replace_driver)

    def _open(self) -> D:
        try:
            return self._open_driver()
        except OmstoreError as error:
            raise self._redacted(error) from None
        except Exception as error:
            raise self._redacted(ConfigError(f"Cannot open the store: {error}")) from None

    def _replace_driver(self) -> None:
        if not (self._closed or self.driver.survives_fork):
            _inherited.append(self.driver)
            self.driver = self._open()
            self._forget_tenants()

    def _forget_tenants(self) -> None:
        """Called when what is known about the set-up may no longer hold."""

    def set_timeout(self, seconds: float) -> None:
        from omstore.process.timeouts import Timeout

        self._timeout = Timeout(seconds)
        self.most_patience = min(self.most_patience, seconds)

    @property
    def patience(self) -> float:
        """For how many seconds to retry while the store is unavailable."""
        return min(self.driver.patience, self.most_patience)

    def span(self, operation: str) -> AbstractContextManager[Any]:
        return span(f"omstore.{operation}", {"omstore.driver": type(self.driver).__name__})

    def attempt(self, action: Callable[..., T], *arguments: Any) -> T:
        """Call the driver once."""
        if self._closed:
            raise UnavailableError("The store is closed. Open it again.", retryable=False)
        try:
            return self._timeout.call(action, *arguments) if self._timeout else action(*arguments)
        except Exception as error:
            typed = error if isinstance(error, OmstoreError) else self.driver.translate(error)
            if isinstance(typed, TenantMissingError):
                self._forget_tenants()
                typed = UnavailableError("The tenant was dropped while it was in use.")
            if typed is None:
                problem = f"The store failed with {type(error).__name__}: {error}"
                typed = UnavailableError(problem, retryable=False)
            # The client's own exception may quote the URL, so it is not chained.
            raise self._redacted(typed) from None

    def retry(self, action: Callable[..., T], *arguments: Any) -> T:
        """Repeat an action that is safe to repeat, while the store is unavailable."""
        backoff = None
        while True:
            try:
                return self.attempt(action, *arguments)
            except UnavailableError as error:
                backoff = backoff or Backoff(self.patience)
                if not (error.retryable and backoff.wait()):
                    raise
                logger.info("Retrying: %s", error)

    def close(self) -> None:
        if not self._closed:
            try:
                self.attempt(self.driver.close)
            finally:
                self._closed = True
                self._forget_tenants()  # So a later write fails before it counts as sent.

    def _redacted(self, error: OmstoreError) -> OmstoreError:
        error.args = (redact(str(error), self._url),)
        return error
