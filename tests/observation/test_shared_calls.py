import json
import re

import pytest

from omstore import Memory, Options, import_history


class Model:
    """Its notes and titles echo all that it saw in the call, if it is told to gossip."""

    def __init__(self, gossips=False):
        self.requests, self.comparisons, self._gossips = [], 0, gossips

    def __call__(self, request):
        if request.purpose == "compare":
            self.comparisons += 1
            return '{"pairs": []}'
        self.requests.append(request)
        prompt = request.prompt[request.prompt.index("<conversation>") :]
        echo = " ".join(re.findall(r"fact\d+", prompt)[:5]) if self._gossips else ""
        if request.purpose == "observe":
            said = re.findall(r"\[(m\d+)\] user: .*(fact\d+)", prompt)
            lines = "\n".join(f"[high] Likes {fact} {echo} [{number}]" for number, fact in said)
            return f"<notes>{lines}</notes><current_task>Listening</current_task>"
        said = re.findall(r"^(\d+\. )?I like (fact\d+)", prompt, re.MULTILINE)
        return "\n".join(f"<title>{number}On {fact} {echo}</title>" for number, fact in said)


def exported(memory):
    return "\n".join(map(json.dumps, memory.export()))


def observed(model, threads):
    memory = Memory("memory://", model=model, options=Options(background=False))
    for number in range(threads):
        chat = memory.thread(f"t{number}", resource_id="ada")
        chat.add("user", f"I like fact{number} a lot.", id=f"m{number}")
        chat.add("assistant", "Good to know.")
    memory.observe("ada", force=True)
    return memory


def test_500_small_threads_share_their_calls_and_each_keeps_its_note_and_title():
    with observed(model := Model(), 500) as memory:
        notes = {note.text: note for note in memory.notes.list("ada")}
        titles = {it.id: it.title for it in memory.threads(resource_id="ada", limit=500).items}
    assert len(model.requests) < 100 and model.comparisons <= 500 / 8 + 1
    for number in range(500):
        note = notes[f"Likes fact{number}"]
        assert (note.thread_id, note.sources) == (f"t{number}", [f"m{number}"])
        assert titles[f"t{number}"] == f"On fact{number}"


def test_a_few_threads_keep_their_own_calls_and_tasks():
    with observed(model := Model(), 4) as memory:
        assert memory.threads(resource_id="ada").items[0].om.current_task == "Listening"
    assert len(model.requests) == 8


@pytest.mark.parametrize("is_copied", [False, True])
def test_a_deleted_thread_leaves_no_word_in_the_threads_that_shared_its_call(is_copied, tmp_path):
    memory = observed(model := Model(gossips=True), 6)
    assert "fact2" in memory.notes.list("ada")[0].text
    if is_copied:
        (file := tmp_path / "export.jsonl").write_text(exported(memory))
        memory = Memory("memory://", model=model, options=Options(background=False))
        import_history(memory, file)
    memory.thread("t2", resource_id="ada").delete()
    assert "fact2" not in exported(memory)
    memory.observe("ada", force=True)
    assert {note.thread_id for note in memory.notes.list("ada")} == {"t0", "t1", "t3", "t4", "t5"}
