"""A box that is cut by an ellipsoid, and how it grows to hold the images that enter it.

An ellipsoid is kept as the matrix ``P`` of ``{x : xᵀ P⁻¹ x <= 1}``, in units that are multiplied by their
scales. Of all ellipsoids that would do, each step takes one of small trace.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from extract._checker.ellipsoids import FUZZ
from extract._prover.enclose import CENTRE, ERROR, HIGH, LOW
from extract._prover.regions.stepping import Image, Set, Stepper

# The room that a growing region takes beyond what it needs, as shares of a width, a matrix and its trace.
_BOX_ROOM, _SHAPE_ROOM, _TRACE_ROOM = 0.015, 0.03, 0.01
# The checker's images differ a little from ours: by a share of a matrix, and by a distance in each unit.
_CHECKERS_ROOM, _CHECKERS_ERROR = 1e-5, 3e-7
_FRESH_UPDATES = 40  # Until then, each update makes the ellipsoid anew, around a new centre.

# A unit keeps only its box if the affine forms overrate it this many times, or if it counts.
_OVERRATING, _COUNTER_WIDTH = 3, 2

OUTWARDS = np.array([-1.0, 1.0])


class GrowingRegion:
    """``bounds`` is ``[unit, side]``, and the ellipsoid bounds the ``tight`` units."""

    def __init__(self, stepper: Stepper, bounds: FloatArray | None = None) -> None:
        """Empty, or a plain box."""
        self._stepper, self._updates = stepper, 0
        self.bounds = np.tile(-np.inf * OUTWARDS, (stepper.width, 1)) if bounds is None else bounds
        self.tight = np.full(stepper.width, bounds is None)
        self.centre: FloatArray = np.zeros(stepper.width)
        self._matrix: FloatArray = np.empty((0, 0))
        self.work = 0.0
        """The estimated microseconds of the last ``absorb``."""

    @property
    def shape(self) -> FloatArray:
        return np.asarray(np.linalg.cholesky(self._matrix) / self._stepper.scales[self.tight, None])

    def as_set(self) -> Set:
        (low, high), tight, ball = self.bounds.T, self.tight, len(self._matrix)
        generators = np.zeros((len(tight), len(tight)))
        generators[tight, :ball] = self.shape
        generators[~tight, np.arange(ball, len(tight))] = (high - low)[~tight] / 2
        centre = np.where(tight, self.centre, (low + high) / 2)
        return Set(np.column_stack([centre, FUZZ * tight, low, high]), generators, ball)

    def widen(self, distances: FloatArray) -> None:
        """Move each bound outwards."""
        units = self._stepper.units
        self.bounds = np.clip(
            self.bounds + OUTWARDS * distances, units.floor[:, None], units.ceiling[:, None]
        )

    def gaps(self, image: Image) -> FloatArray:
        """How far an image sticks out of each bound."""
        return np.asarray(OUTWARDS * (self._needed([image]) - self.bounds))

    def holds(self, image: Image) -> bool:
        return bool((self.gaps(image) <= 0).all()) and _is_below(self._enclosure(image), self._matrix)

    def absorb(self, images: Sequence[Image], room: float) -> bool:
        """Come to hold all these images, with this share of the usual room. Say if it changed."""
        needed, self.work = self._needed(images), 100.0
        widths = needed[:, 1] - needed[:, 0]
        grows = OUTWARDS * (needed - self.bounds) > 0
        self.bounds = np.where(grows, needed, self.bounds)
        self.widen(grows * room * _BOX_ROOM * np.minimum(widths, 1)[:, None])

        centres, radii = (
            np.array([image.forms[:, CENTRE] for image in images]),
            [image.radius for image in images],
        )
        affine_widths = (centres + radii).max(axis=0) - (centres - radii).min(axis=0)
        is_counter = ~self._stepper.units.visible & (widths > _COUNTER_WIDTH)
        self.tight = self.tight & (affine_widths <= _OVERRATING * widths + 1e-3) & ~is_counter
        is_reshaped = self.tight.sum() != len(self._matrix)
        if not is_reshaped and all(_is_below(self._enclosure(image), self._matrix) for image in images):
            return bool(grows.any())
        self._updates += 1
        is_fresh = is_reshaped or self._updates <= _FRESH_UPDATES
        if is_fresh:
            self.centre = self._centre_of(images)
        for enclosure in sorted(map(self._enclosure, images), key=lambda matrix: -matrix.trace()):
            if is_fresh or not _is_below(enclosure, self._matrix):
                floor = room * _TRACE_ROOM * enclosure.trace() / max(len(enclosure), 1) + 1e-14
                roomy = (1 + room * _SHAPE_ROOM + 2 * _CHECKERS_ROOM) * enclosure + floor * np.eye(
                    len(enclosure)
                )
                self._matrix, is_fresh = roomy if is_fresh else self._joined(roomy), False
        return True

    def _needed(self, images: Sequence[Image]) -> FloatArray:
        """The box around some images, with room for the checker to agree."""
        low = np.min([image.forms[:, LOW] for image in images], axis=0)
        high = np.max([image.forms[:, HIGH] for image in images], axis=0)
        room, units = 1e-9 * (1 + abs(low) + abs(high)), self._stepper.units
        return np.column_stack([np.maximum(low - room, units.floor), np.minimum(high + room, units.ceiling)])

    def _norms(self, image: Image) -> tuple[FloatArray, float]:
        return _norms_of_parts(image, self.centre, self._stepper.scales * self.tight)

    def weights(self, image: Image) -> FloatArray:
        """The weights of the checker's ``Ellipsoids`` that give the least trace: the norms of the parts."""
        return self._norms(image)[0]

    def _enclosure(self, image: Image) -> FloatArray:
        """An ellipsoid around an image, with the region's centre."""
        (norms, total), units, width = self._norms(image), np.flatnonzero(self.tight), len(self.tight)
        columns = _stretched_parts(image, self.centre, self._stepper.scales, units, np.sqrt(total / norms))
        enclosure = columns @ columns.T
        enclosure.flat[:: len(units) + 1] += total * norms[width + units]
        self.work += 30 + 0.005 * width**2 + 5e-5 * width * len(units) ** 2
        return np.asarray(enclosure)

    def _centre_of(self, images: Sequence[Image]) -> FloatArray:
        centres = np.array([image.forms[:, CENTRE] for image in images])
        if len(images) == 1:
            return np.asarray(centres[0])
        radii = np.array([total - norms[-1] for norms, total in map(self._norms, images)])
        self.work += 30 * len(images)
        return _least_ball(centres, radii, int(radii.argmax()), self._stepper.scales * self.tight)

    def _joined(self, other: FloatArray) -> FloatArray:
        """The matrix of least trace that is above both."""
        values, vectors = np.linalg.eigh(other - self._matrix)
        excess = vectors[:, values > 0] * np.sqrt(values[values > 0])
        self.work += 30 + 0.08 * len(other) ** 2 + 2e-4 * len(other) ** 3
        return np.asarray(self._matrix + excess @ excess.T)


def _is_below(inner: FloatArray, outer: FloatArray) -> bool:
    return (
        not len(outer)
        or dpotrf((outer - (1 + _CHECKERS_ROOM) * inner).T, clean=False, overwrite_a=True)[1] == 0
    )


@kernel(fastmath=True)
def _norms_of_parts(image: Image, centre: FloatArray, scales: FloatArray) -> tuple[FloatArray, float]:
    """Of each noise term, each unit's error, and the offset from a centre; and their sum.

    Each of the ball's terms gets the norm of them all, which counts once.
    """
    width = len(scales)
    norms, ball, total = np.zeros(2 * width + 1), 0.0, 0.0
    norms[-1] = _CHECKERS_ERROR**2
    for unit in range(width):
        for term in range(width):
            norms[term] += (scales[unit] * image.generators[unit, term]) ** 2
        norms[width + unit] = (scales[unit] * (image.forms[unit, ERROR] + _CHECKERS_ERROR)) ** 2
        norms[-1] += (scales[unit] * (image.forms[unit, CENTRE] - centre[unit])) ** 2
    for term in range(image.ball):
        ball += norms[term]
    for part in range(len(norms)):
        norms[part] = math.sqrt((ball if part < image.ball else norms[part]) + 1e-24)
        if not 0 < part < image.ball:
            total += norms[part]
    return norms, total


@kernel(fastmath=True)
def _stretched_parts(
    image: Image, centre: FloatArray, scales: FloatArray, units: IntArray, stretches: FloatArray
) -> FloatArray:
    """On some units, an image's noise terms and its offset from a centre, each times its stretch."""
    width = len(scales)
    columns = np.empty((len(units), width + 1))
    for row, unit in enumerate(units):
        for term in range(width):
            columns[row, term] = scales[unit] * image.generators[unit, term] * stretches[term]
        columns[row, width] = scales[unit] * (image.forms[unit, CENTRE] - centre[unit]) * stretches[-1]
    return columns


@kernel(fastmath=True)
def _least_ball(centres: FloatArray, radii: FloatArray, first: int, scales: FloatArray) -> FloatArray:
    """Near the centre of the least ball around some balls, by Bădoiu and Clarkson's steps from one."""
    centre = centres[first].copy()
    for step in range(3, 30):
        farthest, most = 0, 0.0
        for ball in range(len(radii)):
            squares = 0.0
            for unit in range(len(centre)):
                squares += ((centres[ball, unit] - centre[unit]) * scales[unit]) ** 2
            reach = math.sqrt(squares) + radii[ball]
            if reach > most:
                farthest, most = ball, reach
        for unit in range(len(centre)):
            centre[unit] += (centres[farthest, unit] - centre[unit]) / step
    return np.asarray(centre)
