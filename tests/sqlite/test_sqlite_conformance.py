import pytest

from tests.support.suite import RecordStoreSuite


@pytest.mark.server("sqlite")
class TestSqlite(RecordStoreSuite):
    pass
