"""Raw contents, out of and into each database. Nothing here may use omstore's drivers.

`dump(url)` gives all that a new server holds, as JSON. `loaded(url, contents)` is a context
manager that puts it on the row's server, or on one of its own, and gives the URL that opens it.
"""

import os
from urllib.parse import urlsplit


def new_name():
    return f"formats_{os.urandom(6).hex()}"


def with_path(url, path):
    return urlsplit(url)._replace(path=f"/{path}").geturl()
