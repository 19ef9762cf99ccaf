"""The method ``kv``, for networks that no small machine matches. It spends states where the words are.

The network labels many more words like the sample's. A learner adds the states that mend the most errors on
them, and local search improves its hypotheses and cuts them down.
"""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from automata._shared.clock import Deadline
from automata.errors import WordLengthError
from automata.oracles._internal import BudgetedOracle, LimitReached
from automata.words import Slices, Words, splice
from extract._extraction.choice import FEW_WORDS, Pool
from extract._extraction.domain import ConfinedOracle, SampledDomain
from extract._extraction.editing import Editor, most_states
from extract._extraction.machines import Machine, relabelled, shortest_error
from extract._extraction.more_words import MoreWords
from extract._extraction.result import StopReason
from extract._extraction.sample import Sample
from extract._extraction.splitting import SplittingLearner
from extract._network import Answers, Labelled, ObservedNetwork

_WORDS_A_TRANSITION, _MOST_WORDS = 200, 100_000  # Of the words to fit.
_ENOUGH_WORDS = 1000  # To choose on.
_CHOOSING_WORDS, _CHOOSING_WORDS_WITHOUT_TOLERANCE = 6000, 30_000  # Those that join them.
_MOST_STATES = 2**14  # Where the learner stops, if there is no budget.
_DESCENT_STATES, _DESCENT_FACTOR = 128, 6
_CYCLES = 3
# Shares of the time that is left.
_CHOOSING_SHARE, _STOCK_SHARE, _GROWING_SHARE = 0.05, 0.15, 0.7
_DESCENT_SHARE, _SIDE_DESCENT_SHARE = 0.7, 0.25


def worth_fitting(sample: Sample, pool: Pool) -> bool:
    """Whether a better machine may be chosen than the choice so far, given that this is not exact."""
    if not _too_few_to_choose(sample, pool):
        return pool.improvable
    if not pool.tolerance or len(sample.validation) < FEW_WORDS:
        return True
    return shortest_error(pool.choice().machine, sample.training + sample.validation) is not None


def _too_few_to_choose(sample: Sample, pool: Pool) -> bool:
    """With no tolerance, even an error that thousands of the user's words do not show counts."""
    return sample.generator is None and (len(sample.validation) < _ENOUGH_WORDS or not pool.tolerance)


@dataclass
class Fitting:
    observed: ObservedNetwork
    domain: SampledDomain
    pool: Pool
    rng: np.random.Generator
    progress: Callable[[str], object]
    equivalence_queries: int = 0
    _limit: StopReason | None = None

    def run(self, sample: Sample, max_queries: int | None, deadline: Deadline) -> StopReason | None:
        """Add candidates to the pool, and return the limit that cut the work short, if any."""
        budget, k = self.pool.max_states, len(self.observed.alphabet)
        start = self._descent_start(sample)
        largest = _MOST_STATES if budget == math.inf else max(start, int(budget))
        expected = start if self.pool.tolerance else largest
        # Drawing a word may take two queries, so a sixth of them for each use leaves the learner a third.
        most = _MOST_WORDS if max_queries is None else min(max_queries // 6, _MOST_WORDS)
        asked = self.observed.counter.queries
        stock = self._gather(sample, _WORDS_A_TRANSITION * k * expected, most, deadline)
        if max_queries is not None:
            max_queries -= self.observed.counter.queries - asked
        editable = most_states(k, len(stock), self.observed.n_classes)
        hypotheses = self._hypotheses(stock, largest, max_queries, deadline)

        self._grow(hypotheses, stock, lambda n_states: n_states >= start, deadline.share(_GROWING_SHARE))
        if self.pool.improvable:
            # Where a large machine is wanted, the small ones only fill in the curve.
            share = _DESCENT_SHARE if expected == start else _SIDE_DESCENT_SHARE
            self._descend(min(start, editable), stock, editable, deadline.share(share))
        self._grow(hypotheses, stock, self.pool.too_dear, deadline.share(_GROWING_SHARE))
        chosen = self.pool.choice().machine
        if not self.pool.settled and chosen.n_states <= editable:
            self._improve(chosen, stock, int(min(budget, editable)), deadline)
        return "time_limit" if deadline.expired else self._limit

    def edit(self, known: Labelled, deadline: Deadline) -> StopReason | None:
        """Only cut down the candidates so far, on these words. The network is asked for no more."""
        editable = most_states(len(self.observed.alphabet), len(known), self.observed.n_classes)
        self._descend(min(2 * _DESCENT_STATES, editable), known, editable, deadline)
        return "time_limit" if deadline.expired else None

    def _descent_start(self, sample: Sample) -> int:
        """The size from which to cut down. In a larger machine a transition has too few words to refit."""
        budget = self.pool.max_states
        if budget == math.inf:
            return _DESCENT_STATES
        if budget >= _DESCENT_STATES and sample.generator is None and not self.pool.tolerance:
            # Cutting down fits the quirks of lookalikes, and with this much room the learner's own machine
            # does better on new words. So it only fills in the curve, well below the budget.
            return min(2 * _DESCENT_STATES, int(budget) // 4)
        return min(2 * _DESCENT_STATES, _DESCENT_FACTOR * int(budget))

    def _gather(self, sample: Sample, wanted: int, most: int, deadline: Deadline) -> Labelled:
        """The words to fit, and where possible more to choose on. Each kind gets up to ``most`` new ones."""
        is_scarce = _too_few_to_choose(sample, self.pool)
        # A machine can learn by heart the words that lookalikes copy, so those must not decide the choice.
        models = sample.training + sample.validation if is_scarce else sample.training
        more = MoreWords(self.observed, self.domain, sample.generator, models.words, self.rng)
        if is_scarce or sample.generator is not None:
            choosing = _CHOOSING_WORDS if self.pool.tolerance else _CHOOSING_WORDS_WITHOUT_TOLERANCE
            self.pool.choose_on_more(more.draw(min(choosing, most), deadline.share(_CHOOSING_SHARE)))
        drawn = more.draw(min(wanted, most), deadline.share(_STOCK_SHARE))
        self.pool.hold_against(drawn)
        return sample.training + drawn

    def _hypotheses(
        self, stock: Labelled, largest: int, max_queries: int | None, deadline: Deadline
    ) -> Iterator[Machine]:
        """The learner's, until a limit stops it."""
        seconds = None if deadline.remaining == math.inf else deadline.remaining
        confined = ConfinedOracle(self.observed.oracle, self.domain)
        oracle = _Truncating(BudgetedOracle(confined, seconds, max_queries))
        try:
            for hypothesis in SplittingLearner(oracle, stock).hypotheses(largest):
                is_last = self.pool.max_states <= largest <= hypothesis.n_states
                if is_last and not self.pool.too_dear(largest):
                    self._limit = "state_limit"
                yield hypothesis
        except LimitReached as reached:
            self._limit = reached.reason

    def _grow(
        self,
        hypotheses: Iterator[Machine],
        stock: Labelled,
        is_enough: Callable[[int], bool],
        deadline: Deadline,
    ) -> None:
        """Take hypotheses until one is large enough. A later call goes on from there."""
        for hypothesis in hypotheses:
            self.progress(f"kv: {hypothesis.n_states:,} states")
            self.equivalence_queries += 1
            self.pool.add(relabelled(hypothesis, stock), "kv")
            if is_enough(hypothesis.n_states):
                return
            if deadline.expired:
                self._limit = "time_limit"
                return

    def _descend(self, n_states: int, stock: Labelled, editable: int, deadline: Deadline) -> None:
        """Cut a quarter off the best candidate of this size, again and again, with a stop at the budget."""
        editor, budget = Editor(stock, self.rng, deadline), self.pool.max_states
        while n_states > 2 and not deadline.expired:
            machine = self.pool.add(editor.refit(self.pool.most_faithful(n_states).machine), "kv").machine
            self.progress(f"editing: {machine.n_states:,} states")
            goal = max(3 * machine.n_states // 4, 2)
            at_budget = goal <= budget < n_states
            machine = editor.shrink(machine, int(budget) if at_budget else goal)
            self.pool.add(machine, "kv")
            # Growing past the budget and coming back trades the least useful states for better ones.
            for _ in range(_CYCLES if at_budget else 0):
                grown = editor.split(machine, min(4 * int(budget) // 3 + 1, editable))
                machine = editor.shrink(grown, int(budget))
                self.pool.add(machine, "kv")
            n_states = int(budget) if at_budget else goal

    def _improve(self, machine: Machine, stock: Labelled, room: int, deadline: Deadline) -> None:
        editor = Editor(stock, self.rng, deadline)
        for _ in range(_CYCLES):
            self.progress(f"editing: {machine.n_states:,} states")
            improved = editor.split(editor.refit(machine), room)
            if improved == machine:
                return
            machine = self.pool.add(improved, "kv").machine


class _Truncating:
    """Gives a word that is too long for the model the answer of its longest suffix that is not.

    That only steers the learner, which joins two words. Candidates are scored on the model's own answers.
    """

    def __init__(self, oracle: BudgetedOracle) -> None:
        self._oracle, self._longest = oracle, sys.maxsize

    def query(self, words: Words) -> Answers:
        while True:
            if words.lengths.max() > self._longest:
                starts = np.maximum(words.lengths - self._longest, 0)
                words = splice(words.alphabet, Slices.of(words, np.arange(len(words)), starts))
            try:
                return self._oracle.query(words)
            except WordLengthError as error:
                if not 0 < error.length <= self._longest:
                    raise
                self._longest = error.length - 1
