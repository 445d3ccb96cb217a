"""Names that are derived from ids, and names that are made up."""

import hashlib
import os
import re
import time


def digest(text: str) -> str:
    """32 hex digits that stand for an id: safe in any key, and they do not reveal it."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def new_id() -> str:
    return os.urandom(16).hex()


def new_message_id() -> str:
    """32 hex digits that start with the time, so that an index of them grows at its end."""
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def tenant_name(tenant: str, prefix: str = "omstore") -> str:
    """A schema, collection or index name. It fits 63 bytes with a prefix of up to 20."""
    slug = re.sub(r"[^a-z0-9]+", "_", tenant.lower())[:16].strip("_")
    return "_".join(filter(None, (prefix, slug, digest(tenant)[:24])))
