"""From what a user gives as a store's location to a tenant that is not connected yet."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from omstore.config import require_url
from omstore.drivers.interface import Driver
from omstore.errors import InvalidInputError
from omstore.storage.connection import Connection, driver_factory
from omstore.storage.tenant import Tenant
from omstore.values.checks import check_id
from omstore.values.times import Clock, utc_now

Location = str | os.PathLike[str] | Callable[[], Driver] | None


def tenant_at(
    url: Location, tenant: str, clock: Clock | None, driver_options: dict[str, Any]
) -> Tenant:
    tenant = check_id(tenant, "tenant")
    if clock is not None and not callable(clock):
        raise InvalidInputError("clock must be a function that gives a datetime.")
    if url is None or isinstance(url, str):
        connection = Connection(
            *driver_factory(require_url() if url is None else url, driver_options)
        )
    elif isinstance(url, os.PathLike):
        connection = Connection(*driver_factory(f"sqlite:///{os.fspath(url)}", driver_options))
    elif callable(url):
        connection = Connection(url)
    else:
        raise InvalidInputError(f"url must be a string or a path, not {type(url).__name__}.")
    return Tenant(connection, tenant, clock or utc_now)


def is_missing(location: str) -> bool:
    """Whether it names a file, and nothing is there."""
    path = re.sub(r"(?i)^sqlite:///?", "", location)
    try:
        return "://" not in path and not Path(path).expanduser().exists()
    except (OSError, RuntimeError):
        return True
