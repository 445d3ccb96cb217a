"""What a question asks for. It is plain text, never search syntax."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from omstore.recall.analyzer import Analyzer
from omstore.recall.periods import period_in
from omstore.text.names import lost_in_words
from omstore.text.speakers import is_personal_name
from omstore.text.stemmers import stem
from omstore.text.words import EXACT, STOP_WORDS, spellings, terms_of_word, words
from omstore.values.times import EPOCH, local_date

Concept = tuple[str, ...]
"""A word of the query, and its irregular forms."""

_MOST_CONCEPTS = 64
_READ_AT_EACH_END = 2000
"""Characters. A question stands before or after whatever was pasted with it."""

# Forms that no stemmer connects. A question has "did ... buy", and its answer "bought".
_IRREGULAR = """begin/began/begun break/broke/broken bring/brought build/built buy/bought
    catch/caught child/children/kid choose/chose/chosen come/came
    draw/drew/drawn drink/drank drive/drove/driven eat/ate/eaten
    fall/fell/fallen feel/felt find/found fly/flew/flown forget/forgot/forgotten
    give/gave/given go/went/gone grow/grew/grown hear/heard hold/held keep/kept
    know/knew/known lead/led leave/left lose/lost make/made meet/met pay/paid
    person/people ride/rode/ridden run/ran say/said see/saw/seen sell/sold
    send/sent sing/sang/sung sleep/slept speak/spoke/spoken spend/spent
    swim/swam take/took/taken teach/taught tell/told think/thought
    wear/wore/worn win/won write/wrote/written mother/mom/mum father/dad""".split()
_FORMS = {stem(form): tuple(forms.split("/")) for forms in _IRREGULAR for form in forms.split("/")}

# These describe the request or the conversation, and say nothing of the topic.
_REQUEST_WORDS = frozenset(
    map(
        stem,
        """across ask aspect chat comprehensive conversation discuss discussion earlier happen
        mention overview please previous previously recall recap remember remind said say summarise
        summarize summary talk tell thorough throughout told""".split(),
    )
)
_ASSISTANTS_WORDS = re.compile(
    r"\b(?:did you|you(?:'ve| have| had)? (?:\w+ly |just |also )?"
    r"(?:\w{2,}[^e\W]ed|said|told|gave|wrote|made|sent|found|came|put|shown|given|written)"
    r"|your (?:\w+ )?(?:advice|answer|suggestion|recommendation|reply|response|list|plan|idea)s?"
    r"|(?:the )?assistant(?:'s)?)\b",
    re.IGNORECASE,
)
_BOTH_SIDES = re.compile(
    r"\b(?:we (?:\w+ed|talk|discuss)|did we|summar(?:y|i[sz]e)|recap|overview)\b", re.IGNORECASE
)
_LOWER_CASE_NAME = re.compile(r"(?:who is |who's |where is )?(will|don)", re.IGNORECASE)
_ASKS_FOR_A_FIGURE = re.compile(r"\bhow (?:many|much|long|old|often)\b", re.IGNORECASE)
_ASKS_ABOUT_THE_PAST = re.compile(
    r"\b(?:what|which|when|where|who|why|how)\b[^.?!]{0,60}?\b(?:did|was|were|had|\w+[^e\W]ed)\b"
    r"|(?:^|[.?!] )(?:did|was|were)\b",
    re.IGNORECASE,
)


class Query:
    """A parsed question.

    Attributes:
        concepts: Its meaningful words.
        period: The time that it names, if `now` is given.
        looks_back: Whether it asks what happened, so that its time is when that was told.
        counts: Whether it asks for a figure, such as how many or how long.
        wants: Whose words it asks for. Most questions are about what the user said.
    """

    def __init__(
        self,
        text: str,
        language: str | None = None,
        now: datetime | None = None,
        zone: tzinfo = UTC,
    ) -> None:
        if len(text) > 2 * _READ_AT_EACH_END:
            text = f"{text[:_READ_AT_EACH_END]}\n{text[-_READ_AT_EACH_END:]}"
        self.text, self._zone, self._language = text, zone, language
        self.period = period_in(text, local_date(now, zone)) if now else None
        self.wants = _whose_words(text)
        self.looks_back = self.wants != "user" or bool(_ASKS_ABOUT_THE_PAST.search(text))
        self.counts = bool(_ASKS_FOR_A_FIGURE.search(text))
        self._nearness: dict[int, float] = {}
        self._words = set(words(text))
        phrase = self.period.phrase if self.period else ""
        self.concepts = self._concepts(text.replace(phrase, " ") if phrase else text)

    def _concepts(self, text: str) -> list[Concept]:
        by_stem = {
            found[0]: word
            for word in (*spellings(text), *lost_in_words(text))
            if (found := terms_of_word(word, self._language))
        }
        if not by_stem and (name := _LOWER_CASE_NAME.fullmatch(text.strip(" ?"))):
            return [(EXACT + name[1].lower(),)]
        topical = {term: word for term, word in by_stem.items() if term not in _REQUEST_WORDS}
        chosen = topical if topical or self.period else by_stem
        concepts = list(dict.fromkeys(_FORMS.get(term, (word,)) for term, word in chosen.items()))
        half = _MOST_CONCEPTS // 2
        return concepts[:half] + concepts[half:][-half:]

    def terms(self, analyzer: Analyzer) -> list[set[str]]:
        """For each concept, the terms that stand for it in a segment that `analyzer` built."""
        return [
            {term for word in concept for term in analyzer.terms_of_word(word)}
            for concept in self.concepts
        ]

    def weigher(self, analyzer: Analyzer) -> Callable[[str], int]:
        """Returns a function that counts how many of its concepts a text has."""
        concepts = self.terms(analyzer)

        def weigh(text: str) -> int:
            terms = set(analyzer.terms(text))
            return sum(not terms.isdisjoint(concept) for concept in concepts)

        return weigh

    def named(self, speakers: Iterable[str]) -> dict[str, set[str]]:
        """The speakers whose names it holds, with the words of those names."""
        found = {name: self._words.intersection(words(name)) - STOP_WORDS for name in speakers}
        # One word of a handle such as "flight_fan" is more likely a topic than a mention.
        return {
            name: shared
            for name, shared in found.items()
            if shared and (is_personal_name(name) or shared >= set(words(name)) - STOP_WORDS)
        }

    def nearness_of(self, seconds: int) -> float:
        """From 0 to 1, how near to its period a time in seconds since 1970 is."""
        quarter_hour = seconds // 900  # No zone's day begins within one.
        if quarter_hour not in self._nearness:
            day = local_date(EPOCH + timedelta(seconds=seconds), self._zone)
            self._nearness[quarter_hour] = self.period.nearness(day) if self.period else 0
        return self._nearness[quarter_hour]


def _whose_words(text: str) -> Literal["user", "assistant", "both"]:
    if _ASSISTANTS_WORDS.search(text):
        return "assistant"
    return "both" if _BOTH_SIDES.search(text) else "user"
