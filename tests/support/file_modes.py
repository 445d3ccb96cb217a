"""Checks that what omstore creates on disk is closed to the machine's other accounts."""

import os
from contextlib import contextmanager

from omstore import Memory, open_vector_store


@contextmanager
def usual_umask():
    before = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(before)


def mode_of(path):
    return path.stat().st_mode & 0o777


def check_private_database(scheme, folder):
    def modes_while_open(name):
        with usual_umask(), Memory(f"{scheme}:///{folder / name}") as memory:
            memory.thread("t", resource_id="ada").add("user", "I live in Lyon.")
            return [mode_of(folder / f"m.db{suffix}") for suffix in ("", "-wal", "-shm")]

    (folder / "link.db").symlink_to(folder / "m.db")
    assert modes_while_open("link.db") == [0o600] * 3
    (folder / "m.db").chmod(0o660)
    assert modes_while_open("m.db")[0] == 0o660


def check_private_folder(scheme, parent):
    (parent / "shared").mkdir()
    (parent / "shared").chmod(0o750)
    for name, mode in (("new", 0o700), ("shared", 0o750)):
        with usual_umask(), open_vector_store(f"{scheme}:///{parent / name}") as store:
            store.create_namespace("n", 2)
        assert mode_of(parent / name) == mode
