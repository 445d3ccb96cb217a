"""The calls in which a model works on notes that are already written."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial

from omstore.observation.writers.base import CallContext, Plan
from omstore.observation.writers.llm import answers, prompts
from omstore.observation.writers.llm.asking import Asker, Question
from omstore.records.notes.buffered import Link
from omstore.records.notes.current import Entry
from omstore.text.lines import paragraphs

_ATTEMPTS = 2
_GROUP_TOKENS = 1200


class ModelEditor:
    def __init__(self, asker: Asker) -> None:
        self._asker = asker

    @property
    def group_tokens(self) -> int:
        return int(min(_GROUP_TOKENS, self._asker.window / 4))

    def compare(
        self, call: CallContext, notes: Sequence[Entry], new: Collection[str]
    ) -> list[Link]:
        prompt = _prompt(call, notes, ("new" if entry.id in new else "" for entry in notes))
        question = Question("compare", prompts.COMPARER, prompt, answers.PAIRS)
        return self._asker.ask(call, question, partial(answers.read_pairs, notes=notes, new=new), 1)

    def plan(self, call: CallContext, notes: Sequence[Entry]) -> Plan:
        system = paragraphs(prompts.PLANNER, prompts.steering(call.settings))
        prompt = _prompt(call, notes, (entry.priority for entry in notes))
        question = Question("reflect", system, prompt, answers.PLAN)
        return self._asker.ask(call, question, partial(answers.read_plan, notes=notes), _ATTEMPTS)

    def merge(self, call: CallContext, notes: Sequence[Entry]) -> str:
        system = prompts.steered(prompts.MERGER, call.settings)
        question = Question("reflect", system, _prompt(call, notes), answers.TEXT)
        return self._asker.ask(call, question, partial(answers.read_merged, notes=notes), _ATTEMPTS)

    def name_pattern(self, call: CallContext, notes: Sequence[Entry]) -> str:
        system = prompts.steered(prompts.PATTERN_NAMER, call.settings)
        question = Question("reflect", system, _prompt(call, notes), answers.TEXT)
        return self._asker.ask(call, question, partial(answers.read_pattern, notes=notes), 1)


def _prompt(call: CallContext, notes: Sequence[Entry], labels: Iterable[str] = ()) -> str:
    """A note that the user stated, or that an older release wrote, may hold a secret."""
    redacted = [entry._replace(text=call.redact(entry.text)) for entry in notes]
    return prompts.notes_prompt(redacted, labels)
