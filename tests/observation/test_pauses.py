"""Users who say little get notes too, even from a process that lives for two seconds."""

import pytest

from omstore import Memory, Options
from omstore_conformance.target import Clock
from tests.support.scripted import FactModel, eventually

DAY = 86_400


def run_script(path, clock, thread, text, **options):
    model, options = FactModel(), Options(generate_title=False, **options)
    with Memory(path, model=model, clock=clock, options=options) as memory:
        memory.thread(thread, resource_id="ada").add("user", text)
    return model.seen()


@pytest.mark.parametrize(
    ("scope", "threads"), [("resource", "aaa"), ("resource", "abc"), ("thread", "aaa")]
)
def test_a_daily_script_observes_the_day_before(tmp_path, scope, threads):
    clock, seen = Clock(), []
    for day, thread in enumerate(threads):
        for turn in "xy":
            seen.append(run_script(tmp_path / "db", clock, thread, f"fact{day}{turn}", scope=scope))
            clock.advance(60)
        clock.advance(DAY)
    assert seen == [[], [], ["fact0x", "fact0y"], [], ["fact1x", "fact1y"], []]


def test_none_switches_it_off(tmp_path):
    clock = Clock()
    for day in range(3):
        assert run_script(tmp_path / "db", clock, "t", f"fact{day}", observe_after_idle=None) == []
        clock.advance(DAY)


@pytest.mark.parametrize("is_back", [False, True])
def test_a_worker_observes_after_half_an_hour(open_memory, is_back):
    memory = open_memory(model=(model := FactModel()), clock=(clock := Clock()))
    chat = memory.thread("t", resource_id="ada")
    chat.add("user", "fact1")
    clock.advance(1700)
    assert memory.run_pending() and model.seen() == []
    clock.advance(200)
    if is_back:
        chat.add("user", "fact2")
    assert memory.run_pending() and model.seen() == ["fact1"]


def test_a_timer_does_not_bring_a_dropped_tenant_back(open_memory, tmp_path):
    memory = open_memory(tmp_path / "db", background=True, observe_after_idle=0.3)
    memory.tenant("acme").thread("t", resource_id="ada").add("user", "I keep bees.")
    threads = memory._runtime.background.threads
    eventually(lambda: threads._delayed or not threads._threads)
    memory.drop_tenant("acme")
    eventually(lambda: not threads._threads)
    assert memory.tenants() == ["default"]
