"""The layout for a server without transactions: core's tree of pages under one root document."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import DuplicateKeyError

from omstore.plugin import CasDriver, CasSizes, StoredRoot
from omstore_mongodb.connection import Document, durably, under

_IDS_AT_ONCE = 10_000


class PageDriver(CasDriver):
    def __init__(self, database: Database[Document]) -> None:
        super().__init__(CasSizes(root=16_000, chunk=4_000_000))
        self._roots = database["omstore_roots"]
        self._pages = database["omstore_pages"]

    def prepare(self) -> None:
        """The first write creates each collection."""

    def get_root(self, space: str, name: str) -> StoredRoot | None:
        found = self._roots.find_one({"_id": f"{space}/{name}"})
        return StoredRoot(found["text"], found["stamp"]) if found else None

    def swap_root(
        self, space: str, name: str, text: str, stamp: str, expected: str | None
    ) -> str | None:
        place, root = {"_id": f"{space}/{name}"}, {"stamp": stamp, "text": text}
        roots = durably(self._roots)
        if expected is not None:
            swapped = roots.replace_one({**place, "stamp": expected}, root).matched_count
            return stamp if swapped else None
        try:
            roots.insert_one({**place, **root})
        except DuplicateKeyError:
            return None
        return stamp

    def delete_roots(self, space: str, names: Sequence[str]) -> None:
        for some in _filters(space, names):
            durably(self._roots).delete_many(some)

    def list_roots(self, space: str) -> Iterable[str]:
        return _names(self._roots, space, "")

    def get_pages(self, space: str, names: Sequence[str]) -> Mapping[str, str]:
        return {
            page["_id"].removeprefix(f"{space}/"): page["text"]
            for some in _filters(space, names)
            for page in self._pages.find(some, batch_size=_IDS_AT_ONCE + 1)
        }

    def put_pages(self, space: str, pages: Mapping[str, str]) -> None:
        documents = ({"_id": f"{space}/{name}", "text": text} for name, text in pages.items())
        durably(self._pages).insert_many(documents)

    def delete_pages(self, space: str, names: Sequence[str]) -> None:
        for some in _filters(space, names):
            durably(self._pages).delete_many(some)

    def list_pages(self, space: str, prefix: str) -> Iterable[str]:
        return _names(self._pages, space, prefix)

    def close(self) -> None:
        """The client is not this driver's."""


def _filters(space: str, names: Sequence[str]) -> Iterator[Document]:
    for at in range(0, len(names), _IDS_AT_ONCE):
        yield {"_id": {"$in": [f"{space}/{name}" for name in names[at : at + _IDS_AT_ONCE]]}}


def _names(collection: Collection[Document], space: str, prefix: str) -> list[str]:
    found = collection.find(under(f"{space}/{prefix}"), {"_id": 1})
    return [each["_id"].removeprefix(f"{space}/") for each in found]
