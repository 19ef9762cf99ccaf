"""Trying to close a skeleton, and refining it after each failure; and pushing ever more regions forward."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from extract._budget import Budget
from extract._checker.claim import Claim
from extract._prover.circuit import Circuit
from extract._prover.regions.closing import Closing
from extract._prover.regions.draft import MOST_NUMBERS, Draft
from extract._prover.regions.pushing import Pushing
from extract._prover.regions.region import GrowingRegion
from extract._prover.regions.skeleton import Skeleton
from extract._prover.regions.stepping import Stepper

_GROWTH = 0.7  # After a failure, the nodes that matter grow by this share.
_WIDENING = 2  # Each pushing has this many times the breadth of the last.
_PUSHING_SHARE = 0.2  # Of the work that is left. Checking a pushing takes two to three times its own.


class RegionProver:
    """Each call of ``attempt`` continues the search."""

    def __init__(self, circuit: Circuit, start: FloatArray, claim: Claim, rng: np.random.Generator) -> None:
        self._stepper, self._start, self._claim, self._rng = Stepper(circuit, claim), start, claim, rng
        self._draft: Draft | None = None
        self.n_regions = 0
        self._searches = [self._close()]
        if (longest := claim.statement.domain.max_length) is not None:
            self._searches.append(self._push(longest))

    def attempt(self, budget: Budget) -> Draft | None:
        """A draft that covers the claim's domain, if this much more work finds one."""
        for turn, search in enumerate(self._searches):
            if self._draft is None:
                _spend(search, budget.part(budget.left / (len(self._searches) - turn)))
        draft, self._draft = self._draft, None
        return draft

    def _close(self) -> Iterator[float]:
        stepper = self._stepper
        skeleton = Skeleton(stepper, self._start.mean(axis=1), self._claim.machine.start, self._rng)
        most_nodes = MOST_NUMBERS // stepper.width**2 // (1 + stepper.n_symbols)
        yield from skeleton.complete(most_nodes)
        while 1 < len(skeleton) <= most_nodes:
            (tags, successors), self.n_regions = skeleton.graph(), len(skeleton) - 1
            closing = Closing(stepper, self._start, tags, successors)
            yield from closing.run()
            if closing.failed is None:
                self._draft = self._closed(closing, tags, successors)
                return
            matters = _tags_before(tags[closing.failed], stepper.goal.table)
            enough, is_growing = len(tags) + _GROWTH * matters[tags].sum(), True
            while is_growing and len(skeleton) < enough:
                is_growing = skeleton.refine(matters)
                yield skeleton.take_work()
            if len(skeleton) == len(tags):
                return

    def _closed(self, closing: Closing, tags: IntArray, successors: IntArray) -> Draft:
        draft = Draft(self._stepper, GrowingRegion(self._stepper, self._start), tags[0])
        for region, tag in zip(closing.regions[1:], tags[1:], strict=True):
            draft.add(region, tag)
        for (node, symbol), image in closing.images.items():
            draft.connect(node, symbol, successors[node, symbol], image)
        return draft

    def _pushings(self) -> Iterator[Pushing]:
        """Of ever greater breadth, for as long as that is what the last one lacked. The caller runs each."""
        pushing = Pushing(self._stepper, self._start, self._claim.machine.start, 1)
        yield pushing
        while pushing.has_failed and pushing.has_joined:
            pushing = Pushing(
                self._stepper, self._start, self._claim.machine.start, _WIDENING * pushing.breadth
            )
            yield pushing

    def _push(self, longest: int) -> Iterator[float]:
        for pushing in self._pushings():
            yield from pushing.run(longest)
            if pushing.length >= longest:
                self._draft = pushing.draft

    def farthest(self, longest: float, budget: Budget) -> Pushing | None:
        """The pushing that gets farthest, and leaves enough of this budget to be checked."""
        best = None
        for pushing in self._pushings():
            _spend(pushing.run(longest), budget.share(_PUSHING_SHARE))
            if pushing.length > (best.length if best else 0):
                best = pushing
        return best


def _tags_before(tag: int, table: IntArray) -> BoolArray:
    """Which tags lie on the way to one."""
    upstream: BoolArray = np.arange(len(table)) == tag
    while (more := upstream[table].any(axis=1) & ~upstream).any():
        upstream |= more
    return upstream


def _spend(steps: Iterator[float], budget: Budget) -> None:
    while not budget.spent and (work := next(steps, None)) is not None:
        budget.charge(work)
