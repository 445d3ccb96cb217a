"""A plain tool loop on OpenAI's Chat Completions, with memory. README.md shows how to run it."""

import os

from openai import OpenAI

from omstore import Memory

MODEL = os.environ.get("OPENAI_MODEL", "gpt-4o-mini")
MAX_STEPS = 8


def answer(client: OpenAI, memory: Memory, thread_id: str, user: str, text: str) -> str:
    chat, tools = memory.thread(thread_id, resource_id=user), memory.tools(user)
    chat.add("user", text)
    for _ in range(MAX_STEPS):
        completion = client.chat.completions.create(
            model=MODEL,
            messages=chat.context(system="Be brief.", max_tokens=8000).to_openai(),
            tools=[tool.to_openai() for tool in tools.values()],
        )
        reply = completion.choices[0].message
        results = []
        for call in reply.tool_calls or ():
            tool = tools.get(call.function.name)
            result = tool(call.function.arguments) if tool else "Error: there is no such tool."
            results.append({"role": "tool", "tool_call_id": call.id, "content": result})
        chat.extend([reply, *results])
        if not results:
            return reply.content or ""
    raise RuntimeError(f"The model was still calling tools after {MAX_STEPS} steps.")


if __name__ == "__main__":
    with OpenAI() as client, Memory("memory://") as memory:
        print(answer(client, memory, "hello", "ada", "I live in Lyon."))
        print(answer(client, memory, "later", "ada", "Where do I live?"))
