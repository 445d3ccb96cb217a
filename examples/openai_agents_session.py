"""An agent of the OpenAI Agents SDK that knows in one conversation what it was told in another.

It runs offline on a scripted model. For a real one, give `Agent` a model's name instead.
"""

import asyncio

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ModelCall, ModelStep, ScriptedModel, assistant_message

from omstore import AsyncMemory
from omstore_openai_agents import OmstoreSession, memory_tools


def suggest(call: ModelCall):
    knows = "Lyon" in f"{call.system_instructions} {call.input}"
    return [assistant_message("Try a bistro in Lyon." if knows else "Where do you live?")]


async def main() -> None:
    set_tracing_disabled(True)
    model = ScriptedModel([[assistant_message("Noted.")], ModelStep.respond(suggest)])
    async with AsyncMemory("memory://") as memory:
        agent = Agent(
            "Guide", instructions="Be brief.", model=model, tools=[*memory_tools(memory, "ada")]
        )
        for thread, text in [("hello", "I live in Lyon."), ("dinner", "Where should I eat?")]:
            session = OmstoreSession(thread, memory, resource_id="ada")
            result = await Runner.run(agent, text, session=session, run_config=session.run_config())
            print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main())
