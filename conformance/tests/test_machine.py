from hypothesis import strategies as st
from hypothesis.stateful import rule

from omstore_conformance.machine import Machine
from omstore_conformance.target import Run


def test_even_a_single_run_is_random():
    finished = []

    class Dice(Machine):
        def begin(self, seed):
            self.thrown = set()

        @rule(number=st.integers())
        def throw(self, number):
            self.thrown.add(number)

        def finish(self):
            finished.append(self.thrown)

    Run(seed=0, long=False).explore(Dice, runs=1, steps=12)
    assert len(finished) == 1 and len(finished[0]) > 1
