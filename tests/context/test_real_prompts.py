"""The figures of benchmarks.prompt, on a part of each data set."""

from statistics import mean

import pytest

from benchmarks import prompt
from tests.support.data import data_path

pytestmark = pytest.mark.slow


def scores(name, folder, what):
    first, *_ = prompt.DATA_SETS[name](data_path(folder).parent)
    measured = list(prompt.measure(first))
    return [mean(score for its, score in measured if its == each) for each in what]


def test_after_a_month_the_prompt_has_what_holds_and_little_that_does_not():
    current, stale = scores("Memora, a month", "memora-months", ("current", "stale"))
    assert current >= 0.7 and stale <= 0.05


def test_a_preference_outlasts_a_long_history():
    assert scores("PrefEval", "prefeval", ["evidence"])[0] >= 0.9
