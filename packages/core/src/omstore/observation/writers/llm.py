"""Notes, reflections and titles that a language model writes."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from omstore.errors import ModelError
from omstore.llm.cut_prompts import CutDetector, PromptCut
from omstore.llm.metering import MeteredModel
from omstore.models import notation
from omstore.models.calls import ModelReply, ModelRequest, Purpose
from omstore.models.notation import Line
from omstore.observation.writers import parsing, prompts
from omstore.observation.writers.base import CallContext, Observation, Reflection, ThreadBatch, Turn
from omstore.observation.writers.earlier import EarlierNotes
from omstore.observation.writers.sharing import FEWEST_TO_SHARE, share_of, sharing_a_call
from omstore.observation.writers.splitting import ATTEMPTS, BadAnswer, SplittingObserver
from omstore.text.tags import tagged
from omstore.text.tokens import count_tokens, first_tokens, split_tokens

T = TypeVar("T")

_EARLIER_TOKENS = 1500
_SMALLEST_CALL = 2000
_TURN_TOKENS = 8
"""What the transcript adds to each message."""
_SMALLEST_ROOM = 400
_SMALLEST_WINDOW = 1500
_SMALLEST_WORKABLE_CUT = 1000
"""Ollama cuts a prompt to half of its window, so a little more than this fits."""
_SHARE_ON_RETRY = 0.75
_TITLES_AT_ONCE = 25
_OPENING_TOKENS = 150
logger = logging.getLogger("omstore.engine")


class ModelWriter:
    exact = False
    costs_tokens = True

    def __init__(self, model: MeteredModel) -> None:
        self._model = model
        self._window = model.context_window
        self._cuts = CutDetector()

    def observe(
        self,
        call: CallContext,
        thread_batches: Sequence[ThreadBatch],
        earlier_notes: list[Line],
        call_tokens: int,
    ) -> list[Observation]:
        return self._within_the_window(
            lambda: self._observe_all(call, thread_batches, earlier_notes, call_tokens)
        )

    def _within_the_window(self, work: Callable[[], T]) -> T:
        """When a server turns out to cut prompts, start again with calls that it reads whole."""
        while True:
            window_before = self._window or float("inf")
            try:
                return work()
            except PromptCut as cut:
                window = max(cut.tokens_read, _SMALLEST_WINDOW)
                if window >= window_before or cut.tokens_read < _SMALLEST_WORKABLE_CUT:
                    raise
                self._window = window
                logger.warning("%s Calls are made smaller from now on.", cut)

    def _observe_all(
        self,
        call: CallContext,
        thread_batches: Sequence[ThreadBatch],
        earlier_notes: list[Line],
        call_tokens: int,
    ) -> list[Observation]:
        system = prompts.steered(prompts.OBSERVER, call.settings)
        # Half of the room is for the conversation, and the rest for earlier notes and the answer.
        size = int(min(max(call_tokens, _SMALLEST_CALL), self._room(system) / 2))
        earlier = EarlierNotes(earlier_notes, min(_EARLIER_TOKENS, size // 3))
        observe = partial(self._observe, call, system, earlier)
        turns = [turn for batch in thread_batches for turn in batch.turns]
        observer = SplittingObserver(observe, turns, call.failed_runs)
        small = sharing_a_call(thread_batches)
        together = [turn for batch in small for turn in batch.turns]
        shared = observer.observe(list(_calls(together, size)), None)
        return [
            share_of(batch, shared, together)
            if batch in small
            else observer.observe(list(_calls(batch.turns, size)), batch.current_task)
            for batch in thread_batches
        ]

    def _observe(
        self,
        call: CallContext,
        system: str,
        earlier: EarlierNotes,
        turns: list[Turn],
        task: str | None,
        attempts: int,
    ) -> Observation:
        def attempt(number: int) -> tuple[str, Callable[[str], Observation]]:
            # What a provider objects to may be in the earlier notes.
            is_bare = number == ATTEMPTS - 1
            shown = [] if is_bare else earlier.matching(turns)
            redacted = [line._replace(text=call.redact(line.text)) for line in shown]
            prompt = prompts.observer_prompt(turns, redacted, None if is_bare else task)
            return prompt, partial(self._read_observation, turns=turns, earlier=shown)

        return self._ask(call, "observe", system, attempt, attempts)

    def _read_observation(self, text: str, turns: list[Turn], earlier: list[Line]) -> Observation:
        return parsing.read_observation(text, turns, earlier, needs_tags=self._model.is_provider)

    def reflect(
        self, call: CallContext, notes: str, patterns: list[str], target_tokens: int
    ) -> Reflection:
        return self._within_the_window(
            lambda: self._reflect_all(call, notes, patterns, target_tokens)
        )

    def _reflect_all(
        self, call: CallContext, notes: str, patterns: list[str], target_tokens: int
    ) -> Reflection:
        system = prompts.steered(prompts.REFLECTOR, call.settings)
        total, lines = count_tokens(notes), list[Line]()
        for part in _parts(notes, self._room(system) / 2):
            target = max(1, target_tokens * count_tokens(part) // total)
            text, patterns = self._reflect(call, system, part, patterns, target)
            lines += notation.parse(text)
        return Reflection(notation.extend("", lines), patterns)

    def _reflect(
        self, call: CallContext, system: str, notes: str, patterns: list[str], target: int
    ) -> Reflection:
        if cap := self._model.output_tokens:
            # A model overshoots, counts tokens in its own way, and adds the patterns.
            target = min(target, cap * 2 // 3)

        def attempt(number: int) -> tuple[str, Callable[[str], Reflection]]:
            size = max(1, int(target * _SHARE_ON_RETRY**number))
            prompt = prompts.reflector_prompt(notes, patterns, count_tokens(notes), size, number)
            return prompt, lambda text: parsing.read_reflection(
                text, notes, patterns, target, needs_tags=self._model.is_provider
            )

        return self._ask(call, "reflect", system, attempt, ATTEMPTS)

    def title(self, call: CallContext, opening: str) -> str:
        system = prompts.join(prompts.TITLER, prompts.language_request(call.settings.language))
        prompt = tagged("conversation", first_tokens(opening, 500))
        read = partial(parsing.read_title, opening=opening, needs_tags=self._model.is_provider)
        return self._ask(call, "title", system, lambda _: (prompt, read), attempts=1)

    def shared_titles(self, call: CallContext, openings: Sequence[str]) -> dict[str, str]:
        language = prompts.language_request(call.settings.language)
        system, titles = prompts.join(prompts.SHARED_TITLER, language), dict[str, str]()
        window = self._window or float("inf")
        at_once = int(min(_TITLES_AT_ONCE, window / 2 / _OPENING_TOKENS)) or 1
        for start in range(0, len(openings), at_once):
            if len(some := openings[start : start + at_once]) >= FEWEST_TO_SHARE:
                titles |= self._shared_titles(call, system, some)
        return titles

    def _shared_titles(
        self, call: CallContext, system: str, openings: Sequence[str]
    ) -> dict[str, str]:
        prompt = prompts.titles_prompt([first_tokens(each, _OPENING_TOKENS) for each in openings])
        read = partial(parsing.read_titles, openings=openings)
        try:
            return self._ask(call, "title", system, lambda _: (prompt, read), attempts=1)
        except ModelError as error:
            logger.info("Threads are titled one by one instead. %s", error)
            return {}

    def _room(self, system: str) -> float:
        """The tokens of the model's window that are left beside the instructions."""
        if (window := self._window) is None:
            return float("inf")
        if (room := window * 0.9 - count_tokens(system)) < _SMALLEST_ROOM:
            raise ModelError(f"context_window={window} is too small for the instructions.")
        return room

    def _ask(
        self,
        call: CallContext,
        purpose: Purpose,
        system: str,
        attempt: Callable[[int], tuple[str, Callable[[str], T]]],
        attempts: int,
    ) -> T:
        """`attempt` returns the prompt of each attempt, and the reader of its answer."""
        fault = ""
        for number in range(attempts):
            prompt, read = attempt(number)
            request = ModelRequest(
                system=prompts.join(system, fault and prompts.complaint(fault)),
                prompt=prompt,
                purpose=purpose,
                tenant=call.tenant,
                resource_id=call.resource_id,
            )
            reply = self._send(call, request)
            self._cuts.check(request, reply, partial(self._send, call))
            try:
                return read(parsing.text_of(reply))
            except parsing.Unusable as unusable:
                fault = str(unusable)
                logger.info("An answer to %r %s.", purpose, fault)
        raise BadAnswer(f"The model's answer to {purpose!r} {fault} (attempts: {attempts}).")

    def _send(self, call: CallContext, request: ModelRequest) -> ModelReply:
        call.keep_alive()
        if call.budget is None:
            return self._model(request)
        material = count_tokens(request.prompt)
        answer = material // (2 if request.purpose == "reflect" else 4)
        estimate = count_tokens(request.system) + material + answer
        return call.budget.spend(estimate, lambda: self._model(request))


def _calls(turns: list[Turn], size: int) -> Iterator[list[Turn]]:
    """The turns in groups of at most `size` tokens. A longer one spans calls."""
    group: list[Turn] = []
    used = 0
    for turn in turns:
        for piece in split_tokens(turn.text, size):
            tokens = count_tokens(piece) + _TURN_TOKENS
            if group and used + tokens > size:
                yield group
                group, used = [], 0
            group.append(turn._replace(text=piece))
            used += tokens
    if group:
        yield group


def _parts(notes: str, size: float) -> list[str]:
    """The notes in parts of like size, each of about `size` tokens at most."""
    total = count_tokens(notes)
    if total <= size:
        return [notes]
    lines = list(notation.parse(notes))
    sizes = [count_tokens(line.text) for line in lines]
    share = (sum(sizes) + 1) / (total // size + 1)
    parts: dict[float, list[Line]] = {}
    used = 0
    for line, tokens in zip(lines, sizes, strict=True):
        parts.setdefault(used // share, []).append(line)
        used += tokens
    return [notation.extend("", part) for part in parts.values()]
