"""Keeps the pending messages of recent threads, so that a turn reads and counts only what is new.

A message never changes, and every deletion or erasure rewrites a row that each context reads. So
what is kept is valid for as long as those rows are the same, whichever process writes.
"""

from collections.abc import Hashable
from typing import NamedTuple

from omstore.context.counting import Counter
from omstore.context.imitations import without_imitations
from omstore.db.resource_status import DELETIONS, STATUS, ResourceTransaction
from omstore.drivers.interface import Partition
from omstore.models.conversations import Message
from omstore.models.parts import files_in, is_plain_text
from omstore.process.cache import Cache
from omstore.records.messages import to_message
from omstore.values.codec import Json, decode, encode

_BYTES_A_MESSAGE = 900
_BYTES_A_CHARACTER = 2


class KeptMessage(NamedTuple):
    """A message in a form that no caller holds, since callers may change what they are given."""

    seq: int
    tokens: int
    is_plain_text: bool
    text: str
    """What it says if it has `fields`, and otherwise its whole body as JSON."""
    fields: Json | None
    """Of a message that is a role and a text and no more, as most are."""


def keep(seq: int, body: Json, counter: Counter) -> KeptMessage:
    body.pop("annotations", None)  # They can change, and no model sees them.
    stored_parts = body["parts"]
    body["parts"] = without_imitations(body["role"], stored_parts)
    message = to_message(seq, body)
    is_plain = is_plain_text(message.parts)
    # Earlier releases stored the same count for a file of any size.
    is_stale = message.parts != stored_parts or (not is_plain and any(files_in(message.parts)))
    tokens = counter.message(message) if is_stale else counter.stored(message, body["tokens"])
    if is_plain and not (message.metadata or message.envelope):
        return KeptMessage(seq, tokens, True, message.parts[0]["text"], vars(message))
    return KeptMessage(seq, tokens, is_plain, encode(body), None)


def restore(kept: KeptMessage) -> Message:
    """A new `Message`, which shares nothing that can be changed."""
    if kept.fields is None:
        return to_message(kept.seq, decode(kept.text))
    fields = kept.fields.copy()
    fields["parts"] = [{"type": "text", "text": kept.text}]
    fields["metadata"], fields["envelope"], fields["annotations"] = {}, {}, {}
    return Message._holding(fields)


_threads: Cache[tuple[Partition, str], tuple[Hashable, list[KeptMessage]]] = Cache(64 * 1024 * 1024)


class MessageCache:
    """What is kept of one thread: consecutive messages, newest first."""

    def __init__(self, tx: ResourceTransaction, thread_key: str, counter: Counter) -> None:
        tx.fetch(DELETIONS)
        self._key = tx.partition, thread_key
        # Revisions are random, so they tell two stores with the same names apart too.
        self._edition = tx.revision(STATUS), tx.revision(DELETIONS), counter.identity
        edition, messages = _threads.get(self._key) or (None, [])
        self.messages = messages if edition == self._edition else []

    def replace(self, kept: list[KeptMessage]) -> None:
        if kept == self.messages:
            return
        characters = sum([len(each.text) for each in kept])
        size = _BYTES_A_MESSAGE * (len(kept) + 1) + _BYTES_A_CHARACTER * characters
        _threads.put(self._key, (self._edition, kept), size)


def forget_messages(partition: Partition) -> None:
    _threads.discard(lambda key: key[0] == partition)
