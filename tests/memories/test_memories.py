import json
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel

from omstore import AccessDeniedError, InvalidInputError, LimitError, NotFoundError
from omstore_conformance.samples import Compass
from omstore_conformance.target import Clock


class Profile(BaseModel):
    name: str
    age: int | None = None


class TestWorkingMemory:
    def test_a_schema_checks_the_patched_value_and_a_model_learns_of_its_mistake(self, open_memory):
        memory = open_memory(working_memory_schema=Profile)
        memory.working.set("ada", Profile(name="Ada"))
        tool = memory.tools("ada")["update_working_memory"]
        assert (
            tool.to_openai()["function"]["parameters"]["properties"]["patch"]["title"] == "Profile"
        )
        assert tool('{"patch": {"age": "old"}}').startswith("Error: Invalid Profile. age")
        assert tool("nonsense").startswith("Error")
        assert json.loads(tool({"patch": {"age": 36}})) == {"name": "Ada", "age": 36}
        with pytest.raises(InvalidInputError):
            memory.working.update("ada", {"name": None})
        assert memory.working.get("ada") == {"name": "Ada", "age": 36}

    def test_markdown_is_patched_by_field_and_shown_in_the_context(self, open_memory):
        memory = open_memory(working_memory_template="# User\n- Name:\n- **City**: ?")
        chat = memory.thread("t", resource_id="ada")
        assert "- Name:" in chat.context().memory_text
        memory.working.update("ada", {"city": r"Lyon \1"})
        assert (
            memory.working.update("ada", {"Pet": "cat"})
            == "# User\n- Name:\n- **City**: Lyon \\1\n- Pet: cat"
        )
        assert "Lyon" in chat.context().memory_text
        assert (
            memory.with_options(working_memory=False)
            .thread("t", resource_id="ada")
            .context()
            .memory_text
            == ""
        )

    def test_a_threads_own_document_is_private_to_it_and_goes_with_it(self, memory, chat):
        chat.add("user", "hi")
        memory.working.set("ada", "draft", thread_id="t", ttl=60)
        assert "draft" in chat.context().memory_text and memory.working.get("ada") is None
        with pytest.raises(AccessDeniedError):
            memory.working.get("bob", thread_id="t")
        chat.delete()
        assert memory.working.get("ada", thread_id="t") is None


def test_a_kv_transaction_that_raises_writes_nothing(memory):
    with pytest.raises(ZeroDivisionError):
        memory.kv.transaction(lambda tx: (tx.set("a", 1), 1 / (tx.get("a") - 1)))
    assert memory.kv.query() == {}


def test_a_kv_transaction_prefetches_its_keys_in_one_read(open_memory, driver, monkeypatch):
    kv, keys, reads, read = open_memory(driver).kv, list("abcde"), [], driver.read
    kv.set("c", 3)
    monkeypatch.setattr(driver, "read", lambda *given: reads.append(given) or read(*given))
    found = kv.transaction(lambda tx: [tx.get(key) for key in keys], prefetch=keys)
    assert (found, len(reads)) == ([None, None, 3, None, None], 1)
    with pytest.raises(LimitError):
        kv.transaction(lambda tx: None, prefetch=[str(number) for number in range(51)])


class TestKnowledge:
    def test_a_query_needs_all_tags_and_all_words(self, open_memory):
        knowledge = open_memory(clock=(clock := Clock())).knowledge
        knowledge.put("orders", {"columns": ["Total_Price"]}, ["db", "prod"])
        clock.advance(1)
        id = knowledge.put("users", "50% done", ["db"])

        def keys(*arguments, **named):
            return [entry.key for entry in knowledge.query(*arguments, **named)]

        assert (keys(["db"]), keys(["db", "prod"]), keys(since=clock.now)) == (
            ["users", "orders"],
            ["orders"],
            ["users"],
        )
        assert (keys(pattern="total_price ORDERS"), keys(pattern="%"), keys(pattern=".*")) == (
            ["orders"],
            ["users"],
            [],
        )
        knowledge.get(id)
        assert (knowledge.get(id).access_count, knowledge.get(id).accessed_at) == (2, clock.now)

    def test_each_type_has_its_rule_of_freshness(self, memory):
        knowledge = memory.knowledge
        schema = knowledge.put("s", 1, type="discovery.schema", fingerprint="v1")
        assert [knowledge.refresh(schema, fingerprint=it) for it in ("v1", "v2")] == [True, False]
        pattern = knowledge.put("p", 1, type="pattern.pipeline")
        for success in [False, *[True] * 9]:
            knowledge.record_outcome(pattern, success)
        assert not knowledge.refresh(pattern)  # Exactly 0.9.
        assert knowledge.record_outcome(pattern, True).use_count == 11 and knowledge.refresh(
            pattern
        )
        knowledge.register_rule("mine", lambda entry, _: entry.value > 1)
        assert [knowledge.refresh(knowledge.put("m", n, type="mine")) for n in (1, 2)] == [
            False,
            True,
        ]

    def test_a_fresh_discovery_is_not_made_again_by_a_teammate(self, memory):
        ann, bo = (memory.knowledge.as_user(name, team="red") for name in ("ann", "bo"))
        assert (
            ann.get_or_compute("k", lambda: "first", fingerprint="v1", visibility="team") == "first"
        )
        assert bo.get_or_compute("k", lambda: "second", fingerprint="v1") == "first"
        assert bo.get_or_compute("k", lambda: "third", fingerprint="v2") == "third"
        assert ann.get_or_compute("k", lambda: "fourth", fingerprint="v2") == "fourth"

    def test_sync_passes_on_shared_entries_both_ways_and_never_private_ones(self, open_memory):
        clock = Clock()
        laptop, phone, bos, office = (open_memory(clock=clock) for _ in range(4))
        ann, ann_too = (each.knowledge.as_user("ann") for each in (laptop, phone))
        bo = bos.knowledge.as_user("bo")

        def after_sync():
            clock.advance(1)
            for caller in (ann, ann_too, ann, bo):
                caller.sync(office)
            return [{it.key: it.value for it in caller.query()} for caller in (ann, ann_too, bo)]

        ann.put("diary", "secret")
        kept, hidden, gone = (ann.put(key, 1, visibility="organization") for key in "abc")
        assert after_sync()[2] == {"a": 1, "b": 1, "c": 1}
        ann.put("a", "earlier", visibility="organization")
        clock.advance(1)
        ann_too.put("a", "later", visibility="organization")
        ann.share(hidden, "private")
        ann_too.forget(gone)
        assert after_sync() == [
            {"a": "later", "b": 1, "diary": "secret"},
            {"a": "later"},
            {"a": "later"},
        ]
        assert dict(ann.sync(office)) == {"pushed": 0, "pulled": 0}
        assert "secret" not in json.dumps(list(office.export()))
        laptop.erase("ann")
        after_sync()
        assert bo.get(kept) is None


def test_episodes_are_found_by_id_time_and_keyword_without_an_embedder(memory):
    episodes, day = memory.episodes, datetime(2024, 1, 1, tzinfo=UTC)
    late = episodes.save(
        "ada", "The deploy failed twice", outcome="failure", timestamp=day + timedelta(1)
    )
    early = episodes.save("ada", {"event": "lunch"}, timestamp=day)
    assert [episodes.get(owner, late.id) for owner in ("ada", "bob")] == [late, None]
    assert episodes.query_by_time("ada", day, day + timedelta(2)) == [early, late]
    assert episodes.query_by_time("ada", day, late.timestamp) == [early]
    assert [each.id for each in episodes.find_similar("ada", "failing deploys")] == [late.id]
    assert [
        episodes.is_novel("ada", text) for text in ("the deploy failed twice!", "deploy ok")
    ] == [False, True]


def test_novelty_follows_the_threshold(memory):
    memory.episodes.save("ada", "a", embedding=[1, 0])
    assert [memory.episodes.is_novel("ada", [4, 3], threshold=it) for it in (0.8, 0.81)] == [
        False,
        True,
    ]
    assert memory.episodes.is_novel("bob", [1, 0])


def test_heuristics_are_evaluated_and_ordered_by_confidence(memory):
    heuristics = memory.heuristics
    retry = heuristics.save("retry", {"status": 503, "tries": {"$lt": 3}}, "retry", 0.5)
    heuristics.save(
        "page", {"$or": [{"status": {"$gte": 500}}, {"vip": True}]}, {"page": "ops"}, 0.54
    )

    def matched(**context):
        return [each.name for each in heuristics.match(context)]

    assert (matched(status=503.0, tries=1), matched(status=503, tries=3), matched(vip=1)) == (
        ["page", "retry"],
        ["page"],
        [],
    )
    assert heuristics.feedback(retry.id, True).confidence == 0.55
    assert matched(status=503, tries=1) == ["retry", "page"]
    assert [each.name for each in heuristics.query(min_confidence=0.55)] == ["retry"]
    heuristics.update(retry.id, condition={"status": 429})
    assert (
        matched(status=429) == ["retry"]
        and heuristics.delete(retry.id)
        and matched(status=429) == []
    )
    with pytest.raises(NotFoundError):
        heuristics.update(retry.id, confidence=1)
    with pytest.raises(InvalidInputError):
        heuristics.save("bad", {"a": {"$regex": "x"}}, "x", 0.5)


class TestFastPath:
    def test_it_evicts_the_oldest_and_falls_through_for_them(self, open_memory):
        memory = open_memory(embedder=Compass())
        memory.heuristics.save("note", {"type": "trip"}, "write it down", 1)
        path = memory.fast_path(capacity=2, max_staleness=3600)
        results = [
            path.process("ada", text, type="trip")
            for text in ("east", "dawn", "north", "up", "east")
        ]
        assert [it.is_novel for it in results] == [True, False, True, True, False]
        assert [it.from_cache for it in results] == [True, True, True, True, False]
        assert (results[0].episode.content, results[0].heuristics[0].action) == (
            "east",
            "write it down",
        )
        assert dict(path.stats()) == {
            "size": 2,
            "capacity": 2,
            "hits": 4,
            "misses": 1,
            "evictions": 1,
        }
        assert path.process("bob", "up", store=False).is_novel
        memory.erase("ada")
        assert path.stats().size == 0 and path.process("ada", "up").is_novel

    @pytest.mark.parametrize(("staleness", "is_novel"), [(0, False), (3600, True)])
    def test_other_writers_show_within_the_staleness(self, memory, staleness, is_novel):
        path = memory.fast_path(max_staleness=staleness)
        path.process("ada", "a", embedding=[1, 0])
        memory.episodes.save("ada", "b", embedding=[0, 1])
        assert path.process("ada", "b", embedding=[0, 1], store=False).is_novel is is_novel

    def test_a_tenant_that_another_process_drops_is_forgotten(self, open_memory, memory):
        path = memory.fast_path(max_staleness=0)
        path.process("ada", "a", embedding=[1, 0])
        open_memory(memory.store).drop_tenant("default")
        assert path.process("ada", "a", embedding=[1, 0]).is_novel

    def test_it_caches_again_after_reindexing(self, open_memory):
        memory = open_memory(embedder=Compass())
        path = memory.fast_path()
        path.process("ada", "east")
        memory.reindex(Compass("new", 4))
        assert path.process("ada", "dawn").from_cache


@pytest.mark.parametrize("text", ["It is on", "?!"])
def test_a_repeat_without_any_search_term_is_not_novel(memory, text):
    memory.episodes.save("ada", text)
    assert not memory.episodes.is_novel("ada", text)


def test_a_value_that_contains_itself_is_refused(memory):
    value = {}
    value["a"] = value["b"] = value
    with pytest.raises(InvalidInputError, match="contains itself"):
        memory.working.set("ada", value)


def test_working_memory_goes_with_a_thread_that_has_no_message_yet(memory, chat):
    memory.working.set("ada", "draft", thread_id="t")
    chat.delete()
    assert memory.working.get("ada", thread_id="t") is None


@pytest.mark.parametrize(
    "slip",
    [
        lambda it: it.knowledge.get_or_compute("k", "no function"),
        lambda it: it.knowledge.get_or_compute("k", pytest.fail, visibility="everyone"),
        lambda it: it.knowledge.get_or_compute("k", pytest.fail, ttl=-1),
        lambda it: it.knowledge.query(type=5),
        lambda it: it.knowledge.refresh("id", fingerprint=5),
        lambda it: it.episodes.save("ada", "x", metadata={"a": float("nan")}),
    ],
)
def test_a_slip_is_refused_before_anything_is_done(memory, slip):
    with pytest.raises(InvalidInputError):
        slip(memory)
    assert memory.resources().items == []


def test_a_tool_gives_only_a_part_of_a_long_value(memory):
    knowledge = memory.knowledge.as_user("ada")
    knowledge.put("short", {"a": "word"})
    knowledge.put("long", ["word"] * 5000)
    found = json.loads(memory.tools("ada")["search_knowledge"]({"query": "word"}))
    values = {each["key"]: each["value"] for each in found}
    assert values["short"] == {"a": "word"}
    assert '"word","word"' in values["long"] and len(values["long"]) < 3000
