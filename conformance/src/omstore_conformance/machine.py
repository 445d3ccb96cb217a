"""What every state machine of the kit starts and ends with."""

from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize


class Machine(RuleBasedStateMachine):
    _has_begun = False

    def begin(self, seed: int) -> None:
        """Stores what the rules need to work on."""

    def finish(self) -> None:
        """Checks the state in which the rules have left the store."""

    @initialize(seed=st.integers(0, 1000))
    def start(self, seed: int) -> None:
        # Hypothesis first draws all zeros, and that run would only repeat one rule. It must not
        # count, since the quick mode has so few.
        assume(seed)
        self._has_begun = True
        self.begin(seed)

    def teardown(self) -> None:
        if self._has_begun:
            self.finish()
