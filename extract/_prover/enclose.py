"""One step of the network on a set of states, which is a zonotope cut by a box.

Each value has a ``form`` (centre, an independent error, and lower and upper bounds) and a row of
``generators``, its coefficients on noise terms that all values share. The formulas are the checker's, but
these are fast and prove nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.jit import kernel, subroutine
from extract._checker.rounding import SQUASH_ERROR, allowance
from extract._prover.circuit import (
    ADD,
    EQUAL,
    LESS,
    MAXIMUM,
    MIX,
    PRODUCT,
    SIGMOID,
    SUM,
    TANH,
    WHERE,
    Circuit,
)

CENTRE, ERROR, LOW, HIGH = range(4)
_OVERRATED = 1.01  # Errors are taken to be this much larger, so that the checker will agree.
SQUASH_BOUND = _OVERRATED * SQUASH_ERROR
_ONE_ROUNDING = allowance(1)


class _Line(NamedTuple):
    """A result that is ``ka * a + kb * b + kc * c + shift``, give or take ``error``, within bounds.

    The network rounds it in proportion to ``size``.
    """

    ka: float
    kb: float
    kc: float
    shift: float
    error: float
    low: float
    high: float
    size: float


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def enclose(circuit: Circuit, forms: FloatArray, generators: FloatArray, m: int, ball: int) -> None:
    """Run the circuit on a set of states with ``m`` noise terms, of which the first ``ball`` share a ball."""
    code, sources, factors = circuit.code, circuit.sources, circuit.factors
    first = len(forms) - len(code)
    out, multiplied = np.empty(m), 0
    sums: FloatArray = np.empty((0, 5))
    for i in range(len(code)):
        operation, a, b, c = code[i, 0], code[i, 1], code[i, 2], code[i, 3]
        if operation == SUM and c:
            sums, multiplied = _multiply(circuit, i, forms, generators, m), i + c
        if i < multiplied:
            at = i - multiplied
            centre, error, low, high, size = sums[at, 0], sums[at, 1], sums[at, 2], sums[at, 3], sums[at, 4]
            for j in range(m):
                out[j] = generators[first + i, j]
        elif operation == SUM:
            centre = error = low = high = size = 0.0
            for j in range(m):
                out[j] = 0.0
            for term in range(a, b):
                factor, source = factors[term], np.uint32(sources[term])
                least, most = forms[source, LOW], forms[source, HIGH]
                centre += factor * forms[source, CENTRE]
                error += abs(factor) * forms[source, ERROR]
                low += min(factor * least, factor * most)
                high += max(factor * least, factor * most)
                size += circuit.sizes[term] * max(-least, most)
                if least != most:
                    for j in range(m):
                        out[j] += factor * generators[source, j]
        else:
            is_fused = circuit.errors[i] > _ONE_ROUNDING
            ka, kb, kc, centre, error, low, high, size = _linearize(operation, forms, a, b, c, is_fused)
            for j in range(m):
                out[j] = 0.0
            for factor, operand in ((ka, a), (kb, b), (kc, c)):
                if factor != 0:
                    centre += factor * forms[operand, CENTRE]
                    error += abs(factor) * forms[operand, ERROR]
                    for j in range(m):
                        out[j] += factor * generators[operand, j]
        row, rounding, spread = first + i, _OVERRATED * circuit.errors[i] * size, radius_of(out, ball)
        for j in range(m):
            generators[row, j] = out[j]
        if rounding > 0 or operation in (SIGMOID, TANH):  # An exact copy keeps its bounds to the last bit.
            low, high = (
                max(low, centre - error - spread) - rounding,
                min(high, centre + error + spread) + rounding,
            )
        forms[row, CENTRE], forms[row, ERROR] = centre, error + rounding
        forms[row, LOW], forms[row, HIGH] = (
            max(low, circuit.limits[row, 0]),
            min(high, circuit.limits[row, 1]),
        )


@kernel(fastmath={"reassoc", "contract"})
def radius_of(terms: FloatArray, ball: int) -> float:
    """How far these multiples of the noise terms can add up to."""
    squares = rest = 0.0
    for j in range(ball):
        squares += terms[j] * terms[j]
    for term in terms[ball:]:
        rest += abs(term)
    return math.sqrt(squares) + rest


@kernel(fastmath={"reassoc", "contract"})
def _multiply(circuit: Circuit, i: int, forms: FloatArray, generators: FloatArray, m: int) -> FloatArray:
    """Fill in the generators of the sums that start at an instruction and are one matrix product.

    Return a row for each sum, with its form and then the magnitude of its terms.
    """
    a, b, n_sums = circuit.code[i, 1], circuit.code[i, 2], circuit.code[i, 3]
    matrix = circuit.factors[a : a + n_sums * (b - a)].reshape(n_sums, b - a)
    operand, (centres, errors, middles, radii) = np.empty((b - a, m)), np.empty((4, b - a))
    for term, source in enumerate(circuit.sources[a:b]):
        centres[term], errors[term] = forms[source, CENTRE], forms[source, ERROR]
        middles[term] = (forms[source, HIGH] + forms[source, LOW]) / 2
        radii[term] = (forms[source, HIGH] - forms[source, LOW]) / 2
        for j in range(m):
            operand[term, j] = generators[source, j]
    product, sums = matrix @ operand, np.empty((n_sums, 5))
    first = len(generators) - len(circuit.code) + i
    for row in range(n_sums):
        centre = error = middle = radius = size = 0.0
        for term in range(b - a):
            factor = matrix[row, term]
            centre += factor * centres[term]
            error += abs(factor) * errors[term]
            middle += factor * middles[term]
            radius += abs(factor) * radii[term]
            size += abs(factor * middles[term])
        sums[row] = centre, error, middle - radius, middle + radius, size + radius
        for j in range(m):
            generators[first + row, j] = product[row, j]
    return sums


@subroutine
def _linearize(operation: int, forms: FloatArray, a: int, b: int, c: int, is_fused: bool) -> _Line:
    al, ah, bl, bh = forms[a, LOW], forms[a, HIGH], forms[b, LOW], forms[b, HIGH]
    cl, ch = forms[c, LOW], forms[c, HIGH]
    if operation == ADD:
        is_copy = not is_fused and (al == ah == 0 or bl == bh == 0)
        return _Line(
            1.0, 1.0, 0.0, 0.0, 0.0, al + bl, ah + bh, 0.0 if is_copy else max(-al, ah) + max(-bl, bh)
        )
    if operation == PRODUCT:
        return _product(al, ah, bl, bh)
    if operation == MIX:
        return _mix(al, ah, bl, bh, cl, ch)
    if operation == MAXIMUM:
        above, below = max(ah - bl, 0.0), min(al - bh, 0.0)
        slope = above / (above - below + 1e-300)
        gap = -slope * below / 2
        return _Line(slope, 1 - slope, 0.0, gap, gap, max(al, bl), max(ah, bh), 0.0)
    if operation == LESS:
        return _between(1.0 if ah < bl else 0.0, 0.0 if al >= bh else 1.0)
    if operation == EQUAL:
        return _between(1.0 if al == bh and ah == bl else 0.0, 0.0 if ah < bl or bh < al else 1.0)
    if operation == WHERE:
        if al > 0:
            return _Line(0.0, 1.0, 0.0, 0.0, 0.0, bl, bh, 0.0)
        return _Line(0.0, 0.0, 1.0, 0.0, 0.0, cl, ch, 0.0) if al == ah else _between(min(bl, cl), max(bh, ch))
    return _squash(al, ah, 0.5 if operation == SIGMOID else 1.0)


@subroutine
def _between(low: float, high: float) -> _Line:
    return _Line(0.0, 0.0, 0.0, (low + high) / 2, (high - low) / 2, low, high, 0.0)


@subroutine
def _product(al: float, ah: float, bl: float, bh: float) -> _Line:
    ka, kb = (bl + bh) / 2, (al + ah) / 2
    low, high = min(al * bl, al * bh, ah * bl, ah * bh), max(al * bl, al * bh, ah * bl, ah * bh)
    is_exact = (al == ah and abs(al) == 1) or (bl == bh and abs(bl) == 1)
    return _Line(
        ka, kb, 0.0, -ka * kb, (ah - al) * (bh - bl) / 4, low, high, 0.0 if is_exact else max(-low, high)
    )


@subroutine
def _mix(al: float, ah: float, bl: float, bh: float, cl: float, ch: float) -> _Line:
    gate, low, high = (al + ah) / 2, np.inf, -np.inf
    for z in (al, ah):
        low = min(low, min((1 - z) * bl, (1 - z) * bh) + min(z * cl, z * ch))
        high = max(high, max((1 - z) * bl, (1 - z) * bh) + max(z * cl, z * ch))
    slope, error = (cl + ch - bl - bh) / 2, (ah - al) * (ch - cl + bh - bl) / 4
    size = max(ah, 1 - al, 1.0) * (max(-bl, bh) + max(-cl, ch))
    return _Line(slope, 1 - gate, gate, -slope * gate, error, low, high, size)


@subroutine
def _squash(al: float, ah: float, scale: float) -> _Line:
    """tanh, or for ``scale = 1/2`` the sigmoid."""
    al, ah = scale * al, scale * ah
    low, high = 1 - 2 / (1 + math.exp(2 * al)), 1 - 2 / (1 + math.exp(2 * ah))
    slope = min(max((high - low) / (ah - al + 1e-9), 1e-12), 1.0)
    # tanh(x) - slope * x is extreme at an end, or where tanh has that slope.
    least, most = min(low - slope * al, high - slope * ah), max(low - slope * al, high - slope * ah)
    level = math.sqrt(1 - slope)
    turn = math.log((1 + level) * (1 + level) / slope) / 2
    if al < turn < ah:
        most = max(most, level - slope * turn)
    if al < -turn < ah:
        least = min(least, slope * turn - level)
    base, error = 1 - scale, scale * (most - least) / 2 + SQUASH_BOUND
    low, high = (
        max(base + scale * low - SQUASH_BOUND, base - scale),
        min(base + scale * high + SQUASH_BOUND, 1.0),
    )
    return _Line(scale * scale * slope, 0.0, 0.0, base + scale * (least + most) / 2, error, low, high, 0.0)
