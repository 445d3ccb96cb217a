import asyncio
import copy
import itertools
from datetime import UTC, datetime

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.memory import InMemoryMemoryService
from google.adk.platform import time as adk_time
from google.adk.sessions import InMemorySessionService, Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai import types
from hypothesis import given, settings
from hypothesis import strategies as st

from omstore import AsyncMemory, ConfigError, InvalidInputError, Memory, Options, UnavailableError
from omstore.memories.kv import KeyValue
from omstore_adk import OmstoreMemoryService, OmstoreSessionService

QUIET = Options(background=False)
START = 1_700_000_000
IDS = {"app_name": "shop", "user_id": "ada"}

APP = st.sampled_from(["shop", "shop", "shop", "bank/é"])
USER = st.sampled_from(["ada", "ada", "ada", "bob"])
SESSION = st.sampled_from(["s", "s", " s ", "t" * 300])
VALUE = st.sampled_from([None, 1, 1.5, True, "é\0", [1, None], {"b": {"a": None}}, {}])
STATE = st.dictionaries(st.sampled_from(["a", "b", "user:a", "user:b", "app:a", "temp:a"]), VALUE)
PART = st.sampled_from(
    [
        types.Part(text="Hi"),
        types.Part(text="Hm", thought=True, thought_signature=b"\xff\0"),
        types.Part.from_bytes(data=b"\x89PNG\xfb\xff", mime_type="image/png"),
        types.Part.from_function_call(name="f", args={"a": None}),
        types.Part.from_function_response(name="f", response={"b": [1]}),
    ]
)
EVENT = st.builds(
    Event,
    id=st.sampled_from("123"),
    author=st.sampled_from(["user", "guide"]),
    timestamp=st.sampled_from([START + 0.123456789, START + 1.0, START + 2.0]),
    content=st.none() | st.builds(types.Content, role=st.just("user"), parts=st.lists(PART)),
    actions=st.builds(EventActions, state_delta=STATE),
    partial=st.sampled_from([None, None, False, True]),
    long_running_tool_ids=st.sampled_from([None, {"x", "y"}]),
)
CONFIG = st.none() | st.builds(
    GetSessionConfig,
    num_recent_events=st.none() | st.integers(0, 3),
    after_timestamp=st.sampled_from([None, START + 1]),
)
APPEND = st.tuples(st.just("append_event"), st.tuples(st.integers(0, 3), EVENT, st.booleans()))


def call(name, **arguments):
    return st.tuples(st.just(name), st.fixed_dictionaries({"app_name": APP, **arguments}))


SESSION_CALL = st.one_of(
    call("create_session", user_id=USER, session_id=SESSION, state=st.none() | STATE),
    call("get_session", user_id=USER, session_id=SESSION, config=CONFIG),
    call("list_sessions", user_id=st.none() | USER),
    call("delete_session", user_id=USER, session_id=SESSION),
    call("get_user_state", user_id=USER),
    APPEND,
    APPEND.map(tuple),
    APPEND.map(list),
)


async def answers_of_sessions(service, calls):
    adk_time.set_time_provider(lambda: START + 1.5)
    held, answers = [await service.create_session(**IDS, session_id="s")], []
    for name, arguments in copy.deepcopy(calls):
        try:
            if name == "append_event":
                place, event, is_repeated = arguments
                session = held[place % len(held)]
                # ADK's in-memory service, unlike its databases, accepts a stale session.
                session = await service.get_session(**ids_of(session)) or session
                for _ in range(1 + is_repeated):
                    # ADK's own service takes an event for new if it has `temp:` keys.
                    if not any(key.startswith("temp:") for key in event.actions.state_delta):
                        event = copy.deepcopy(event)
                    else:
                        event.id = f"unique{len(answers)}"
                    answer = [await service.append_event(session, event), session]
            elif hasattr(answer := await getattr(service, name)(**arguments), "events"):
                held.append(answer)
        except (AlreadyExistsError, SessionNotFoundError) as error:
            answer = type(error)
        answers.append(copy.deepcopy(answer))
    for each in held:
        answers.append(await service.get_session(**ids_of(each)))
    return public_fields(answers)


def ids_of(session):
    return {"app_name": session.app_name, "user_id": session.user_id, "session_id": session.id}


def public_fields(answer):
    if isinstance(answer, list):
        return list(map(public_fields, answer))
    return answer.model_dump() if hasattr(answer, "model_dump") else answer


@settings(max_examples=150)
@given(st.lists(SESSION_CALL, min_size=6, max_size=25))
def test_sessions_answer_as_adks_own_do(calls):
    with Memory("memory://", options=QUIET) as memory:
        ours = asyncio.run(answers_of_sessions(OmstoreSessionService(memory), calls))
    assert ours == asyncio.run(answers_of_sessions(InMemorySessionService(), calls))


WORDS = ["walnut", "lisbon", "violin", "harbor"]
MEMORY_CALL = st.tuples(
    st.sampled_from(
        ["say", "say", "say", "think", "rewind", "add_session", "add_session", "delete", "loose"]
    ),
    APP,
    USER,
    st.sampled_from("sst"),
    st.sampled_from(WORDS),
    st.integers(0, 3),
)


def said(text, author="user", thought=None, **fields):
    role = "user" if author == "user" else "model"
    content = types.Content(role=role, parts=[types.Part(text=text, thought=thought)])
    return Event(author=author, content=content, **fields)


async def answers_of_memory(service, calls):
    sessions, answers = InMemorySessionService(), []
    for number, (name, app_name, user_id, session_id, word, pick) in enumerate(calls):
        ids = {"app_name": app_name, "user_id": user_id}
        session = await sessions.get_session(**ids, session_id=session_id)
        session = session or await sessions.create_session(**ids, session_id=session_id)
        fields = {"id": f"e{number}", "invocation_id": f"i{number // 2}"}
        event = said(f"Topic: {word}.", ("user", "guide")[pick % 2], name == "think", **fields)
        earlier = session.events[pick % len(session.events)] if session.events else event
        if name == "rewind":
            actions = EventActions(rewind_before_invocation_id=earlier.invocation_id)
            event = Event(author="user", id=event.id, invocation_id=event.id, actions=actions)
        if name == "add_session":
            await service.add_session_to_memory(session)
        elif name == "loose":
            await service.add_events_to_memory(**ids, events=[event, event])
        elif name == "delete":
            await service.delete_memory(**ids, memory_id=earlier.id)
        else:
            await sessions.append_event(session, event)
        answers.append({query: await entries(service, query, ids) for query in ("topic", *WORDS)})
    return answers


async def entries(service, query, ids):
    found = (await service.search_memory(**ids, query=query)).memories
    return {(it.id, it.author, it.content.role, it.content.parts[0].text) for it in found}


@settings(max_examples=40)
@given(st.lists(MEMORY_CALL, min_size=10, max_size=30))
def test_memory_finds_what_adks_own_finds(calls):
    with Memory("memory://", options=QUIET) as memory:
        ours = asyncio.run(answers_of_memory(OmstoreMemoryService(memory), calls))
    theirs = asyncio.run(answers_of_memory(InMemoryMemoryService(), calls))
    for our, their in zip(ours, theirs, strict=True):
        assert len(our["topic"]) == len(their["topic"])
        if len(everything := their["topic"]) < 10:
            assert our["topic"] == everything
            # Recall also returns the message beside a match, such as a question's answer.
            assert all(their[word] <= our[word] <= everything for word in WORDS)
            assert all(bool(their[word]) == bool(our[word]) for word in WORDS)


@pytest.fixture
def memory():
    with Memory("memory://", options=QUIET) as memory:
        yield memory


def test_racing_appends_of_one_run_lose_no_event_and_no_state(memory):
    async def race():
        service = OmstoreSessionService(AsyncMemory(memory.store, options=QUIET))
        copies = [await service.create_session(**IDS, session_id="s")] * 20
        keys = [[f"{scope}k{number}" for scope in ("", "user:", "app:")] for number in range(20)]
        events = [Event(actions=EventActions(state_delta=dict.fromkeys(it, 1))) for it in keys]
        await asyncio.gather(*map(service.append_event, copy.deepcopy(copies), events))
        session = await service.get_session(**IDS, session_id="s")
        assert {each.id for each in session.events} == {each.id for each in events}
        assert set(session.state) == set(itertools.chain(*keys))

    asyncio.run(race())


def test_a_deleted_session_leaves_no_row_and_an_erased_one_takes_no_event(memory):
    async def story():
        service = OmstoreSessionService(memory)
        session = await service.create_session(**IDS, session_id="s")
        await service.append_events(session, [said(f"Turn {number}") for number in range(60)])
        await service.delete_session(**IDS, session_id="s")
        assert memory.kv.for_resource("ada").query() == {}
        session = await service.create_session(**IDS, state={"user:city": "Lyon"})
        assert "Lyon" in str(list(memory.export("ada")))
        memory.erase("ada")
        with pytest.raises(SessionNotFoundError):
            await service.append_event(session, said("Hi"))
        assert await service.get_user_state(**IDS) == {}

    asyncio.run(story())


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (datetime(2024, 3, 9, tzinfo=UTC), "2024-03-09T00:00:00Z"),
        ("half an emoji: \ud83d", "half an emoji: \ud83d"),
        (float("nan"), None),
    ],
)
def test_state_and_results_are_kept_as_json(memory, value, stored):
    async def story():
        service = OmstoreSessionService(memory)
        session = await service.create_session(**IDS, session_id="s", state={"first": value})
        result = types.Part.from_function_response(name="f", response={"value": value})
        content = types.Content(role="user", parts=[result, types.Part(text=str(value))])
        await service.append_event(session, Event(content=content, state={"second": value}))
        await OmstoreMemoryService(memory).add_session_to_memory(session)
        return await service.get_session(**IDS, session_id="s")

    session = asyncio.run(story())
    assert session.state == {"first": stored, "second": stored}
    assert session.events[0].content.parts[0].function_response.response == {"value": stored}


def test_nothing_is_stored_for_an_unknown_user_or_tenant(memory):
    with pytest.raises(InvalidInputError, match="user_id"):
        asyncio.run(OmstoreSessionService(memory).create_session(app_name="shop", user_id=""))
    with pytest.raises(ConfigError, match="no tenant"):
        asyncio.run(OmstoreSessionService(memory, tenant=lambda *_: None).create_session(**IDS))
    assert memory.resources().items == []


def changing(**delta):
    return Event(author="user", timestamp=START * 2, actions=EventActions(state_delta=delta))


@pytest.mark.parametrize("serialized", [False, True])
@pytest.mark.parametrize("key", ["cart", "user:cart", "app:cart"])
def test_a_stale_session_is_refused_and_changes_nothing(memory, key, serialized):
    async def story():
        service = OmstoreSessionService(memory)
        first = await service.create_session(**IDS, session_id="s")
        second = await service.get_session(**IDS, session_id="s")
        if serialized:
            first, second = (Session(**each.model_dump()) for each in (first, second))
        await service.append_event(first, changing(**{key: "tea"}))
        with pytest.raises(StaleSessionError):
            await service.append_event(second, changing(**{key: "jam"}))
        loaded = await service.get_session(**IDS, session_id="s")
        assert (loaded.state, len(loaded.events), second.events) == ({key: "tea"}, 1, [])
        await service.append_event(loaded, changing(**{key: "both"}))
        with pytest.raises(StaleSessionError):  # Although both events have the same time.
            await service.append_event(first, changing(**{key: "milk"}))
        assert "jam" not in str(list(memory.export()))

    asyncio.run(story())


@pytest.mark.parametrize("commits", range(4))
@pytest.mark.parametrize("retried", [False, True])
def test_a_crash_stores_an_event_with_its_apps_state_or_neither(
    memory, monkeypatch, commits, retried
):
    transact, left = KeyValue._transact, iter(range(commits))

    def until_the_crash(*given):
        if next(left, None) is None:
            raise UnavailableError("The process has died.")
        return transact(*given)

    async def story():
        service, event = OmstoreSessionService(memory), changing(**{"app:sold": 1, "cart": 1})
        session = await service.create_session(**IDS, session_id="s")
        with monkeypatch.context() as patch, pytest.raises(UnavailableError):
            patch.setattr(KeyValue, "_transact", until_the_crash)
            await service.append_event(session, event)
        other = await service.create_session(app_name="shop", user_id="bob")
        own = await service.get_session(**IDS, session_id="s")
        assert other.state.get("app:sold", 0) == own.state.get("cart", 0) == len(own.events)
        if retried:
            await service.append_event(session, event)
            await service.append_event(session, changing(cart=2))
            loaded = await service.get_session(**IDS, session_id="s")
            assert loaded.state == session.state == {"app:sold": 1, "cart": 2}
            assert len(loaded.events) == len(session.events) == 2

    asyncio.run(story())
