"""Things that happened to a resource, found by id, by time or by likeness."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from omstore.drivers.interface import Address, Span
from omstore.drivers.kinds import Kind
from omstore.errors import InvalidInputError
from omstore.models.memories import Episode
from omstore.recall.search import EMBEDDED_WHILE_WAITING, Searcher, or_keywords_alone
from omstore.recall.semantics import vector_row
from omstore.recall.streams import episode_at, text_of_content
from omstore.storage.life import ResourceTransaction
from omstore.storage.resource import Resource
from omstore.storage.segments import counter_at, vector_at
from omstore.storage.tenant import Tenant
from omstore.storage.transaction import PAGE, numbered
from omstore.values.checks import check_count, check_id, check_number, check_type
from omstore.values.codec import Json, check_object, check_value, copy_json
from omstore.values.directions import check_vector, pack_vector
from omstore.values.names import new_id
from omstore.values.times import check_time, stamp
from omstore.values.words import terms, words

COUNTER = counter_at("episodes")
ROUNDING = 1e-6
"""What float32 may take off the similarity of a vector to itself."""


def time_entry(timestamp: str, seq: int) -> Address:
    return Kind.LOOKUPS, f"episodes/{timestamp}/{numbered(seq)}"


class Episodes:
    def __init__(self, tenant: Tenant, searcher: Searcher) -> None:
        self._tenant, self._searcher, self._semantics = tenant, searcher, searcher.semantics

    def save(
        self,
        resource_id: str,
        content: Any,
        *,
        type: str = "event",
        outcome: str | None = None,
        timestamp: datetime | None = None,
        metadata: Mapping[str, Any] | None = None,
        embedding: Sequence[float] | None = None,
    ) -> Episode:
        """Store text or a JSON value. If the embedder is down, it is embedded later."""
        resource = Resource(self._tenant, resource_id)
        body = self._checked(resource, content, type, outcome, timestamp, metadata)
        vector = None if embedding is None else check_vector(embedding, "embedding")
        return self._store(
            resource, body, vector or self._embed(resource, text_of_content(content))
        )

    def _checked(
        self, resource: Resource, content: Any, type: Any, outcome: Any, at: Any, metadata: Any
    ) -> Json:
        if content is None or not text_of_content(check_value(content, "content")).strip():
            raise InvalidInputError("content must not be empty.")
        check_value(outcome, "outcome")
        return {
            "resource_id": resource.id,
            "content": content,
            "type": check_id(type, "type"),
            "outcome": None if outcome is None else check_type(outcome, str, "outcome"),
            "timestamp": stamp(self._tenant.now() if at is None else check_time(at, "timestamp")),
            "metadata": check_value(check_object(metadata, "metadata"), "metadata"),
        }

    def _store(self, resource: Resource, body: Json, vector: list[float] | None) -> Episode:
        space = self._semantics.space(self._tenant, len(vector)) if vector else None

        def write(tx: ResourceTransaction) -> Episode:
            seq = (tx.get(COUNTER) or {"seq": 0})["seq"] + 1
            resource.enlist(tx)
            stored = {"id": f"{seq}-{new_id()[:12]}", **body}
            tx.put(COUNTER, {"seq": seq})
            tx.put(episode_at(seq), stored)
            tx.put(time_entry(body["timestamp"], seq), seq)
            if space and vector:
                tx.put(vector_at("episodes", seq), vector_row(space.id, pack_vector(vector)))
            return _to_episode(copy_json(stored))

        episode = resource.write(write)
        if space and self._semantics.external:
            with or_keywords_alone():
                self._semantics.catch_up(resource, "episodes", space, 1)
        return episode

    def get(self, resource_id: str, id: str) -> Episode | None:
        resource, seq = Resource(self._tenant, resource_id), check_id(id, "id").partition("-")[0]
        found = _load(resource, [(int(seq), None)] if seq.isascii() and seq.isdigit() else [])
        return next((episode for episode in found if episode.id == id), None)

    def query_by_time(
        self, resource_id: str, start: datetime, end: datetime, *, limit: int | None = None
    ) -> list[Episode]:
        """Those from `start` on and before `end`, oldest first."""
        resource = Resource(self._tenant, resource_id)
        first = time_entry(stamp(check_time(start, "start")), 0)[1]
        stop = time_entry(stamp(check_time(end, "end")), 0)[1]
        count = None if limit is None else check_count(limit, "limit")
        entries = resource.begin().scan(Span(Kind.LOOKUPS, first, stop, min(count or PAGE, PAGE)))
        return _load(resource, ((seq, None) for _, seq in islice(entries, count)))

    def find_similar(
        self, resource_id: str, query: str | Sequence[float], limit: int = 5
    ) -> list[Episode]:
        """Best first: by meaning, or by keyword if `query` is text and there is no embedder."""
        resource, count = Resource(self._tenant, resource_id), check_count(limit, "limit")
        scores = self._by_meaning(resource, query, count)
        if scores is None:
            scores = list(islice(self._searcher.episodes_by_keyword(resource, str(query)), count))
        return _load(resource, scores)

    def is_novel(
        self, resource_id: str, text_or_embedding: str | Sequence[float], *, threshold: float = 0.85
    ) -> bool:
        """Whether no episode is as similar as `threshold`. Without vectors, words are compared."""
        least = check_number(threshold, "threshold", -1, 1)
        resource = Resource(self._tenant, resource_id)
        return self._likeness(resource, text_or_embedding) < least - ROUNDING

    def _likeness(self, resource: Resource, query: str | Sequence[float]) -> float:
        """The similarity of the closest episode, or minus infinity."""
        if (scores := self._by_meaning(resource, query, 1)) is not None:
            return max((each.score or 0 for each in _load(resource, scores)), default=-math.inf)
        asked = _wording(str(query))
        close = _load(
            resource, islice(self._searcher.episodes_by_keyword(resource, str(query)), 10)
        )
        if not terms(str(query)):  # The index holds no stop words, so look at the latest.
            (latest,) = resource.begin().fetch(Span(Kind.EPISODES, limit=PAGE, reverse=True))
            close = [_to_episode(body) for _, body in latest]
        others = (_wording(text_of_content(episode.content)) for episode in close)
        shares = (len(asked & other) / math.sqrt(len(asked) * len(other)) for other in others)
        return max(shares, default=-math.inf)

    def _embed(self, resource: Resource, text: str) -> list[float] | None:
        if (embedder := self._semantics.embedder) and text.strip():
            with or_keywords_alone():
                return embedder.query(text, self._tenant.name, resource.id)
        return None

    def _by_meaning(
        self, resource: Resource, query: str | Sequence[float], count: int
    ) -> list[tuple[int, float]] | None:
        """None if keywords must stand in."""

        def search(vector: list[float]) -> list[tuple[int, float]]:
            semantics = self._semantics
            space = semantics.space(self._tenant, len(vector))
            progress = semantics.catch_up(resource, "episodes", space, EMBEDDED_WHILE_WAITING)
            nearest = semantics.nearest(
                resource, "episodes", space, progress, vector, max(count, 1)
            )
            return list(islice(nearest, count))

        if not isinstance(query, str):
            return search(check_vector(query, "The query's embedding"))
        if vector := self._embed(resource, query):
            with or_keywords_alone():
                return search(vector)
        return None


def _wording(text: str) -> set[str]:
    return set(words(text)) or {text}


def _load(resource: Resource, scores: Iterable[tuple[int, float | None]]) -> list[Episode]:
    found, pairs = [], iter(scores)
    while page := list(islice(pairs, PAGE)):
        bodies = resource.begin().peek_all([episode_at(seq) for seq, _ in page])
        found += [_to_episode(b, score) for b, (_, score) in zip(bodies, page, strict=True) if b]
    return found


def _to_episode(body: Json, score: float | None = None) -> Episode:
    timestamp = datetime.fromisoformat(body["timestamp"])
    return Episode._trusted(**{**body, "timestamp": timestamp, "score": score})
