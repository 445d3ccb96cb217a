"""Searches by keyword and, with an embedder, by meaning too."""

import copy
import heapq
import logging
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice

from omstore.db.resource import Resource, all_resources
from omstore.errors import ModelError, UnavailableError
from omstore.models.options import Options
from omstore.models.results import Hit
from omstore.process.cache import Cache
from omstore.recall import redaction
from omstore.recall.analyzer import Analyzer
from omstore.recall.hits import RecallFilter, neighbours, passage_of, verified
from omstore.recall.index import Index
from omstore.recall.items import Item
from omstore.recall.matrices import similarities, to_matrix
from omstore.recall.query import Query
from omstore.recall.ranking import Place, Ranked, Ranking
from omstore.recall.redaction import Redaction
from omstore.recall.segment import Document, Postings, Segment, analyze
from omstore.recall.vector_index import VectorIndex
from omstore.records import forks
from omstore.records.search_index import SEGMENT_SIZE
from omstore.records.settings import Settings, settings_in
from omstore.records.streams import Stream
from omstore.text.redaction import Redact, redact_secrets
from omstore.values.names import digest
from omstore.values.times import EPOCH
from omstore.values.vectors import pack_vector

Near = Iterator[tuple[Place, float]]

EMBEDDED_WHILE_WAITING = 2000
"""A search embeds at most this many items itself. Keywords cover the rest."""

_NEAREST = 100
_BYTES_A_CHARACTER = 20  # Of a text, once it is indexed.
_STREAMS: tuple[Stream, ...] = ("messages", "episodes")
logger = logging.getLogger("omstore.recall")


@contextmanager
def or_keywords_alone() -> Iterator[None]:
    try:
        yield
    except (ModelError, UnavailableError) as error:
        logger.warning("Search by meaning is unavailable, so keywords stand in: %s", error)


class Texts:
    """To be ranked. Whoever ranks the same ones often keeps this, and saves reading them all."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(texts)
        self.digest = digest(ascii(self.texts))


class Searcher:
    def __init__(self, vector_index: VectorIndex) -> None:
        self.options = Options._defaults()
        # By whether the built-in rules are on, which a view may change.
        self._redacted = {
            secrets: Cache[str, str](redaction.CACHE_BYTES) for secrets in (False, True)
        }
        self.redaction = Redaction(redact_secrets, self._redacted[True])
        self.index = Index()
        self.vector_index = vector_index
        self._text_segments: Cache[Hashable, Segment] = Cache(32 * 1024 * 1024)
        self._note_vectors: Cache[str, str] = Cache(32 * 1024 * 1024)

    def with_options(self, options: Options, redact: Redact) -> "Searcher":
        """One that shares this one's caches."""
        other = copy.copy(self)
        other.options = options
        other.redaction = Redaction(redact, self._redacted[options.redact_secrets])
        return other

    def catch_up(self, resource: Resource) -> bool:
        """Returns False if the embedder or the vector store is down."""
        is_swept = self.vector_index.sweep(resource)
        analyzer = self.analyzer_of(resource)
        for stream in _STREAMS:
            self.index.catch_up(resource, stream, analyzer)
        with or_keywords_alone():
            if self.vector_index.embedder:
                self.embed_all(resource)
            return is_swept
        return False

    def embed_all(self, resource: Resource) -> None:
        space = self.vector_index.space(resource.tenant)
        for stream in _STREAMS:
            self.vector_index.catch_up(resource, stream, space)

    def erase(self, resource: Resource) -> bool:
        self.index.forget(resource.tenant.name, resource.partition)
        self._text_segments.discard(lambda _: True)
        for cache in (self._note_vectors, *self._redacted.values()):
            cache.discard(lambda _: True)
        return self.vector_index.erase(resource)

    def settings_of(self, resource: Resource) -> Settings:
        return settings_in(resource.begin(), self.options)

    def analyzer_of(self, resource: Resource) -> Analyzer:
        return Analyzer.for_language(self.settings_of(resource).language)

    def recall(
        self,
        asker: Resource,
        text: str,
        recall_filter: RecallFilter,
        limit: int,
        message_range: int,
    ) -> list[Hit]:
        if not limit:
            return []
        return list(islice(self.hits(asker, text, recall_filter, limit, message_range), limit))

    def hits(
        self, asker: Resource, text: str, recall_filter: RecallFilter, page: int, message_range: int
    ) -> Iterator[Hit]:
        """Every hit, best first. The first `page` of them are read together."""
        settings = self.settings_of(asker)
        analyzer = Analyzer.for_language(settings.language)
        query = Query(text, analyzer.language, asker.tenant.now(), settings.zone)
        recall_filter.use_zone(settings.zone)
        if own_key := recall_filter.thread_key or recall_filter.asked_in:
            recall_filter.family = forks.family(asker.begin(), own_key)
        if not (query.concepts or query.period or (self.vector_index.embedder and text.strip())):
            return
        whole_tenant = self.options.scope == "organization"
        owners = {
            each.id: each for each in (all_resources(asker.tenant) if whole_tenant else [asker])
        }
        postings: list[Postings] = []
        for owner in owners.values():
            own_analyzer = analyzer if owner.id == asker.id else self.analyzer_of(owner)
            postings += self.index.postings(
                owner, "messages", query, own_analyzer, recall_filter.labels
            )
        if (last := recall_filter.last_seq) is not None:
            postings = [
                it.through(last) if it.segment.resource_id == asker.id else it for it in postings
            ]
        find = _Places(postings).find
        hidden = set(filter(None, (find(asker.id, seq) for seq in recall_filter.skip)))
        near = self._near(asker, owners.values(), postings, query.text, recall_filter)
        near = (each for each in near if each[0] not in hidden)
        ranked = _fused(Ranking(query, postings, hidden), recall_filter.may_admit, near)
        for hit in verified(owners, ranked, page, recall_filter):
            if recall_filter.admits(hit.message):
                yield Hit._trusted(
                    text=hit.text,
                    score=hit.ranked.score,
                    message=hit.message,
                    neighbours=neighbours(
                        owners[hit.ranked.resource_id], hit.message, message_range
                    ),
                    passage=passage_of(hit, query, analyzer),
                )

    def _near(
        self,
        asker: Resource,
        resources: Iterable[Resource],
        postings: list[Postings],
        text: str,
        recall_filter: RecallFilter,
    ) -> Near:
        """The admitted documents, closest in meaning first."""
        vector_index, admits = self.vector_index, recall_filter.may_admit
        if not (vector_index.embedder and postings and recall_filter.by_meaning):
            return
        places = _Places(postings)
        only_thread = None if recall_filter.family else recall_filter.thread_key

        def of(resource: Resource) -> Near:
            progress = vector_index.catch_up(resource, "messages", space, EMBEDDED_WHILE_WAITING)
            for seq, score in vector_index.nearest(
                resource,
                "messages",
                space,
                progress,
                vector,
                _NEAREST + 20,
                only_thread,
            ):
                place = places.find(resource.id, seq)
                if place and (admits is None or admits(places.document(place))):
                    yield place, score

        with or_keywords_alone():
            space = vector_index.space(asker.tenant)
            if vector := vector_index.embedder.query(text, asker.tenant.name, asker.id):
                yield from heapq.merge(*map(of, resources), key=lambda it: -it[1])

    def episodes_by_keyword(self, resource: Resource, text: str) -> Iterator[tuple[int, float]]:
        settings = self.settings_of(resource)
        analyzer = Analyzer.for_language(settings.language)
        query = Query(text, analyzer.language, resource.tenant.now(), settings.zone)
        ranking = Ranking(query, self.index.postings(resource, "episodes", query, analyzer))
        return ((each.document.seq, each.score) for each in ranking.best_first(None, {}))

    def rank_texts(
        self, resource: Resource, text: str, texts: Texts, *, by_meaning: bool = True
    ) -> Iterator[int]:
        """The places of the texts that match, best first."""
        analyzer = self.analyzer_of(resource)
        query = Query(text, analyzer.language)
        postings = Postings.of(self._segment_of(resource, texts, analyzer), query.terms(analyzer))
        near = self._near_texts(resource, query.text, texts.texts if by_meaning else ())
        return (each.document.seq for each in _fused(Ranking(query, [postings]), None, near))

    def _segment_of(self, resource: Resource, given: Texts, analyzer: Analyzer) -> Segment:
        key, texts = (resource.partition, analyzer, given.digest), given.texts
        if (segment := self._text_segments.get(key)) is None:
            items = (Item(place, str(place), "", EPOCH, text) for place, text in enumerate(texts))
            segment = Segment(resource.id, [], (analyze(item, analyzer) for item in items))
            self._text_segments.put(key, segment, _BYTES_A_CHARACTER * sum(map(len, texts)))
        return segment

    def _near_texts(self, resource: Resource, text: str, texts: Sequence[str]) -> Near:
        if not ((embedder := self.vector_index.embedder) and texts and text.strip()):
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


class _Places:
    """Finds a message among the segments of a search."""

    def __init__(self, postings: Sequence[Postings]) -> None:
        self._segments = [each.segment for each in postings]
        self._numbers = {
            (segment.resource_id, segment.documents[0].seq // SEGMENT_SIZE): number
            for number, segment in enumerate(self._segments)
            if segment.documents
        }

    def find(self, resource_id: str, seq: int) -> Place | None:
        if (number := self._numbers.get((resource_id, seq // SEGMENT_SIZE))) is None:
            return None
        place = self._segments[number].place_of(seq)
        return None if place is None else (number, place)

    def document(self, place: Place) -> Document:
        return self._segments[place[0]].documents[place[1]]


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
