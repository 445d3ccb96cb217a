"""Judges a model's reply by its structure and by what it keeps, in any language."""

import re
from collections.abc import Sequence
from contextlib import suppress

from omstore.models import notation
from omstore.models.calls import ModelReply
from omstore.models.notation import Line
from omstore.observation.writers import markup, prompts
from omstore.observation.writers.base import DraftNote, Observation, Reflection, Turn
from omstore.observation.writers.markup import MarkedLine
from omstore.observation.writers.replacement import share_a_topic
from omstore.text.lines import one_line
from omstore.text.tokens import count_tokens
from omstore.text.words import terms, words

MAX_PATTERNS = 10

_NOTHING = ("none", "nothing", "n/a")
_MOST_REPLACED = 3
_LONGEST_TITLE = 120
_SMALL_FRACTION = 0.25
_NEXT_TO_NOTHING = 0.2
_SENTENCE_END = re.compile(r"[.!?。！？।؟۔][\"'”»)]*$")
_LONG_NUMBER = re.compile(r"\b\d{5,}\b")
_CLAUSE_MARK = re.compile(r"[,，、،]|[.!?] ")


class Unusable(Exception):
    """Its text completes the sentence "The answer ..."."""


def text_of(reply: ModelReply) -> str:
    if reply.truncated:
        raise Unusable("was cut off")
    if not (text := markup.without_reasoning(reply.text)):
        raise Unusable("was empty")
    return text


def read_observation(
    text: str, turns: Sequence[Turn], earlier: Sequence[Line], *, needs_tags: bool
) -> Observation:
    found = markup.sections(text)
    body = "\n".join(_bodies(found, needs_tags))
    source = "\n".join(turn.text for turn in turns)
    lines = _note_lines(body, source)
    wording = [set(terms(turn.text)) for turn in turns]
    said = set().union(*wording)
    if "notes" in found:
        lines = lines and _without_asides(lines, said)
    elif lines:
        lines = _without_talk(lines, body, said)
    elif not _is_nothing(body):
        raise Unusable("was empty")
    if needs_tags:
        lines = [line for line in lines if not _invents_a_number(line, source)]
    # A copy of an earlier note would outlast the deletion of the message that it came from.
    known = {line.text for line in earlier}
    lines = [it for it in lines if it.text not in known or _share_in(it.text, said) >= 0.5]
    return Observation(
        [_draft(line, turns, wording, earlier) for line in lines],
        _sentence(found, "current_task"),
        _sentence(found, "suggested_response"),
    )


def read_reflection(
    text: str, before: str, patterns: list[str], target_tokens: int, *, needs_tags: bool
) -> Reflection:
    found = markup.sections(text)
    if not (lines := _note_lines(_bodies(found, needs_tags)[-1], before)):
        raise Unusable("was empty")
    lines = _without_asides(lines, set(terms(before)))
    dated = (Line(it.date, it.priority or "medium", it.text) for it in lines)
    notes = notation.extend("", sorted(dated, key=lambda line: line.date))
    if count_tokens(notes) >= count_tokens(before):
        raise Unusable("was no shorter than the notes")
    is_small = count_tokens(notes) < _SMALL_FRACTION * target_tokens
    is_prose = any(_is_sentence(line.text) for line in lines)
    kept = _share_kept(before, notes)
    if (is_small and kept < _NEXT_TO_NOTHING) or (is_prose and kept < _NEXT_TO_NOTHING / 2):
        raise Unusable("kept next to nothing of the notes")
    if (listed := found.get("patterns", [None])[-1]) is not None:
        themes = (line.text[:200] for line in markup.read_lines(listed))
        patterns = [each for each in dict.fromkeys(themes) if not _is_nothing(each)]
    return Reflection(notes, patterns[:MAX_PATTERNS])


def read_title(text: str, opening: str, *, needs_tags: bool) -> str:
    tagged = markup.sections(text).get("title", [None])[-1]
    first_line = (tagged or text).splitlines()[0].strip(" *#")
    title = first_line.removeprefix("Title:").removeprefix("<title>").strip(" \"'*“”「」>")
    if not 0 < len(title) <= _LONGEST_TITLE or markup.has_tags(title):
        raise Unusable("was no short title")
    share = _share_in(title, set(terms(opening)))
    is_prose = _is_sentence(title) or (not tagged and _CLAUSE_MARK.search(title))
    if (is_prose and share <= 0.5) or (needs_tags and not tagged and not share):
        raise Unusable("was no title of this conversation")
    return title


def read_titles(text: str, openings: Sequence[str]) -> dict[str, str]:
    """The usable titles, by opening."""
    numbered = {str(number): opening for number, opening in enumerate(openings, 1)}
    said = {term for opening in openings for term in terms(opening)}
    titles = {}
    for line in markup.sections(text).get("title", ()):
        number, _, title = (line or "").partition(". ")
        if not (opening := numbered.get(number)):
            continue
        # A word from another thread would outlast that thread's deletion.
        if set(terms(title)) & said <= set(terms(opening)):
            with suppress(Unusable):
                titles[opening] = read_title(f"<title>{title}</title>", opening, needs_tags=True)
    return titles


def _bodies(found: dict[str, list[str | None]], needs_tags: bool) -> list[str]:
    if needs_tags and "notes" not in found:
        raise Unusable("was not between <notes> and </notes>")
    bodies = found.get("notes", found[""])
    if bodies[-1] is None:
        raise Unusable("was cut off")
    return [body or "" for body in bodies]


def _is_nothing(text: str) -> bool:
    return prompts.is_copied(text) or text.strip(" \n.()*-").lower() in _NOTHING


def _sentence(found: dict[str, list[str | None]], tag: str) -> str | None:
    text = found.get(tag, [None])[-1]
    return None if not text or _is_nothing(text) else one_line(text)[:500]


def _note_lines(body: str, source: str) -> list[MarkedLine]:
    lines = list(markup.read_lines(body))
    if lines and all(prompts.is_copied(line.text) for line in lines):
        raise Unusable("only copied the form")
    lines = [line._replace(text=_without_placeholder(line.text)) for line in lines]
    lines = [line for line in lines if line.text and not _is_nothing(line.text)]
    distinct = list(dict.fromkeys(lines))
    wordings = {(line.date, line.text) for line in lines}
    if len(lines) > 2 * len(wordings) + 1 or any(_loops(line.text, source) for line in distinct):
        raise Unusable("repeated itself")
    return distinct


def _without_placeholder(text: str) -> str:
    """A weak model may copy the form's example, and write its note after it."""
    copied = next((each for each in prompts.PLACEHOLDERS if text.startswith(each)), "")
    return text.removeprefix(copied).lstrip()


def _invents_a_number(line: MarkedLine, source: str) -> bool:
    """Whether it cites nothing and holds a long number that was never said, as a made-up id is."""
    numbers = [] if line.messages else _LONG_NUMBER.findall(line.text)
    return any(number not in source.replace(",", "") for number in numbers)


def _loops(line: str, source: str) -> bool:
    units: Sequence[str] = line.split()
    if len(line) > 40 * len(units):  # Some scripts have no spaces.
        units = line
    runs = [tuple(units[start : start + 4]) for start in range(len(units) - 3)]
    return len(runs) >= 20 and len(set(runs)) < len(runs) / 4 and line[-200:] not in source


def _without_asides(lines: list[MarkedLine], known: set[str]) -> list[MarkedLine]:
    if not (notes := [line for line in lines if not _is_aside(line, known)]):
        raise Unusable("held no notes")
    return notes


def _without_talk(lines: list[MarkedLine], body: str, said: set[str]) -> list[MarkedLine]:
    """For a function's answer without tags, where only its form tells notes from a refusal."""
    if any(line.priority or line.messages for line in lines):
        return [line for line in lines if not _is_talk(line, said)]
    # A refusal may go on to list what the model could do instead.
    openings = (line for line in body.splitlines() if line.rstrip().endswith((":", "：")))
    if any(_is_talk(line, said) for line in lines) or any(
        _CLAUSE_MARK.search(line) for line in openings if not line.lstrip().startswith("-")
    ):
        raise Unusable("was prose, and no list of lines that start with a dash")
    return lines


def _is_talk(line: MarkedLine, said: set[str]) -> bool:
    """Shared words do not clear a sentence: a refusal may repeat those of the request."""
    if line.priority or line.messages or line.has_bullet:
        return False
    is_prose = _SENTENCE_END.search(line.text[-10:]) or _CLAUSE_MARK.search(line.text)
    return bool(is_prose) or (len(words(line.text)) >= 3 and not _share_in(line.text, said))


def _is_aside(line: MarkedLine, known: set[str]) -> bool:
    """Whether it is the model's own remark: a bare sentence, half of it in words of its own."""
    is_bare = not (line.priority or line.messages or line.has_bullet)
    return is_bare and _is_sentence(line.text) and _share_in(line.text, known) <= 0.5


def _is_sentence(text: str) -> bool:
    return len(words(text)) >= 3 and bool(_SENTENCE_END.search(text[-10:]))


def _share_in(text: str, known: set[str]) -> float:
    own = set(terms(text))
    return len(own & known) / len(own) if own else 0.0


def _share_kept(before: str, after: str) -> float:
    """Of the words of the high priorities, or of all notes if there are none."""
    lines = list(notation.parse(before))
    important = [line for line in lines if line.priority == "high"] or lines
    # A copy of a lesser note shares names with the important ones, and keeps none of them.
    lesser = {line.text for line in lines} - {line.text for line in important}
    written = [line.text for line in notation.parse(after) if line.text not in lesser]
    kept = set(terms("\n".join(written)))
    return _share_in("\n".join(line.text for line in important), kept)


def _draft(
    line: MarkedLine, turns: Sequence[Turn], wording: list[set[str]], earlier: Sequence[Line]
) -> DraftNote:
    sources = [turn for number, turn in enumerate(turns, 1) if number in line.messages]
    if not sources:
        own = set(terms(line.text))
        shared = [len(own & each) for each in wording]
        most = max(shared)
        sources = [turn for turn, count in zip(turns, shared, strict=True) if count == most]
    # A wrong number must not take an unrelated fact out of the prompt.
    named = (old.text for number, old in enumerate(earlier, 1) if number in line.replaces)
    names = [turn.message.name or "" for turn in turns]
    replaced = [old for old in named if share_a_topic(line.text, old, names)]
    return DraftNote(line.priority or "medium", line.text, sources, replaced[:_MOST_REPLACED])
