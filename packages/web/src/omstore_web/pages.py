"""The pages. Looking at one changes nothing and calls no chat model."""

from datetime import UTC, datetime
from typing import Annotated, Literal, get_args
from uuid import uuid4

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import AwareDatetime, BeforeValidator, Field, PositiveInt

from omstore import Memory, NotFoundError, Stats
from omstore_web import chart, reading
from omstore_web.addresses import link
from omstore_web.parameters import (
    Cursor,
    KnownResource,
    NamedMemory,
    OptionalId,
    TenantMemory,
    ThreadChat,
    existing,
)
from omstore_web.rendering import MOST_COUNTED, render
from omstore_web.schemas import Format

router = APIRouter(include_in_schema=False)

Count = Annotated[int, Field(ge=0, le=10**9)]
Lines = Literal["merged", "dropped", "added", "kept", "notes"]

_ROWS = 25
_ITEMS = 50
_HITS = 10
_FIRST_TIME, _LAST_TIME = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)


@router.get("/")
def resources(
    request: Request, given: NamedMemory, query: str = "", cursor: Cursor = None
) -> Response:
    try:
        memory = existing(request, given)
    except NotFoundError:
        if "tenant" in request.query_params:
            raise
        return RedirectResponse(link(request, "/tenants"), 303)
    page = reading.resources(memory, query.strip(), _ROWS, cursor)
    rows = [_row(memory, id) for id in page.items]
    return render(request, "resources", rows=rows, cursor=page.cursor)


@router.get("/backlog")
def backlog(request: Request, memory: TenantMemory) -> Response:
    waiting = memory.backlog(limit=_ROWS)
    rows = [_row(memory, each.resource_id, each.since) for each in waiting]
    return render(request, "backlog", rows=rows, most=_ROWS)


def _row(
    memory: Memory, resource_id: str, time: datetime | None = None
) -> tuple[str, Stats, datetime | None]:
    """The time is by default that of the last activity."""
    if time is None and (latest := memory.threads(resource_id=resource_id, limit=1).items):
        time = latest[0].updated_at
    return resource_id, _stats(memory, resource_id), time


def _stats(memory: Memory, resource_id: str) -> Stats:
    return memory.stats(resource_id, limit=MOST_COUNTED)


@router.get("/tenants")
def tenants(request: Request, memory: NamedMemory, query: str = "", after: str = "") -> Response:
    settings = request.app.state
    stored = settings.memory.tenants()
    names = [request.state.omstore_tenant] if settings.tokens else stored
    found = [name for name in names if name > after and query.casefold() in name.casefold()]
    waiting = {
        name: memory.tenant(name).backlog(limit=_ROWS) if name in stored else []
        for name in found[:_ROWS]
    }
    return render(request, "tenants", waiting=waiting, most=_ROWS, has_more=len(found) > _ROWS)


@router.get("/resource")
def notes(
    request: Request,
    memory: TenantMemory,
    resource_id: KnownResource,
    query: str = "",
    current: bool = True,
    cursor: Cursor = None,
) -> Response:
    if query.strip():
        found, cursor = memory.notes.search(query, resource_id=resource_id, limit=_ITEMS), None
    else:
        page = memory.notes.page(resource_id, current=current, limit=_ITEMS, cursor=cursor)
        found, cursor = page.items, page.cursor
    return render(
        request,
        "notes",
        resource_id=resource_id,
        stats=_stats(memory, resource_id),
        notes=found,
        replaced=memory.notes.replaced([note.id for note in found], resource_id=resource_id),
        current=current,
        cursor=cursor,
    )


@router.get("/threads")
def threads(
    request: Request,
    memory: TenantMemory,
    resource_id: KnownResource,
    query: str | None = None,
    cursor: Cursor = None,
) -> Response:
    page = memory.threads(resource_id=resource_id, query=query, limit=_ROWS, cursor=cursor)
    return render(request, "threads", resource_id=resource_id, page=page)


@router.get("/thread")
def thread(
    request: Request,
    memory: TenantMemory,
    chat: ThreadChat,
    around: OptionalId = None,
    before: OptionalId = None,
    after: OptionalId = None,
) -> Response:
    found = reading.thread_of(memory, chat)
    if around is None:
        messages = chat.messages(limit=_ITEMS, before=before, after=after)
    elif source := chat.get(around):
        earlier = chat.messages(limit=_ITEMS // 2, before=source)
        messages = [*earlier, source, *chat.messages(limit=_ITEMS // 2, after=source)]
    else:
        raise NotFoundError("The thread no longer has this message.")
    return render(
        request,
        "thread",
        resource_id=chat.resource_id,
        thread=found,
        messages=messages,
        earlier=messages and chat.messages(limit=1, before=messages[0]),
        later=messages and chat.messages(limit=1, after=messages[-1]),
        observed=chat.observed_through(),
        working=memory.working.get(chat.resource_id, thread_id=chat.thread_id),
        has_own_notes=memory.options.scope == "thread",
    )


@router.get("/memories")
def memories(
    request: Request,
    memory: TenantMemory,
    resource_id: KnownResource,
    query: str = "",
    since: AwareDatetime = _FIRST_TIME,
    skip: Count = 0,
) -> Response:
    """`skip` counts the episodes of the instant `since` that earlier pages have shown."""
    found = memory.episodes.query_by_time(resource_id, since, _LAST_TIME, limit=skip + _ITEMS + 1)
    following = None
    if len(found) > skip + _ITEMS:
        instant = found.pop().timestamp
        shown = sum(each.timestamp == instant for each in found)
        following = {"since": instant.isoformat(), "skip": shown}
    return render(
        request,
        "memories",
        resource_id=resource_id,
        working=memory.working.get(resource_id),
        episodes=found[skip:],
        following=following,
        knowledge=memory.knowledge.as_user(resource_id).query(pattern=query, limit=_ITEMS),
        most=_ITEMS,
    )


@router.get("/generations")
def generations(
    request: Request,
    memory: TenantMemory,
    resource_id: KnownResource,
    thread_id: OptionalId = None,
    generation: Count | None = None,
    show: Lines | None = None,
    skip: Count = 0,
) -> Response:
    reflection = memory.notes.reflection(resource_id, generation, thread_id=thread_id)
    if reflection is None and generation is not None:
        raise NotFoundError("There is no such generation.")
    needs_thread = memory.options.scope == "thread" and thread_id is None
    sizes = [] if needs_thread else memory.notes.prompt_sizes(resource_id, thread_id=thread_id)
    lists = {name: getattr(reflection, name, ()) for name in get_args(Lines)}
    shown = show or next((name for name, lines in lists.items() if lines), "notes")
    return render(
        request,
        "generations",
        resource_id=resource_id,
        thread_id=thread_id,
        needs_thread=needs_thread,
        reflection=reflection,
        counts={name: len(lines) for name, lines in lists.items()},
        shown=shown,
        lines=list(lists[shown])[skip : skip + _ITEMS],
        following=skip + _ITEMS if len(lists[shown]) > skip + _ITEMS else None,
        sizes=sizes,
        chart=chart.draw(sizes) if sizes else None,
    )


@router.get("/playground")
def playground(
    request: Request,
    memory: TenantMemory,
    resource_id: KnownResource,
    question: str | None = None,
    latest: bool = False,
    thread_id: str = "",
    system: str = "",
    format: Format = "openai",
    cache: bool = True,
    # A form sends an empty field as an empty string.
    max_tokens: Annotated[
        PositiveInt | None, BeforeValidator(lambda it: it or None), Query()
    ] = None,
) -> Response:
    """A form always sends its question, so `latest` is its way to leave the question out."""
    question = None if latest else question
    chat = memory.thread(thread_id or str(uuid4()), resource_id=resource_id)
    threads = memory.threads(resource_id=resource_id, limit=_ROWS).items
    titles = {thread.id: thread.title or thread.id for thread in threads}
    if thread_id and thread_id not in titles:
        titles[thread_id] = reading.thread_of(memory, chat).title or thread_id
    if not request.query_params.keys() & {"question", "thread_id", "max_tokens"}:
        return render(request, "playground", resource_id=resource_id, titles=titles, prompt=None)
    context = chat.preview_context(system=system or None, max_tokens=max_tokens, query=question)
    return render(
        request,
        "playground",
        resource_id=resource_id,
        titles=titles,
        hits=memory.recall(question, resource_id=resource_id, limit=_HITS) if question else [],
        explanation=context.explain(),
        prompt=reading.provider_request(context, format, cache=cache),
    )


@router.get("/export")
def export(memory: TenantMemory, resource_id: KnownResource) -> Response:
    return reading.export(memory, resource_id)


@router.get("/erase")
def confirm_erasure(request: Request, memory: TenantMemory, resource_id: KnownResource) -> Response:
    return render(request, "erase", resource_id=resource_id, stats=_stats(memory, resource_id))


@router.get("/thread/delete")
def confirm_deletion(request: Request, memory: TenantMemory, chat: ThreadChat) -> Response:
    thread = reading.thread_of(memory, chat)
    return render(request, "delete_thread", resource_id=chat.resource_id, thread=thread)
