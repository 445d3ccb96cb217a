"""The tools. None of them takes a tenant or a resource, so a model cannot choose either."""

import hashlib
from datetime import date
from typing import Annotated, Any

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from omstore import Chat, Hit, Memory, Message, NotFoundError
from omstore.plugin import redaction_of, speaker_for

Json = dict[str, Any]
Limit = Annotated[int, Field(ge=1, le=200)]

_LONGEST_TEXT = 4000


class Tools:
    """The docstrings are what the model reads."""

    def __init__(self, memory: Memory, resource_id: str) -> None:
        self._memory, self._resource = memory, resource_id
        self._redaction = redaction_of(memory)
        self.standard = memory.tools(resource_id)
        # A thread's id is unique in its tenant, and is as short as a resource's.
        self._thread = "mcp-" + hashlib.sha256(resource_id.encode()).hexdigest()[:32]

    @property
    def _chat(self) -> Chat:
        """New each time, as a handle refuses writes once its resource has been erased."""
        return self._memory.thread(self._thread, resource_id=self._resource)

    def remember(self, text: Annotated[str, Field(max_length=_LONGEST_TEXT)]) -> Json:
        """Keep one fact for later conversations. Write it so that it makes sense on its own."""
        if not text.strip():
            raise ToolError("text must not be empty.")
        return {"id": self._chat.add("user", text).id}

    def recall(
        self,
        query: str,
        limit: Limit = 5,
        after: Annotated[date | None, Field(description="Only from this day on.")] = None,
        before: Annotated[date | None, Field(description="Only up to this day.")] = None,
    ) -> Json:
        """Search remembered facts and earlier conversations, best first. Facts have an id."""
        hits = self._memory.recall(
            query, resource_id=self._resource, limit=limit, after=after, before=before
        )
        return {"results": [self._quoted_hit(self._redaction.hit(hit)) for hit in hits]}

    def read_messages(self, reference: str, page: int = 1) -> str:
        return self._run("read_messages", reference=reference, page=page)

    def read_notes(self, query: str = "", limit: Limit = 50) -> Json:
        """Read the latest facts and notes, or those that match a query, and the working memory."""
        memory, resource, redact = self._memory, self._resource, self._redaction.text
        if query:
            hits = memory.recall(query, resource_id=resource, thread_id=self._thread, limit=limit)
            facts = [self._quoted(hit.message, redact(hit.text)) for hit in hits]
            # Up to as many again may be notes on those facts, which are left out below.
            notes = memory.notes.search(query, resource_id=resource, limit=2 * limit)
        else:
            messages = self._chat.messages(limit=limit)
            facts = [self._quoted(each, redact(each.text)) for each in reversed(messages)]
            notes = memory.notes.list(resource)[::-1]
        others = [note for note in notes if note.thread_id != self._thread][:limit]
        return {
            "facts": facts,
            "notes": [
                {"id": n.id, "date": n.date.isoformat(), "text": redact(n.text)} for n in others
            ],
            "working_memory": self._redaction.value(memory.working.get(resource)),
        }

    def forget(self, id: str) -> Json:
        """Delete a fact or a note for good, by the id that another tool gave."""
        if not self._memory.notes.forget(id, resource_id=self._resource):
            try:
                self._chat.delete_messages([id])
            except NotFoundError:
                raise ToolError(
                    "There is no fact or note with this id. read_notes lists them."
                ) from None
        return {"forgotten": id}

    def update_working_memory(self, patch: Json) -> str:
        return self._run("update_working_memory", patch=patch)

    def search_knowledge(self, query: str) -> str:
        return self._run("search_knowledge", query=query)

    def save_knowledge(self, key: str, value: str, tags: list[str] | None = None) -> str:
        return self._run("save_knowledge", key=key, value=value, tags=tags)

    def _run(self, name: str, **arguments: Any) -> str:
        result = self.standard[name](arguments)
        if result.startswith("Error: "):
            raise ToolError(result.removeprefix("Error: "))
        return result

    def _quoted_hit(self, hit: Hit) -> Json:
        text = hit.text if hit.message.thread_id == self._thread else hit.passage
        return self._quoted(hit.message, text) | {"reference": hit.reference}

    def _quoted(self, message: Message, text: str) -> Json:
        is_fact = message.thread_id == self._thread
        return {
            **(
                {"id": message.id} if is_fact else {"speaker": speaker_for(message, self._resource)}
            ),
            "date": message.created_at.date().isoformat(),
            "text": text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…",
        }
