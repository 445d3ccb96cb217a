import itertools

import pytest

from omstore_conformance.checks.notes_machine import NotesMachine
from omstore_conformance.target import Target


@pytest.mark.parametrize("scope", ["resource", "thread"])
def test_nothing_forgotten_or_deleted_returns_and_nothing_else_goes(scope):
    target = Target("memory://", seed=1, long=False)
    target.explore(lambda: NotesMachine(target, scope), runs=30, steps=25)
    target.close()


@pytest.mark.parametrize("scope", ["resource", "thread"])
@pytest.mark.parametrize("step", ["delete_message", "forget_message", "forget_note", "correct"])
def test_each_single_step_keeps_to_that(scope, step):
    """A random run seldom picks the one note on which a guard depends."""
    target = Target("memory://", seed=1, long=False)
    # With a multiple of three the model leaves no clue, so its citations cannot be checked.
    seeds = (0, 3, 6, 9) if step == "delete_message" else (1, 2, 4, 5)
    for seed, place in itertools.product(seeds, range(9)):
        machine = NotesMachine(target, scope)
        machine.begin(seed)
        machine.fork("a", "c", 1)
        getattr(machine, step)(*(["a", place] if step.endswith("message") else [place]))
        machine.observe()
    target.close()
