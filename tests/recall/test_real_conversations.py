from statistics import mean

import pytest

from benchmarks import recall as evaluation
from omstore import ModelReply
from omstore_conformance.target import Clock
from tests.support.data import data_path


@pytest.fixture
def score(open_memory):
    def score(name, embedder=None, limit=10, model=None, prompts=False):
        memory = open_memory(embedder=embedder, clock=(clock := Clock()))
        conversations = evaluation.read(data_path(name))
        outcomes = evaluation.evaluate(memory, clock, conversations, limit, model, prompts)
        return {key: mean(values) for key, values in outcomes.items()}

    return score


@pytest.mark.slow
def test_chats_with_an_assistant_give_most_of_their_evidence(score):
    scores = score("beam", prompts=True)
    assert scores["omstore share", "all"] >= 0.56
    assert scores["in the prompt", "all"] >= 0.77
    for group in ("evidence: also the assistant's", "evidence: only the assistant's"):
        assert scores["omstore share", group] >= scores["BM25 share", group]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("embedder", "target"),
    [(None, 0.732), pytest.param("local", 0.769, marks=pytest.mark.on_request)],
)
def test_chats_between_people_mostly_give_all_of_their_evidence(score, embedder, target):
    assert score("locomo", embedder)["omstore all", "all"] >= target


def test_the_evaluation_reads_longmemeval_and_judges_answers(score):
    def model(request):
        if "Answer: known" in request.prompt:
            return ModelReply(text="Yes")
        return ModelReply(text="known" if "<recalled>" in request.system else "")

    assert score("longmemeval", model=model)["answered", "all"] == 1
