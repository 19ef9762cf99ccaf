"""What a step graph allows: a tour of the hidden states, attempts at a proof, and the checker's last word."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from automata._shared.arrays import IntArray
from extract._budget import Budget
from extract._checker.blas import one_blas_thread
from extract._checker.certificate import Certificate
from extract._checker.check import empty_word_holds, faults
from extract._checker.claim import Claim
from extract._checker.images import Images, obstacle
from extract._prover.circuit import compile_step, missing_rule
from extract._prover.evaluate import LANES
from extract._prover.reachable_states import Tour
from extract._prover.regions.search import RegionProver
from extract._prover.search import Prover
from extract._refutation import ClaimTester, LassoSampler
from neural._graph import StepGraph

_WIDEST_STATE, _WIDEST_FOR_BOXES = 1024, 256
_MOST_WEIGHTS = 2**22
_PATTERNS = 256

# Estimated microseconds: the most for one leg of the tour, its overhead, and sorting a state into a cluster.
_WORK_AT_ONCE, _LEG_COST, _SORTING_COST = 3e4, 100, 2

# A network is small if one image of a box costs less than this. Boxes then have the first work to themselves.
_CHEAP_IMAGE, _BOXES_FIRST = 100, 2e5
_SMALL_BOX_SHARE, _LARGE_BOX_SHARE = 0.5, 0.1


def out_of_reach(graph: StepGraph) -> str | None:
    """Why no proof is attempted for this graph, if that is so."""
    if reason := obstacle(graph):
        return reason
    if graph.width > _WIDEST_STATE:
        return f"no proof is attempted for a hidden state of over {_WIDEST_STATE:,} numbers ({graph.width:,})"
    if max(graph.step.n_weights, graph.step.n_registers * graph.width // 32) > _MOST_WEIGHTS:
        return f"no proof is attempted for over {_MOST_WEIGHTS:,} weights"
    if operation := missing_rule(graph):
        return f"proofs have no rule for {operation} of a hidden state"
    return None


class ProofSearch:
    """Two provers take turns. Boxes followed along trees suit small networks, and ellipsoids large ones.

    The tour gives the first its clusters, and the boxes that fail tell the tour where to look.
    """

    def __init__(
        self, graph: StepGraph, claim: Claim, lassos: LassoSampler, rng: np.random.Generator
    ) -> None:
        self._graph, self._claim, images = graph, claim, Images(graph)
        circuit, start = compile_step(graph, images.start), images.start
        self._tour = Tour(circuit, start.centre[0], claim, lassos.patterns(_PATTERNS), rng)
        self._boxes = Prover(images, circuit, claim) if graph.width <= _WIDEST_FOR_BOXES else None
        self._regions = RegionProver(
            circuit, np.column_stack([start.low[0], start.high[0]]), claim, rng.spawn(1)[0]
        )
        self._is_hopeless = not empty_word_holds(images, claim)
        self.obstacle = "the empty word's margin is too near 0" if self._is_hopeless else None
        self.is_small = self._boxes is not None and self._boxes.image_cost < _CHEAP_IMAGE
        self._work = 0.0

    @property
    def steps(self) -> int:
        return self._tour.steps

    @property
    def n_boxes(self) -> int:
        return max(len(self._boxes.clusters) if self._boxes else 0, self._regions.n_regions)

    def explore(self, tester: ClaimTester, budget: Budget) -> IntArray | None:
        """Go on with the tour, and return a confirmed wrong word if it finds one."""
        while not budget.spent:
            steps, before = int(min(budget.left, _WORK_AT_ONCE) / self._tour.step_cost), self.steps
            suspects = self._boxes.suspects if self._boxes else np.empty(0, np.int64)
            word = self._tour.run(steps, tester.confirmable(budget.whole), suspects)
            budget.charge(_LEG_COST + max(self.steps - before, LANES) * self._tour.step_cost)
            if word is not None and tester.confirms(word, budget):
                return word
        return None

    @one_blas_thread()
    def prove(self, budget: Budget) -> Certificate | None:
        """Go on with the proof, and return a certificate only if the checker has accepted it."""
        if self._is_hopeless:
            return None
        self._work += budget.left
        if self._boxes is not None:
            share = _SMALL_BOX_SHARE if self.is_small else _LARGE_BOX_SHARE
            is_endless = self._claim.statement.domain.max_length is None
            is_alone = self.is_small and is_endless and self._work < _BOXES_FIRST
            part = budget.part(budget.left if is_alone else share * budget.left)
            part.charge(_SORTING_COST * self._boxes.clusters.observe(self._tour.points, self._tour.tags))
            if (certificate := self._boxes.attempt(part)) is not None:
                if self._is_accepted(certificate, self._claim, budget):
                    return certificate
                self._boxes = None
            if is_alone:
                return None
        if (draft := self._regions.attempt(budget)) is None:
            return None
        certificate = draft.certificate(self._graph, self._claim)
        return certificate if self._is_accepted(certificate, self._claim, budget) else None

    @one_blas_thread()
    def proof_up_to(self, known: int, longest: float, budget: Budget) -> tuple[float, Certificate] | None:
        """A length beyond ``known``, with a proof up to there that the checker has accepted."""
        pushing = None if self._is_hopeless else self._regions.farthest(longest, budget)
        if pushing is None or (length := min(pushing.length, longest)) <= known:
            return None
        statement = self._claim.statement
        domain = replace(statement.domain, max_length=int(length) if math.isfinite(length) else None)
        claim = replace(self._claim, statement=replace(statement, domain=domain))
        certificate = pushing.draft.certificate(self._graph, claim)
        if not self._is_accepted(certificate, claim, budget):
            return None
        return math.inf if domain.max_length is None else domain.max_length, certificate

    def _is_accepted(self, certificate: Certificate, claim: Claim, budget: Budget) -> bool:
        for fault in faults(certificate, self._graph, claim):
            if fault is not None:
                self.obstacle = f"the checker refused the prover's certificate: {fault}"
            if fault is not None or budget.whole.deadline.expired:
                return False
        return True
