"""The Fourier transform of the log-likelihood ratio: the sum over words of sqrt(PQ) (Q/P)^(it)."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from automata.distance._path_sums import DENSE_STATES, approximate, matrix_of, row_error
from automata.distance._terms import Overlap, Progress, worked
from automata.markov._rows import EPS

_BATCH_WORK = 2**20  # Edges times frequencies.
_CALL_WORK = 2**30
_PHASE_WORK = 60  # Nanoseconds to turn one edge to one frequency,
_ITERATION_WORK = 3000  # and for each edge of a sparse solve.
_LANES = (2**5, 256), (2**10, 64), (2**17, 32), (np.inf, 4)  # Up to so many edges, so many at once.


class _FrequencyGroup(NamedTuple):
    """A group of frequencies. The arrays are indexed by edge or state, real or imaginary part, and lane."""

    table: IntArray
    weights: FloatArray
    x: FloatArray
    spare: FloatArray
    residuals: FloatArray  # By lane alone.


class Transform:
    """Evaluates the transform at evenly spaced frequencies, each with a bound on its error."""

    def __init__(self, overlap: Overlap) -> None:
        self._table, self._length = np.array(overlap.table, np.int32), overlap.length
        common = overlap.p > 0
        log_p, log_q = np.log(np.where(common, overlap.p, 1.0)), np.log(np.where(common, overlap.q, 1.0))
        self.amplitudes: FloatArray = np.sqrt(overlap.p) * np.sqrt(overlap.q)
        self.log_ratios: FloatArray = np.where(np.abs(log_q - log_p) <= 2 * EPS, 0.0, log_q - log_p)
        self._unit = row_error(self._table.shape[1])
        # How far a log ratio, or a multiple of it divided by the factor, may be from the true one.
        self.noise: FloatArray = 2 * self._unit + 4 * EPS * (np.abs(log_p) + np.abs(log_q))
        self.row_noise = float((self.amplitudes * self.noise).sum(axis=1).max())
        self._lanes = next(lanes for edges, lanes in _LANES if common.size <= edges)
        self.batch = max(min(_BATCH_WORK // common.size, 2**15) // self._lanes, 1) * self._lanes

    def at(
        self, first: int, spacing: float, allowed: FloatArray, steps: float
    ) -> Generator[Progress, None, tuple[FloatArray, FloatArray]]:
        """The real parts at ``(first + j) * spacing``, and bounds on their errors.

        ``allowed[j]`` is the error to aim at, and ``steps`` bounds the total amplitude of all prefixes.
        """
        frequencies = (first + np.arange(len(allowed))) * spacing
        n, edges, fixed = len(self._table), self.amplitudes.size, self._length is not None
        floor = 2 * self._unit + frequencies * self.row_noise
        targets = np.maximum(allowed / steps, floor) * (steps if fixed else 1)
        dense = n <= DENSE_STATES
        # A frequency that has not settled after this many sweeps goes to ``_solve``.
        sweeps = 1000 + n * n if dense else _CALL_WORK
        if not fixed:
            sweeps = min(40 + n * n // 8, 400)
        sweeps = min(sweeps, max(_CALL_WORK // (edges * max(len(allowed), self._lanes)), 30))
        found, work = self._sweep(frequencies, spacing, targets, sweeps)
        yield worked(work)
        values, residuals, sizes = found
        slow = np.flatnonzero(~(residuals <= targets)) if dense or not fixed else np.empty(0, np.int64)
        block = max(2**19 // (n * n + edges), 1) if dense else 1
        solve_work = n**3 + 30 * n * n if dense else _ITERATION_WORK * edges
        for at in range(0, len(slow), block):
            rows = slow[at : at + block]
            found[:, rows] = self._solve(frequencies[rows], float(targets[rows].min()))
            yield worked(len(rows) * (_PHASE_WORK * edges + solve_work))
        if fixed:
            errors = residuals + 2 * steps * (floor + dense * n * EPS)
        else:
            errors = steps * (residuals + floor * np.maximum(sizes, 1))
        # The transform is at most 1 in size, which bounds the error of a solve that failed.
        failed = ~(errors < 1)
        return np.where(failed, 0.0, values), np.where(failed, 1.0, errors)

    def _sweep(
        self, frequencies: FloatArray, spacing: float, targets: FloatArray, max_sweeps: int
    ) -> tuple[FloatArray, float]:
        """Values, residuals and sizes by iteration, for a group of frequencies at a time, and the work done.

        Away from zero the edges' phases disagree, so few sweeps suffice however long the words are.
        """
        (n, k), lanes, ratios = self._table.shape, self._lanes, self.log_ratios.reshape(-1, 1)
        turns = self.amplitudes.reshape(-1, 1) * np.exp(1j * (ratios * (spacing * np.arange(lanes))))
        weights, spare = np.empty((len(turns), 2, lanes)), np.empty((n, 2, lanes))
        found, sweeps = np.ones((3, len(frequencies) + lanes)), 0
        for first in range(0, len(frequencies), lanes):
            turned = turns * np.exp(1j * (frequencies[first] * ratios))
            weights[:, 0], weights[:, 1] = turned.real, turned.imag
            x, (values, residuals, sizes) = weights[k :: k + 1].copy(), found[:, first : first + lanes]
            group = _FrequencyGroup(self._table, weights, x, spare, residuals)
            if self._length is None:
                sweeps += 8 + _settle(group, sizes, targets[first], max_sweeps)
            else:
                sweeps += 8 + _unroll(group, self._length, targets[first], max_sweeps)
            values[:] = x[0, 0]
        return found[:, : len(frequencies)], 2.0 * sweeps * turns.size

    def _solve(self, frequencies: FloatArray, target: float) -> FloatArray:
        """Values, residuals and sizes by a method that slow mixing does not hold up."""
        weights = self.amplitudes * np.exp(1j * frequencies[:, None, None] * self.log_ratios)
        moves, ends, table = weights[:, :, :-1], np.array(weights[:, :, -1]), self._table
        with np.errstate(all="ignore"):
            if self._length is not None:
                x = (np.linalg.matrix_power(matrix_of(table, moves), self._length) @ ends[..., None])[..., 0]
                return np.array([x[:, 0].real, np.zeros(len(x)), np.ones(len(x))])
            if len(table) <= DENSE_STATES:
                x = approximate(matrix_of(table, moves), ends, target)
            else:
                x = approximate(matrix_of(table, moves[0]), ends[0], target)[None]
            residuals = np.abs((moves * x[:, table]).sum(axis=2) + ends - x).max(axis=1)
            return np.array([x[:, 0].real, residuals, np.abs(x).max(axis=1)])


@kernel(error_model="numpy")
def _settle(group: _FrequencyGroup, sizes: FloatArray, target: float, max_sweeps: int) -> int:
    """Gauss-Seidel sweeps, with self-loops summed exactly. The last sweep only measures.

    Each inner loop writes to one row. With two, the compiler does not vectorize it.
    """
    table, weights, x, gains, residuals = group
    (n, k), lanes = table.shape, len(sizes)
    real, imaginary = np.empty(lanes), np.empty(lanes)
    for state in range(n):
        for lane in range(lanes):
            a, b = 1.0, 0.0
            for column in range(k):
                if table[state, column] == state:
                    a -= weights[state * (k + 1) + column, 0, lane]
                    b += weights[state * (k + 1) + column, 1, lane]
            gains[state, 0, lane], gains[state, 1, lane] = a / (a * a + b * b), b / (a * a + b * b)
    sweeps, measuring = 0, False
    while True:
        sweeps += 1
        for lane in range(lanes):
            residuals[lane] = sizes[lane] = 0.0
        for state in range(n - 1, -1, -1):
            row = state * (k + 1)
            for lane in range(lanes):
                real[lane] = weights[row + k, 0, lane] - x[state, 0, lane]
            for lane in range(lanes):
                imaginary[lane] = weights[row + k, 1, lane] - x[state, 1, lane]
            for column in range(k):
                onward = table[state, column]
                for lane in range(lanes):
                    a, b = weights[row + column, 0, lane], weights[row + column, 1, lane]
                    real[lane] += a * x[onward, 0, lane] - b * x[onward, 1, lane]
                for lane in range(lanes):
                    a, b = weights[row + column, 0, lane], weights[row + column, 1, lane]
                    imaginary[lane] += a * x[onward, 1, lane] + b * x[onward, 0, lane]
            for lane in range(lanes):  # Sums of squares let a NaN through, where a maximum might not.
                residuals[lane] += real[lane] * real[lane] + imaginary[lane] * imaginary[lane]
            if measuring:
                for lane in range(lanes):
                    sizes[lane] = max(sizes[lane], abs(x[state, 0, lane]) + abs(x[state, 1, lane]))
                continue
            for lane in range(lanes):
                a, b = gains[state, 0, lane], gains[state, 1, lane]
                x[state, 0, lane] += a * real[lane] - b * imaginary[lane]
            for lane in range(lanes):
                a, b = gains[state, 0, lane], gains[state, 1, lane]
                x[state, 1, lane] += a * imaginary[lane] + b * real[lane]
        worst = 0.0
        for lane in range(lanes):
            residuals[lane] = np.sqrt(residuals[lane])
            worst = max(worst, residuals[lane])
        if measuring:
            return sweeps
        measuring = worst <= target / 2 or sweeps >= max_sweeps


@kernel
def _unroll(group: _FrequencyGroup, length: int, target: float, max_sweeps: int) -> int:
    """Take ``length`` steps back from the end. No step enlarges ``x``, so once small it is left as 0."""
    table, weights, x, before, residuals = group
    (n, k), lanes = table.shape, len(residuals)
    for step in range(length):
        for lane in range(lanes):
            residuals[lane] = 0.0
        for state in range(n):
            for lane in range(lanes):
                a, b = x[state, 0, lane], x[state, 1, lane]
                before[state, 0, lane], before[state, 1, lane] = a, b
                residuals[lane] = max(residuals[lane], abs(a) + abs(b))
                x[state, 0, lane] = x[state, 1, lane] = 0.0
        worst = 0.0
        for lane in range(lanes):
            worst = max(worst, residuals[lane])
        if worst <= target or step >= max_sweeps:
            return step
        for state in range(n):
            for column in range(k):
                edge, onward = state * (k + 1) + column, table[state, column]
                for lane in range(lanes):
                    a, b = weights[edge, 0, lane], weights[edge, 1, lane]
                    x[state, 0, lane] += a * before[onward, 0, lane] - b * before[onward, 1, lane]
                for lane in range(lanes):
                    a, b = weights[edge, 0, lane], weights[edge, 1, lane]
                    x[state, 1, lane] += a * before[onward, 1, lane] + b * before[onward, 0, lane]
    for lane in range(lanes):
        residuals[lane] = 0.0
    return length
