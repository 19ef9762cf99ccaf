"""A table of transitions, fitted to a sample of prefixes.

The table is flat: edge ``s k + a`` leaves state ``s`` on symbol ``a``, and one last edge enters the start.
Given the table, the rows of least KL divergence are the means of the model's rows at each state.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from extract._chains.prefixes import PrefixForest

# While chains are compared, a probability of 0 counts as this, so that one miss does not hide all else.
_LEAST_PROBABILITY = 1e-30


@dataclass(frozen=True, eq=False)
class FittedTable:
    """Every state is visited by the sample. ``loss`` is the KL divergence per symbol on it."""

    targets: IntArray
    rows: FloatArray
    loss: float

    @property
    def n_states(self) -> int:
        return len(self.rows)

    @property
    def log_rows(self) -> FloatArray:
        return np.log(np.maximum(self.rows, _LEAST_PROBABILITY))

    def loss_on(self, sample: PrefixForest) -> float:
        states = sample.states(self.targets)
        return _loss(sample, summed_rows(sample, states, self.n_states), self.rows)


def fitted(sample: PrefixForest, targets: IntArray) -> FittedTable:
    """The table without the states that no prefix reaches, and with its best rows.

    An edge to such a state, or to -1, goes where its symbol leads most often.
    """
    k = sample.n_symbols
    n = (len(targets) - 1) // k
    targets = _completed(sample, targets) if (targets < 0).any() else targets
    states = sample.states(targets)
    weights = np.bincount(states, sample.weight, n)
    if not (visited := weights > 0).all():
        numbers = np.where(visited, np.cumsum(visited) - 1, -1)
        return fitted(sample, numbers[targets[np.append(np.repeat(visited, k), True)]])
    sums = summed_rows(sample, states, n)
    rows = sums / weights[:, None]
    return FittedTable(targets, rows, _loss(sample, sums, rows))


def _completed(sample: PrefixForest, targets: IntArray) -> IntArray:
    k, start = sample.n_symbols, targets[-1]
    n, known = (len(targets) - 1) // k, np.flatnonzero(targets[:-1] >= 0)
    uses = np.bincount(sample.edges(np.where(targets < 0, start, targets)), sample.weight, len(targets))
    arrivals = np.bincount(known % k * n + targets[known], uses[known], k * n).reshape(k, n)
    usual = np.where(arrivals.any(axis=1), arrivals.argmax(axis=1), start)
    return np.where(targets < 0, np.append(np.tile(usual, n), start), targets)


def _loss(sample: PrefixForest, sums: FloatArray, rows: FloatArray) -> float:
    cross_entropy = -(sums * np.log(np.maximum(rows, _LEAST_PROBABILITY))).sum()
    return max(float((cross_entropy - sample.weight @ sample.entropy) / sample.weight.sum()), 0.0)


def summed_rows(sample: PrefixForest, groups: IntArray, n_groups: int) -> FloatArray:
    """The weighted sum of the rows in each group of nodes."""
    return _summed_rows(sample.rows, sample.weight, groups, n_groups)


@kernel
def _summed_rows(rows: FloatArray, weight: FloatArray, groups: IntArray, n_groups: int) -> FloatArray:
    sums = np.zeros((n_groups, rows.shape[1]))
    for node in range(len(rows)):
        group, count = groups[node], weight[node]
        for column in range(rows.shape[1]):
            sums[group, column] += count * rows[node, column]
    return sums
