"""A plain tool loop on Anthropic's Messages API, with memory. README.md shows how to run it."""

import os

from anthropic import Anthropic

from omstore import Memory

MODEL = os.environ.get("ANTHROPIC_MODEL", "claude-haiku-4-5")
MAX_STEPS = 8


def answer(client: Anthropic, memory: Memory, thread_id: str, user: str, text: str) -> str:
    chat, tools = memory.thread(thread_id, resource_id=user), memory.tools(user)
    chat.add("user", text)
    for _ in range(MAX_STEPS):
        reply = client.messages.create(
            model=MODEL,
            max_tokens=1000,
            tools=[tool.to_anthropic() for tool in tools.values()],
            **chat.context(system="Be brief.", max_tokens=8000).to_anthropic(),
        )
        results = []
        for call in (block for block in reply.content if block.type == "tool_use"):
            tool = tools.get(call.name)
            result = tool(call.input) if tool else "Error: there is no such tool."
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": result})
        if not results:
            return chat.extend([reply])[0].text
        chat.extend([reply, {"role": "user", "content": results}])
    raise RuntimeError(f"The model was still calling tools after {MAX_STEPS} steps.")


if __name__ == "__main__":
    with Anthropic() as client, Memory("memory://") as memory:
        print(answer(client, memory, "hello", "ada", "I live in Lyon."))
        print(answer(client, memory, "later", "ada", "Where do I live?"))
