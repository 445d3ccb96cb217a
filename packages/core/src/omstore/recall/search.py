"""Searches by keyword and, with an embedder, by meaning too."""

import heapq
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice

from omstore.errors import ModelError, UnavailableError
from omstore.models.results import Hit
from omstore.recall.hits import Narrowing, neighbours, verified
from omstore.recall.index import Index
from omstore.recall.matrices import similarities, to_matrix
from omstore.recall.query import Query
from omstore.recall.ranking import Place, Ranked, Ranking
from omstore.recall.segment import Analysis, Document, Postings, Segment
from omstore.recall.semantics import Semantics
from omstore.storage.resource import Resource
from omstore.storage.segments import SEGMENT_SIZE, Stream
from omstore.values.cache import Cache
from omstore.values.directions import pack_vector
from omstore.values.names import digest
from omstore.values.words import terms

Near = Iterator[tuple[Place, float]]

EMBEDDED_WHILE_WAITING = 2000
"""A search embeds at most this many items itself. Keywords cover the rest."""

_NEAREST = 100
_STREAMS: tuple[Stream, ...] = ("messages", "episodes")
log = logging.getLogger("omstore.recall")


@contextmanager
def or_keywords_alone() -> Iterator[None]:
    try:
        yield
    except (ModelError, UnavailableError) as error:
        log.warning("Search by meaning is unavailable, so keywords stand in: %s", error)


class Searcher:
    def __init__(self, semantics: Semantics) -> None:
        self.index = Index()
        self.semantics = semantics
        self._note_vectors: Cache[str, str] = Cache(32 * 1024 * 1024)

    def catch_up(self, resource: Resource) -> None:
        self.semantics.sweep(resource)
        for stream in _STREAMS:
            self.index.catch_up(resource, stream)
        if self.semantics.embedder:
            with or_keywords_alone():
                self.embed_all(resource)

    def embed_all(self, resource: Resource) -> None:
        space = self.semantics.space(resource.tenant)
        for stream in _STREAMS:
            self.semantics.catch_up(resource, stream, space)

    def erase(self, resource: Resource) -> bool:
        self.index.forget(resource.tenant.name, resource.partition)
        self._note_vectors.discard(lambda _: True)
        return self.semantics.erase(resource)

    def recall(
        self,
        asker: Resource,
        resources: Iterable[Resource],
        text: str,
        narrowing: Narrowing,
        limit: int,
        message_range: int,
    ) -> list[Hit]:
        query, owners = Query(text), {resource.id: resource for resource in resources}
        if not (limit and text.strip() and (query.concepts or self.semantics.embedder)):
            return []
        postings = [
            p for it in owners.values() for p in self.index.postings(it, "messages", query.terms)
        ]
        near = self._near(asker, owners.values(), postings, text, narrowing)
        ranked = _fused(Ranking(query, postings), narrowing.may_admit, near)
        found = (it for it in verified(owners, ranked, limit) if narrowing.admits(it[1]))
        return [
            Hit._trusted(
                text=text,
                score=score,
                message=message,
                neighbours=neighbours(owners[message.resource_id], message, message_range),
            )
            for score, message, text in islice(found, limit)
        ]

    def _near(
        self,
        asker: Resource,
        resources: Iterable[Resource],
        postings: list[Postings],
        text: str,
        narrowing: Narrowing,
    ) -> Near:
        """The admitted documents, closest in meaning first."""
        semantics, admits = self.semantics, narrowing.may_admit
        segments = {
            (each.segment.resource_id, each.segment.documents[0].seq // SEGMENT_SIZE): number
            for number, each in enumerate(postings)
            if each.segment.documents
        }
        if not (semantics.embedder and segments):
            return

        def of(resource: Resource) -> Near:
            progress = semantics.catch_up(resource, "messages", space, EMBEDDED_WHILE_WAITING)
            for seq, score in semantics.nearest(
                resource, "messages", space, progress, vector, _NEAREST + 20, narrowing.thread_key
            ):
                if (number := segments.get((resource.id, seq // SEGMENT_SIZE))) is not None:
                    segment = postings[number].segment
                    place = segment.place_of(seq)
                    if place is not None and (admits is None or admits(segment.documents[place])):
                        yield (number, place), score

        with or_keywords_alone():
            space = semantics.space(asker.tenant)
            if vector := semantics.embedder.query(text, asker.tenant.name, asker.id):
                yield from heapq.merge(*map(of, resources), key=lambda it: -it[1])

    def episodes_by_keyword(self, resource: Resource, text: str) -> Iterator[tuple[int, float]]:
        query = Query(text)
        ranking = Ranking(query, self.index.postings(resource, "episodes", query.terms))
        return ((each.document.seq, each.score) for each in ranking.best_first(None, {}))

    def rank_texts(self, resource: Resource, text: str, texts: Sequence[str]) -> list[int]:
        """The places of the texts that match, best first."""
        query = Query(text)
        query.period = None
        analyses = (
            Analysis(Document(place, str(place), "", 0, False, counts.total()), counts)
            for place, counts in enumerate(Counter(terms(each)) for each in texts)
        )
        segment = Segment(resource.id, [], analyses)
        postings = Postings(segment, {t: Counter(segment.tail.get(t, ())) for t in query.terms})
        ranked = _fused(Ranking(query, [postings]), None, self._near_texts(resource, text, texts))
        return [each.document.seq for each in ranked]

    def _near_texts(self, resource: Resource, text: str, texts: Sequence[str]) -> Near:
        if not ((embedder := self.semantics.embedder) and texts and text.strip()):
            return
        with or_keywords_alone():
            source = resource.partition, embedder.name, embedder.dimensions
            keys = [digest(ascii([source, each])) for each in texts]
            packed = {place: self._note_vectors.get(key) for place, key in enumerate(keys)}
            missing = [place for place, vector in packed.items() if vector is None]
            asked = [text, *(texts[place] for place in missing)]
            query, *vectors = embedder.texts(asked, resource.tenant.name, resource.id)
            for place, vector in zip(missing, vectors, strict=True):
                packed[place] = new = pack_vector(vector)
                self._note_vectors.put(keys[place], new, len(new) + 200)
            known = {(0, place): vector for place, vector in packed.items() if vector and query}
            scores = (
                similarities(to_matrix(known.values(), len(query)), query).tolist() if known else []
            )
            yield from sorted(zip(known, scores, strict=True), key=lambda it: -it[1])


def _fused(
    ranking: Ranking, admits: Callable[[Document], bool] | None, near: Near
) -> Iterator[Ranked]:
    closest = dict(islice(near, _NEAREST))
    # Embedders spread their scores differently, so only the place within the spread counts.
    high, low = max(closest.values(), default=0), min(closest.values(), default=0)
    low = low if len(closest) == _NEAREST else min(low, 0)
    meanings = {
        p: (score - low) / (high - low) if high > low else 0 for p, score in closest.items()
    }
    given: set[tuple[str, int]] = set()
    # The far ones come last, for a filter that turns down all before them.
    for each in chain(ranking.best_first(admits, meanings), (ranking.at(p, 0) for p, _ in near)):
        if (each.resource_id, each.document.seq) not in given:
            given.add((each.resource_id, each.document.seq))
            yield each
