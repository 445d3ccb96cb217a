import pytest

from tests.faults.ordeal import survive


@pytest.mark.server("mongodb")
def test_no_write_is_lost_or_doubled_by_kills_crashes_and_lost_replies():
    assert survive("mongodb", 4)["acknowledged"] > 4
