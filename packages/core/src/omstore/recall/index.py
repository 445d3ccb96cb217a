"""Reads a resource's search index, and brings it up to date from the sequence."""

import logging
from collections import Counter
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from omstore.drivers.interface import Address, Partition
from omstore.drivers.kinds import Kind
from omstore.errors import ConfigError, UnavailableError
from omstore.recall.segment import Bucket, Postings, Segment, analyze, bucket_of, pack, unpack
from omstore.recall.streams import first_item, items_between
from omstore.storage import messages, segments
from omstore.storage.life import DELETIONS, LIFE, ResourceTransaction
from omstore.storage.resource import Resource
from omstore.storage.segments import BUCKETS, SEGMENT_SIZE, Stream
from omstore.storage.transaction import TornRead, under
from omstore.values.cache import Cache
from omstore.values.names import new_id

CACHE_BYTES = 256 * 1024 * 1024

_LONGEST_TAIL = 128
_BYTES_A_DOCUMENT = 320
_BYTES_A_POSTING = 40
_BYTES_A_TERM = 160
log = logging.getLogger("omstore.recall")


class _Extent(NamedTuple):
    """What is stored of a segment, and what there is to index."""

    stream: Stream
    number: int
    build: str | None
    """The id of the stored rows, which is new each time they are written."""
    through: int
    last: int
    edition: tuple[str | None, ...]
    """Changes when any message is deleted or amended."""

    @property
    def is_behind(self) -> bool:
        full = self.last == (self.number + 1) * SEGMENT_SIZE - 1
        return self.last - self.through >= (1 if full else _LONGEST_TAIL)


class Index:
    def __init__(self) -> None:
        self._cache: Cache[tuple[Any, ...], Any] = Cache(CACHE_BYTES)
        # Segments too short to be stored are quick to rebuild, and every small resource has one.
        self._unstored: Cache[tuple[Any, ...], Any] = Cache(CACHE_BYTES // 8)

    def postings(
        self, resource: Resource, stream: Stream, terms: Collection[str]
    ) -> list[Postings]:
        """Covers every message that was acknowledged before the call."""

        def read(tx: ResourceTransaction) -> list[Postings]:
            extents = _extents(tx, stream)
            wanted = {bucket_of(term) for term in terms}
            self._prefetch(tx, extents, wanted)
            found = []
            for extent in extents:
                segment = self._segment(resource, tx, extent)
                buckets = {number: self._bucket(tx, extent, number) for number in wanted}
                occurrences = {
                    term: Counter(
                        buckets[bucket_of(term)].get(term, []) + segment.tail.get(term, [])
                    )
                    for term in terms
                }
                found.append(Postings(segment, occurrences))
                if extent.is_behind:
                    self._store(resource, tx, extent, segment)
            return found

        return resource.read(read)

    def catch_up(self, resource: Resource, stream: Stream) -> None:
        def store(tx: ResourceTransaction) -> None:
            for extent in _extents(tx, stream):
                if extent.is_behind:
                    self._store(resource, tx, extent, self._segment(resource, tx, extent))

        resource.read(store)

    def forget(self, tenant: str, partition: Partition | None = None) -> None:
        for cache in (self._cache, self._unstored):
            cache.discard(lambda key: key[0].tenant == tenant and partition in (None, key[0]))

    def _prefetch(self, tx: ResourceTransaction, extents: list[_Extent], wanted: set[int]) -> None:
        rows = [
            (extent.build, address)
            for extent in extents
            for address in (
                segments.documents_at(extent.stream, extent.number),
                *(segments.bucket_at(extent.stream, extent.number, bucket) for bucket in wanted),
            )
        ]
        cached = self._cache.get
        tx.fetch(*(at for build, at in rows if build and cached((tx.partition, build, at)) is None))

    def _row(self, tx: ResourceTransaction, extent: _Extent, address: Address) -> Any:
        key = tx.partition, extent.build, address
        if (value := self._cache.get(key)) is None:
            body = tx.peek(address)
            if body is None or body["build"] != extent.build:
                raise TornRead
            if "terms" in body:
                self._cache.put(key, value := body["terms"], _weight(value))
            else:
                self._cache.put(key, value := unpack(body), _BYTES_A_DOCUMENT * (len(value) + 1))
        return value

    def _bucket(self, tx: ResourceTransaction, extent: _Extent, number: int) -> Bucket:
        return (
            self._row(tx, extent, segments.bucket_at(extent.stream, extent.number, number))
            if extent.build
            else {}
        )

    def _segment(self, resource: Resource, tx: ResourceTransaction, extent: _Extent) -> Segment:
        has_tail = extent.last > extent.through
        key = tx.partition, extent.stream, extent.number, extent.build, has_tail and extent.edition
        cache = self._cache if extent.build else self._unstored
        last, tail, segment = cache.get(key) or (extent.through, [], None)
        stored = (
            self._row(tx, extent, segments.documents_at(extent.stream, extent.number))
            if extent.build
            else []
        )
        if segment is None or last < extent.last:
            fresh = items_between(tx, extent.stream, last, extent.last) if has_tail else ()
            tail = tail + list(map(analyze, fresh))
            segment = Segment(resource.id, stored, tail)
            weight = _BYTES_A_DOCUMENT * (len(segment.documents) + 1) + 3 * _weight(segment.tail)
            if not extent.is_behind:  # Otherwise it is about to be stored, under another key.
                cache.put(key, (extent.last, tail, segment), weight)
        return segment

    def _store(
        self, resource: Resource, tx: ResourceTransaction, extent: _Extent, segment: Segment
    ) -> None:
        self._prefetch(tx, [extent], set(range(BUCKETS)))
        buckets = [dict(self._bucket(tx, extent, number)) for number in range(BUCKETS)]
        for term, places in segment.tail.items():
            bucket = buckets[bucket_of(term)]
            bucket[term] = bucket.get(term, []) + places
        try:
            resource.write(partial(_write, extent, segment, buckets), repeatable=True)
        except (UnavailableError, ConfigError) as error:
            log.warning("The search index stays behind: %s", error)


def _edition(tx: ResourceTransaction) -> tuple[str | None, ...]:
    return tx.revision(LIFE), tx.revision(DELETIONS)


def _extents(tx: ResourceTransaction, stream: Stream) -> list[_Extent]:
    everything = under(Kind.SEGMENTS, stream)
    first, oldest = tx.fetch(segments.counter_at(stream), DELETIONS, everything, first_item(stream))
    manifests = {messages.seq_in(key): body for key, body in tx.scan(everything, first)}
    if (counter := tx.peek(segments.counter_at(stream))) is None or not oldest:
        return []
    extents = []
    for number in range(int(oldest[0][0]) // SEGMENT_SIZE, counter["seq"] // SEGMENT_SIZE + 1):
        start, stop = number * SEGMENT_SIZE, (number + 1) * SEGMENT_SIZE
        manifest = manifests.get(number, {"build": None, "through": start - 1})
        last = min(counter["seq"], stop - 1)
        extents.append(
            _Extent(stream, number, manifest["build"], manifest["through"], last, _edition(tx))
        )
    return extents


def _write(
    extent: _Extent, segment: Segment, buckets: list[Bucket], tx: ResourceTransaction
) -> None:
    manifest_at = segments.manifest_at(extent.stream, extent.number)
    tx.fetch(DELETIONS, manifest_at)
    tx.rule_out_deletions()
    if _edition(tx) != extent.edition or (tx.get(manifest_at) or {}).get("build") != extent.build:
        return
    build = new_id()
    tx.put(manifest_at, {"build": build, "through": extent.last})
    tx.put(
        segments.documents_at(extent.stream, extent.number),
        {"build": build, **pack(segment.documents)},
    )
    for number, bucket in enumerate(buckets):
        tx.put(
            segments.bucket_at(extent.stream, extent.number, number),
            {"build": build, "terms": bucket},
        )


def _weight(bucket: Bucket) -> int:
    return _BYTES_A_TERM * (len(bucket) + 1) + _BYTES_A_POSTING * sum(map(len, bucket.values()))
