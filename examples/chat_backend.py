"""The back end of a chat product: a sidebar, ratings, edits, branches and a memory page.

It runs offline. `answer` stands where your call to a model goes.
"""

from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from omstore import Chat, Memory, Message, Note, Page, Thread, export_markdown


def answer(prompt: list[dict[str, Any]]) -> str:
    return "Try the lentil soup." if "vegetarian" in str(prompt) else "Try the steak."


class Account:
    """What one signed-in user can do. Another user's thread raises `AccessDeniedError`."""

    def __init__(self, memory: Memory, user: str) -> None:
        self.memory = memory
        self.user = user
        self.preferences = memory.kv.for_resource(user)

    def _chat(self, chat_id: str) -> Chat:
        return self.memory.thread(chat_id, resource_id=self.user)

    # The sidebar

    def new_chat(self, title: str, *, temporary: bool = False) -> str:
        return self._chat(uuid4().hex).create(title=title, remember=not temporary).id

    def mark(self, chat_id: str, **flags: bool) -> None:
        self._chat(chat_id).update(metadata=flags)

    def sidebar(self, search: str | None = None, cursor: str | None = None) -> Page[Thread]:
        shown = {"archived": {"$ne": True}}
        return self.memory.threads(resource_id=self.user, where=shown, query=search, cursor=cursor)

    def pinned_chats(self) -> list[Thread]:
        return self.memory.threads(resource_id=self.user, where={"pinned": True}).items

    # A conversation

    def send(self, chat_id: str, text: str) -> Message:
        chat = self._chat(chat_id)
        chat.add("user", text)
        prompt = chat.context().to_openai()
        return chat.add("assistant", answer(prompt))

    def scroll_back(self, chat_id: str, before_id: str | None = None) -> list[Message]:
        return self._chat(chat_id).messages(limit=2, before=before_id)

    def permalink(self, chat_id: str, message_id: str) -> Message | None:
        return self._chat(chat_id).get(message_id)

    def rate(self, chat_id: str, message_id: str, rating: str | None) -> None:
        self._chat(chat_id).annotate(message_id, {"rating": rating})

    def edit(self, chat_id: str, question_id: str, text: str) -> Message:
        self._chat(chat_id).rewind(question_id, inclusive=True)
        return self.send(chat_id, text)

    def branch(self, chat_id: str, message_id: str) -> str:
        return self._chat(chat_id).fork(uuid4().hex, at=message_id).thread_id

    def unsend(self, chat_id: str, *message_ids: str) -> None:
        self._chat(chat_id).delete_messages(message_ids)

    # The memory page

    def remember(self, fact: str) -> Note:
        return self.memory.notes.add(fact, resource_id=self.user, pinned=True)

    def memories(self) -> list[Note]:
        return self.memory.notes.page(self.user).items

    def forget(self, note_id: str) -> None:
        self.memory.notes.forget(note_id, resource_id=self.user)

    def tools(self, chat_id: str) -> list[dict[str, Any]]:
        """With these, the model can act on "remember this" and "forget that" too."""
        tools = self.memory.tools(self.user, thread_id=chat_id, edit_notes=True)
        return [tool.to_openai() for tool in tools.values()]

    # Privacy

    def apply_retention(self) -> int:
        cutoff = datetime.now(UTC) - timedelta(days=self.preferences.get("keep_days", 365))
        return self.memory.prune(before=cutoff, resource_id=self.user).counts["messages"]

    def download(self) -> str:
        return "".join(export_markdown(self.memory, self.user))


def main() -> None:
    with Memory("memory://") as memory:
        ada = Account(memory, "ada")
        dinner = ada.new_chat("Dinner ideas")
        reply = ada.send(dinner, "What should I cook?")
        ada.rate(dinner, reply.id, "down")
        print("Rated:", ada.permalink(dinner, reply.id).annotations)

        note = ada.remember("Is vegetarian")
        (question,) = ada.scroll_back(dinner, before_id=reply.id)
        reply = ada.edit(dinner, question.id, "What should I cook tonight?")
        print("After the edit:", reply.text)

        lunch = ada.branch(dinner, reply.id)
        ada.unsend(lunch, ada.send(lunch, "And for lunch?").id)
        print("The branch ends with:", ada.scroll_back(lunch)[-1].text)

        gift = ada.new_chat("A surprise", temporary=True)
        ada.send(gift, "I am buying Bob a telescope.")
        print("Recalled from the temporary chat:", memory.recall("telescope", resource_id="ada"))
        print("Tools:", [tool["function"]["name"] for tool in ada.tools(dinner)][-2:])

        ada.mark(dinner, pinned=True)
        ada.mark(lunch, archived=True)
        print("Sidebar:", [chat.title for chat in ada.sidebar().items])
        print("Found:", [chat.title for chat in ada.sidebar("dinn").items])
        print("Pinned:", [chat.title for chat in ada.pinned_chats()])

        print("Memories:", [each.text for each in ada.memories()])
        print(ada.download())
        ada.forget(note.id)
        ada.preferences.set("keep_days", 0)
        print("Pruned:", ada.apply_retention(), "messages, and", len(ada.memories()), "notes stay")


if __name__ == "__main__":
    main()
