"""A deletion takes all that belongs to its messages, and nothing else."""

from datetime import UTC, datetime

import pytest

from omstore import AccessDeniedError
from omstore.plugin import Kind
from tests.support.scripted import FactModel, add_facts, eventually, facts, reachable, record

HELLO = {"role": "user", "content": "hello"}
NEW_YEAR = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def model():
    return FactModel()


@pytest.fixture
def memory(open_memory, driver, model):
    return open_memory(driver, model=model, observe_at_tokens=100)


@pytest.fixture
def buffered(open_memory, memory, model):
    """fact0 and fact1 are in the active notes. The others are buffered, two to a batch."""
    messages = add_facts(memory, [0, 1])
    memory.observe("ada", force=True)
    with open_memory(memory.store, model=model, observe_at_tokens=100, background=True) as worker:
        for numbers in ([2, 3], [4, 5], [6, 7]):
            messages += add_facts(worker, numbers)
            eventually(lambda n=numbers[1]: f"fact{n}" in record(memory).buffered_observations)
    assert facts(record(memory).buffered_observations) == [f"fact{n}" for n in range(2, 8)]
    return messages


def test_a_thread_takes_all_its_rows_with_it(memory, chat, driver):
    message = chat.add("user", "hello")
    memory.working.set("ada", "factzebra", thread_id="t")
    memory.store.initialize_observational_memory("ada")
    memory.store.add_pending_message_tokens("ada", "t", 5)
    memory.store.mark_messages_as_buffering([message.id], thread_id="t")
    kinds = Kind.WORKING, Kind.PENDING_TOKENS, Kind.BUFFERING, Kind.MESSAGE_IDS, Kind.THREAD_OWNERS
    assert all(map(driver.rows, kinds))
    memory.store.delete_thread("t")
    assert driver.rows(*kinds) == []


def test_working_memory_goes_even_if_its_thread_has_no_message(memory, chat, driver):
    memory.working.set("ada", "factzebra", thread_id="t")
    chat.delete()
    assert not driver.holds("factzebra")


def test_a_thread_ends_at_its_last_remaining_message(memory, chat):
    first, second, third, _ = add_facts(memory, range(4))
    chat.rewind(third)
    chat.pop()
    memory.store.delete_messages([first.id], thread_id="t")
    (added,) = chat.extend([HELLO], expected_seq=second.seq)
    memory.store.delete_messages([second.id, added.id], thread_id="t")
    assert chat.pop() is None
    assert chat.extend([HELLO], expected_seq=0)[0].seq == 6


def test_popping_leaves_the_end_at_the_message_before(memory, chat):
    messages = add_facts(memory, range(3))
    chat.pop()
    assert chat.extend([HELLO], expected_seq=messages[1].seq)


def test_the_rest_of_a_batch_can_be_deleted_later_with_its_notes(open_memory, driver):
    memory = open_memory(driver)  # Without a model, each note cites its own message.
    chat = memory.thread("t", resource_id="ada")
    messages = [chat.add("user", f"I visited {city}.") for city in ("Lyon", "Porto", "Oslo")]
    memory.observe("ada", force=True)
    for message in messages[:2]:
        memory.store.delete_messages([message.id], thread_id="t")
    assert not driver.holds("Porto") and "Oslo" in record(memory).active_observations


def test_popping_needs_a_thread_of_ones_own(memory, chat):
    assert chat.pop() is None
    chat.add("user", "hello")
    with pytest.raises(AccessDeniedError):
        memory.thread("t", resource_id="bob").pop()


def test_only_the_batch_of_a_deleted_message_is_observed_again(memory, model):
    messages = []
    for thread, numbers in (("t", [0]), ("t", [1, 2]), ("other", [3])):
        messages += add_facts(memory, numbers, thread)
        memory.observe("ada", force=True)
    model.requests.clear()
    memory.store.delete_messages([messages[1].id], thread_id="t")
    assert facts(record(memory).active_observations) == ["fact0", "fact3"]
    memory.observe("ada")
    assert model.seen() == ["fact2"]
    memory.store.delete_thread("t")
    assert facts(record(memory).active_observations) == ["fact3"]


@pytest.mark.parametrize(("deleted", "kept"), [(2, []), (4, ["fact2", "fact3"])])
def test_buffered_notes_go_from_the_first_that_saw_the_message(
    memory, driver, buffered, deleted, kept
):
    memory.store.delete_messages([buffered[deleted].id], thread_id="t")
    assert facts(record(memory).buffered_observations) == kept
    assert not driver.holds(f"fact{deleted}") and not driver.holds("fact7", Kind.NOTES)
    memory.observe("ada", force=True)
    left = [f"fact{n}" for n in range(8) if n != deleted]
    assert sorted(facts(record(memory).active_observations)) == left


@pytest.mark.parametrize("deleted", [0, 1, 5, 8])
def test_no_generation_keeps_a_deleted_message(open_memory, driver, deleted):
    memory, messages = open_memory(driver, model=FactModel(), reflect_at_tokens=30), []
    for number in range(9):
        messages += add_facts(memory, [number])
        memory.observe("ada", force=True)
    assert record(memory).generation >= 2
    memory.store.delete_messages([messages[deleted].id], thread_id="t")
    assert not driver.holds(f"fact{deleted}")
    assert reachable(memory) == [f"fact{n}" for n in range(9) if n != deleted]


def test_pruning_keeps_what_is_exactly_as_old_as_the_limit(memory, chat):
    chat.add("user", "older", created_at=datetime(2019, 1, 1, tzinfo=UTC))
    chat.add("user", "kept", created_at=NEW_YEAR)
    memory.prune(before=NEW_YEAR)
    assert [each.text for each in chat.messages()] == ["kept"]
