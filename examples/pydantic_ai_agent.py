"""A Pydantic AI agent that knows in one conversation what it was told in another.

It runs offline on a scripted model. For a real one, give `Agent` a model's name instead.
"""

from pydantic_ai import Agent, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from omstore import Memory
from omstore_pydantic_ai import OmstoreMemory


def reply(messages, info) -> ModelResponse:
    said = [info.instructions, *(part.content for each in messages for part in each.parts)]
    knows = any("<memory>" in text and "Lyon" in text for text in said)
    return ModelResponse([TextPart("Try a bistro in Lyon." if knows else "Noted.")])


with Memory("memory://") as memory:
    agent = Agent(
        FunctionModel(reply),
        instructions="Be brief.",
        deps_type=str,
        capabilities=[OmstoreMemory(memory, resource_id=lambda ctx: ctx.deps)],
    )
    for thread, text in [("hello", "I live in Lyon."), ("dinner", "Where should I eat?")]:
        print(agent.run_sync(text, deps="ada", conversation_id=thread).output)
