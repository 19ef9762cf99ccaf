"""Pushing regions forward a symbol at a time, which covers the words up to some length."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.extras import require
from automata._shared.jit import kernel
from extract._prover.enclose import HIGH, LOW
from extract._prover.regions.draft import Draft
from extract._prover.regions.region import GrowingRegion
from extract._prover.regions.stepping import Image, Stepper

_ROOM = 1e-3  # Room compounds from step to step.
_APART = 1e30  # Stands for the width of two images of different tags together.
_LEVEL_COST, _PAIR_COST = 300, 1e-3  # Estimated microseconds; the second is for each unit.


class _Arrival(NamedTuple):
    row: int
    symbol: int
    tag: int
    image: Image


class Pushing:
    """At each length, the images that no recent region holds are joined into ``breadth`` new ones.

    Attributes:
        length: ``draft`` covers every word up to this length.
        has_failed: An image of the next length may be wrong.
        has_joined: Some images were joined that a greater breadth would have kept apart.
    """

    def __init__(self, stepper: Stepper, start: FloatArray, tag: int, breadth: int) -> None:
        self._stepper, self.breadth = stepper, breadth
        self.draft, self.length = Draft(stepper, GrowingRegion(stepper, start), tag), 0.0
        self.has_failed = self.has_joined = False

    def run(self, longest: float) -> Iterator[float]:
        """Go on up to a length, or until the draft is full, and yield the work of each step."""
        stepper, draft, goal = self._stepper, self.draft, self._stepper.goal
        newest, recent = [0], list[int]()
        while newest and self.length < longest and not draft.is_full:
            edges = []
            for row in newest:
                source, tags = draft.regions[row].as_set(), goal.table[draft.tags[row]]
                for symbol in np.flatnonzero(~goal.free[tags]).tolist():
                    edges.append(
                        _Arrival(row, symbol, tags[symbol], stepper.image(source, draft.tags[row], symbol))
                    )
                    yield stepper.image_cost
                    if not edges[-1].image.is_right:
                        self.has_failed = True
                        return
            holders = [self._holder(edge, recent) for edge in edges]
            connections = [(edge, row) for edge, row in zip(edges, holders, strict=True) if row is not None]
            unheld, newest = [edge for edge, row in zip(edges, holders, strict=True) if row is None], []
            for group in self._groups(unheld):
                region = GrowingRegion(stepper)
                region.absorb([edge.image for edge in group], _ROOM)
                newest.append(draft.add(region, group[0].tag))
                connections += [(edge, newest[-1]) for edge in group]
                yield region.work
            for edge, target in connections:
                draft.connect(edge.row, edge.symbol, target, edge.image)
            recent = sorted({target for _, target in connections})
            self.length = self.length + 1 if newest else np.inf
            yield _LEVEL_COST + _PAIR_COST * stepper.width * len(edges) ** 2

    def _holder(self, edge: _Arrival, rows: list[int]) -> int | None:
        draft = self.draft
        return next(
            (r for r in rows if draft.tags[r] == edge.tag and draft.regions[r].holds(edge.image)), None
        )

    def _groups(self, edges: list[_Arrival]) -> list[list[_Arrival]]:
        """By complete linkage, where two images are as far apart as the box around both is wide."""
        tags = np.array([edge.tag for edge in edges])
        count = self.breadth + len(set(tags.tolist())) - 1
        if len(edges) <= count:
            return [[edge] for edge in edges]
        self.has_joined = True
        bounds = self._stepper.features(np.array([edge.image.forms[:, [LOW, HIGH]].T for edge in edges]))
        hierarchy = require("scipy.cluster.hierarchy")  # It is slow to load, and most verdicts need none.
        tree = hierarchy.linkage(_joint_widths(bounds, tags), "complete")
        labels = hierarchy.fcluster(tree, count, "maxclust")
        return [[edges[at] for at in np.flatnonzero(labels == label)] for label in np.unique(labels)]


@kernel(fastmath=True)
def _joint_widths(bounds: FloatArray, tags: IntArray) -> FloatArray:
    """For each pair of boxes ``[side, unit]``, the diagonal of the box around both, in SciPy's order."""
    n = len(bounds)
    widths, pair = np.full(n * (n - 1) // 2, _APART), 0
    for first in range(n):
        for second in range(first + 1, n):
            if tags[first] == tags[second]:
                squares = 0.0
                for unit in range(bounds.shape[2]):
                    high = max(bounds[first, 1, unit], bounds[second, 1, unit])
                    squares += (high - min(bounds[first, 0, unit], bounds[second, 0, unit])) ** 2
                widths[pair] = np.sqrt(squares)
            pair += 1
    return widths
