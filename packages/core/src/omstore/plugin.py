"""All that a plugin may depend on, besides the errors in `omstore`."""

from typing import TYPE_CHECKING

from omstore.drivers.interface import (
    Address,
    Append,
    Appended,
    Commit,
    Driver,
    Finding,
    Keys,
    NewMessage,
    Partition,
    Row,
    Selection,
    Span,
    TenantMissingError,
)
from omstore.drivers.kinds import Kind
from omstore.drivers.registry import API_VERSION, Backend, hookimpl
from omstore.drivers.vectors import Capabilities, Neighbour, Point, VectorDriver
from omstore.values.lazy import lazy_getattr as _lazy_getattr
from omstore.values.names import tenant_name

if TYPE_CHECKING:
    from omstore.drivers.layers.cas import CasDriver, CasSizes, StoredRoot, vacant_root
    from omstore.drivers.layers.staging import StagingDriver, StagingLimits

__all__ = [
    "API_VERSION",
    "Address",
    "Append",
    "Appended",
    "Backend",
    "Capabilities",
    "CasDriver",
    "CasSizes",
    "Commit",
    "Driver",
    "Finding",
    "Keys",
    "Kind",
    "Neighbour",
    "NewMessage",
    "Partition",
    "Point",
    "Row",
    "Selection",
    "Span",
    "StagingDriver",
    "StagingLimits",
    "StoredRoot",
    "TenantMissingError",
    "VectorDriver",
    "hookimpl",
    "tenant_name",
    "vacant_root",
]

# Listing the plugins imports this module, so only those who use a layer pay for importing it.
_LAYERS = {
    "drivers.layers.cas": "CasDriver CasSizes StoredRoot vacant_root",
    "drivers.layers.staging": "StagingDriver StagingLimits",
}

if not TYPE_CHECKING:
    __getattr__ = _lazy_getattr(globals(), _LAYERS)
