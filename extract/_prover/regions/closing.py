"""Growing a region at each node of a skeleton, until each holds the images of all that lead to it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from extract._checker.certificate import FREE
from extract._prover.regions.region import OUTWARDS, GrowingRegion
from extract._prover.regions.stepping import Image, Stepper

_MOST_SWEEPS = 600
_ROOM_OFF_CYCLES = 0.02  # A region that only earlier ones lead to is final, and needs next to no room.
_FORECAST_ROUNDS, _FORECAST_ROOM = 32, 1.015


class Closing:
    """Attributes:
    regions: One for each node. The first is the start's box.
    images: By node and symbol.
    failed: Once ``run`` has ended, the node at which it failed, if it did.
    """

    def __init__(self, stepper: Stepper, start: FloatArray, tags: IntArray, successors: IntArray) -> None:
        self._stepper, self._tags, self._successors = stepper, tags, successors
        self.regions = [GrowingRegion(stepper, start), *(GrowingRegion(stepper) for _ in tags[1:])]
        self.images: dict[tuple[int, int], Image] = {}
        self.failed: int | None = None
        self._entering: list[list[tuple[int, int]]] = [[] for _ in tags]
        for node, symbol in np.argwhere(successors != FREE).tolist():
            self._entering[successors[node, symbol]].append((node, symbol))

    def run(self) -> Iterator[float]:
        """Sweep over the nodes, and yield the work of each step."""
        has_new_images, has_grown = np.zeros(len(self.regions), np.bool_), np.arange(len(self.regions)) == 0
        for sweep in range(_MOST_SWEEPS):
            for node, region in enumerate(self.regions):
                if has_new_images[node]:
                    edges, has_new_images[node] = self._entering[node], False
                    room = 1.0 if edges[-1][0] >= node else _ROOM_OFF_CYCLES
                    has_grown[node] |= region.absorb(
                        [self.images[e] for e in edges if e in self.images], room
                    )
                    yield region.work
                if has_grown[node]:
                    source, has_grown[node] = region.as_set(), False
                    for symbol in np.flatnonzero(self._successors[node] != FREE).tolist():
                        image = self.images[node, symbol] = self._stepper.image(
                            source, self._tags[node], symbol
                        )
                        has_new_images[self._successors[node, symbol]] = True
                        yield self._stepper.image_cost
                        if not image.is_right:
                            self.failed = node
                            return
            if not has_new_images.any():
                return
            if sweep:
                has_grown[self._widen_loose_units()] = True
                yield len(self.images) * (20 + 0.1 * self._stepper.width)
        self.failed = int(has_new_images.argmax())

    def _widen_loose_units(self) -> list[int]:
        """Move their bounds to where slow growth would end. Return the nodes that changed."""
        is_loose = ~np.array([region.tight for region in self.regions])
        if not len(units := np.flatnonzero(is_loose[1:].any(axis=0))):
            return []
        sources, symbols = np.array(list(self.images)).T
        targets, limits = self._successors[sources, symbols], self._stepper.units
        gaps = [
            self.regions[node].gaps(image) for node, image in zip(targets, self.images.values(), strict=True)
        ]
        slopes = [image.slopes for image in self.images.values()]
        spare = OUTWARDS * (
            np.column_stack([limits.floor, limits.ceiling]) - [region.bounds for region in self.regions]
        )
        columns = (np.take(table, units, axis=1).reshape(len(table), -1) for table in (gaps, slopes, spare))
        distances = np.zeros_like(spare)
        distances[:, units] = _forecast(sources.copy(), targets, *columns).reshape(len(spare), -1, 2)
        distances *= _FORECAST_ROOM * is_loose[..., None]
        changed: list[int] = np.flatnonzero(distances.any(axis=(1, 2))).tolist()
        for node in changed:
            self.regions[node].widen(distances[node])
        return changed


@kernel(error_model="numpy")
def _forecast(
    sources: IntArray, targets: IntArray, gaps: FloatArray, slopes: FloatArray, spare: FloatArray
) -> FloatArray:
    """The least distances with ``d[target] >= gap + slope * d[source]`` on every edge, for each bound.

    They are approached in three stretches of rounds, whose gains are then continued as a geometric series.
    """
    distances, marks = np.zeros(spare.shape), np.zeros((3, *spare.shape))
    for stretch in range(3):
        for _ in range(_FORECAST_ROUNDS):
            for edge in range(len(sources)):
                source, target = sources[edge], targets[edge]
                for bound in range(gaps.shape[1]):
                    needed = min(
                        gaps[edge, bound] + slopes[edge, bound] * distances[source, bound],
                        spare[target, bound],
                    )
                    distances[target, bound] = max(distances[target, bound], needed)
        marks[stretch] = distances
    for node, bound in np.ndindex(*spare.shape):
        earlier, later = (
            marks[1, node, bound] - marks[0, node, bound],
            marks[2, node, bound] - marks[1, node, bound],
        )
        if later > 0 and later <= earlier * (1 + 1e-6):
            rest = later * later / max(earlier - later, 1e-9 * later)
            distances[node, bound] = min(distances[node, bound] + rest, spare[node, bound])
    return distances
