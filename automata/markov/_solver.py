"""The linear system of a walk that ends with certainty: expected visits, and expected rewards.

No one method suits every graph. Elimination fills in on a random graph, and iteration crawls on a
long cycle. So iteration is tried first, and each time it fails, more states are eliminated.
The first states need neither if no edge leads back to them, as in an unrolled DFA: one sweep solves those.

Elimination is that of Grassmann, Taksar and Heyman: a pivot is the sum of the ways out of a state,
never one minus the way back, so nothing cancels however seldom the walk ends. An iterate counts only
once its residual, taken in a form that does not cancel either, bounds its error.
"""

from typing import Any, NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.extras import require
from automata._shared.jit import kernel
from automata.errors import LimitError
from automata.markov._krylov import gmres

_ACCURACY = 1e-13
_SMALL = 600  # States that are eliminated as a dense matrix at once,
_DENSE = 2500  # and after iteration has failed.
_MAX_FILL = 6_000_000


class _Round(NamedTuple):
    """The elimination of some states, no two of them adjacent."""

    gone: IntArray
    kept: IntArray
    pivots: FloatArray
    inward: Any
    outward: Any


class Solver:
    """A walk that takes an edge of ``table`` with the probability in ``emit``, or ends with ``stop``.

    It must be able to end from every state.
    """

    def __init__(self, table: IntArray, emit: FloatArray, stop: FloatArray) -> None:
        self._n = len(table)
        self._first = first = _acyclic_states(table, emit) if len(table) > _SMALL else 0
        self._table, self._emit = np.array(table[:first], np.int32), np.array(emit[:first], order="C")
        self._rest = _CyclicSolver(table[first:] - first, emit[first:], stop[first:])

    @property
    def is_direct(self) -> bool:
        """Whether answers come from elimination alone, and so are accurate relative to their own size."""
        return self._rest.is_direct

    def visits(self) -> FloatArray:
        """The expected number of visits to each state, from state 0."""
        visits: FloatArray = np.eye(1, self._n)[0]
        _sweep_forward(self._table, self._emit, visits)
        visits[self._first :] = np.maximum(self._rest.solve(visits[self._first :], forward=True), 0.0)
        return visits

    def values(self, rewards: FloatArray) -> FloatArray:
        """The expected sum of the rewards of the states visited, from each state."""
        values = np.array(rewards, np.float64)
        values[self._first :] = self._rest.solve(values[self._first :], forward=False)
        _sweep_backward(self._table, self._emit, values)
        return values


def _acyclic_states(table: IntArray, weights: FloatArray) -> int:
    """How many of the first states are entered only from earlier ones, by edges that have a weight."""
    backward = (weights != 0) & (table <= np.arange(len(table))[:, None])
    return int(table[backward].min(initial=len(table)))


class _CyclicSolver:
    def __init__(self, table: IntArray, emit: FloatArray, stop: FloatArray) -> None:
        self._n = n = len(table)
        self._exits = np.array(stop, np.float64)
        self._rounds: list[_Round] = []
        self._factors: FloatArray | None = None
        self._attempts = 0
        sources, columns = np.nonzero((emit > 0) & (table != np.arange(n)[:, None]))
        edges, weights = (sources, table[sources, columns]), emit[sources, columns]
        if n <= _SMALL:
            dense = np.zeros((n, n))
            np.add.at(dense, edges, weights)
            self._factors = _factorize(dense, self._exits)
        else:
            self._moves = require("scipy.sparse").csr_array((weights, edges), shape=(n, n))

    @property
    def is_direct(self) -> bool:
        return self._factors is not None

    def solve(self, rhs: FloatArray, forward: bool) -> FloatArray:
        with np.errstate(all="ignore"):
            while (solution := self._substitute(rhs, forward)) is None:
                self._eliminate_more()
        if not np.isfinite(solution).all():
            raise LimitError("the chain's mean length is past the range of floating point; stop sooner")
        return solution

    def _substitute(self, rhs: FloatArray, forward: bool) -> FloatArray | None:
        held = []
        for gone, kept, pivots, inward, outward in self._rounds:
            held.append(rhs[gone])
            rhs = rhs[kept] + (outward.T if forward else inward) @ (rhs[gone] / pivots)
        if self._factors is not None:
            solution = _solve_factored(self._factors, rhs.copy(), forward)
        elif (found := self._iterate(rhs, forward)) is None:
            return None
        else:
            solution = found
        for gone, kept, pivots, inward, outward in reversed(self._rounds):
            whole = np.empty(len(gone) + len(kept))
            whole[kept] = solution
            whole[gone] = (held.pop() + (inward.T if forward else outward) @ solution) / pivots
            solution = whole
        return solution

    def _iterate(self, rhs: FloatArray, forward: bool) -> FloatArray | None:
        if forward:  # The residual is mass that entered and never left, so its sum bounds the error.
            return self._refine(rhs, True, _ACCURACY * rhs.sum())
        # A residual is a reward that was missed at each step, so it counts once for every step.
        steps = self._refine(np.ones(len(rhs)), False, 0.5)
        return None if steps is None else self._refine(rhs, False, _ACCURACY / (2 * steps.max()))

    def _refine(self, rhs: FloatArray, forward: bool, allowed: float) -> FloatArray | None:
        """Add corrections until the residual is within ``allowed``, or give up when they stop helping."""
        moves, exits = self._moves, self._exits
        matrix, diagonal = moves.T.tocsr() if forward else moves, exits + moves.sum(axis=1)
        rows, columns = moves.indptr.astype(np.int64), moves.indices.astype(np.int64)
        solution, residual, sizes = np.zeros(len(rhs)), rhs.copy(), []
        patience = 2 + 2 * self._attempts
        while True:
            sizes.append(np.abs(residual).sum() if forward else np.abs(residual).max())
            if sizes[-1] <= allowed:
                return solution
            if len(sizes) > patience and not sizes[-1] < sizes[-1 - patience] / 10:
                return None
            correction = gmres(matrix, diagonal, residual, max(0.1 * allowed / sizes[-1], 1e-11))
            _subtract_flow(rows, columns, moves.data, exits, correction, residual, forward)
            solution += correction

    def _eliminate_more(self) -> None:
        before = len(self._exits)
        limit = min(4 * self._moves.nnz, _MAX_FILL)
        while len(self._exits) > _SMALL and self._moves.nnz <= limit:
            if len(self._exits) <= _DENSE and self._moves.nnz > len(self._exits) ** 2 // 40:
                break
            self._eliminate_round()
        self._attempts += 1
        if len(self._exits) <= _DENSE:
            self._factors = _factorize(self._moves.toarray(), self._exits)
        elif len(self._exits) == before and self._attempts > 4:
            raise LimitError(
                f"the linear system of these {self._n:,} states did not converge, and is too dense to "
                "eliminate; minimize the DFAs, or use a chain that stops sooner"
            )

    def _eliminate_round(self) -> None:
        moves, n = self._moves, len(self._exits)
        degrees = np.diff(moves.indptr)
        sources, targets = np.repeat(np.arange(n, dtype=np.int32), degrees), moves.indices
        fill = degrees * np.bincount(targets, minlength=n) + np.random.default_rng(n).random(n)
        chosen = fill <= np.median(fill)
        chosen[np.where(fill[sources] > fill[targets], sources, targets)] = False
        gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
        outward, others = moves[gone][:, kept], moves[kept]
        inward, pivots = others[:, gone], self._exits[gone] + outward.sum(axis=1)
        through = inward.multiply(1 / pivots).tocsr()
        joined = (others[:, kept] + through @ outward).tocsr()
        joined.data[joined.indices == np.repeat(np.arange(len(kept)), np.diff(joined.indptr))] = 0
        joined.eliminate_zeros()
        self._moves, self._exits = joined, self._exits[kept] + through @ self._exits[gone]
        self._rounds.append(_Round(gone, kept, pivots, inward, outward))


@kernel
def _sweep_forward(table: IntArray, emit: FloatArray, visits: FloatArray) -> None:
    for state in range(len(table)):
        for column in range(table.shape[1]):
            visits[table[state, column]] += visits[state] * emit[state, column]


@kernel
def _sweep_backward(table: IntArray, emit: FloatArray, values: FloatArray) -> None:
    for state in range(len(table) - 1, -1, -1):
        for column in range(table.shape[1]):
            values[state] += emit[state, column] * values[table[state, column]]


@kernel(error_model="numpy")
def _factorize(moves: FloatArray, exits: FloatArray) -> FloatArray:
    """In place: pivots on the diagonal, multipliers below it, and the remaining moves above it."""
    n = len(exits)
    for gone in range(n):
        onward = moves[gone, gone + 1 :]
        pivot = exits[gone]
        for target in range(len(onward)):
            pivot += onward[target]
        moves[gone, gone] = pivot
        for state in range(gone + 1, n):
            if moves[state, gone] > 0:
                share = moves[state, gone] = moves[state, gone] / pivot
                exits[state] += share * exits[gone]
                row = moves[state, gone + 1 :]
                for target in range(len(onward)):
                    row[target] += share * onward[target]
    return moves


@kernel(error_model="numpy")
def _solve_factored(factors: FloatArray, x: FloatArray, forward: bool) -> FloatArray:
    n = len(x)
    for i in range(n):
        for j in range(i):
            x[i] += (factors[j, i] if forward else factors[i, j]) * x[j]
        if forward:
            x[i] /= factors[i, i]
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            x[i] += (factors[j, i] if forward else factors[i, j]) * x[j]
        if not forward:
            x[i] /= factors[i, i]
    return x


@kernel
def _subtract_flow(
    rows: IntArray,
    columns: IntArray,
    moves: FloatArray,
    exits: FloatArray,
    x: FloatArray,
    residual: FloatArray,
    forward: bool,
) -> None:
    """Update the residual for the correction ``x``.

    Forward, each edge's flow is rounded once and then summed without loss, so that rounding neither
    makes nor destroys mass. Backward, neighbouring values are subtracted before anything else.
    """
    lost = np.zeros(len(x))
    for state in range(len(x)):
        _add_exactly(residual, lost, state, -exits[state] * x[state])
        for edge in range(rows[state], rows[state + 1]):
            flow = moves[edge] * (x[state] if forward else x[state] - x[columns[edge]])
            _add_exactly(residual, lost, state, -flow)
            if forward:
                _add_exactly(residual, lost, columns[edge], flow)
    for state in range(len(x)):
        residual[state] += lost[state]


@kernel
def _add_exactly(sums: FloatArray, lost: FloatArray, at: int, term: float) -> None:
    total = sums[at] + term
    part = total - sums[at]
    lost[at] += (sums[at] - (total - part)) + (term - part)
    sums[at] = total
