"""Boxes that are cut by ellipsoids, and a test that a set lies in one, which its own rounding cannot fool.

A *region* is the part of a box in which the *tight* units are within ``FUZZ`` of ``centre + shape · u``, for
some ``u`` in the unit ball. The other units keep only their box.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from automata._shared.arrays import BoolArray, FloatArray, IntArray, frozen
from automata.errors import InputError
from automata.words import offsets_of
from extract._checker import affine
from extract._checker.affine import Affine, halve
from extract._checker.rounding import TINY

FUZZ = 2.0**-27
"""Room for what is left over when a set is written in a shape's coordinates. The format fixes it."""

_FIELDS = (
    ("tight", 2, np.bool_),
    ("centres", 2, np.float64),
    ("shapes", 1, np.float64),
    ("weights", 3, np.float32),
)


@dataclass(frozen=True, eq=False)
class Ellipsoids:
    """The ellipsoids of a certificate's boxes.

    Attributes:
        tight: For each box, the units that its ellipsoid bounds.
        centres: A row for each box.
        shapes: Each shape's lower triangle, row by row, and box after box.
        weights: ``[row, symbol, part]``. An image is a sum of parts: a noise term and an error for each
            unit, and its offset from the centre. Any positive weights give an ellipsoid around that sum.
    """

    tight: BoolArray
    centres: FloatArray
    shapes: FloatArray
    weights: FloatArray

    def __post_init__(self) -> None:
        for name, ndim, dtype in _FIELDS:
            array = np.array(getattr(self, name))
            if array.ndim != ndim or array.dtype != dtype or not np.isfinite(array).all():
                raise InputError(f"{name} has the wrong axes or type, or a number that is NaN or infinite")
            object.__setattr__(self, name, frozen(array))
        if not (self.weights > 0).all():
            raise InputError("a weight is not above 0")

    def check_sizes(self, n_boxes: int, n_symbols: int, width: int) -> None:
        if (
            self.tight.shape != (n_boxes, width)
            or self.centres.shape != self.tight.shape
            or len(self.shapes) != _triangular(self.tight.sum(axis=1)).sum()
            or self.weights.shape != (n_boxes + 1, n_symbols, 2 * self.tight.shape[1] + 1)
        ):
            raise InputError("the sizes of the ellipsoids do not fit the boxes")


def _triangular(counts: IntArray) -> IntArray:
    return counts * (counts + 1) // 2


class Regions:
    def __init__(self, ellipsoids: Ellipsoids, lower: FloatArray, upper: FloatArray) -> None:
        self._ellipsoids, self._lower, self._upper = ellipsoids, lower, upper
        self._counts = ellipsoids.tight.sum(axis=1)
        self._offsets = offsets_of(_triangular(self._counts))

    def _shape(self, region: int) -> FloatArray:
        shape = np.zeros((self._counts[region],) * 2)
        triangle = self._ellipsoids.shapes[self._offsets[region] : self._offsets[region + 1]]
        shape[np.tri(len(shape), dtype=np.bool_)] = triangle
        return shape

    def batches(self, regions: IntArray, most: int) -> Iterator[tuple[IntArray, Affine]]:
        """Some regions at a time, as sets. The ball's terms come first, and then one for each other unit."""
        for count in np.unique(self._counts[regions]).tolist():
            alike = regions[self._counts[regions] == count]
            for rows in np.split(alike, range(most, len(alike), most)):
                low, high, tight = self._lower[rows], self._upper[rows], self._ellipsoids.tight[rows]
                (middle, radius), width = halve(low, high), low.shape[1]
                generators = np.zeros((len(rows), width, width))
                for row, region in enumerate(rows.tolist()):
                    generators[row, tight[row], :count] = self._shape(region)
                    generators[row, ~tight[row], np.arange(count, width)] = radius[row, ~tight[row]]
                centre = np.where(tight, self._ellipsoids.centres[rows], middle)
                yield rows, Affine(centre, generators, np.where(tight, FUZZ, 0.0), low, high, count)

    @np.errstate(all="ignore")
    def holds(self, region: int, image: Affine, weights: FloatArray) -> bool:
        """Whether a set, which has one row, lies in a region."""
        tight = self._ellipsoids.tight[region]
        if not image.inside(self._lower[region], self._upper[region])[0]:
            return False
        if not tight.any():
            return True
        offset = image.centre[0] - self._ellipsoids.centres[region]
        parts = np.column_stack([image.generators[0], np.diag(image.error[0]), offset])[tight]
        try:
            whitened = _in_coordinates(self._shape(region), parts)
            return whitened is not None and _is_in_unit_ball(whitened, image.ball, weights.astype(np.float64))
        except np.linalg.LinAlgError:  # The shape is singular, or the Cholesky test has failed.
            return False


def _in_coordinates(shape: FloatArray, parts: FloatArray) -> FloatArray | None:
    """A matrix ``W`` with ``parts · v`` within ``FUZZ`` of ``shape · W · v``, for all ``v`` in the cube."""
    whitened = solve_triangular(shape, parts, lower=True, check_finite=False)
    ours = (len(shape) + 4) * affine.OURS * (abs(parts).sum(1) + abs(shape) @ abs(whitened).sum(1)) + TINY
    return whitened if (abs(parts - shape @ whitened).sum(1) + ours < FUZZ / 2).all() else None


def _is_in_unit_ball(parts: FloatArray, ball: int, weights: FloatArray) -> bool:
    """Whether the first ``ball`` columns' ellipsoid, plus a segment along each other column, has norm <= 1.

    By Cauchy and Schwarz, a sum of ellipsoids ``Q[i]`` lies in the ellipsoid ``Σ s[i] · Σ Q[i] / s[i]``.
    """
    total = weights[:1].sum() + weights[max(ball, 1) :].sum()
    scaled = parts * np.sqrt(total / np.where(np.arange(len(weights)) < ball, weights[0], weights))
    # A product, or a Cholesky factorization that ends, is exact for a matrix within this many roundings of
    # the given one, measured by its trace (Higham, Accuracy and Stability, theorem 10.3).
    ours = 4 * (sum(parts.shape) + 8) * affine.OURS * (len(parts) + np.square(scaled).sum())
    return bool(np.isfinite(np.linalg.cholesky((1 - ours) * np.eye(len(parts)) - scaled @ scaled.T)).all())
