"""A LangChain agent that knows in one conversation what it was told in another, and a store.

It runs offline on a scripted model. For a real one, give `create_agent` a model's name instead.
"""

from langchain.agents import create_agent
from langchain_core.language_models import SimpleChatModel

from omstore import Memory
from omstore_langgraph import OmstoreMiddleware, OmstoreStore


class Scripted(SimpleChatModel):
    _llm_type = "scripted"

    def _call(self, messages, *arguments, **keywords) -> str:
        knows = any("<memory>" in each.text and "Lyon" in each.text for each in messages)
        return "Try a bistro in Lyon." if knows else "Noted."


with Memory("memory://") as memory:
    store = OmstoreStore(memory)
    agent = create_agent(
        Scripted(),
        system_prompt="Be brief.",
        middleware=[OmstoreMiddleware(memory)],
        store=store,
    )
    for thread, text in [("hello", "I live in Lyon."), ("dinner", "Where should I eat?")]:
        config = {"configurable": {"thread_id": thread, "resource_id": "ada"}}
        print(agent.invoke({"messages": [("user", text)]}, config)["messages"][-1].text)

    store.put(("users", "ada"), "booking", {"guests": 2}, ttl=90)  # In minutes.
    print([item.key for item in store.search(("users",), filter={"guests": {"$gt": 1}})])
