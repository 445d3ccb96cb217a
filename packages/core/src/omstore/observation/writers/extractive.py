"""The observer that needs no model. It picks sentences; it neither rewords nor understands."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean

from omstore.models import notation
from omstore.models.notation import Line
from omstore.models.observations import Priority
from omstore.observation.writers import sentences
from omstore.observation.writers.base import (
    CallContext,
    DraftNote,
    Observation,
    Reflection,
    ThreadBatch,
    Turn,
)
from omstore.observation.writers.candidates import Candidate, candidates
from omstore.observation.writers.salience import Salience, content_terms, is_lasting
from omstore.observation.writers.sentences import is_question
from omstore.text.lines import one_line
from omstore.text.speakers import are_people
from omstore.text.stemmers import stem
from omstore.text.tokens import count_tokens, first_tokens
from omstore.text.words import terms, words

SHARE = 0.245
"""Of a batch's characters, how many its notes may have."""
SHORT_BATCH = 800
"""Up to this many characters, a batch keeps every sentence that says something."""
LINE = 400

_HEADING = len("## 2024-01-01\n")
_PRIORITY_WEIGHTS = {"high": 2.0, "medium": 1.0, "low": 0.5}


class ExtractiveWriter:
    exact = True
    costs_tokens = False

    def observe(
        self,
        call: CallContext,
        thread_batches: Sequence[ThreadBatch],
        earlier_notes: list[Line],
        call_tokens: int,
    ) -> list[Observation]:
        size = sum(len(turn.text) for batch in thread_batches for turn in batch.turns)
        by_thread = [
            list(
                candidates(
                    batch.turns,
                    between_people=_is_between_people(batch.turns),
                    is_short=size <= SHORT_BATCH,
                )
            )
            for batch in thread_batches
        ]
        _choose([each for found in by_thread for each in found], size)
        drafts = [
            list(_notes(found, _is_between_people(batch.turns)))
            for batch, found in zip(thread_batches, by_thread, strict=True)
        ]
        return [
            Observation(notes, *_task(batch))
            for batch, notes in zip(thread_batches, drafts, strict=True)
        ]

    def reflect(
        self, call: CallContext, notes: str, patterns: list[str], target_tokens: int
    ) -> Reflection:
        # Of lines that say the same, the last one gives the place.
        lines = list({line.text: line for line in notation.parse(notes)}.values())
        places = {line: place for place, line in enumerate(notation.parse(notes))}
        lines.sort(key=places.__getitem__)
        speakers = {term for line in lines for term in terms(_label_in(line.text))}
        salience = Salience((line.text for line in lines), speakers)
        ranked = sorted(lines, key=lambda it: -salience(it.text) * _PRIORITY_WEIGHTS[it.priority])
        kept: set[notation.Line] = set()
        dates = {""}
        room = target_tokens
        for line in ranked:
            written = line._replace(date="") if line.date in dates else line
            cost = count_tokens(notation.extend("", [written]))
            if cost < room:
                kept.add(line)
                dates.add(line.date)
                room -= cost + 1
        text = notation.extend("", sorted(filter(kept.__contains__, lines), key=lambda it: it.date))
        text = text or first_tokens(notation.extend("", ranked[:1]), target_tokens)
        return Reflection(text, _themes(lines, salience.counts) or patterns)

    def title(self, call: CallContext, opening: str) -> str:
        return plain_title(opening)

    def shared_titles(self, call: CallContext, openings: Sequence[str]) -> dict[str, str]:
        return {}


def plain_title(opening: str) -> str:
    candidates = sentences.split(opening[:1000])
    telling = next((each for each in candidates if len(content_terms(each)) > 1), opening)
    return sentences.shortened(" ".join(telling[:1000].split()).rstrip("."), 60)


def _is_between_people(turns: list[Turn]) -> bool:
    if any(turn.voice == "tool" for turn in turns):
        return False
    sides = [[turn for turn in turns if turn.voice == voice] for voice in ("person", "assistant")]
    users, assistants = ([turn.message.name or "" for turn in side] for side in sides)
    lengths = (fmean([len(turn.text.split()) for turn in side] or [0]) for side in sides)
    return are_people(users, assistants, *lengths)


def _label(turn: Turn, between_people: bool = True) -> str:
    role = "tool" if turn.voice == "tool" else turn.message.role
    if (name := turn.message.name) is None:
        return one_line(role.capitalize())[:40] + ": "
    is_plain = between_people or turn.voice != "assistant"
    return one_line(name)[:28] + (": " if is_plain else " (assistant): ")


def _label_in(note: str) -> str:
    label, found, _ = note[:42].partition(": ")
    return label if found else ""


def _choose(found: list[Candidate], size: int) -> None:
    names = {each.turn.message.name for each in found}
    ignored = {term for name in names if name for term in terms(name)}
    salience = Salience((each.text for each in found), ignored)
    stock_phrases = Counter(each.text for each in found if each.turn.voice == "assistant")
    scored = [(salience(each.text) * each.weight, each) for each in found]
    # The allowance of a short batch tapers off, so that one more word loses nothing at a stroke.
    room = max(SHARE * size, 3 * SHORT_BATCH - 2 * size if size > SHORT_BATCH else 0)
    paid: set[object] = set()
    for score, each in sorted(scored, key=lambda pair: -pair[0]):
        if not score or (each.turn.voice == "assistant" and stock_phrases[each.text] > 2):
            continue
        message, label = each.turn.message, _label(each.turn)
        day = (message.thread_id, each.turn.said_at.date())
        cost = len(each.text) + 1
        cost += (message.seq not in paid) * (len(label) + 2) + (day not in paid) * _HEADING
        # A repeat is kept, since it may be the latest word. The prompt shows it once.
        cost *= (label, each.text) not in paid
        if cost <= room or size <= SHORT_BATCH:
            each.kept = True
            paid |= {message.seq, day, (label, each.text)}
            room -= cost


def _notes(found: list[Candidate], between_people: bool) -> Iterator[DraftNote]:
    repeats = Counter(each.text for each in found)
    for turn, group in groupby((each for each in found if each.kept), lambda each: each.turn):
        label, kept = _label(turn, between_people), list(group)
        sources = [*filter(None, [kept[0].question]), turn]
        lines: list[list[str]] = []
        is_open = False
        for text in dict.fromkeys(each.text for each in kept):
            # A lasting or repeated fact has its own note, so that it can be forgotten alone.
            stands_alone = repeats[text] > 1 or (not between_people and is_lasting(text))
            if (
                is_open
                and not stands_alone
                and len(" ".join(["-", label, *lines[-1], text])) <= LINE
            ):
                lines[-1].append(text)
            else:
                lines.append([text])
            is_open = not stands_alone
        for line in lines:
            yield DraftNote(_priority(turn, line), label + " ".join(line), sources)


def _priority(turn: Turn, line: list[str]) -> Priority:
    if turn.voice == "person" and any(map(is_lasting, line)):
        return "high"
    return "low" if turn.voice == "tool" or all(map(is_question, line)) else "medium"


def _task(thread_batch: ThreadBatch) -> tuple[str | None, str | None]:
    """The user's last request, and a reminder if nobody has answered it."""
    for turn in reversed(thread_batch.turns):
        if turn.voice == "person" and (said := list(sentences.split(turn.text[-2000:]))):
            request = next(filter(is_question, reversed(said)), said[-1])
            if content_terms(request):
                unanswered = turn is thread_batch.turns[-1]
                return request, f"Reply to: {request}" if unanswered else None
    return thread_batch.current_task, None


def _themes(lines: list[notation.Line], counts: Counter[str]) -> list[str]:
    spellings = {stem(word): word for line in reversed(lines) for word in words(line.text)}
    recurring = [term for term, count in counts.items() if count >= 3 and spellings[term].isalpha()]
    recurring.sort(key=lambda term: (-counts[term], term))
    return [spellings[term] for term in recurring if len(term) > 3 or not term.isascii()][:8]
