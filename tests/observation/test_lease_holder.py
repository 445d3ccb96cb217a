"""When a lease changes hands."""

from types import SimpleNamespace

import pytest

from omstore.db.resource import Resource
from omstore.observation import lease
from omstore.observation.lease import LeaseHolder, LeaseLost
from omstore.records.due.leases import lease_in
from omstore_conformance.target import Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def stopwatch(monkeypatch):
    """The monotonic clock, which a test moves."""
    stopwatch = SimpleNamespace(seconds=1000.0)
    monkeypatch.setattr(lease, "time", SimpleNamespace(monotonic=lambda: stopwatch.seconds))
    return stopwatch


@pytest.fixture
def resource(open_memory, clock):
    memory = open_memory(clock=clock)
    memory.thread("t", resource_id="ada").add("user", "hello")
    return Resource(memory._tenant, "ada")


def test_a_live_lease_is_neither_taken_nor_released_by_a_rival(resource):
    holder, rival = LeaseHolder(resource, 60), LeaseHolder(resource, 60)
    assert holder.acquire() and not rival.acquire()
    rival.release()
    assert not rival.acquire()
    holder.release()
    assert rival.acquire()


def test_a_lease_lapses_unless_it_is_renewed_even_while_the_clock_stands(resource, stopwatch):
    holder, rival = LeaseHolder(resource, 60), LeaseHolder(resource, 60)
    assert holder.acquire()
    for _ in range(3):
        resource.write(holder.fence)
        assert not rival.acquire()
        stopwatch.seconds += 59
        assert not rival.acquire()
    stopwatch.seconds += 2
    assert rival.acquire()
    with pytest.raises(LeaseLost):
        resource.write(holder.fence)


def test_each_takeover_doubles_the_lease_up_to_sixteen_times(resource, clock):
    lengths = []
    for _ in range(6):
        assert LeaseHolder(resource, 10).acquire()
        lengths.append(resource.read(lease_in).seconds)
        clock.advance(lengths[-1])
    assert lengths == [10, 20, 40, 80, 160, 160]
