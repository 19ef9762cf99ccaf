"""A box that is cut by an ellipsoid, and how it grows to hold the images that enter it.

An ellipsoid is kept as the matrix ``P`` of ``{x : xᵀ P⁻¹ x <= 1}``, in units that are multiplied by their
scales. Of all ellipsoids that would do, each step takes one of small trace.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf

from automata._shared.arrays import FloatArray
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

    def _parts(self, image: Image) -> tuple[FloatArray, FloatArray, FloatArray]:
        """On the tight units: an image's generators, its errors, and its offset from the centre."""
        tight, scales = self.tight, self._stepper.scales[self.tight]
        offset = (image.forms[:, CENTRE] - self.centre)[tight]
        return (
            image.generators[tight] * scales[:, None],
            (image.forms[tight, ERROR] + _CHECKERS_ERROR) * scales,
            offset * scales,
        )

    def weights(self, image: Image) -> FloatArray:
        """The weights of the checker's ``Ellipsoids`` that give the least trace: the norms of the parts."""
        return self._weights(image.ball, *self._parts(image))

    def _weights(
        self, ball: int, generators: FloatArray, errors: FloatArray, offset: FloatArray
    ) -> FloatArray:
        squares, width = np.zeros(2 * len(self.tight) + 1), len(self.tight)
        squares[:width], squares[-1] = (
            np.einsum("ij,ij->j", generators, generators),
            offset @ offset + _CHECKERS_ERROR**2,
        )
        squares[width:-1][self.tight], squares[:ball] = errors**2, squares[:ball].sum()
        return np.asarray(np.sqrt(squares + 1e-24))

    def _enclosure(self, image: Image) -> FloatArray:
        """An ellipsoid around an image, with the region's centre."""
        generators, errors, offset = self._parts(image)
        weights, width = self._weights(image.ball, generators, errors, offset), len(self.tight)
        stretches = (weights[0] + weights[max(image.ball, 1) :].sum()) / weights
        columns = np.column_stack([generators * np.sqrt(stretches[:width]), offset * np.sqrt(stretches[-1])])
        enclosure = columns @ columns.T
        enclosure.flat[:: len(errors) + 1] += errors**2 * stretches[width:-1][self.tight]
        self.work += 50 + 0.01 * width**2 + 5e-5 * width * len(errors) ** 2
        return np.asarray(enclosure)

    def _centre_of(self, images: Sequence[Image]) -> FloatArray:
        """Near the centre of the least ball around the images, by Bădoiu and Clarkson's steps."""
        centres = np.array([image.forms[:, CENTRE] for image in images])
        if len(images) == 1:
            return np.asarray(centres[0])
        sizes = [self.weights(image)[:-1] for image in images]
        radii = np.array(
            [size[0] + size[max(i.ball, 1) :].sum() for size, i in zip(sizes, images, strict=True)]
        )
        scales, centre = self._stepper.scales * self.tight, centres[radii.argmax()]
        for step in range(3, 30):
            farthest = (np.sqrt(np.square((centres - centre) * scales).sum(axis=1)) + radii).argmax()
            centre = centre + (centres[farthest] - centre) / step
        self.work += 300
        return np.asarray(centre)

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
