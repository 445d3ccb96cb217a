"""What both the API and the pages read, where that takes more than one call."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from fastapi.responses import StreamingResponse

from omstore import Chat, Context, Memory, Message, NotFoundError, Page, Thread
from omstore.plugin import encode_json
from omstore_web.schemas import Format

_SEARCHED_PAGES = 50
_IDS_A_PAGE = 1000
_RECORDS_A_CHUNK = 100


def resources(memory: Memory, query: str, limit: int, cursor: str | None) -> Page[str]:
    """The ids that contain `query`. A search that has read many stops early, with a cursor."""
    if not query:
        return memory.resources(limit=limit, cursor=cursor)
    wanted = query.casefold()
    found: list[str] = []
    for size in (2 * limit, *[_IDS_A_PAGE] * _SEARCHED_PAGES):
        page = memory.resources(limit=size, cursor=cursor)
        for place, id in enumerate(page.items, 1):
            if wanted in id.casefold():
                found.append(id)
            if len(found) == limit:
                return Page(items=found, cursor=memory.resources(limit=place, cursor=cursor).cursor)
        if (cursor := page.cursor) is None:
            break
    return Page(items=found, cursor=cursor)


def thread_of(memory: Memory, chat: Chat) -> Thread:
    thread = memory.store.get_thread_by_id(chat.thread_id)
    if thread is None or thread.resource_id != chat.resource_id:
        raise NotFoundError("The resource has no such thread.")
    return thread


def messages_before(chat: Chat, limit: int, cursor: str | None) -> Page[Message]:
    """The latest messages, oldest first. The cursor leads to earlier ones."""
    found = chat.messages(limit=limit + 1, before=cursor)
    return Page(items=found[-limit:], cursor=found[1].id if len(found) > limit else None)


def provider_request(context: Context, format: Format, *, cache: bool) -> dict[str, Any]:
    if format == "anthropic":
        return context.to_anthropic(cache=cache)
    if format == "responses":
        return context.to_responses(cache=cache)
    return {"messages": context.to_openai(cache=cache)}


def export(memory: Memory, resource_id: str | None) -> StreamingResponse:
    lines = (encode_json(record) + "\n" for record in memory.export(resource_id))
    chunks: Iterator[str] = iter(lambda: "".join(islice(lines, _RECORDS_A_CHUNK)), "")
    first = next(chunks, "")  # Read now, while a failure can still become a status.
    return StreamingResponse(
        chain([first], chunks),
        media_type="application/x-ndjson",
        headers={"content-disposition": 'attachment; filename="omstore-export.jsonl"'},
    )
