"""Roots and pages as documents of one collection. A root is swapped by an update on its stamp."""

from collections.abc import Iterable, Mapping, Sequence

from astrapy import Database

from omstore import OmstoreError
from omstore.plugin import CasDriver, CasSizes, StoredRoot
from omstore_astra.keyspace import RECORDS, Json, Keyspace, batches, translate

# A document holds 4 million characters and a request 20 million, and escapes may double a text.
_SIZES = CasSizes(chunk=500_000)
_PAGES_A_REQUEST = 16


class AstraDriver(CasDriver):
    patience = 30.0  # Astra limits the rate until it has scaled up.

    def __init__(self, url: str, *, client: Database | None = None) -> None:
        super().__init__(_SIZES)
        self._keyspace = Keyspace(url, client)

    def prepare(self) -> None:
        self._keyspace.prepare()

    def get_root(self, space: str, name: str) -> StoredRoot | None:
        root = self._keyspace.get(_id(space, name))
        return StoredRoot(root["text"], root["stamp"]) if root else None

    def swap_root(
        self, space: str, name: str, text: str, stamp: str, expected: str | None
    ) -> str | None:
        id, fields = _id(space, name), {"text": text, "stamp": stamp}
        if expected is None:
            taken = self._keyspace.insert(RECORDS, [{"_id": id, "root_in": space, **fields}])
            return None if taken else stamp
        reply = self._keyspace.command(
            RECORDS, "updateOne", filter={"_id": id, "stamp": expected}, update={"$set": fields}
        )
        return stamp if reply["status"]["modifiedCount"] else None

    def delete_roots(self, space: str, names: Sequence[str]) -> None:
        self.delete_pages(space, names)

    def list_roots(self, space: str) -> Iterable[str]:
        return self._names({"root_in": space})

    def get_pages(self, space: str, names: Sequence[str]) -> Mapping[str, str]:
        return {
            _name(page): page["text"]
            for ids in batches([_id(space, name) for name in names], _PAGES_A_REQUEST)
            for page in self._keyspace.find(RECORDS, filter={"_id": {"$in": ids}})
        }

    def put_pages(self, space: str, pages: Mapping[str, str]) -> None:
        documents = [
            {"_id": _id(space, it), "page_in": space, "partition": _partition(it), "text": text}
            for it, text in pages.items()
        ]
        for batch in batches(documents, _PAGES_A_REQUEST):
            self._keyspace.insert(RECORDS, batch)

    def delete_pages(self, space: str, names: Sequence[str]) -> None:
        self._keyspace.delete_ids(RECORDS, [_id(space, name) for name in names])

    def list_pages(self, space: str, prefix: str) -> Iterable[str]:
        within = {"partition": _partition(prefix)} if prefix else {}
        return self._names({"page_in": space, **within})

    def translate(self, error: Exception) -> OmstoreError | None:
        return translate(error)

    def close(self) -> None:
        self._keyspace.close()

    def _names(self, filter: Json) -> Iterable[str]:
        return map(_name, self._keyspace.find(RECORDS, filter=filter, projection={"_id": True}))


def _id(space: str, name: str) -> str:
    return f"{space}:{name}"


def _name(document: Json) -> str:
    return str(document["_id"].partition(":")[2])


def _partition(page: str) -> str:
    return page.partition("/")[0]
