"""Each index's aliases, mappings, chosen settings and documents."""

from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from opensearchpy import OpenSearch, helpers

from tests.formats.databases import new_name, with_path

_ASSIGNED = ("creation_date", "provided_name", "uuid", "version")


def _client(url):
    origin = f"{'http' if 'tls=false' in url else 'https'}://{urlsplit(url).netloc}"
    return closing(OpenSearch(origin, timeout=60))


def dump(url):
    with _client(url) as client:
        client.indices.refresh()
        indexes = client.indices.get(index="*")
        for name, index in indexes.items():
            for setting in _ASSIGNED:
                del index["settings"]["index"][setting]
            index["documents"] = {
                it["_id"]: it["_source"] for it in helpers.scan(client, index=name)
            }
        return indexes


@contextmanager
def loaded(url, contents):
    prefix = f"{new_name()}-"
    with _client(url) as client:
        for name, index in contents.items():
            body = {part: index[part] for part in ("settings", "mappings")}
            body["aliases"] = {prefix + alias: it for alias, it in index["aliases"].items()}
            client.indices.create(index=prefix + name, body=body)
            documents = [{"_id": id, "_source": it} for id, it in index["documents"].items()]
            helpers.bulk(client, documents, index=prefix + name)
        yield with_path(url, f"{prefix}omstore")
        for name in contents:
            client.indices.delete(index=prefix + name)
