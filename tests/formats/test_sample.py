import sqlite3
from contextlib import closing

from omstore.plugin import Kind
from tests.formats import sample


def test_the_sample_has_rows_of_every_kind_that_core_writes(tmp_path):
    answers = sample.write(path := tmp_path / "memory.db")
    assert all(answers[sample.MAIN].values())
    with closing(sqlite3.connect(path)) as database:
        empty = {kind for kind in Kind if not database.execute(f"SELECT 1 FROM {kind}").fetchall()}
    assert empty == {Kind.STAGING}
