"""The rows of working memory: one for the resource, and one for any thread that has its own."""

from datetime import datetime
from typing import Any

from omstore.db.transaction import Transaction
from omstore.drivers.interface import Address
from omstore.drivers.kinds import Kind
from omstore.records.memories import expiry
from omstore.records.scopes import WHOLE_RESOURCE


def document_key(scope: str) -> Address:
    return Kind.WORKING, scope


def keys_for_thread(thread_key: str) -> list[Address]:
    return [document_key(WHOLE_RESOURCE), document_key(thread_key)]


def documents_for_thread(tx: Transaction, thread_key: str, now: datetime) -> list[Any]:
    """The resource's document, then the thread's, unless they have expired."""
    bodies = (expiry.alive(body, now) for body in tx.peek_all(keys_for_thread(thread_key)))
    return [body["value"] for body in bodies if body]


def remove(tx: Transaction, scope: str) -> None:
    expiry.replace(tx, document_key(scope), None)
