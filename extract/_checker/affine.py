"""Rigorous affine arithmetic for the checker, in plain NumPy.

An ``Affine`` encloses a batch of vectors. For some noise ``ε`` in ``[-1, 1]^m`` that all the values of one
row share, each value lies within ``error`` of ``centre + generators · ε``, and also between ``low`` and
``high``. Sums and products stand for exact ones. The network's own rounding enters through ``rounded``, in
proportion to ``size``: the sum of the magnitudes of all the terms since the last rounding.

Our float64 rounding is directed outwards: every result is widened by ``OURS`` times a bound on the
magnitudes that took part in it, for each operation.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from extract._checker.rounding import HUGE, SQUASH_ERROR, TINY, allowance

OURS = 2.0**-52


@dataclass(frozen=True)
class Affine:
    """Each array is ``[row, unit]``, and ``generators`` is ``[row, unit, noise term]``."""

    centre: FloatArray
    generators: FloatArray
    error: FloatArray
    low: FloatArray
    high: FloatArray
    size: FloatArray

    @staticmethod
    def box(low: FloatArray, high: FloatArray, m: int = 0) -> Affine:
        centre, radius = _halve(low, high)
        return Affine(centre, np.zeros((*low.shape, m)), radius, low, high, _magnitude(low, high))

    @staticmethod
    def join(parts: list[Affine], axis: int) -> Affine:
        return Affine(*(np.concatenate(same, axis) for same in zip(*map(_arrays, parts), strict=True)))

    def __getitem__(self, index: object) -> Affine:
        return Affine(*(array[index] for array in _arrays(self)))  # type: ignore[call-overload]

    def split(self, blocks: int) -> list[Affine]:
        n = self.centre.shape[1] // blocks
        return [self[:, block * n : (block + 1) * n] for block in range(blocks)]

    @property
    def reach(self) -> FloatArray:
        """A bound on every number that describes a value."""
        zonotope = abs(self.centre) + abs(self.generators).sum(-1) + self.error
        return np.asarray(zonotope + _magnitude(self.low, self.high))

    def linear(self, matrix: FloatArray, bias: FloatArray | float = 0.0) -> Affine:
        middle, radius = _halve(self.low, self.high)
        middle, radius = middle @ matrix.T + bias, radius @ abs(matrix).T
        return _outwards(
            self.centre @ matrix.T + bias,
            matrix @ self.generators,
            self.error @ abs(matrix).T,
            middle - radius,
            middle + radius,
            self.size @ (abs(matrix) + TINY).T + np.abs(bias),
            (self.reach @ abs(matrix).T + np.abs(bias)) * matrix.shape[1],
        )

    def __add__(self, other: Affine) -> Affine:
        ones = np.ones_like(self.centre)
        bounds = self.low + other.low, self.high + other.high, self.size + other.size
        return _blend([(ones, self), (ones, other)], 0 * ones, 0 * ones, *bounds)

    def __mul__(self, other: Affine) -> Affine:
        # With midpoints p and q, a b = q a + p b - p q + (a - p)(b - q).
        (p, dp), (q, dq) = _halve(self.low, self.high), _halve(other.low, other.high)
        corners = np.array([a * b for a in (self.low, self.high) for b in (other.low, other.high)])
        bounds = corners.min(0), corners.max(0), self.size * other.size
        return _blend([(q, self), (p, other)], -p * q, dp * dq, *bounds)

    def mix(self, fresh: Affine, kept: Affine) -> Affine:
        """``(1 - self) * fresh + self * kept``, for a gate between 0 and 1."""
        (z, dz), (n, dn), (h, dh) = (_halve(value.low, value.high) for value in (self, fresh, kept))
        gates = np.array([self.low, self.high])
        low = (fresh.low + gates * (kept.low - fresh.low)).min(0)
        high = (fresh.high + gates * (kept.high - fresh.high)).max(0)
        terms = [(h - n, self), (1 - z, fresh), (z, kept)]
        size = fresh.size + kept.size
        return _blend(terms, (n - h) * z, dz * (dn + dh) + 8 * OURS * size, low, high, size)

    def rounded(self, n: int, limit: FloatArray | float = np.inf) -> Affine:
        """The network's value after ``n`` roundings, given that it never leaves ``±limit``."""
        off = np.where(self.size < HUGE, allowance(n) * self.size + n * TINY, np.nan)
        loose = _outwards(
            self.centre, self.generators, self.error + off, self.low - off, self.high + off, off, self.reach
        )
        return loose._within(-limit, limit)

    def relu(self) -> Affine:
        low, high, below = np.maximum(self.low, 0), np.maximum(self.high, 0), np.minimum(self.low, 0)
        slope = high / (high - below + 1e-300)
        # relu(x) - slope * x is at least 0, and is convex, so it is greatest at an end.
        most = np.maximum(low - slope * self.low, high - slope * self.high) + 4 * OURS * self.reach
        return _blend([(slope, self)], most / 2, most / 2, low, high, high)._within(0.0, np.inf)

    def tanh(self, scale: float = 1.0) -> Affine:
        """The network's tanh, or for ``scale = 1/2`` its sigmoid, which is ``1/2 + tanh(x / 2) / 2``."""
        ends = scale * np.array([self.low, self.high])
        low, high = np.tanh(ends)
        slope = np.clip((high - low) / (ends[1] - ends[0] + 1e-9), 1e-12, 1.0)
        # tanh(x) - slope * x is extreme at an end, or where tanh has that slope.
        turn = np.arccosh(1 / np.sqrt(slope))
        places = np.array([*ends, np.clip(turn, *ends), np.clip(-turn, *ends)])
        gaps = np.tanh(places) - slope * places
        middle, radius = _halve(gaps.min(0), gaps.max(0))
        # 2^-40 covers NumPy's own tanh, a turning point that is slightly off, and a magnified underflow.
        off, base = SQUASH_ERROR + 2.0**-40, 1 - scale
        bounds = base + scale * low - off, base + scale * high + off, slope
        line = _blend([(scale * scale * slope, self)], base + scale * middle, scale * radius + off, *bounds)
        return line._within(1 - 2 * scale, 1.0)

    def sigmoid(self) -> Affine:
        return self.tanh(0.5)

    def _within(self, floor: FloatArray | float, ceiling: FloatArray | float) -> Affine:
        low, high = np.clip(self.low, floor, ceiling), np.clip(self.high, floor, ceiling)
        return Affine(self.centre, self.generators, self.error, low, high, _magnitude(low, high))

    def with_errors_as_noise(self, block: int) -> Affine:
        """Give each unit's error a noise term in the given block, whose old terms first join the errors."""
        rows, n, m = self.generators.shape
        place = slice(block * n, (block + 1) * n)
        generators = np.zeros((rows, n, max(m, place.stop)))
        generators[..., :m] = self.generators
        error = (self.error + abs(generators[..., place]).sum(-1)) * (1 + (n + 2) * OURS)
        generators[..., place] = error[..., None] * np.eye(n)
        return Affine(self.centre, generators, 0 * error, self.low, self.high, self.size)

    def inside(self, low: FloatArray, high: FloatArray) -> BoolArray:
        """Whether each row lies in a box. NaN lies in none."""
        return np.asarray(((low <= self.low) & (self.low <= self.high) & (self.high <= high)).all(axis=1))


def _arrays(value: Affine) -> tuple[FloatArray, ...]:
    return value.centre, value.generators, value.error, value.low, value.high, value.size


def _magnitude(low: FloatArray, high: FloatArray) -> FloatArray:
    return np.asarray(np.maximum(abs(low), abs(high)) + TINY)


def _halve(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """A midpoint, and a radius that surely reaches both ends."""
    middle = (low + high) / 2
    return middle, np.nextafter(np.maximum(high - middle, middle - low), np.inf)


def _blend(
    terms: list[tuple[FloatArray, Affine]],
    shift: FloatArray,
    error: FloatArray,
    low: FloatArray,
    high: FloatArray,
    size: FloatArray,
) -> Affine:
    """A value that lies within ``error`` of ``shift + Σ factor * term``."""
    centre, generators, reach = shift, np.zeros(()), abs(shift) + error + size
    for factor, term in terms:
        centre = centre + factor * term.centre
        generators = generators + factor[..., None] * term.generators
        error = error + abs(factor) * term.error
        reach = reach + abs(factor) * term.reach
    return _outwards(centre, generators, error, low, high, size, reach)


def _outwards(
    centre: FloatArray,
    generators: FloatArray,
    error: FloatArray,
    low: FloatArray,
    high: FloatArray,
    size: FloatArray,
    reach: FloatArray,
) -> Affine:
    """Widen by our own rounding error, and let the zonotope tighten the bounds."""
    ours = 16 * OURS * (reach + error + _magnitude(low, high))
    error = error + ours
    spread = (abs(generators).sum(-1) + error) * (1 + (generators.shape[-1] + 2) * OURS) + ours
    low, high = np.maximum(low - ours, centre - spread), np.minimum(high + ours, centre + spread)
    return Affine(centre, generators, error, low, high, size + ours)
