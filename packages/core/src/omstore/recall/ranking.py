"""BM25, then what the shape of a conversation adds: an answer stands next to its question,
a topic fills a thread, and a question may name a speaker or a date.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from operator import itemgetter
from typing import NamedTuple

from omstore.recall.query import Query
from omstore.recall.segment import NOWHERE, Document, Postings, Segment

Place = tuple[int, int]
"""A segment's place in the list, and a document's place in the segment."""

POOL = 80
"""How many of the best matches are looked at in their surroundings."""


class Weights(NamedTuple):
    saturation: float = 0.9
    length: float = 0.4
    question_before: float = 0.8
    """What a term counts for in the turn before, if that asks something."""
    turn_before: float = 0.45
    turn_after: float = 0.45
    two_away: float = 0.4
    thread: float = 0.4
    speaker: float = 0.6
    period: float = 0.8
    substance: float = 0.1
    meaning: float = 0.5


WEIGHTS = Weights()

_COMMON = 3000  # A term in more documents adds to scores but, beside rarer ones, finds nothing.
_FIRST_DAY = date(1970, 1, 1)


class Ranked(NamedTuple):
    score: float
    resource_id: str
    document: Document


class _Concept(NamedTuple):
    idf: float
    documents: int
    occurrences: list[Counter[int]]
    """For each segment."""


class Ranking:
    def __init__(
        self, query: Query, postings: Sequence[Postings], weights: Weights = WEIGHTS
    ) -> None:
        self._query, self._weights = query, weights
        self._segments = [each.segment for each in postings]
        self._count = sum(len(segment.documents) for segment in self._segments)
        total = sum(segment.total_length for segment in self._segments)
        self._mean_length = total / self._count if total else 1.0
        self._named = query.named({name for each in self._segments for name in each.speakers})
        # In a message, a name is mostly the other person being addressed.
        names = {term for terms in self._named.values() for term in terms}
        topics = [concept for concept in query.concepts if concept[0] not in names]
        found = (self._concept(concept, postings) for concept in topics or query.concepts)
        self._concepts = sorted((each for each in found if each.documents), key=itemgetter(1))

    def _concept(self, terms: Sequence[str], postings: Sequence[Postings]) -> _Concept:
        occurrences = []
        for each in postings:
            first, *others = (each.occurrences[term] for term in terms)
            occurrences.append(sum(filter(None, others), first))
        documents = sum(map(len, occurrences))
        idf = math.log(1 + (self._count - documents + 0.5) / (documents + 0.5))
        return _Concept(idf, documents, occurrences)

    def best_first(
        self, admits: Callable[[Document], bool] | None, meanings: Mapping[Place, float]
    ) -> Iterator[Ranked]:
        """Every admitted match. `meanings` holds from 0 to 1 how close some are in meaning."""
        rare = [concept for concept in self._concepts if concept.documents <= _COMMON]
        enough = admits is None and sum(concept.documents for concept in rare) >= POOL
        plain = self._plain_scores(rare if enough else self._concepts, admits)
        pool = heapq.nlargest(POOL, plain, key=plain.__getitem__)
        scores = self._scores_in_context({*pool, *meanings}, meanings)
        lowest = math.inf
        for place in sorted(scores, key=lambda place: (-scores[place], -place[0], -place[1])):
            if admits is None or admits(self._document(place)):
                lowest = scores[place]
                yield self.at(place, lowest)
        plain = self._plain_scores(self._concepts, admits) if enough else plain
        rest = sorted(plain.keys() - scores.keys(), key=lambda place: (plain[place], place))
        for place in reversed(rest):
            yield self.at(place, min(lowest, plain[rest[-1]]) * plain[place] / plain[rest[-1]])

    def _document(self, place: Place) -> Document:
        return self._segments[place[0]].documents[place[1]]

    def at(self, place: Place, score: float) -> Ranked:
        return Ranked(score, self._segments[place[0]].resource_id, self._document(place))

    def _strength(self, count: int, length: int) -> float:
        k, b = self._weights.saturation, self._weights.length
        return count * (k + 1) / (count + k * (1 - b + b * length / self._mean_length))

    def _plain_scores(
        self, concepts: list[_Concept], admits: Callable[[Document], bool] | None
    ) -> dict[Place, float]:
        # `_strength`, written out, since this loop is most of a search.
        k, b = self._weights.saturation, self._weights.length
        fixed, slope = k * (1 - b), k * b / self._mean_length
        found: dict[Place, float] = {}
        for number, segment in enumerate(self._segments):
            scores: dict[int, float] = defaultdict(float)
            lengths = segment.lengths
            for concept in concepts:
                weight = concept.idf * (k + 1)
                for place, count in concept.occurrences[number].items():
                    scores[place] += weight * count / (count + fixed + slope * lengths[place])
            for place, score in scores.items():
                if admits is None or admits(segment.documents[place]):
                    found[number, place] = score
        return found

    def _scores_in_context(
        self, pool: set[Place], meanings: Mapping[Place, float]
    ) -> dict[Place, float]:
        by_segment: dict[int, dict[int, float]] = defaultdict(dict)
        for number, position in pool:
            by_segment[number][position] = meanings.get((number, position), 0)
        found = [each for entry in by_segment.items() for each in self._in_surroundings(*entry)]
        top = max((coverage for _, _, coverage, _ in found), default=0) or 1.0
        local = [
            (place, document, coverage / top + self._weights.meaning * closest)
            for place, document, coverage, closest in found
        ]
        by_thread: dict[str, float] = defaultdict(float)
        for _, document, score in local:
            if score > by_thread[document.thread_key]:
                by_thread[document.thread_key] = score
        return {place: self._final(document, score, by_thread) for place, document, score in local}

    def _in_surroundings(
        self, number: int, pool: dict[int, float]
    ) -> Iterator[tuple[Place, Document, float, float]]:
        """Each document in or next to a segment's pool, which gives their closeness in meaning,
        with how well its surroundings cover the concepts, and how close they come.
        """
        segment = self._segments[number]
        around = {position: self._surroundings(segment, position) for position in pool}
        for position in {near for each in around.values() for near, _ in each} - pool.keys():
            around[position] = self._surroundings(segment, position)
        strengths: dict[int, list[tuple[int, float]]] = defaultdict(list)
        for index, concept in enumerate(self._concepts):
            counts = concept.occurrences[number]
            for position in counts.keys() & around.keys():
                strength = self._strength(counts[position], segment.lengths[position])
                strengths[position].append((index, concept.idf * strength))
        for position, nearby in around.items():
            best: dict[int, float] = {}  # Each concept counts once, where it is strongest.
            closest = 0.0
            for near, weight in nearby:
                if near in pool and weight * pool[near] > closest:
                    closest = weight * pool[near]
                for index, strength in strengths.get(near, ()):
                    if weight * strength > best.get(index, 0):
                        best[index] = weight * strength
            yield (number, position), segment.documents[position], sum(best.values()), closest

    def _surroundings(self, segment: Segment, middle: int) -> list[tuple[int, float]]:
        """The document and the turns around it, with what their terms count for."""
        weights, around = self._weights, [(middle, 1.0)]
        if (before := segment.previous[middle]) != NOWHERE:
            asks = segment.documents[before].asks
            around.append((before, weights.question_before if asks else weights.turn_before))
            if (before := segment.previous[before]) != NOWHERE:
                around.append((before, weights.two_away))
        if (after := segment.next[middle]) != NOWHERE:
            around.append((after, weights.turn_after))
            if (after := segment.next[after]) != NOWHERE:
                around.append((after, weights.two_away))
        return around

    def _final(self, document: Document, score: float, by_thread: dict[str, float]) -> float:
        weights = self._weights
        score += weights.thread * by_thread[document.thread_key]
        if period := self._query.period:
            said_on = _FIRST_DAY + timedelta(seconds=document.time)
            score += weights.period * period.nearness(said_on)
        score *= math.pow(1 + document.length / self._mean_length, weights.substance)
        return score * (1 + weights.speaker * (document.speaker in self._named))
