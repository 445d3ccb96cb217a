"""What the middleware before ours has changed in one request's messages, such as a redaction."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, SystemMessage

from omstore_langgraph.messages import id_of


class Edits:
    """The difference between the state's messages and the request's."""

    def __init__(self, state: Sequence[BaseMessage], request: Sequence[BaseMessage]) -> None:
        state, request = (
            [each for each in messages if not isinstance(each, SystemMessage)]
            for messages in (state, request)
        )
        self._own = {id_of(message): message for message in state}
        # Each of the state's messages stands for itself and for what was added after it.
        self._sent: dict[str | None, list[BaseMessage]] = {id: [] for id in (None, *self._own)}
        self._added: set[int] = set()
        anchor = None
        # A message that is built anew in the place of another has lost its id.
        is_one_for_one = [each.type for each in state] == [each.type for each in request]
        for place, message in enumerate(request):
            if id_of(message) in self._own:
                anchor = id_of(message)
            elif is_one_for_one:
                anchor = id_of(state[place])
            else:
                self._added.add(id(message))
            self._sent[anchor].append(message)

    def applied(self, message_id: str, restored: list[BaseMessage]) -> list[BaseMessage]:
        """What to send for a stored message, which is `restored` unless it was edited."""
        if (own := self._own.get(message_id)) is None:
            return restored
        sent = self._sent.pop(message_id)
        return [it for each in sent for it in (restored if each == own else [each])]

    def unplaced(self) -> list[BaseMessage]:
        """What was added at the start, or after a message that the context does not show."""
        left = (each for sent in self._sent.values() for each in sent)
        return [each for each in left if id(each) in self._added]
