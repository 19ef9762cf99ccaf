"""The method ``ttt``, for networks that no small machine matches. It spends states where the words are.

TTT adds one state at a time, each for a lookalike of the sample that the hypothesis gets wrong, so a fault is
mended sooner the commoner it is. Local search then improves the best candidates, and cuts them down.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.equivalence import Evidence
from automata.errors import WordLengthError
from automata.learning._internal import ActiveRun, DiscriminationTree
from automata.oracles import MembershipOracle
from automata.words import Words
from extract._extraction.choice import Pool
from extract._extraction.domain import ConfinedOracle, SampledDomain
from extract._extraction.editing import Editor, most_states
from extract._extraction.lookalikes import Lookalikes
from extract._extraction.machines import Machine, relabelled, shortest_error
from extract._extraction.result import StopReason
from extract._extraction.sample import Sample
from extract._network import Labelled, ObservedNetwork

_WORDS_A_TRANSITION, _MOST_WORDS, _MOST_SYMBOLS = 100, 100_000, 2**23  # Of the lookalikes to fit.
_BATCH_SYMBOLS = 2**17
_FEW_WORDS = 1000  # To choose on.
_CHOOSING_WORDS, _CHOOSING_WORDS_WITHOUT_TOLERANCE = 6000, 30_000  # The lookalikes that join too few.
_WINDOW = 1000  # The words in which the teacher looks for a counterexample at a time.
_GROWTH = 1.3  # From one hypothesis that becomes a candidate to the next.
_STATES, _STATES_WITHOUT_TOLERANCE = 256, 4096  # Where TTT stops, if there is no budget.
# Cutting down starts at this size. A larger machine's transitions have too few words each to be refitted.
_DESCENT_STATES, _DESCENT_FACTOR = 128, 6
_CYCLES = 3
# The words in a call of TTT. A step reads all the weights, so the wider the state, the more rows ride free.
_LEAST_LOOKAHEAD, _MOST_LOOKAHEAD, _WIDTH_A_WORD = 16, 64, 8


def worth_fitting(sample: Sample, pool: Pool) -> bool:
    """Whether the choice so far may err often enough for a better machine to be chosen."""
    chosen = pool.choice()
    if not _too_few_to_choose(sample, pool):
        return not pool.settled
    if not pool.tolerance:
        return chosen.flawed
    return shortest_error(chosen.machine, sample.training + sample.validation) is not None


def _too_few_to_choose(sample: Sample, pool: Pool) -> bool:
    """With no tolerance, even an error that thousands of the user's words do not show counts."""
    return sample.is_own and (len(sample.validation) < _FEW_WORDS or not pool.tolerance)


@dataclass
class Fitting:
    observed: ObservedNetwork
    domain: SampledDomain
    pool: Pool
    rng: np.random.Generator
    progress: Callable[[str], object]
    equivalence_queries: int = 0

    def run(self, sample: Sample, max_queries: int | None, deadline: Deadline) -> StopReason | None:
        """Add candidates to the pool, and return the limit that cut the work short, if any."""
        budget, k = self.pool.max_states, len(self.observed.alphabet)
        if budget == math.inf:
            start, largest = _DESCENT_STATES, _STATES if self.pool.tolerance else _STATES_WITHOUT_TOLERANCE
        else:
            start = min(_DESCENT_STATES, _DESCENT_FACTOR * int(budget))
            largest = max(start, int(budget))
        lookalikes = Lookalikes((sample.training + sample.validation).words)
        if _too_few_to_choose(sample, self.pool):
            more = _CHOOSING_WORDS if self.pool.tolerance else _CHOOSING_WORDS_WITHOUT_TOLERANCE
            self.pool.choose_on_more(self._label(lookalikes, more, deadline.share(0.05)))
        wanted = min(_WORDS_A_TRANSITION * k * largest, _MOST_WORDS)
        stock = sample.training + self._label(lookalikes, wanted, deadline.share(0.15))
        limit = self._grow(stock, largest, max_queries, deadline.share(0.6))
        if not self.pool.settled:
            editable = most_states(k, len(stock), self.observed.n_classes)
            if seed := self.pool.most_faithful(min(start, editable)):
                self._descend(seed.machine, stock, editable, deadline.share(0.7))
            if seed := self.pool.most_faithful(min(budget, largest, editable)):
                self._improve(seed.machine, stock, int(min(budget, editable)), deadline)
        return "time_limit" if deadline.expired else limit

    def _label(self, lookalikes: Lookalikes, n: int, deadline: Deadline) -> Labelled:
        """Up to ``n`` lookalikes: those that are in the domain, and that there is time and room for."""
        n = min(n, int(_MOST_SYMBOLS / (lookalikes.mean_length + 1)))
        batch, parts = 1 + int(_BATCH_SYMBOLS / (lookalikes.mean_length + 1)), [self.observed.nothing]
        for done in range(0, n, batch):
            if not deadline.expired:
                words = self.domain.select(lookalikes.draw(min(batch, n - done), self.rng))
                parts.append(self.observed.label(words, deadline))
        return Labelled(
            Words.stack([part.words for part in parts]), np.concatenate([p.labels for p in parts])
        )

    def _grow(
        self, stock: Labelled, largest: int, max_queries: int | None, deadline: Deadline
    ) -> StopReason | None:
        offered = 0.0

        def offer(hypothesis: Machine) -> None:
            nonlocal offered
            if hypothesis.n_states >= _GROWTH * offered or hypothesis.n_states == self.pool.max_states:
                offered = hypothesis.n_states
                self.progress(f"ttt: {offered:,} states")
                self.pool.add(relabelled(hypothesis, stock), "ttt")

        teacher, oracle = _Stock(stock), ConfinedOracle(self.observed.oracle, self.domain)
        seconds = None if deadline.remaining == math.inf else deadline.remaining
        lookahead = self._lookahead() if max_queries is None else 0
        limit: StopReason | None = "length_limit"
        with suppress(WordLengthError):
            run = ActiveRun(oracle, teacher, largest, seconds, max_queries, offer)
            learned = run.learn(partial(DiscriminationTree, lookahead=lookahead))
            self.pool.add(relabelled(learned.machine, stock), "ttt")
            reason = learned.stop_reason
            at_own_limit = reason == "state_limit" and self.pool.max_states == math.inf
            limit = None if at_own_limit or reason == "tested" or reason == "inconclusive" else reason
        self.equivalence_queries += teacher.checks
        return limit

    def _lookahead(self) -> int:
        """No word is asked early unless the network computes a shared prefix only once."""
        if (source := self.observed.source) is None:
            return 0
        width = source.features(source.start(1)).shape[1]
        return int(np.clip(width // _WIDTH_A_WORD, _LEAST_LOOKAHEAD, _MOST_LOOKAHEAD))

    def _descend(self, machine: Machine, stock: Labelled, editable: int, deadline: Deadline) -> None:
        """Cut a machine down by quarters, with a stop at the budget."""
        editor, budget = Editor(stock, self.rng, deadline), self.pool.max_states
        machine = editor.refit(machine)
        while machine.n_states > 2 and not deadline.expired:
            self.progress(f"editing: {machine.n_states:,} states")
            goal = 3 * machine.n_states // 4
            at_budget = goal <= budget < machine.n_states
            machine = editor.shrink(machine, int(budget) if at_budget else goal)
            self.pool.add(machine, "ttt")
            # Growing past the budget and coming back trades the least useful states for better ones.
            for _ in range(_CYCLES if at_budget else 0):
                grown = editor.split(machine, min(4 * int(budget) // 3 + 1, editable))
                machine = editor.shrink(grown, int(budget))
                self.pool.add(machine, "ttt")

    def _improve(self, machine: Machine, stock: Labelled, room: int, deadline: Deadline) -> None:
        editor = Editor(stock, self.rng, deadline)
        for _ in range(_CYCLES):
            self.progress(f"editing: {machine.n_states:,} states")
            improved = editor.split(editor.refit(machine), room)
            if improved == machine:
                return
            machine = self.pool.add(improved, "ttt").machine


class _Stock:
    """A teacher that goes round some labelled words, and gives the next that the hypothesis gets wrong."""

    def __init__(self, known: Labelled) -> None:
        self._known, self._next, self.checks = known, 0, 0

    def check(self, hypothesis: Machine, oracle: MembershipOracle, deadline: Deadline) -> Word | Evidence:
        self.checks += 1
        for _ in range(len(self._known) // _WINDOW + 2):
            window = self._known[self._next : self._next + _WINDOW]
            wrong = np.flatnonzero(hypothesis.query(window.words) != window.labels)
            self._next = (self._next + (int(wrong[0]) + 1 if len(wrong) else len(window))) % len(self._known)
            if len(wrong):
                return window.words[int(wrong[0])]
        return Evidence()
