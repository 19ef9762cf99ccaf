"""The distance between two chains from a band of frequencies.

With ``x = log(Q/P)`` for each word, the L1 distance is the total mass minus twice the overlap

    sum min(P, Q) = sum sqrt(PQ) exp(-|x| / 2).

Each ``sum sqrt(PQ) exp(itx)`` is one linear solve, because ``x`` adds up along a word. So it is enough
to squeeze ``exp(-|x| / 2)`` between two trigonometric polynomials. The best ones are the periodic forms
of Graham and Vaaler's extremal functions, and the gap between them falls with the square of the band.

Making the function periodic adds a copy of it at each multiple ``y`` of the period. The copy adds
``exp(-|y| / 2)`` times the mass of Q (or P), less that of the words with ``|x| > |y|``, which a
Chernoff bound covers. Close chains thus get a short period, and a wide band for the same work.
"""

import math
from collections.abc import Generator

import numpy as np

from automata._shared.arrays import FloatArray
from automata.distance._path_sums import TINY, enclose
from automata.distance._terms import Method, Overlap, Progress, Ties, worked
from automata.distance._transform import Transform
from automata.markov._rows import EPS

_BYTES_A_FREQUENCY = 16
_SOLVE_WORK, _EDGE_WORK = 3e5, 1000  # Nanoseconds for one linear solve, and for each of its edges.


def coupled_mass(overlap: Overlap) -> float:
    """A lower bound on the overlap: the probability that the chains, coupled step by step, never part."""
    return enclose(overlap.table, np.minimum(overlap.p, overlap.q), overlap.length).low


def spectral(overlap: Overlap, mass: float, tol: float, memory: int, ties: Ties) -> Method:
    """Narrow the L1 distance between two weighted chains whose weights sum to ``mass``."""
    table, length, transform = overlap.table, overlap.length, Transform(overlap)
    affinity = enclose(table, transform.amplitudes, length)
    yield _solved(overlap)._replace(lower=mass - 2 * affinity.high)
    yield _solved(overlap)._replace(upper=mass - 2 * coupled_mass(overlap))
    if affinity.steps == math.inf:
        return "rounding"

    shared = []
    for side in (overlap.p, overlap.q):
        shared.append(enclose(table, side, length))
        yield _solved(overlap)
    least, most = sum(side.low for side in shared), min(sum(side.high for side in shared), mass)
    # The minorant misses the peak, so the words that are known to lie there are counted apart.
    tied = enclose(table, transform.amplitudes * (transform.log_ratios == 0), length).low
    rounding = affinity.high - affinity.low
    budget = max(tol / 32, rounding / 8, 1e-16)
    tails = []
    for side, sign in ((overlap.p, -1), (overlap.q, 1)):
        tails.append((yield from _tail(overlap, transform, side, sign, budget)))
    period = max(
        *(math.log1p(scale / budget) / rate for scale, rate in tails),
        2 * math.log1p((most - least + 4 * rounding) / (6 * budget)),
        1e-9,
    )
    copies = 1 / math.expm1(period / 2)
    beyond = sum(scale / math.expm1(min(rate * period, 700)) for scale, rate in tails) * (1 + 1e-9)
    untied = 2 * affinity.steps * transform.row_noise if tied else 0.0

    spacing, count = 2 * math.pi / period, 256
    chunks: list[tuple[int, FloatArray, FloatArray]] = []
    done = 0
    while True:
        while done < count:
            indices = np.arange(done, min(done + transform.batch, count))
            # An error counts by its coefficient, and the j-th frequency gets 1 / j of the allowance.
            allowed = budget * period * (0.25 + (indices * spacing) ** 2) / (8 * (indices + 1))
            allowed = np.minimum.accumulate(allowed[::-1])[::-1]
            values, errors = yield from transform.at(done, spacing, allowed, affinity.steps)
            chunks.append((done, values, errors))
            done += len(indices)
        below, above, error, at_peak, slope = _squeeze(chunks, count, period)
        # Away from the peak the miss shrinks by at most (slope + 1/2) |x|, and sqrt(PQ) |x| <= |P - Q|.
        miss = 1 + 2 * copies - at_peak
        below += max(tied * miss, (ties.mass - 2 * ties.error) * miss - (slope + 1) * ties.error)
        error += untied + 8 * EPS * copies
        low, high = below - error - copies * most, above + error - copies * least + beyond
        yield Progress(mass - 2 * high, mass - 2 * low, 100.0 * count)
        gap = above - below
        fixed = high - low - gap
        if 2 * fixed > tol and gap < fixed / 2:
            return "rounding"
        growth = 1.1 * math.sqrt(max(gap, 0) / max(tol / 2 - fixed, fixed / 4))
        wanted = int(count * min(max(growth, 1.25), 4 if count * table.size < 2**20 else 1.6))
        count = min(wanted, memory // _BYTES_A_FREQUENCY)
        if count <= done:
            return "memory_limit"


def _solved(overlap: Overlap) -> Progress:
    return worked(_SOLVE_WORK + _EDGE_WORK * overlap.table.size)


def _tail(
    overlap: Overlap, transform: Transform, side: FloatArray, sign: int, budget: float
) -> Generator[Progress, None, tuple[float, float]]:
    """``(scale, rate)`` such that the copies on one side are off by at most scale / expm1(rate * period).

    For every ``power > 0``, ``max(Q - P exp(y), 0) <= c Q (Q/P)^power exp(-power y)``, where ``c`` is
    ``power^power / (1 + power)^(1 + power)``.
    """
    best, shortest = (1.0, 0.5), math.log1p(1 / budget) / 0.5
    for power in 0.25 * 3.0 ** np.arange(16):
        with np.errstate(over="ignore"):
            weights = side * np.exp(sign * power * transform.log_ratios + (power + 1) * transform.noise)
        # A weight that underflows is rounded up, since huge weights later in the word can make up for it.
        moment = enclose(overlap.table, weights + TINY * (side > 0), overlap.length).high
        yield _solved(overlap)
        scale = moment * math.exp(-power * math.log1p(1 / power)) / (1 + float(power))
        period = math.log1p(scale / budget) / (power + 0.5)
        if not period < shortest:
            break
        best, shortest = (scale, float(power) + 0.5), period
    return best


def _squeeze(
    chunks: list[tuple[int, FloatArray, FloatArray]], count: int, period: float
) -> tuple[float, ...]:
    """The sums of the minorant and the majorant, their error, and the minorant's peak and steepest slope."""
    parts = []
    for first, values, errors in chunks:
        indices = first + np.arange(len(values), dtype=np.float64)
        lower, upper = extremal_coefficients(indices, count, period)
        slope = float(np.abs(lower) @ indices) * 2 * math.pi / period
        error = np.sum(np.maximum(np.abs(lower), np.abs(upper)) * (errors + 64 * EPS))
        parts.append((np.sum(lower * values), np.sum(upper * values), error, np.sum(lower), slope))
    below, above, error, at_peak, slope = (math.fsum(column) for column in zip(*parts, strict=True))
    # Near the edge of the band a coefficient is a difference, so its error is not relative to it.
    return below, above, error + 64 * EPS, at_peak, slope


def extremal_coefficients(indices: FloatArray, count: int, period: float) -> tuple[FloatArray, FloatArray]:
    """Coefficients of ``cos(2 pi j x / period)``, for ``j < count``, in the minorant and the majorant.

    The function that they squeeze is the sum of ``exp(-|x + y| / 2)`` over the multiples ``y`` of the period.
    """
    decay = period / (2 * count)
    sinh, cosh, rest = math.sinh(decay / 2), math.cosh(decay / 2), (count - indices) / count
    sin, cos = np.sin(np.pi * np.minimum(indices / count, rest)), np.cos(np.pi * indices / count)
    scale = np.where(indices == 0, 1, 2) / (count * (sinh**2 + sin**2))
    slope = decay / (2 * np.pi) * sin
    return scale * (rest * sinh * cos + slope * cosh), scale * (rest * sinh * cosh + slope * cos)
