"""Roots and pages as documents of one index. They are read by id, which needs no refresh."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from opensearchpy import OpenSearch

from omstore import ConfigError, NotFoundError, OmstoreError
from omstore.plugin import CasDriver, CasSizes, Finding, StoredRoot
from omstore_opensearch.cluster import Cluster, Json, failure, translate

_MAPPINGS = {"properties": {field: {"type": "keyword"} for field in ("space", "type", "name")}}
_DURABILITY = "index.translog.durability"
_PAGES_A_READ = 32
_NAMES_A_LISTING = 1000


class OpenSearchDriver(CasDriver):
    def __init__(self, url: str, *, client: OpenSearch | None = None) -> None:
        super().__init__(CasSizes())
        self._cluster = Cluster(url, client)
        self._index = self._cluster.name

    def prepare(self) -> None:
        if "error" in self._cluster.request("GET", f"{self._index}/_mapping", ignore=404):
            self._cluster.create(self._index, {_DURABILITY: "request"}, _MAPPINGS)

    def get_root(self, space: str, name: str) -> StoredRoot | None:
        root = self._get(space, [name]).get(name)
        return StoredRoot(root["_source"]["text"], _token(root)) if root else None

    def swap_root(
        self, space: str, name: str, text: str, stamp: str, expected: str | None
    ) -> str | None:
        condition = {"op_type": "create"}
        if expected:
            condition = dict(zip(("if_primary_term", "if_seq_no"), expected.split(), strict=True))
        path = f"{self._index}/_doc/{quote(_id(space, name), safe='')}"
        root = _document(space, "root", name, text)
        reply = self._cluster.request(
            "PUT", path, root, require_alias="true", ignore=409, **condition
        )
        if "error" not in reply:
            return _token(reply)
        if reply["error"]["type"] != "version_conflict_engine_exception":
            raise failure(409, reply["error"])
        return None

    def delete_roots(self, space: str, names: Sequence[str]) -> None:
        self.delete_pages(space, names)

    def list_roots(self, space: str) -> Iterable[str]:
        return self._list(space, "root", "")

    def get_pages(self, space: str, names: Sequence[str]) -> Mapping[str, str]:
        return {name: page["_source"]["text"] for name, page in self._get(space, names).items()}

    def put_pages(self, space: str, pages: Mapping[str, str]) -> None:
        documents = ((_id(space, it), _document(space, "page", it, pages[it])) for it in pages)
        self._cluster.bulk(self._index, documents)

    def delete_pages(self, space: str, names: Sequence[str]) -> None:
        self._cluster.bulk(self._index, ((_id(space, name), None) for name in names))

    def list_pages(self, space: str, prefix: str) -> Iterable[str]:
        return self._list(space, "page", prefix)

    def diagnose(self) -> list[Finding]:
        path, flags = f"{self._index}/_settings", ("flat_settings", "include_defaults")
        (index,) = self._cluster.request("GET", path, **dict.fromkeys(flags, "true")).values()
        mode = {**index["defaults"], **index["settings"]}[_DURABILITY].lower()
        remedy = "" if mode == "request" else ", so a crash loses writes. Set it to request."
        return [Finding("durability", not remedy, f"{_DURABILITY}={mode}{remedy}")]

    def translate(self, error: Exception) -> OmstoreError | None:
        meaning = translate(error)
        if isinstance(meaning, NotFoundError):
            return ConfigError(f"{meaning} Restore it, or open the store again to start afresh.")
        return meaning

    def close(self) -> None:
        self._cluster.close()

    def _get(self, space: str, names: Sequence[str]) -> dict[str, Json]:
        found = {}
        for start in range(0, len(names), _PAGES_A_READ):
            ids = [_id(space, name) for name in names[start : start + _PAGES_A_READ]]
            # A replica may lack a write that the primary has already shown.
            path = f"{self._index}/_mget"
            for it in self._cluster.request("POST", path, {"ids": ids}, preference="_primary")[
                "docs"
            ]:
                if "error" in it:  # A shard that does not answer must not pass for an empty one.
                    raise failure(403 if "security" in it["error"]["type"] else 503, it["error"])
                if it["found"]:
                    found[it["_source"]["name"]] = it
        return found

    def _list(self, space: str, type: str, prefix: str) -> Iterator[str]:
        self._cluster.refresh(self._index)
        terms = [{"term": {"space": space}}, {"term": {"type": type}}, {"prefix": {"name": prefix}}]
        body: dict[str, Any] = {
            "query": {"bool": {"filter": terms}},
            "sort": ["name"],
            "size": _NAMES_A_LISTING,
            "_source": False,
        }
        while True:
            hits = self._cluster.search(self._index, body)
            yield from (hit["sort"][0] for hit in hits)
            if len(hits) < _NAMES_A_LISTING:
                return
            body["search_after"] = hits[-1]["sort"]


def _id(space: str, name: str) -> str:
    return f"{space}:{name}"


def _document(space: str, type: str, name: str, text: str) -> Json:
    return {"space": space, "type": type, "name": name, "text": text}


def _token(reply: Json) -> str:
    return f"{reply['_primary_term']} {reply['_seq_no']}"
