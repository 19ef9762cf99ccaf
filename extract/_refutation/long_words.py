"""Putting one very long word to the network's own forward pass, if time and memory allow.

A pass cannot be stopped half way, so both are worked out beforehand, from passes on short words.
"""

import math

from automata._shared import clock
from automata._shared.arrays import IntArray
from automata.errors import OracleError
from extract._budget import Budget
from extract._refutation.tester import ClaimTester
from neural._graph import StepGraph

_MOST_BYTES = 2**31
_STEPPABLE = 2**14  # Up to this length a word is confirmed like any other, by stepping too.
_TRIAL_LENGTH = 2**13
_SLACK = 1.2  # The pass may take this much longer than the trial says.
_SYMBOL_COST, _WEIGHT_COST = 10.0, 2e-4  # Estimated microseconds for one symbol: at all, and for each weight.


class LongWordTester:
    def __init__(self, graph: StepGraph) -> None:
        self._symbol_cost = _SYMBOL_COST + _WEIGHT_COST * graph.step.n_weights
        self._guessed_bytes = 8 * graph.step.n_registers  # For a pass that keeps all that it computes.

    def cost(self, length: int) -> float:
        return length * self._symbol_cost

    def objection(self, tester: ClaimTester, word: IntArray, budget: Budget) -> str | None:
        """Why the word is not confirmed, or None if it is."""
        if len(word) <= min(_STEPPABLE, tester.confirmable(budget)):
            return None if tester.confirms(word, budget) else "the forward pass does not bear it out"
        try:
            if obstacle := self._obstacle(tester, word, budget):
                return obstacle
            budget.charge(self.cost(len(word)))
            return None if tester.confirms_alone(word) else "the forward pass is right on it"
        except OracleError as error:
            return str(error)

    def _obstacle(self, tester: ClaimTester, word: IntArray, budget: Budget) -> str | None:
        if self.cost(len(word)) > budget.left:
            return f"the forward pass would take an effort of about {self.cost(len(word)) / 1e6:.2g}"
        measure = getattr(tester.network, "_bytes_a_symbol", None)
        if (size := len(word) * (measure() if measure else self._guessed_bytes)) > _MOST_BYTES:
            return f"the forward pass would take about {size / 2**30:.1f} GiB, of {_MOST_BYTES >> 30} allowed"
        if math.isfinite(budget.deadline.remaining):
            trial, started = word[:_TRIAL_LENGTH], clock.now()
            tester.own_logits(tester.batch([trial]))
            seconds = _SLACK * (clock.now() - started) * len(word) / len(trial)
            if seconds > budget.deadline.remaining:
                return f"the forward pass would take about {math.ceil(seconds):,} s, so raise the time limit"
        return None
