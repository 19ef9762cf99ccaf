"""Rows that depend on the step, as an ordinary chain on an unrolled DFA.

An unrolled DFA has one copy of the ``n`` states for each step: ``t * n + s`` is ``s`` after ``t`` symbols.
The last copy leads to itself, so the language stays the same. The tables alone show that a DFA is unrolled,
so a chain that was saved or rebuilt from them behaves as the first did.
"""

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from automata.dfa import DFA
from automata.markov._walk import check_entries


def unrolled_dfa(dfa: DFA, copies: int) -> DFA:
    n, k = dfa.transitions.shape
    following = np.minimum(np.arange(1, copies + 1), copies - 1)
    table = (dfa.transitions + n * following[:, None, None]).reshape(copies * n, k)
    return DFA._adopt(table, np.tile(dfa.accepting, copies), dfa.alphabet, dfa.start)


def folded_dfa(dfa: DFA) -> DFA:
    """The DFA of which this one is the ``unrolled_dfa``, or else itself."""
    table, states = dfa.transitions, dfa.n_states
    nearest = int(table.min()) if table.size else 0  # In the second copy, as no edge enters the first.
    sizes = np.arange(max(nearest // 2, dfa.start) + 1, nearest + 1)
    for n in sizes[states % sizes == 0].tolist():
        one = DFA._adopt(table[-n:] - (states - n), dfa.accepting[:n], dfa.alphabet, dfa.start)
        if unrolled_dfa(one, states // n) == dfa:
            return one
    return dfa


def check_unrolling(dfa: DFA, copies: int) -> None:
    """Refuse an unrolled chain that, with its working copies, would be too large."""
    check_entries(4 * copies * dfa.n_states * (len(dfa.alphabet) + 1))


class StepWalk(NamedTuple):
    """A walk from state 0 whose row in state ``s`` after ``t`` symbols is ``rows[t, own[s]]``.

    It stops before the rows run out. This keeps a product with other DFAs from being unrolled as well.
    """

    table: IntArray
    own: IntArray
    rows: FloatArray

    def ends(self) -> FloatArray:
        """The probability of ending in each state."""
        return np.asarray(self._ends_by_step().sum(axis=0))

    def ends_by_length(self, weights: FloatArray, max_length: int) -> FloatArray:
        """For each length up to ``max_length``, the mass that ends then, weighted by its last state."""
        check_entries(max_length + 1)
        out = np.zeros((max_length + 1, *weights.shape[1:]))
        out[: len(self.rows)] = self._ends_by_step()[: max_length + 1] @ weights
        return out

    def _ends_by_step(self) -> FloatArray:
        check_entries(len(self.rows) * len(self.table))
        return _ends(self.table, self.own, self.rows)

    def least_costs(self, last_costs: FloatArray) -> FloatArray:
        """``[t, s]``: minus the log-probability of the likeliest way on, plus its last state's cost."""
        check_entries(len(self.rows) * len(self.table))
        with np.errstate(divide="ignore"):
            return _least_costs(self.table, self.own, -np.log(self.rows), last_costs)


@kernel
def _ends(table: IntArray, own: IntArray, rows: FloatArray) -> FloatArray:
    n, k = table.shape
    mass = np.zeros((len(rows) + 1, n))
    mass[0, 0] = 1.0
    for step in range(len(rows)):
        for state in range(n):
            if mass[step, state] > 0:
                for column in range(k):
                    mass[step + 1, table[state, column]] += mass[step, state] * rows[step, own[state], column]
                mass[step, state] *= rows[step, own[state], k]
    return mass[:-1]


@kernel
def _least_costs(table: IntArray, own: IntArray, costs: FloatArray, last_costs: FloatArray) -> FloatArray:
    n, k = table.shape
    least = np.full((len(costs) + 1, n), np.inf)
    for step in range(len(costs) - 1, -1, -1):
        for state in range(n):
            best = costs[step, own[state], k] + last_costs[state]
            for column in range(k):
                best = min(best, costs[step, own[state], column] + least[step + 1, table[state, column]])
            least[step, state] = best
    return least
