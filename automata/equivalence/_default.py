"""The teacher of a learner that was given none."""

import sys

from automata._shared.clock import Deadline
from automata._state_machine import StateMachine
from automata.alphabet import Word
from automata.equivalence import (
    ChainedEquivalence,
    EquivalenceOracle,
    Evidence,
    ExactEquivalence,
    ExhaustiveEquivalence,
    RandomEquivalence,
    WpMethodEquivalence,
)
from automata.equivalence._conformance import RandomWalks, deepest
from automata.oracles import MembershipOracle

_WORDS_A_TEST = 4096


def default_teacher(oracle: MembershipOracle) -> EquivalenceOracle:
    """A proof if the oracle is itself a machine, and otherwise tests."""
    return ExactEquivalence(oracle) if isinstance(oracle, StateMachine) else _Tests()


class _Tests:
    """Four tests that miss different faults. The two that enumerate go as deep as their budget allows."""

    def __init__(self) -> None:
        self._walks, self._random = RandomWalks(_WORDS_A_TEST), RandomEquivalence()

    def check(
        self, hypothesis: StateMachine, oracle: MembershipOracle, deadline: Deadline
    ) -> Word | Evidence:
        k, transitions = len(hypothesis.alphabet), hypothesis.transitions.size
        exhaustive = ExhaustiveEquivalence(deepest(_WORDS_A_TEST, k))
        wp = WpMethodEquivalence(deepest(_WORDS_A_TEST // max(transitions, 1), k), max_words=sys.maxsize)
        return ChainedEquivalence(exhaustive, self._random, wp, self._walks).check(
            hypothesis, oracle, deadline
        )
