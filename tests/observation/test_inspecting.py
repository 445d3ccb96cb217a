from omstore.plugin import Kind
from tests.support.scripted import FactModel, add_facts


def test_prompt_sizes_end_at_todays_counts_and_fall_with_each_reflection(open_memory):
    memory = open_memory(model=FactModel(), observe_at_tokens=100, reflect_at_tokens=300)
    assert memory.notes.prompt_sizes("ada") == []
    add_facts(memory, range(3))
    total = memory.stats("ada").pending_tokens
    sizes = memory.notes.prompt_sizes("ada")
    assert [each.prompt_tokens for each in sizes] == [each.history_tokens for each in sizes]
    assert (len(sizes), sizes[-1].history_tokens) == (3, total)
    for start in range(3, 120, 6):
        before = memory.stats("ada").pending_tokens
        last = add_facts(memory, range(start, start + 6))[-1]
        total += memory.stats("ada").pending_tokens - before
        memory.observe("ada")
        stats, sizes = memory.stats("ada"), memory.notes.prompt_sizes("ada")
        assert sizes[-1].prompt_tokens == stats.observation_tokens + stats.pending_tokens
        assert (sizes[-1].history_tokens, sizes[-1].at) == (total, last.created_at)
    assert len(sizes) == 60
    after_first = next(place for place, each in enumerate(sizes) if each.generation)
    assert sizes[after_first].prompt_tokens < sizes[after_first - 1].prompt_tokens
    memory.thread("t", resource_id="ada").delete()
    assert memory.notes.prompt_sizes("ada") == []


def test_stats_with_a_limit_stop_reading_there(open_memory, driver):
    memory = open_memory(driver)
    memory.thread("private", resource_id="ada").create(remember=False)
    add_facts(memory, range(15), "private")
    for number in range(40):
        memory.thread(str(number), resource_id="ada").extend(
            [{"role": "user", "content": "a"}] * 20
        )
    driver.rows_read.clear()
    stats = memory.stats("ada", limit=10)
    assert (stats.threads, stats.pending_messages, stats.messages) == (10, 10, 815)
    assert driver.rows_read[Kind.THREAD_HEADS] == 10 and driver.rows_read[Kind.TIMELINE] <= 250
    assert memory.stats("ada", limit=801) == memory.stats("ada")


def test_a_thread_tells_where_observation_has_reached(memory, chat):
    observed = chat.add("user", "I live in Lyon.")
    assert chat.observed_through() == 0
    memory.observe("ada", force=True)
    chat.add("user", "I have a cat.")
    assert chat.observed_through() == observed.seq


def test_prompt_sizes_read_only_new_messages_and_notice_a_deletion(open_memory, driver):
    memory = open_memory(driver)
    first, *_ = add_facts(memory, range(300))
    memory.notes.prompt_sizes("ada")
    add_facts(memory, [300])
    driver.rows_read.clear()
    grown = memory.notes.prompt_sizes("ada")[-1].history_tokens
    assert driver.rows_read[Kind.TIMELINE] == 1 and grown == memory.stats("ada").pending_tokens
    memory.thread("t", resource_id="ada").delete_messages([first.id])
    shrunk = memory.notes.prompt_sizes("ada")[-1].history_tokens
    assert grown > shrunk == memory.stats("ada").pending_tokens
