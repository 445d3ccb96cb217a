import json

import pytest


def store(memory, *texts):
    for number, text in enumerate(texts):
        memory.thread(f"t{number}", resource_id="ada").add("user", text)


@pytest.mark.parametrize(
    ("query", "wanted", "later_rival"),
    [
        ("Who is Will?", "My son is called Will.", "Will you call? I will."),
        ("who is will", "Will is my son.", "I will go."),
        ("IT", "I work in IT.", "It rains, and I like it."),
        ("What did the WHO say?", "I read the WHO report.", "Who is there?"),
        ("C++", "I code in C++", "I code in C#"),
        ("c#", "I code in C#", "I code in C++"),
        ("vitamin D", "I take vitamin D", "I take vitamin A"),
        ("vitamin d", "I take vitamin D", "I'd take vitamin A"),
        ("email", "Send an e-mail.", "Send a letter."),
        ("\u06a9تابها", "\u06a9تاب\u200cها را خریدم", "خانه"),
        ("\u06a9تاب\u200cها", "\u06a9تابها را خریدم", "خانه"),
        ("\u06a9رج", "خانه در \u0643رج است", "خانه"),
        ("عل\u064a", "عل\u06cc آمد", "خانه"),
    ],
)
def test_a_name_is_found_however_it_is_spelled(open_memory, query, wanted, later_rival):
    store(memory := open_memory(), wanted, later_rival, "The hall is blue.")
    assert memory.recall(query, resource_id="ada")[0].text == wanted


def test_the_hits_of_a_broad_question_spread_over_threads(open_memory):
    memory = open_memory()
    for thread, count in (("spring", 2), ("summer", 2), ("autumn", 30)):
        for number in range(count):
            chat = memory.thread(thread, resource_id="ada")
            chat.add("user", f"The garden got bed {number}.")
            chat.extend([{"role": "assistant", "content": "Fine."}] * 3)
    hits = memory.recall("garden", resource_id="ada", limit=6)
    assert {hit.message.thread_id for hit in hits} == {"spring", "summer", "autumn"}


def test_knowledge_is_ranked_and_a_long_entry_shows_its_match(open_memory):
    memory = open_memory()
    admin = memory.knowledge.as_user("admin")
    handbook = (
        "Desks are shared. " * 500 + "Refunds of gift cards take a week. " + "Be kind. " * 500
    )
    admin.put("refund policy", "Refunds within 30 days.", visibility="public")
    admin.put("handbook", handbook, visibility="public")
    admin.put("parking", "Behind the hall.", visibility="public")
    found = json.loads(memory.tools("ada")["search_knowledge"]('{"query": "Our refund policy?"}'))
    assert [it["key"] for it in found] == ["refund policy", "handbook"]
    assert "gift cards take a week" in found[1]["value"] and len(found[1]["value"]) < 2000
