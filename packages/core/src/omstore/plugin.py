"""All that a plugin may depend on, besides the names in `omstore`."""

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
from omstore.drivers.registry import API_VERSION, Backend, Command, hookimpl
from omstore.drivers.vectors import Capabilities, Neighbour, Point, VectorDriver
from omstore.process.backoff import Backoff
from omstore.process.lazy import lazy_getattr as _lazy_getattr
from omstore.values.codec import decode as decode_json
from omstore.values.codec import encode as encode_json
from omstore.values.names import digest, tenant_name

if TYPE_CHECKING:
    from omstore.access import AllowedHosts, Tokens, check_exposure, is_forwarded, is_loopback
    from omstore.adapters.recording import add_new, take_back
    from omstore.adapters.runs import inherit_privacy, running_in, runs_in_private
    from omstore.adapters.scope import RunScope, redaction_of
    from omstore.adapters.unstored import as_in_context
    from omstore.aio.memory import synchronous
    from omstore.cli.application import open_memory, store_url, with_config
    from omstore.context.context import layout_of
    from omstore.context.layout import Layout
    from omstore.db.opening import existing_tenants
    from omstore.drivers.aws import AwsService
    from omstore.drivers.endpoint import (
        ApiKeyEndpoint,
        Endpoint,
        error_for_failure,
        error_for_status,
        folder_in,
    )
    from omstore.drivers.layers.cas import CasDriver, CasSizes, StoredRoot, vacant_root
    from omstore.drivers.layers.staging import StagingDriver, StagingLimits
    from omstore.drivers.sql.base import SqlDriver, Statement
    from omstore.drivers.sql.http import HttpSqlite, SqlError
    from omstore.drivers.sql.transactional import Session, TransactionalSqlDriver
    from omstore.drivers.sqlite.driver import SqliteDriver
    from omstore.llm.providers import sendable
    from omstore.memory import check_settings
    from omstore.message_formats.envelopes import pack_original, unpack_original
    from omstore.message_formats.graph_state import (
        StateFilter,
        langchain_message_id,
        pack_bytes,
        unpack_bytes,
    )
    from omstore.message_formats.incoming import read_message
    from omstore.message_formats.originals import as_shown, media_part, unpack_remains
    from omstore.message_formats.thinking import RequestPrefix, bound_to
    from omstore.models.notation import speaker_for
    from omstore.models.parts import call_in, describe, result_in, text_in
    from omstore.observation.requirements import MissingSettingsError
    from omstore.process.cache import Cache
    from omstore.records.encoding import MAX_MESSAGES
    from omstore.values.request_size import MAX_VALUES, check_value_count
    from omstore.values.vectors import pack_vector, unpack_vector

__all__ = [
    "API_VERSION",
    "MAX_MESSAGES",
    "MAX_VALUES",
    "Address",
    "AllowedHosts",
    "ApiKeyEndpoint",
    "Append",
    "Appended",
    "AwsService",
    "Backend",
    "Backoff",
    "Cache",
    "Capabilities",
    "CasDriver",
    "CasSizes",
    "Command",
    "Commit",
    "Driver",
    "Endpoint",
    "Finding",
    "HttpSqlite",
    "Keys",
    "Kind",
    "Layout",
    "MissingSettingsError",
    "Neighbour",
    "NewMessage",
    "Partition",
    "Point",
    "RequestPrefix",
    "Row",
    "RunScope",
    "Selection",
    "Session",
    "Span",
    "SqlDriver",
    "SqlError",
    "SqliteDriver",
    "StagingDriver",
    "StagingLimits",
    "StateFilter",
    "Statement",
    "StoredRoot",
    "TenantMissingError",
    "Tokens",
    "TransactionalSqlDriver",
    "VectorDriver",
    "add_new",
    "as_in_context",
    "as_shown",
    "bound_to",
    "call_in",
    "check_exposure",
    "check_settings",
    "check_value_count",
    "decode_json",
    "describe",
    "digest",
    "encode_json",
    "error_for_failure",
    "error_for_status",
    "existing_tenants",
    "folder_in",
    "hookimpl",
    "inherit_privacy",
    "is_forwarded",
    "is_loopback",
    "langchain_message_id",
    "layout_of",
    "media_part",
    "open_memory",
    "pack_bytes",
    "pack_original",
    "pack_vector",
    "read_message",
    "redaction_of",
    "result_in",
    "running_in",
    "runs_in_private",
    "sendable",
    "speaker_for",
    "store_url",
    "synchronous",
    "take_back",
    "tenant_name",
    "text_in",
    "unpack_bytes",
    "unpack_original",
    "unpack_remains",
    "unpack_vector",
    "vacant_root",
    "with_config",
]

# Listing the plugins imports this module, so only those who use these pay for importing them.
_LAZY = {
    "access": "AllowedHosts Tokens check_exposure is_forwarded is_loopback",
    "adapters.recording": "add_new take_back",
    "adapters.runs": "inherit_privacy running_in runs_in_private",
    "adapters.scope": "RunScope redaction_of",
    "adapters.unstored": "as_in_context",
    "aio.memory": "synchronous",
    "cli.application": "open_memory store_url with_config",
    "context.context": "layout_of",
    "context.layout": "Layout",
    "db.opening": "existing_tenants",
    "drivers.aws": "AwsService",
    "drivers.endpoint": "ApiKeyEndpoint Endpoint error_for_failure error_for_status folder_in",
    "drivers.layers.cas": "CasDriver CasSizes StoredRoot vacant_root",
    "drivers.layers.staging": "StagingDriver StagingLimits",
    "drivers.sql.base": "SqlDriver Statement",
    "drivers.sql.http": "HttpSqlite SqlError",
    "drivers.sql.transactional": "Session TransactionalSqlDriver",
    "drivers.sqlite.driver": "SqliteDriver",
    "llm.providers": "sendable",
    "memory": "check_settings",
    "message_formats.envelopes": "pack_original unpack_original",
    "message_formats.graph_state": "StateFilter langchain_message_id pack_bytes unpack_bytes",
    "message_formats.incoming": "read_message",
    "message_formats.originals": "as_shown media_part unpack_remains",
    "message_formats.thinking": "RequestPrefix bound_to",
    "models.notation": "speaker_for",
    "models.parts": "call_in describe result_in text_in",
    "observation.requirements": "MissingSettingsError",
    "process.cache": "Cache",
    "records.encoding": "MAX_MESSAGES",
    "values.request_size": "MAX_VALUES check_value_count",
    "values.vectors": "pack_vector unpack_vector",
}

if not TYPE_CHECKING:
    __getattr__ = _lazy_getattr(globals(), _LAZY)
