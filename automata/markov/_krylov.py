"""Approximate solutions of large sparse systems: GMRES, preconditioned by Gauss-Seidel sweeps.

SciPy's ``gmres`` makes a Python call for each basis vector at each step. With the same preconditioner
(SciPy 1.17, processor time of ``Solver.visits`` on random DFAs and tori) it took 1.3 to 3 times as long
near 1,000 states and 1.1 to 1.5 times near 10,000. Only at 100,000 was it quicker, by up to a quarter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import IntArray
from automata._shared.jit import kernel

_BASIS_ENTRIES = 2**25


def gmres(moves: Any, diagonal: NDArray[Any], rhs: NDArray[Any], reduction: float) -> NDArray[Any]:
    """One cycle on ``(diag(diagonal) - moves) x = rhs``, real or complex, for a CSR matrix ``moves``.

    It ends when the residual seems to have shrunk by ``reduction``, or when the basis is full. The
    answer may be poor, so the caller must check the residual.
    """
    size = float(np.linalg.norm(rhs))
    if size == 0:
        return np.zeros_like(rhs)
    rows, columns = moves.indptr.astype(np.int64), moves.indices.astype(np.int64)
    room = min(max(_BASIS_ENTRIES // len(rhs), 20), 100)
    basis = np.empty((room + 1, len(rhs)), rhs.dtype)
    hessenberg = np.zeros((room + 1, room), rhs.dtype)
    target = np.eye(1, room + 1, dtype=rhs.dtype)[0]
    # The residual's norm is the reciprocal of the norm of the Hessenberg matrix's left null vector.
    null = target.copy()
    basis[0] = rhs / size
    for used in range(1, room + 1):
        smoothed = _relax(rows, columns, moves.data, diagonal, basis[used - 1])
        fresh = diagonal * smoothed - moves @ smoothed
        for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal.
            overlap = (basis[:used] @ fresh.conj()).conj()
            fresh -= overlap @ basis[:used]
            hessenberg[:used, used - 1] += overlap
        hessenberg[used, used - 1] = norm = np.linalg.norm(fresh)
        if not np.isfinite(norm):
            return np.zeros_like(rhs)
        if norm < 1e-100:
            break
        basis[used] = fresh / norm
        null[used] = -(null[:used] @ hessenberg[:used, used - 1]) / norm
        if np.linalg.norm(null) * reduction >= 1:
            break
    weights = np.linalg.lstsq(hessenberg[: used + 1, :used], target[: used + 1], rcond=1e-17)[0]
    return _relax(rows, columns, moves.data, diagonal, size * (weights @ basis[:used]))


@kernel(error_model="numpy")
def _relax(
    rows: IntArray, columns: IntArray, moves: NDArray[Any], diagonal: NDArray[Any], rhs: NDArray[Any]
) -> NDArray[Any]:
    """A Gauss-Seidel sweep up the states and one down, from zero."""
    n = len(rhs)
    solution = np.zeros(n, rhs.dtype)
    for turn in range(2 * n):
        state = turn if turn < n else 2 * n - 1 - turn
        total = rhs[state]
        for edge in range(rows[state], rows[state + 1]):
            total += moves[edge] * solution[columns[edge]]
        solution[state] = total / diagonal[state]
    return solution
