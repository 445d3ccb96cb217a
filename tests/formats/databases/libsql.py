from contextlib import contextmanager

import libsql

from tests.formats.databases import sqlite


def dump(url):
    return sqlite.dump(url.removeprefix("libsql:///"), libsql.connect)


@contextmanager
def loaded(url, contents):
    with sqlite.loaded(url, contents, libsql.connect) as path:
        yield f"libsql:///{path}"
