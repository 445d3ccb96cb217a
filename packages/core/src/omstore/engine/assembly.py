"""Fills a context, the most needed things first, and never beyond its limit."""

from collections.abc import Callable, Iterable, Iterator

from omstore.drivers.interface import Address, Span
from omstore.engine.briefing import Briefing, listed, quotation
from omstore.engine.context import Context
from omstore.engine.turns import Turn, shortened, tokens_of, turns, uses_tools
from omstore.errors import LimitError
from omstore.models.conversations import Message
from omstore.models.options import Options
from omstore.models.parts import MESSAGE_TOKENS, describe
from omstore.models.results import Hit
from omstore.storage import messages, threads
from omstore.storage.ledger import Generation, Ledger, state_at
from omstore.storage.life import ResourceTransaction
from omstore.storage.messages import Slot
from omstore.storage.retraction import amendment_at
from omstore.storage.transaction import PAGE
from omstore.values.codec import Json
from omstore.values.names import digest
from omstore.values.tokens import count_tokens

_LOOK_BACK = 8  # Beyond the latest messages, for the call that a result belongs to.
_LONGEST_EXCHANGE = 500
_SLOTS_COUNTED = 5000
_SMALLEST_CUT = 48
_ENTRY_SEPARATOR = 3


def default_limit(options: Options) -> int:
    return max(8000, (options.observe_at_tokens + options.reflect_at_tokens) * 5 // 4)


class Assembly:
    """Reads promise no snapshot: the notes and the cursor come together, and messages are
    immutable, so whatever happens meanwhile, no message is missing from both.

    Attributes:
        thread_exists: Whether the resource has the thread.
        due_through: The newest pending message that was left out, or 0.
    """

    def __init__(
        self,
        tx: ResourceTransaction,
        key: str,
        scope: str,
        options: Options,
        also: Iterable[Address],
    ) -> None:
        """`also` names rows that the caller wants from the same round trip."""
        self._tx, self._key, self._options = tx, key, options
        self._ledger = Ledger(tx, scope)
        self._latest = messages.thread_span(
            key, limit=options.last_messages + _LOOK_BACK, reverse=True
        )
        newest, self._first_page = tx.fetch(
            state_at(scope), threads.body_at(key), self._ledger.newest_span(), self._latest, *also
        )
        self._generation = Generation(**newest[0][1]) if newest else None
        self._thread = tx.peek(threads.body_at(key))
        self._briefing = Briefing()
        self._turns: list[Turn] = []  # Newest first.
        self._shown: set[int] = set()
        self._left = 0  # What the briefing and more messages may take.
        self._full = False
        self.thread_exists = self._thread is not None
        self.due_through = 0

    @property
    def _room(self) -> int:
        return self._left - self._briefing.tokens

    def build(
        self,
        system: str | None,
        limit: int,
        working_memory: str,
        recall: Callable[[set[int]], list[Hit]],
    ) -> Context:
        """`recall` is told the numbers of the messages that are shown anyway."""
        self._left = budget = limit - (count_tokens(system) + MESSAGE_TOKENS if system else 0)
        if budget < 0:
            raise LimitError(f"system alone has {limit - budget} tokens; max_tokens is {limit}.")
        briefing, notes = self._briefing, ""
        if self._generation:
            notes = briefing.add_notes(self._generation, budget * 2 // 3)
        briefing.add_within("working_memory", working_memory, self._room // 2)

        own, wanted, floor = self._own_messages()
        candidates = [turn for turn in turns(own) if turn[-1].seq in wanted][::-1]
        self._take([turn for turn in candidates if turn[-1].seq in floor])
        self._add_task()
        self._add_recalled(recall(self._shown), self._shown)
        self._take([turn for turn in candidates if turn[-1].seq not in floor])
        dropped = {message.seq for turn in candidates for message in turn} - self._shown
        omitted = len(dropped) + self._add_other_pending(wanted, own)
        self._make_due(seq for seq in dropped if seq > self._ledger.state.cursor)
        return Context._trusted(
            system=system,
            observations=notes,
            memory_text=briefing.text,
            messages=[message for turn in reversed(self._turns) for message in turn],
            tokens=limit - self._room,
            omitted=omitted,
        )

    def _own_messages(self) -> tuple[list[Message], set[int], set[int]]:
        """What might fit, oldest first; the numbers of those wanted; and of the latest."""
        cursor, floor = self._ledger.state.cursor, self._options.last_messages
        found: list[Message] = []
        wanted = tokens = 0
        for key, body in self._backwards(cursor):
            found.append(messages.to_message(messages.seq_in(key), body))
            if (len(found) <= floor or found[-1].seq > cursor) and tokens <= self._room:
                wanted += 1
                tokens += min(body["tokens"], self._room // 2)
            elif not uses_tools(found[-1]) or len(found) > wanted + _LONGEST_EXCHANGE:
                break
        seqs = [message.seq for message in found[:wanted]]
        return found[::-1], set(seqs), set(seqs[: max(floor, 1)])

    def _backwards(self, cursor: int) -> Iterator[tuple[str, Json]]:
        yield from (page := self._first_page)
        if len(page) < self._latest.limit:
            return
        oldest = messages.seq_in(page[-1][0])
        if oldest > cursor:
            pending = messages.thread_span(self._key, cursor, oldest, limit=PAGE // 2, reverse=True)
            oldest = cursor + 1
            yield from self._tx.scan(pending)
        if cursor:
            earlier = messages.thread_span(self._key, 0, oldest, limit=_LOOK_BACK, reverse=True)
            yield from self._tx.scan(earlier)

    def _take(self, candidates: list[Turn]) -> None:
        for turn in () if self._full else candidates:
            if (fitting := self._fit(turn)) is None:
                self._full = True  # Skipping it would leave a hole in the conversation.
                return
            self._turns.append(fitting)
            self._shown.update(message.seq for message in fitting)
            self._left -= tokens_of(fitting)

    def _fit(self, turn: Turn) -> Turn | None:
        size, room = tokens_of(turn), self._room
        if size <= room:
            return turn
        # An oversized turn leaves half of the room to what came before it.
        oversized = size > (room + sum(map(tokens_of, self._turns))) // 2
        if oversized and room >= 2 * _SMALLEST_CUT and (cut := shortened(turn, room // 2)):
            return cut
        return None if self._turns else shortened(turn, room)

    def _add_task(self) -> None:
        om = self._thread["om"] if self._thread else {}
        self._briefing.add_within("current_task", om.get("current_task"), self._room // 4)
        newest = messages.seq_in(self._first_page[0][0]) if self._first_page else 0
        if newest <= self._ledger.state.cursor:  # A later message has overtaken the suggestion.
            suggestion = om.get("suggested_response")
            self._briefing.add_within("suggested_response", suggestion, self._room // 4)

    def _add_recalled(self, hits: list[Hit], visible: set[int]) -> None:
        found = [(hit.message, hit.text) for hit in hits]
        found += [(each, describe(each.parts)) for hit in hits for each in hit.neighbours]
        unique: dict[tuple[str, int], tuple[Message, str]] = {}
        for message, text in found:
            if not (message.seq in visible and digest(message.thread_id) == self._key):
                unique.setdefault((message.thread_id, message.seq), (message, text))
        self._add_entries("recalled", unique.values(), self._room // 2)

    def _add_entries(self, section: str, texts: Iterable[tuple[Message, str]], room: int) -> int:
        """Adds the first that fit, and gives how many they are."""
        room -= self._briefing.overhead(section)
        longest = max(room // 2, _SMALLEST_CUT)
        entries = []
        for message, text in texts:
            entry = quotation(message, text, longest)
            if (room := room - count_tokens(entry) - _ENTRY_SEPARATOR) < 0:
                break
            entries.append((message, entry))
        self._briefing.add(section, listed(entries))
        return len(entries)

    def _add_other_pending(self, considered: set[int], read: list[Message]) -> int:
        """Adds the pending messages of other threads. Gives how many pending ones are left out."""
        ledger, cursor = self._ledger, self._ledger.state.cursor
        oldest, slots = min(considered, default=0), []
        # A thread with notes of its own needs the timeline only to count what did not fit.
        if not ledger.thread_key or any(cursor < each.seq < oldest for each in read):
            stop = oldest if ledger.thread_key else None
            span = messages.timeline_span(cursor, stop, limit=_SLOTS_COUNTED, reverse=True)
            slots = list(map(messages.to_slot, self._tx.fetch(span)[0]))
        uncounted = slots[-1].seq - cursor - 1 if len(slots) == _SLOTS_COUNTED else 0
        own = [slot for slot in slots if slot.thread_key == self._key and slot.seq < oldest]
        others = [] if ledger.thread_key else [s for s in slots if s.thread_key != self._key]
        others += [slot for slot in reversed(ledger.redo()) if slot.seq not in self._shown]
        amended = self._amendments(others)
        others = [slot for slot in others if amended.get(slot.seq) != ""]
        loaded = messages.load(self._tx, self._affordable(others))
        texts = ((each, amended.get(each.seq) or describe(each.parts)) for each in loaded)
        shown = self._add_entries("other_conversations", texts, self._room)
        left_out = [slot.seq for slot in own + others[shown:] if slot.seq not in self._shown]
        self._make_due(left_out)
        return len(left_out) + (0 if ledger.thread_key else uncounted)

    def _amendments(self, slots: list[Slot]) -> dict[int, str]:
        """A message that is pending here may be corrected or forgotten in another scope."""
        if not slots:
            return {}
        span = Span(*amendment_at(min(slot.seq for slot in slots)))
        return {int(key): text for key, text in self._tx.scan(span)}

    def _affordable(self, slots: list[Slot]) -> list[Slot]:
        room = left = self._room
        for count, slot in enumerate(slots):
            if (left := left - min(slot.tokens, room // 2)) <= 0:
                return slots[:count]
        return slots

    def _make_due(self, seqs: Iterable[int]) -> None:
        newest = max(seqs, default=0)
        if newest > max(self._ledger.state.cursor, self._ledger.state.due_through):
            self.due_through = max(self.due_through, newest)
