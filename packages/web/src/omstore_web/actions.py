"""What the pages' forms do."""

import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from omstore import NotFoundError
from omstore_web.addresses import link
from omstore_web.guard import COOKIE
from omstore_web.parameters import (
    IdInQuery,
    MemoryToWrite,
    ResourceId,
    TenantMemory,
    ThreadChat,
    needs,
)
from omstore_web.rendering import render

router = APIRouter(include_in_schema=False)

Text = Annotated[str, Form()]

_OWN_PAGE = re.compile(r"/[a-z]*(\?[!-~]*)?")


def _back_to_notes(request: Request, resource_id: str, done: str) -> Response:
    """To the same page of the same list."""
    view = {name: request.query_params.get(name) for name in ("query", "current", "cursor")}
    return RedirectResponse(
        link(request, "/resource", resource_id=resource_id, done=done, **view), 303
    )


@router.post("/note/add")
def add_note(
    request: Request,
    memory: MemoryToWrite,
    resource_id: ResourceId,
    text: Text,
    pinned: Annotated[bool, Form()] = False,
) -> Response:
    memory.notes.add(text, resource_id=resource_id, pinned=pinned)
    return _back_to_notes(request, resource_id, "added")


@router.post("/note/pin")
def pin_note(
    request: Request, memory: TenantMemory, resource_id: ResourceId, note_id: IdInQuery
) -> Response:
    memory.notes.pin(note_id, resource_id=resource_id)
    return _back_to_notes(request, resource_id, "pinned")


@router.post("/note/unpin")
def unpin_note(
    request: Request, memory: TenantMemory, resource_id: ResourceId, note_id: IdInQuery
) -> Response:
    memory.notes.unpin(note_id, resource_id=resource_id)
    return _back_to_notes(request, resource_id, "unpinned")


@router.post("/note/correct")
def correct_note(
    request: Request, memory: TenantMemory, resource_id: ResourceId, note_id: IdInQuery, text: Text
) -> Response:
    memory.notes.correct(note_id, text, resource_id=resource_id)
    return _back_to_notes(request, resource_id, "corrected")


@router.post("/note/forget")
def forget_note(
    request: Request, memory: TenantMemory, resource_id: ResourceId, note_id: IdInQuery
) -> Response:
    memory.notes.forget(note_id, resource_id=resource_id)
    return _back_to_notes(request, resource_id, "forgotten")


@router.post("/observe", dependencies=[needs("observe")])
def observe(request: Request, memory: TenantMemory, resource_id: ResourceId) -> Response:
    memory.observe(resource_id, force=True)
    return _back_to_notes(request, resource_id, "observed")


@router.post("/thread/delete")
def delete_thread(request: Request, chat: ThreadChat) -> Response:
    if not chat.delete():
        raise NotFoundError("The resource has no such thread.")
    following = link(request, "/threads", resource_id=chat.resource_id, done="deleted")
    return RedirectResponse(following, 303)


@router.post("/erase")
def erase(
    request: Request, memory: TenantMemory, resource_id: ResourceId, confirmed: Text
) -> Response:
    """`confirmed` is the box on the page that asks first. Without it the form is refused."""
    return render(request, "receipt", resource_id=resource_id, receipt=memory.erase(resource_id))


@router.post("/sign-in")
def sign_in(request: Request, token: Text, then: Text = "/") -> Response:
    """`then` is the page that was asked for."""
    token = token.strip()
    if request.app.state.tokens.get(token) is None:
        return render(request, "sign_in", 401, refused=True, then=then)
    home = link(request, "/", tenant=None)
    reply = RedirectResponse(home + then[1:] if _OWN_PAGE.fullmatch(then) else home, 303)
    # Lax lets a link from elsewhere open a page. The guard refuses all else from other sites.
    secure = request.url.scheme == "https"
    reply.set_cookie(COOKIE, quote(token, ""), path=home, httponly=True, secure=secure)
    return reply


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    home = link(request, "/", tenant=None)
    reply = RedirectResponse(home, 303)
    reply.delete_cookie(COOKIE, path=home)
    return reply
