import threading

import pytest

from omstore import UnavailableError
from omstore.workers import worker as worker_module
from tests.support import fleet
from tests.support.scripted import eventually


@pytest.fixture
def memory(open_memory, driver):
    return open_memory(driver, model=fleet.model, **fleet.OPTIONS)


def test_a_small_tenant_does_not_wait_for_a_busy_one(open_memory):
    tenants = []
    memory = open_memory(
        model=fleet.model, on_model_call=lambda call: tenants.append(call.tenant), **fleet.OPTIONS
    )
    for number in range(20):
        fleet.say(memory, f"busy {number}", "fact1")
    fleet.say(memory.tenant("small"), "ada", "fact2")
    assert memory._worker(all_tenants=True, concurrency=1, once=True).run()
    assert tenants.index("small") <= 1 and len(tenants) == 21


def test_an_outage_of_the_store_is_waited_out(memory, driver, monkeypatch, caplog):
    def down(*_):
        raise UnavailableError("The store is down.")

    monkeypatch.setattr(worker_module, "POLL_SECONDS", 0.01)
    monkeypatch.setattr("omstore.process.backoff.Backoff.wait", lambda *_: False)
    fleet.say(memory, "ada", "fact1")
    worker = memory._worker(all_tenants=True, concurrency=2, once=False)
    thread = threading.Thread(target=worker.run, daemon=True)
    with monkeypatch.context() as outage:
        outage.setattr(driver, "read", down)
        thread.start()
        eventually(lambda: "The store is down." in caplog.text)
    eventually(lambda: fleet.facts_noted(memory))
    worker.stopping.set()
    thread.join()


def test_what_another_worker_has_done_meanwhile_is_not_visited(memory, monkeypatch):
    for number in range(5):
        fleet.say(memory, f"user {number}", "fact1")
    visits, visit = [], worker_module.Worker._visit

    def visit_while_another_does_all(worker, tenant, job):
        visits.append(job)
        memory.run_pending()
        return visit(worker, tenant, job)

    monkeypatch.setattr(worker_module.Worker, "_visit", visit_while_another_does_all)
    assert memory._worker(all_tenants=False, concurrency=1, once=True).run()
    assert len(visits) == 1 and fleet.facts_noted(memory) == {"fact1": 5}
