"""Trying to close a skeleton, and refining it after each failure."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from extract._budget import Budget
from extract._checker.claim import Claim
from extract._prover.circuit import Circuit
from extract._prover.regions.closing import Closing
from extract._prover.regions.draft import MOST_NUMBERS, Draft
from extract._prover.regions.pushing import Pushing
from extract._prover.regions.region import GrowingRegion
from extract._prover.regions.skeleton import Skeleton
from extract._prover.regions.stepping import Stepper

_MOST_REFINEMENTS = 25  # After one failure. They stop sooner once the nodes that matter have doubled.
_FEWEST_SKELETONS, _SKELETONS_SHARE = 4, 0.2  # If fewer were tried, pushing gives this share of work to more.


class RegionProver:
    """Each call of ``attempt`` continues the search."""

    def __init__(self, circuit: Circuit, start: FloatArray, claim: Claim, rng: np.random.Generator) -> None:
        self._stepper, self._start, self._claim, self._rng = Stepper(circuit, claim), start, claim, rng
        self._steps = self._search()
        self._draft: Draft | None = None
        self._tried: list[tuple[IntArray, IntArray]] = []

    @property
    def n_regions(self) -> int:
        return len(self._tried[-1][0]) - 1 if self._tried else 0

    def attempt(self, budget: Budget) -> Draft | None:
        """A draft that covers the claim's domain, if this much more work finds one."""
        _spend(self._steps, budget)
        draft, self._draft = self._draft, None
        return draft

    def _search(self) -> Iterator[float]:
        stepper, longest = self._stepper, self._claim.statement.domain.max_length
        skeleton = Skeleton(stepper, self._start.mean(axis=1), self._claim.machine.start, self._rng)
        yield skeleton.work
        while 1 < len(skeleton) <= MOST_NUMBERS // stepper.width**2 // (1 + stepper.n_symbols):
            self._tried.append((skeleton.tags, skeleton.successors))
            closing = Closing(stepper, self._start, *self._tried[-1])
            yield from closing.run()
            if closing.failed is None:
                self._draft = self._closed(closing, skeleton)
                return
            if longest is not None:
                pushing = Pushing(stepper, self._start, *self._tried[-1])
                yield from pushing.run(longest)
                if pushing.length >= longest:
                    self._draft = pushing.draft
                    return
            matters, size = skeleton.tags_before(closing.failed), len(skeleton)
            enough = size + matters[skeleton.tags].sum()
            for _ in range(_MOST_REFINEMENTS):
                if len(skeleton) < enough:
                    before = skeleton.work
                    skeleton.refine(matters)
                    yield skeleton.work - before
            if np.array_equal(skeleton.successors, self._tried[-1][1]):
                return

    def _closed(self, closing: Closing, skeleton: Skeleton) -> Draft:
        draft = Draft(self._stepper, GrowingRegion(self._stepper, self._start), skeleton.tags[0])
        for region, tag in zip(closing.regions[1:], skeleton.tags[1:], strict=True):
            draft.add(region, tag)
        for (node, symbol), image in closing.images.items():
            draft.connect(node, symbol, skeleton.successors[node, symbol], image)
        return draft

    def farthest(self, longest: float, budget: Budget) -> Pushing | None:
        """Of the skeletons so far, the one whose regions can be pushed farthest with this much work."""
        if len(self._tried) < _FEWEST_SKELETONS:
            _spend(self._steps, budget.share(_SKELETONS_SHARE))
        best = None
        for tags, successors in self._tried:
            pushing = Pushing(self._stepper, self._start, tags, successors)
            _spend(pushing.run(longest), budget)
            if pushing.length > (best.length if best else 0):
                best = pushing
            if pushing.failed is None:
                break
        return best


def _spend(steps: Iterator[float], budget: Budget) -> None:
    while not budget.spent and (work := next(steps, None)) is not None:
        budget.charge(work)
