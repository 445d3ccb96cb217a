import json

import pytest

from omstore import InvalidInputError, LimitError, NotFoundError
from tests.support.scripted import Editor, FactModel, add_facts


def texts(memory, **listing):
    return [note.text for note in memory.notes.page("ada", **listing).items]


@pytest.mark.parametrize("scope", ["resource", "thread"])
@pytest.mark.parametrize("pinned", [False, True])
def test_a_stated_note_is_in_every_prompt_until_it_is_forgotten(open_memory, scope, pinned):
    memory = open_memory(scope=scope)
    chat = memory.thread("t", resource_id="ada")
    note = memory.notes.add("Lives in Lyon", resource_id="ada", pinned=pinned)
    assert (memory.notes.page("ada").items, note.pinned, note.sources) == ([note], pinned, [])
    memory.notes.correct(note.id, "Lives in Porto", resource_id="ada")
    assert "Porto" in chat.context().observations and "Lyon" not in chat.context().observations
    with pytest.raises(NotFoundError):
        memory.notes.forget(note.id, resource_id="bob")
    assert memory.notes.forget(note.id, resource_id="ada")
    assert (chat.context().observations, texts(memory)) == ("", [])


def test_a_pinned_note_outlasts_every_reflection_and_is_the_last_to_leave(open_memory):
    memory = open_memory(model=FactModel(), reflect_at_tokens=300)
    memory.notes.add("Never suggest walnuts.", resource_id="ada", pinned=True)
    for start in range(0, 120, 30):
        add_facts(memory, range(start, start + 30))
        memory.observe("ada", force=True)
    assert len(memory.store.get_observational_memory_history("ada")) > 2
    chat = memory.thread("new", resource_id="ada")
    assert chat.context().observations.splitlines()[1] == "! Never suggest walnuts."
    assert chat.context(max_tokens=80).observations.splitlines()[1:] == ["! Never suggest walnuts."]
    assert texts(memory)[0] == "Never suggest walnuts."


def test_pages_cover_each_note_once_while_notes_are_added(memory):
    for n in range(7):
        memory.notes.add(f"Note {n}", resource_id="ada")
    pages = [memory.notes.page("ada", limit=3)]
    while pages[-1].cursor:
        memory.notes.add(f"Later {len(pages)}", resource_id="ada")
        pages.append(memory.notes.page("ada", limit=3, cursor=pages[-1].cursor))
    assert [note.text for page in pages for note in page.items] == [
        f"Note {n}" for n in range(6, -1, -1)
    ]


def test_a_note_over_its_limits_is_refused(memory):
    for n in range(200):
        memory.notes.add(str(n), resource_id="ada", pinned=True)
    for error, text in (
        (LimitError, "one more"),
        (LimitError, "x" * 4001),
        (InvalidInputError, " "),
    ):
        with pytest.raises(error):
            memory.notes.add(text, resource_id="ada", pinned=True)
    with pytest.raises(InvalidInputError):
        memory.notes.page("ada", cursor="WzFd")
    assert len(memory.notes.list("ada")) == 200


def test_a_model_remembers_and_learns_the_id_to_forget(memory):
    assert "remember" not in memory.tools("ada")
    tools = memory.tools("ada", edit_notes=True)
    id = json.loads(tools["remember"]({"text": "Keeps bees"}))["id"]
    assert id in tools["forget"]({"id": "the bees"}) and texts(memory) == ["Keeps bees"]
    assert json.loads(tools["forget"]({"id": id})) == {"forgotten": id} and texts(memory) == []


@pytest.fixture(params=["observed", "merged"])
def with_a_job(request, open_memory):
    """A memory with a note about Globex, which the Observer or the Reflector wrote."""
    said = [
        "I work at Globex.",
        *["It is rather a long way to get to the office by train."] * (request.param == "merged"),
    ]
    filler = [f"Filler {n} is of no use to anyone." for n in range(6) if len(said) > 1]
    model = Editor(merges={"Works at Globex, a long way by train": said}, archive=filler)
    memory = open_memory(model=model, reflect_at_tokens=60)
    memory.thread("t", resource_id="ada").extend(
        {"role": "user", "content": it} for it in said + filler
    )
    memory.observe("ada", force=True)
    (note,) = about("Globex", memory)
    assert bool(note.made_from) == (request.param == "merged")
    return memory, note


def about(word, memory):
    return [note for note in memory.notes.page("ada").items if word in note.text]


def test_a_note_keeps_its_sources_while_it_is_pinned_and_comes_back_when_unpinned(with_a_job):
    memory, note = with_a_job
    pinned = memory.notes.pin(note.id, resource_id="ada")
    assert memory.notes.pin(note.id, resource_id="ada") == pinned
    (listed,) = about("Globex", memory)
    assert (listed.id, listed.pinned, listed.sources) == (pinned.id, True, note.sources)
    assert note.sources and memory.notes.unpin(pinned.id, resource_id="ada").id == note.id
    assert about("Globex", memory) == [note]


def test_correcting_or_forgetting_a_pinned_note_leaves_no_old_text(with_a_job):
    memory, note = with_a_job
    chat = memory.thread("new", resource_id="ada")
    memory.notes.pin(note.id, resource_id="ada")
    new = memory.notes.correct(note.id, "At Acme", resource_id="ada")
    assert "Globex" not in chat.context(query="Globex").memory_text
    assert about("Acme", memory) == [new] and new.pinned
    memory.notes.forget(note.id, resource_id="ada")
    assert "Acme" not in chat.context(query="Acme").memory_text


@pytest.mark.parametrize("scope", ["resource", "thread"])
def test_a_stated_note_stays_when_it_is_unpinned(open_memory, scope):
    memory = open_memory(scope=scope)
    note = memory.notes.add("Lives in Lyon", resource_id="ada", pinned=True)
    memory.notes.unpin(note.id, resource_id="ada")
    assert [(each.id, each.pinned) for each in about("Lyon", memory)] == [(note.id, False)]
    with pytest.raises(NotFoundError):
        memory.notes.pin(note.id, resource_id="bob")


def test_a_pinned_note_is_shown_once_and_explained(with_a_job):
    memory, note = with_a_job
    memory.notes.pin(note.id, resource_id="ada")
    context = memory.thread("new", resource_id="ada").context()
    assert context.memory_text.count("Globex") == 1 and "Globex" in str(context.explain())


@pytest.mark.parametrize("scope", ["resource", "thread"])
@pytest.mark.parametrize("forgotten", [0, 1])
def test_a_pinned_note_and_its_repeat_are_forgotten_together(open_memory, scope, forgotten):
    def model(request):
        repeat = {"earlier": 1, "later": 2, "relation": "repeats"}
        return json.dumps({"pairs": [repeat], "notes": [{"text": "Ada may not eat walnuts"}]})

    memory = open_memory(model=model, scope=scope)
    memory.notes.add("Allergic to walnuts", resource_id="ada", pinned=True)
    memory.thread("t", resource_id="ada").add("user", "No walnuts for me.")
    memory.observe("ada", force=True)
    memory.notes.forget(memory.notes.page("ada").items[forgotten].id, resource_id="ada")
    assert memory.notes.list("ada") == memory.recall("walnuts", resource_id="ada") == []


@pytest.mark.parametrize("id", ["0" * 16, "../head", "head"])
@pytest.mark.parametrize("method", ["pin", "unpin", "forget"])
def test_an_unknown_id_is_not_found(memory, method, id):
    memory.notes.add("Likes tea", resource_id="ada")
    assert memory.notes.get(id, resource_id="ada") is None
    with pytest.raises(NotFoundError):
        getattr(memory.notes, method)(id, resource_id="ada")
