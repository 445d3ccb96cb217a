"""Replays made-up conversations through the engine, so that the inspector has something to show."""

import json
import re
import tomllib
from datetime import UTC, datetime, timedelta
from importlib import resources
from typing import Any

from omstore import Memory, ModelRequest, Options
from omstore.plugin import read_message

# So low that a few short conversations lead to a reflection.
_OPTIONS = Options(observe_at_tokens=150, reflect_at_tokens=260, background=False)


def fill(url: str, tenant: str) -> None:
    script = tomllib.loads(resources.files(__package__).joinpath("demo.toml").read_text("utf-8"))
    today = now = datetime.now(UTC)
    with Memory(url, tenant=tenant, options=_OPTIONS, clock=lambda: now) as memory:
        for thread in script["threads"]:
            now = today - timedelta(days=thread["days_ago"], hours=1)
            chat = memory.thread(thread["id"], resource_id=thread["resource"])
            chat.create(title=thread["title"])
            for message in thread["messages"]:
                now += timedelta(minutes=1)
                chat.extend([read_message(message).model_copy(update={"created_at": now})])
            if "notes" in thread:
                _observe_as_scripted(memory, thread)
            memory.observe(chat.resource_id, force=thread["days_ago"] > 0)
        memory.notes.add("Allergic to walnuts.", resource_id="ada", pinned=True)
        memory.working.set("ada", {"diet": "vegetarian", "goal": "Half marathon in spring"})
        memory.episodes.save("ada", "Booked the night train to Vienna.", outcome="success")
        memory.knowledge.as_user("ada").put("staging database", {"port": 5433}, tags=["work"])


def _observe_as_scripted(memory: Memory, thread: dict[str, Any]) -> None:
    def model(request: ModelRequest) -> str:
        if request.purpose == "observe":
            return "\n".join(["<notes>", *thread["notes"], "</notes>"])
        shown = [
            re.search(rf"(\d+)\. .*{re.escape(it)}", request.prompt) for it in thread["replaces"]
        ]
        earlier, later = (int(found[1]) if found else 0 for found in shown)
        return json.dumps({"pairs": [{"earlier": earlier, "later": later, "relation": "replaces"}]})

    with Memory(memory.store, model=model, options=Options(background=False)) as observer:
        observer.observe(thread["resource"], force=True)
