"""Pushing regions forward a symbol at a time, which covers the words up to some length."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from extract._checker.certificate import FREE
from extract._prover.regions.draft import Draft
from extract._prover.regions.region import GrowingRegion
from extract._prover.regions.stepping import Image, Stepper

_ROOM = 1e-3  # Room compounds from step to step.


class Pushing:
    """Each node of the skeleton gets a new region at each length, unless its last one will do.

    Attributes:
        length: ``draft`` covers every word up to this length.
        failed: Once ``run`` has ended, the node at which it failed, if it did.
    """

    def __init__(self, stepper: Stepper, start: FloatArray, tags: IntArray, successors: IntArray) -> None:
        self._stepper, self._tags, self._successors = stepper, tags, successors
        self.draft, self.length = Draft(stepper, GrowingRegion(stepper, start), int(tags[0])), 0.0
        self.failed: int | None = None

    def run(self, longest: float) -> Iterator[float]:
        """Go on up to a length, or until the draft is full, and yield the work of each step."""
        stepper, draft = self._stepper, self.draft
        latest, newest = {0: 0}, [0]  # The row of each node's last region, and the nodes whose region is new.
        while newest and self.length < longest and not draft.is_full:
            entering = defaultdict[int, list[tuple[int, int, Image]]](list)
            for node in newest:
                source = draft.regions[latest[node]].as_set()
                for symbol in np.flatnonzero(self._successors[node] != FREE).tolist():
                    image = stepper.image(source, self._tags[node], symbol)
                    yield stepper.image_cost
                    if not image.is_right:
                        self.failed = node
                        return
                    entering[self._successors[node, symbol]].append((latest[node], symbol, image))
            newest = []
            for node, edges in entering.items():
                images = [image for _, _, image in edges]
                if node not in latest or not all(map(draft.regions[latest[node]].holds, images)):
                    region = GrowingRegion(stepper)
                    region.absorb(images, _ROOM)
                    latest[node] = draft.add(region, self._tags[node])
                    newest.append(node)
                for row, symbol, image in edges:
                    draft.connect(row, symbol, latest[node], image)
                yield draft.regions[latest[node]].work
            self.length = self.length + 1 if newest else np.inf
