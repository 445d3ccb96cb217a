"""Each collection's options, indexes and documents, in Extended JSON."""

from contextlib import contextmanager

from bson import json_util
from pymongo import MongoClient

from tests.formats.databases import new_name, with_path


def _text(value):
    return json_util.dumps(value, json_options=json_util.CANONICAL_JSON_OPTIONS)


def dump(url):
    with MongoClient(url) as client:
        database = client.get_default_database()
        return {
            name: {
                "options": _text(database[name].options()),
                "indexes": [_text(it) for it in database[name].list_indexes()][1:],
                "documents": [_text(it) for it in database[name].find()],
            }
            for name in sorted(database.list_collection_names())
        }


@contextmanager
def loaded(url, contents):
    with MongoClient(url) as client:
        database = client[new_name()]
        for name, collection in contents.items():
            database.create_collection(name, **json_util.loads(collection["options"]))
            for index in collection["indexes"]:
                database.command("createIndexes", name, indexes=[json_util.loads(index)])
            if documents := collection["documents"]:
                database[name].insert_many(map(json_util.loads, documents))
        yield with_path(url, database.name)
        client.drop_database(database)
