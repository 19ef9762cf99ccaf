"""What a step graph allows: a tour of the hidden states, attempts at a proof, and the checker's last word."""

from __future__ import annotations

import numpy as np

from automata._shared.arrays import IntArray
from extract._budget import Budget
from extract._checker.certificate import Certificate
from extract._checker.check import empty_word_holds, faults
from extract._checker.claim import Claim
from extract._checker.images import Images, obstacle
from extract._prover.circuit import compile_step, missing_rule
from extract._prover.evaluate import LANES
from extract._prover.reachable_states import Tour
from extract._prover.search import Prover
from extract._refutation import ClaimTester, LassoSampler
from neural._graph import StepGraph

_WIDEST_STATE = 256
_MOST_WEIGHTS = 2**19
_PATTERNS = 256

# Estimated microseconds: the most for one leg of the tour, its overhead, and sorting a state into a cluster.
_WORK_AT_ONCE, _LEG_COST, _SORTING_COST = 3e4, 100, 2


def out_of_reach(graph: StepGraph) -> str | None:
    """Why no proof is attempted for this graph, if that is so."""
    if reason := obstacle(graph):
        return reason
    if graph.width > _WIDEST_STATE:
        return f"no proof is attempted for a hidden state of over {_WIDEST_STATE} numbers ({graph.width:,})"
    if max(graph.step.n_weights, graph.step.n_registers * graph.width // 32) > _MOST_WEIGHTS:
        return f"no proof is attempted for over {_MOST_WEIGHTS:,} weights"
    if operation := missing_rule(graph):
        return f"proofs have no rule for {operation} of a hidden state"
    return None


class ProofSearch:
    """The tour gives the prover its clusters, and the boxes that fail tell the tour where to look."""

    def __init__(
        self, graph: StepGraph, claim: Claim, lassos: LassoSampler, rng: np.random.Generator
    ) -> None:
        self._graph, self._claim, images = graph, claim, Images(graph)
        circuit = compile_step(graph, images.start)
        self._tour = Tour(circuit, images.start.centre[0], claim, lassos.patterns(_PATTERNS), rng)
        self._prover = Prover(images, circuit, claim)
        self.obstacle = None if empty_word_holds(images, claim) else "the empty word's margin is too near 0"
        self.image_cost = self._prover.image_cost

    @property
    def steps(self) -> int:
        return self._tour.steps

    @property
    def n_boxes(self) -> int:
        return len(self._prover.clusters)

    def explore(self, tester: ClaimTester, budget: Budget) -> IntArray | None:
        """Go on with the tour, and return a confirmed wrong word if it finds one."""
        while not budget.spent:
            steps, before = int(min(budget.left, _WORK_AT_ONCE) / self._tour.step_cost), self.steps
            word = self._tour.run(steps, tester.confirmable(budget.whole), self._prover.suspects)
            budget.charge(_LEG_COST + max(self.steps - before, LANES) * self._tour.step_cost)
            if word is not None and tester.confirms(word, budget):
                return word
        return None

    def prove(self, budget: Budget) -> Certificate | None:
        """Go on with the proof, and return a certificate only if the checker has accepted it."""
        if self.obstacle is not None:
            return None
        budget.charge(_SORTING_COST * self._prover.clusters.observe(self._tour.points, self._tour.tags))
        certificate = self._prover.attempt(budget)
        if certificate is None:
            return None
        for fault in faults(certificate, self._graph, self._claim):
            if fault is not None:
                self.obstacle = f"the checker refused the prover's certificate: {fault}"
            if fault is not None or budget.deadline.expired:
                return None
        return certificate
