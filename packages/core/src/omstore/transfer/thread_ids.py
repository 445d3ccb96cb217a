"""Chooses the thread of an imported conversation, so that a second run adds only what is new."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator

from omstore.db.resource import Resource
from omstore.process.once import once
from omstore.records.conversations import threads
from omstore.records.conversations.message_query import MessageQuery
from omstore.transfer.conversation import Conversation
from omstore.values.checks import check_id
from omstore.values.codec import canonical
from omstore.values.names import digest


class ThreadIds:
    def __init__(self, resource_id: str, resource: Resource | None) -> None:
        """A dry run has no resource."""
        self._resource_id, self._resource = resource_id, resource
        self._uses: Counter[int] = Counter()

    def of(self, conversation: Conversation) -> str:
        if conversation.id is None:
            return self._by_content(conversation)
        own = check_id(conversation.id, "id")
        alias = f"{own[:50]}-{digest(self._resource_id + own)[:12]}"
        # Another resource may have imported the same file.
        return alias if self._resource and threads.is_taken(self._resource, own, alias) else own

    def _by_content(self, conversation: Conversation) -> str:
        """A conversation that has grown keeps the id that its content gave it the first time."""
        *beginnings, identity = self._identities(conversation)
        if self._stored and not self._is_stored(self._unused_id(conversation, identity)):
            grown = (it for it in reversed(beginnings) if self._continues(conversation, it))
            identity = next(grown, identity)
        thread_id = self._unused_id(conversation, identity)
        self._uses[_short(identity)] += 1
        return thread_id

    def _identities(self, conversation: Conversation) -> Iterator[str]:
        """For each message, the hash of `[resource id, metadata, messages]` up to it, as JSON."""
        empty = json.dumps([self._resource_id, conversation.metadata, []], sort_keys=True)
        so_far, separator = hashlib.sha256(empty.removesuffix("]]").encode()), ""
        for _, turn in conversation.messages:
            content = json.dumps([turn["role"], turn.get("name"), turn["parts"]], sort_keys=True)
            so_far.update((separator + content).encode())
            separator = ", "
            closed = so_far.copy()
            closed.update(b"]]")
            yield closed.hexdigest()

    def _unused_id(self, conversation: Conversation, identity: str) -> str:
        """Equal conversations in one import are numbered."""
        uses = self._uses[_short(identity)]
        return f"{conversation.format}-{identity[:20]}" + (f"-{uses + 1}" if uses else "")

    def _continues(self, conversation: Conversation, beginning: str) -> bool:
        """Whether that beginning has a thread, which has not gone on in another way since."""
        thread_id = self._unused_id(conversation, beginning)
        if not (self._resource and self._is_stored(thread_id)):
            return False
        stored, _ = MessageQuery().of_thread(self._resource, threads.thread_key(thread_id))
        turns = {turn["id"]: turn for _, turn in conversation.messages}
        return all(
            canonical([it.role, it.name, it.parts])
            == canonical([turn["role"], turn.get("name"), turn["parts"]])
            for it in stored or ()
            if (turn := turns.get(it.id))
        )

    def _is_stored(self, thread_id: str) -> bool:
        return _short(threads.thread_key(thread_id)) in self._stored

    @once
    def _stored(self) -> set[int]:
        """Read once, since a file may hold a million conversations."""
        if self._resource is None:
            return set()
        return self._resource.read(lambda tx: set(map(_short, threads.all_keys(tx))))


def _short(hex_digits: str) -> int:
    return int(hex_digits[:15], 16)
