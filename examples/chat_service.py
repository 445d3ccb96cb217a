"""A multi-tenant chat service with a tool loop and streaming. README.md shows how to run it."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, NamedTuple

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from openai import AsyncOpenAI, OpenAIError
from pydantic import BaseModel, Field

from omstore import (
    AsyncChat,
    AsyncMemory,
    InvalidInputError,
    LimitError,
    OmstoreError,
    Tool,
    UnavailableError,
)

MODEL = os.environ.get("OPENAI_MODEL", "gpt-4o-mini")
MAX_STEPS = 8


@asynccontextmanager
async def lifespan(app: FastAPI):
    # One memory serves every tenant. It finds its store in OMSTORE_URL.
    async with AsyncMemory() as memory, AsyncOpenAI() as model:
        yield {"memory": memory, "model": model, "tokens": json.loads(os.environ["CHAT_TOKENS"])}


app = FastAPI(lifespan=lifespan)


class Caller(NamedTuple):
    memory: AsyncMemory
    user: str

    def chat(self, name: str) -> AsyncChat:
        # A thread's id is unique in its tenant, and two users may choose the same name.
        return self.memory.thread(f"{self.user}/{name}", resource_id=self.user)


def authenticate(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]
) -> Caller:
    """Put your own sign-in here. The tenant and the user must come from it, and nowhere else."""
    if (account := request.state.tokens.get(bearer.credentials)) is None:
        raise HTTPException(401, "Unknown token.")
    return Caller(request.state.memory.tenant(account["tenant"]), account["user"])


SignedIn = Annotated[Caller, Depends(authenticate)]


class Prompt(BaseModel):
    text: str = Field(min_length=1, max_length=20_000)


@app.post("/threads/{name}/messages")
async def send(name: str, prompt: Prompt, caller: SignedIn, request: Request):
    chat = caller.chat(name)
    await chat.add("user", prompt.text)
    events = reply(request.state.model, chat, caller.memory.tools(caller.user))
    return StreamingResponse(server_sent(events), media_type="text/event-stream")


@app.get("/threads/{name}/messages")
async def history(name: str, caller: SignedIn):
    messages = await caller.chat(name).messages(limit=100)
    return [{"role": each.role, "text": each.text} for each in messages if each.text]


@app.delete("/me")
async def erase(caller: SignedIn):
    return await caller.memory.erase(caller.user)


@app.exception_handler(InvalidInputError)
@app.exception_handler(LimitError)
async def refuse(request: Request, error: OmstoreError):
    return JSONResponse({"detail": str(error)}, 422)


@app.exception_handler(UnavailableError)
async def apologize(request: Request, error: OmstoreError):
    return JSONResponse({"detail": "Try again soon."}, 503)


async def reply(model: AsyncOpenAI, chat: AsyncChat, tools: dict[str, Tool]) -> AsyncIterator[dict]:
    for _ in range(MAX_STEPS):
        context = await chat.context(system="Be brief.", max_tokens=8000)
        text, calls = "", {}
        async with await model.chat.completions.create(
            model=MODEL,
            messages=context.to_openai(),
            tools=[tool.to_openai() for tool in tools.values()],
            stream=True,
        ) as stream:
            async for delta in (choice.delta async for chunk in stream for choice in chunk.choices):
                if delta.content:
                    text += delta.content
                    yield {"text": delta.content}
                for piece in delta.tool_calls or ():
                    empty = {"name": "", "arguments": ""}
                    call = calls.setdefault(
                        piece.index, {"id": piece.id, "type": "function", "function": empty}
                    )
                    if piece.function:
                        call["function"]["name"] += piece.function.name or ""
                        call["function"]["arguments"] += piece.function.arguments or ""
        if not calls:
            await chat.add("assistant", text)
            return
        step = [{"role": "assistant", "content": text or None, "tool_calls": [*calls.values()]}]
        for call in calls.values():
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            yield {"tool": name}
            result = "Error: there is no such tool."
            if name in tools:
                result = await asyncio.to_thread(tools[name], arguments)
            step.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        await chat.extend(step)  # Together, so a client that leaves strands no call.
    yield {"error": "The model did not finish."}


async def server_sent(events: AsyncIterator[dict]) -> AsyncIterator[str]:
    try:
        async for event in events:
            yield f"data: {json.dumps(event)}\n\n"
    except (OpenAIError, OmstoreError) as error:  # The status has been sent by now.
        yield f"data: {json.dumps({'error': type(error).__name__})}\n\n"
