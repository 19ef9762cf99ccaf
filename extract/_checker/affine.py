"""Rigorous affine arithmetic for the checker, in plain NumPy.

An ``Affine`` encloses a batch of vectors. For some noise ``ε`` in ``[-1, 1]^m`` that all the values of one
row share, each value lies within ``error`` of ``centre + generators · ε``, and also between ``low`` and
``high``. The first ``ball`` terms of ``ε`` also lie in the unit ball together, which makes an ellipsoid.
The operations here are those of real numbers. ``operations`` adds the network's rounding.

Our own float64 rounding is directed outwards: every result is widened by ``OURS`` times a bound on the
magnitudes that took part in it, for each operation.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from extract._checker.rounding import TINY

OURS = 2.0**-52


@dataclass(frozen=True)
class Affine:
    """Each array is ``[row, unit]``, and ``generators`` is ``[row, unit, noise term]``."""

    centre: FloatArray
    generators: FloatArray
    error: FloatArray
    low: FloatArray
    high: FloatArray
    ball: int = 0

    @staticmethod
    def box(low: FloatArray, high: FloatArray, like: Affine | None = None) -> Affine:
        """A value that owes nothing to the noise terms of ``like``."""
        (centre, radius), (m, ball) = (
            halve(low, high),
            (like.generators.shape[2], like.ball) if like else (0, 0),
        )
        return Affine(centre, np.zeros((*low.shape, m)), radius, low, high, ball)

    @staticmethod
    def join(parts: list[Affine], axis: int) -> Affine:
        return parts[0]._with(
            np.concatenate(same, axis) for same in zip(*(p.arrays for p in parts), strict=True)
        )

    def _with(self, arrays: Iterable[FloatArray]) -> Affine:
        centre, generators, error, low, high = arrays
        return Affine(centre, generators, error, low, high, self.ball)

    @property
    def arrays(self) -> tuple[FloatArray, ...]:
        return self.centre, self.generators, self.error, self.low, self.high

    def __getitem__(self, index: Any) -> Affine:
        return self._with(array[index] for array in self.arrays)

    def __setitem__(self, index: Any, value: Affine) -> None:
        for array, new in zip(self.arrays, value.arrays, strict=True):
            array[index] = new

    @property
    def size(self) -> FloatArray:
        """A bound on each value's magnitude."""
        return _magnitude(self.low, self.high)

    @property
    def reach(self) -> FloatArray:
        """A bound on every number that describes a value."""
        return np.asarray(abs(self.centre) + abs(self.generators).sum(-1) + self.error + self.size)

    def linear(self, matrix: FloatArray, bias: FloatArray) -> Affine:
        middle, radius = halve(self.low, self.high)
        middle, radius = middle @ matrix.T + bias, radius @ abs(matrix).T
        reach = (self.reach @ abs(matrix).T + abs(bias)) * max(matrix.shape[1], 1)
        centre, error = self.centre @ matrix.T + bias, self.error @ abs(matrix).T
        return _outwards(
            self._with([centre, matrix @ self.generators, error, middle - radius, middle + radius]), reach
        )

    def sums(self, terms: int) -> Affine:
        """The sum of each stretch of so many units."""

        def summed(array: FloatArray) -> FloatArray:
            return np.asarray(
                array.reshape(len(array), array.shape[1] // terms, terms, *array.shape[2:]).sum(2)
            )

        return _outwards(self._with(map(summed, self.arrays)), summed(self.reach) * terms)

    def __neg__(self) -> Affine:
        return self._with([-self.centre, -self.generators, self.error, -self.high, -self.low])

    def __add__(self, other: Affine) -> Affine:
        ones = np.ones_like(self.centre)
        return blend(
            [(ones, self), (ones, other)], 0 * ones, 0 * ones, self.low + other.low, self.high + other.high
        )

    def __mul__(self, other: Affine) -> Affine:
        # With midpoints p and q, a b = q a + p b - p q + (a - p)(b - q).
        (p, dp), (q, dq) = halve(self.low, self.high), halve(other.low, other.high)
        corners = np.array([a * b for a in (self.low, self.high) for b in (other.low, other.high)])
        return blend([(q, self), (p, other)], -p * q, dp * dq, corners.min(0), corners.max(0))

    def mix(self, fresh: Affine, kept: Affine) -> Affine:
        """``(1 - self) * fresh + self * kept``. It is linear in each, so its extremes are at corners."""
        (z, dz), (n, dn), (h, dh) = (halve(value.low, value.high) for value in (self, fresh, kept))
        ends = [(a, b) for a in (fresh.low, fresh.high) for b in (kept.low, kept.high)]
        corners = np.array([a + gate * (b - a) for gate in (self.low, self.high) for a, b in ends])
        ours = 8 * OURS * (1 + self.size) * (fresh.size + kept.size)
        terms = [(h - n, self), (1 - z, fresh), (z, kept)]
        return blend(terms, (n - h) * z, dz * (dn + dh) + ours, corners.min(0) - ours, corners.max(0) + ours)

    def relu(self) -> Affine:
        low, high, below = np.maximum(self.low, 0), np.maximum(self.high, 0), np.minimum(self.low, 0)
        slope = high / (high - below + 1e-300)
        # relu(x) - slope * x is at least 0, and is convex, so it is greatest at an end.
        most = np.maximum(low - slope * self.low, high - slope * self.high) + 4 * OURS * self.reach
        return blend([(slope, self)], most / 2, most / 2, low, high)

    def tanh(self, scale: float) -> Affine:
        """tanh, or for ``scale = 1/2`` the sigmoid, which is ``1/2 + tanh(x / 2) / 2``."""
        ends = scale * np.array([self.low, self.high])
        low, high = np.tanh(ends)
        slope = np.clip((high - low) / (ends[1] - ends[0] + 1e-9), 1e-12, 1.0)
        # tanh(x) - slope * x is extreme at an end, or where tanh has that slope.
        turn = np.arccosh(1 / np.sqrt(slope))
        places = np.array([*ends, np.clip(turn, *ends), np.clip(-turn, *ends)])
        gaps = np.tanh(places) - slope * places
        middle, radius = halve(gaps.min(0), gaps.max(0))
        # 2^-40 covers NumPy's own tanh, a turning point that is slightly off, and a magnified underflow.
        off, base = 2.0**-40, 1 - scale
        bounds = base + scale * low - off, base + scale * high + off
        return blend([(scale * scale * slope, self)], base + scale * middle, scale * radius + off, *bounds)

    def widened(self, off: FloatArray | float) -> Affine:
        """Any value within ``off`` of this one."""
        return _outwards(
            replace(self, error=self.error + off, low=self.low - off, high=self.high + off), self.reach
        )

    def within(self, floor: FloatArray | float, ceiling: FloatArray | float) -> Affine:
        """The same value, which is known to keep to these bounds. NaN stays NaN."""
        return replace(self, low=np.clip(self.low, floor, ceiling), high=np.clip(self.high, floor, ceiling))

    def with_errors_as_noise(self, block: int) -> Affine:
        """Give each unit's error a noise term in the given block, whose old terms first join the errors."""
        rows, n, m = self.generators.shape
        place = slice(block * n, (block + 1) * n)
        generators = np.zeros((rows, n, max(m, place.stop)))
        generators[..., :m] = self.generators
        error = (self.error + abs(generators[..., place]).sum(-1)) * (1 + (n + 2) * OURS)
        generators[..., place] = error[..., None] * np.eye(n)
        return Affine(self.centre, generators, 0 * error, self.low, self.high)  # A cube holds any ball.

    def inside(self, low: FloatArray, high: FloatArray) -> BoolArray:
        """Whether each row lies in a box. NaN lies in none."""
        return np.asarray(((low <= self.low) & (self.low <= self.high) & (self.high <= high)).all(axis=1))


def _magnitude(low: FloatArray, high: FloatArray) -> FloatArray:
    return np.asarray(np.maximum(abs(low), abs(high)) + TINY)


def halve(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A midpoint, and a radius that surely reaches both ends."""
    middle = (low + high) / 2
    return middle, np.nextafter(np.maximum(high - middle, middle - low), np.inf)


def blend(
    terms: list[tuple[FloatArray, Affine]],
    shift: FloatArray,
    error: FloatArray,
    low: FloatArray,
    high: FloatArray,
) -> Affine:
    """A value between ``low`` and ``high`` that lies within ``error`` of ``shift + Σ factor * term``."""
    centre, generators, reach = shift, np.zeros(()), abs(shift) + error
    for factor, term in terms:
        centre = centre + factor * term.centre
        generators = generators + factor[..., None] * term.generators
        error = error + abs(factor) * term.error
        reach = reach + abs(factor) * term.reach
    return _outwards(Affine(centre, generators, error, low, high, terms[0][1].ball), reach)


def _outwards(value: Affine, reach: FloatArray) -> Affine:
    """Widen by our own rounding error, and let the zonotope tighten the bounds."""
    ours = 16 * OURS * (reach + value.error + value.size)
    centre, generators, error = value.centre, value.generators, value.error + ours
    ball, cube = np.split(generators, [value.ball], -1)
    # Squares may underflow, which ``TINY`` covers.
    radius = np.sqrt(np.einsum("...i,...i", ball, ball)) + TINY if value.ball else 0.0
    spread = (radius + abs(cube).sum(-1) + error) * (1 + (generators.shape[-1] + 2) * OURS) + ours
    low, high = np.maximum(value.low - ours, centre - spread), np.minimum(value.high + ours, centre + spread)
    return Affine(centre, generators, error, low, high, value.ball)
