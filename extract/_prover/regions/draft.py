"""Regions and the edges between them, on their way to a certificate."""

from __future__ import annotations

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from extract._checker.certificate import FREE, OPEN, Certificate, digest
from extract._checker.claim import Claim
from extract._checker.ellipsoids import Ellipsoids
from extract._prover.regions.region import GrowingRegion
from extract._prover.regions.stepping import Image, Stepper
from neural._graph import StepGraph

MOST_NUMBERS = 2**25
"""In the matrices of all the regions of a proof."""

_NUMBERS_A_REGION = 256  # What a region costs in memory besides.


class Draft:
    """Row 0 is the start. An edge is open until it is connected."""

    def __init__(self, stepper: Stepper, start: GrowingRegion, tag: int) -> None:
        self._stepper = stepper
        self.regions: list[GrowingRegion] = []
        self.tags: list[int] = []
        self._edges: list[IntArray] = []
        self._weights: list[FloatArray] = []
        self.add(start, tag)

    @property
    def is_full(self) -> bool:
        width, k = self._stepper.width, self._stepper.n_symbols
        return len(self.regions) * (width * (width + k) + _NUMBERS_A_REGION) > MOST_NUMBERS

    def add(self, region: GrowingRegion, tag: int) -> int:
        """Return the region's row."""
        goal = self._stepper.goal
        self.regions.append(region)
        self.tags.append(tag)
        self._edges.append(np.where(goal.free[goal.table[tag]], FREE, OPEN))
        self._weights.append(np.ones((self._stepper.n_symbols, 2 * self._stepper.width + 1), np.float32))
        return len(self.regions) - 1

    def connect(self, row: int, symbol: int, target: int, image: Image) -> None:
        # A certificate has the start after its boxes.
        self._edges[row][symbol], self._weights[row][symbol] = target - 1, self.regions[target].weights(image)

    def certificate(self, graph: StepGraph, claim: Claim) -> Certificate:
        regions, statement, width = self.regions[1:], claim.statement, self._stepper.width
        # The empty word alone needs no region, so the arrays may be empty.
        bounds = np.array([region.bounds for region in regions]).reshape(-1, width, 2)
        triangles = [region.shape[np.tri(region.tight.sum(), dtype=np.bool_)] for region in regions]
        ellipsoids = Ellipsoids(
            tight=np.array([region.tight for region in regions], np.bool_).reshape(-1, width),
            centres=np.array([region.centre for region in regions]).reshape(-1, width),
            shapes=np.concatenate([np.empty(0), *triangles]),
            weights=np.roll(self._weights, -1, axis=0),
        )
        return Certificate(
            network=digest(graph),
            dfa=statement.specification,
            relation=statement.relation,
            scope=statement.scope,
            states=np.array(self.tags[1:]),
            lower=bounds[..., 0],
            upper=bounds[..., 1],
            halves=np.full((len(regions), 2), -1),
            edges=np.roll(self._edges, -1, axis=0),
            ellipsoids=ellipsoids,
        )
