"""Sums over all words of a product of edge weights, each with a bound on its error.

For words of any length the sum solves ``x = A x + b``. How ``x`` was found does not matter: with a
vector ``y > 0`` such that ``y >= |A| y + 1``, the error at the start is at most ``y[0]`` times the
largest residual. That holds for complex weights as well, whose moduli are those of a real ``A``.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.extras import require
from automata._shared.jit import kernel
from automata.markov._krylov import gmres
from automata.markov._rows import EPS

DENSE_STATES = 100
_LU_STATES = 3000
_MAX_STEP_WORK = 3e8
TINY = 1e-300  # More than any product can lose to underflow.


class Enclosure(NamedTuple):
    """Bounds on a sum, and on the total weight of all prefixes, by which an error in a row is multiplied."""

    low: float
    high: float
    steps: float


_UNKNOWN = Enclosure(0.0, math.inf, math.inf)


def row_error(k: int) -> float:
    """The relative error of one step over ``k`` symbols.

    A stored row sums to 1 within 1.5 (k + 1) EPS, a sum of k + 1 terms adds (k + 1) EPS / 2, and the
    rest covers the square roots, products and complex arithmetic that make and apply a weight.
    """
    return (2 * k + 10) * EPS


def enclose(table: IntArray, weights: FloatArray, length: int | None) -> Enclosure:
    """Bound the sum of non-negative weights, which may diverge. Their last column is for ending.

    Where a row sums to more than 1, later steps can magnify what underflow lost. Then only ``high``
    holds, and the caller must have rounded up any weight that underflowed.
    """
    if not np.isfinite(weights).all():
        return _UNKNOWN
    with np.errstate(all="ignore"):
        matrix, ends = matrix_of(table, weights[:, :-1]), np.array(weights[:, -1])
        if length is None:
            found = _enclose_series(matrix, table, weights)
        else:
            found = _enclose_power(matrix, ends, length, table.shape[1])
    return found if found.high < math.inf else _UNKNOWN


def _enclose_series(matrix: Any, table: IntArray, weights: FloatArray) -> Enclosure:
    unit, ends = row_error(table.shape[1]), np.array(weights[:, -1])

    def step(x: FloatArray) -> FloatArray:
        return np.asarray((weights[:, :-1] * x[table]).sum(axis=1))

    y = approximate(matrix, np.ones(len(table)), 1e-3)
    margin = (y * (1 - EPS) - step(y) * (1 + unit)).min()
    if not (y.min() > 0 and margin > 0):
        return _UNKNOWN
    steps = y[0] / margin * (1 + 4 * EPS)
    x = np.maximum(approximate(matrix, ends, 1e-15), 0)
    image = step(x) + ends
    error = steps * (np.abs(image - x) + unit * image + TINY).max()
    return Enclosure(max(float(x[0] - error), 0.0), float(x[0] + error), float(steps))


def _enclose_power(matrix: Any, x: FloatArray, length: int, k: int) -> Enclosure:
    """Nothing cancels here, so the error is relative, apart from underflow."""
    n = len(x)
    drift = (length + 1) * (row_error(k) + min(n, DENSE_STATES) * EPS)
    if drift > 0.5:
        return _UNKNOWN
    if n <= DENSE_STATES:
        for bit in reversed(bin(length)[2:]):
            x = matrix @ x + TINY if bit == "1" else x
            matrix = matrix @ matrix + TINY
    elif length * (n * k + 5000) > _MAX_STEP_WORK:
        return _UNKNOWN
    else:
        for _ in range(length):
            x = matrix @ x + TINY
    return Enclosure(max(float(x[0]) * (1 - drift) - 1e-200, 0.0), float(x[0]) * (1 + 2 * drift), length + 1)


def matrix_of(table: IntArray, weights: NDArray[Any]) -> Any:
    """The weights from state to state: dense if small, and then over any leading axes of ``weights``."""
    n, k = table.shape
    if n > DENSE_STATES:
        edges = np.repeat(np.arange(n), k), table.ravel()
        return require("scipy.sparse").csr_array((weights.ravel(), edges), shape=(n, n))
    matrix = np.zeros((*weights.shape[:-2], n, n), weights.dtype)
    for column in range(k):
        matrix[..., np.arange(n), table[:, column]] += weights[..., column]
    return matrix


def approximate(matrix: Any, rhs: NDArray[Any], residual: float) -> NDArray[Any]:
    """A try at ``x = matrix @ x + rhs``, which aims at the given residual and promises nothing."""
    n = rhs.shape[-1]
    if isinstance(matrix, np.ndarray):
        try:
            return np.linalg.solve(np.eye(n) - matrix, rhs[..., None])[..., 0]
        except np.linalg.LinAlgError:
            return np.zeros_like(rhs)
    sparse = require("scipy.sparse")
    if not sparse.tril(matrix).count_nonzero():  # No edge leads back, as in an unrolled DFA.
        return _substitute_back(matrix.indptr, matrix.indices, matrix.data, rhs.copy())
    loops = matrix.diagonal()
    moves = (matrix - sparse.diags_array(loops)).tocsr()
    x, left = np.zeros_like(rhs), rhs
    for _ in range(3 if n <= _LU_STATES else 6):
        size = np.abs(left).max()
        if size <= max(residual, 8 * EPS * np.abs(x).max()):
            return x
        x = x + gmres(moves, 1 - loops, left, max(0.03 * residual / size, 1e-10))
        left = rhs + matrix @ x - x
    # Iteration fails on thin graphs, which are the ones that elimination handles without fill.
    if n <= _LU_STATES or _is_thin(matrix):
        try:
            system = (sparse.eye_array(n) - matrix).tocsc()
            return np.asarray(require("scipy.sparse.linalg").splu(system).solve(rhs))
        except RuntimeError:  # Singular.
            pass
    return x


@kernel
def _substitute_back(
    rows: IntArray, columns: IntArray, weights: NDArray[Any], x: NDArray[Any]
) -> NDArray[Any]:
    for state in range(len(x) - 1, -1, -1):
        for edge in range(rows[state], rows[state + 1]):
            if columns[edge] > state:
                x[state] += weights[edge] * x[columns[edge]]
    return x


def _is_thin(matrix: Any) -> bool:
    """Whether states numbered breadth-first are near their neighbours, in a band that is quick to factor."""
    edges = matrix.tocoo()
    return bool(matrix.shape[0] * float((edges.col - edges.row).max(initial=0)) ** 2 < 2e9)
