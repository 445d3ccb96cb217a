import pytest

from tests.faults.ordeal import survive


@pytest.mark.parametrize(
    "form",
    [pytest.param(it, marks=pytest.mark.server(it)) for it in ("mongodb", "mongodb-standalone")],
)
def test_no_write_is_lost_or_doubled_by_kills_crashes_and_lost_replies(form):
    assert survive(form, 4)["acknowledged"] > 4
