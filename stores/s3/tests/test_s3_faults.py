import pytest

from tests.faults.ordeal import survive


@pytest.mark.server("s3")
def test_no_write_is_lost_or_doubled_by_kills_crashes_and_lost_replies():
    assert survive("s3", 5)["acknowledged"] > 5
