"""What a proof assumes of floating-point arithmetic. docs/reference/verification.md gives the reasons."""

import numpy as np

from automata._shared.arrays import FloatArray

UNIT = 2.0**-24
"""The relative error of one float32 operation. Networks in float64 get the same allowance."""

SQUASH_ERROR = 2.0**-19
"""How far a library's sigmoid or tanh may lie from the true value: 32 times float32's spacing below 1."""

LEAST_MARGIN = 5 * SQUASH_ERROR
"""A margin must clear 0 by this much, so that a sigmoid after the head, of slope 1/4, keeps to its side."""

TINY = 2.0**-100
"""Added to every magnitude, to cover numbers that underflow or are flushed to zero."""

HUGE = 2.0**100
"""No sum of magnitudes may pass this, so nothing overflows."""

LARGEST_FACTOR = 2.0**62
"""Nor may a factor pass this, so that a product with a weight can be taken in any order."""

LARGEST_WEIGHT = 2.0**40

FUNCTION_ERROR = 2.0**-19
"""The relative error of a library's exponential, square root or reciprocal."""

PRECISIONS = ("float32", "float64")


def allowance(n: int) -> float:
    """The error of ``n`` roundings, as a share of the sum of the terms' magnitudes (Higham's γ_n)."""
    return n * UNIT / (1 - n * UNIT) if n <= 2**21 else np.nan


# Rounding to nearest never turns a larger number into a smaller one. So bounds on the operands of a single
# operation, put through the same rounding, bound its result with no allowance at all. That is why a product
# of gates stays within ±1, why a sign flip is exact, and why adding at most 1 never takes a number past 2^25.


def flushed(low: FloatArray, high: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The bounds, widened to 0 where a tiny number may be taken for it."""
    return np.where((low > 0) & (low < TINY), 0.0, low), np.where((high < 0) & (high > -TINY), 0.0, high)


def greatest_sum(a: FloatArray, b: FloatArray, precision: str) -> FloatArray:
    """The most that one rounded addition gives, for terms that are at most these."""
    if precision == "float64":
        return a + b
    return np.nextafter(a + b, np.inf).astype(np.float32).astype(np.float64)


def greatest_product(a: FloatArray, b: FloatArray, precision: str) -> FloatArray:
    """At least ``a * b``, both as it is and once rounded, since a fused multiply-add does not round it."""
    above = np.nextafter(a * b, np.inf)
    rounded = above.astype(precision)
    rounded = np.where(rounded < above, np.nextafter(rounded, np.inf), rounded)
    is_exact = (a == 0) | (b == 0) | (abs(a) == 1) | (abs(b) == 1)
    return np.where(is_exact, a * b, rounded)
