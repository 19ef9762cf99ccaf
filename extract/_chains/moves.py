"""Local search on a fitted table: redirect edges, add states, remove states.

All rest on one question: what would the rest of each word cost if this edge led to that state? One pass from
the leaves to the roots answers it for every pair, in O(prefixes × states). As in policy iteration (Howard,
1960), the answer assumes that nothing else changes, so every move is fitted again before it is believed.
"""

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata._shared.jit import kernel
from extract._chains.fit import FittedTable, fitted, summed_rows
from extract._chains.prefixes import PrefixForest

# Where the table fits the model badly, the far future of a word is mostly noise, so each step counts less.
_DISCOUNT, _CLOSE_FIT = 0.7, 1e-4
_ROUNDING = 1e-5  # Of a cost in float32, for each use of an edge.
_WORTHWHILE = 0.002  # The share of the loss that a round of redirecting must save for another to follow.


class _Uses(NamedTuple):
    """The edges that the sample takes, and each node's place among them."""

    edges: IntArray
    place: IntArray
    weight: FloatArray


def _uses(sample: PrefixForest, table: FittedTable) -> _Uses:
    taken = sample.edges(table.targets)
    weight = np.bincount(taken, sample.weight, len(table.targets))
    return _Uses(
        np.flatnonzero(weight), (np.cumsum(weight > 0) - 1)[taken], weight[weight > 0].astype(np.float64)
    )


def _costs(sample: PrefixForest, table: FittedTable, uses: _Uses) -> FloatArray:
    """``[edge, state]``: the discounted divergence of all that follows the edge, if it led to that state."""
    costs = np.zeros((len(uses.edges), table.n_states), np.float32)
    surprise = np.ascontiguousarray(-table.log_rows.T, np.float32)
    after = np.ascontiguousarray(table.targets[:-1].reshape(table.n_states, -1).T, np.uint32)
    discount = np.float32(1 if table.loss < _CLOSE_FIT else _DISCOUNT)
    for tree in sample.trees:
        weight = sample.weight[tree]
        own = (sample.rows[tree] * weight[:, None]).astype(np.float32) @ surprise
        own -= (sample.entropy[tree] * weight).astype(np.float32)[:, None]
        _add_futures(
            own,
            sample.parent[tree] - tree.start,
            sample.symbol[tree],
            after,
            discount,
            uses.place[tree],
            costs,
        )
    return costs


@kernel
def _add_futures(
    own: FloatArray,
    parent: IntArray,
    symbol: IntArray,
    after: IntArray,
    discount: np.float32,
    place: IntArray,
    costs: FloatArray,
) -> None:
    """Turn ``own[node, state]`` into the cost of the node's subtree, and add that to its edge's."""
    for node in range(len(own) - 1, -1, -1):
        future, total = own[node], costs[place[node]]
        for state in range(len(future)):
            total[state] += future[state]
        if node:
            above, targets = own[parent[node]], after[symbol[node]]
            for state in range(len(future)):
                above[state] += discount * future[targets[state]]


def redirected(sample: PrefixForest, table: FittedTable, deadline: Deadline) -> FittedTable:
    """The table with its edges moved to better states, for as long as that pays."""
    while not deadline.expired:
        better = _redirect_once(sample, table, deadline)
        if better.loss >= (1 - _WORTHWHILE) * table.loss:
            return better
        table = better
    return table


def _redirect_once(sample: PrefixForest, table: FittedTable, deadline: Deadline) -> FittedTable:
    """Move every edge that would gain. If they spoil each other, move only those that gain most."""
    uses = _uses(sample, table)
    costs = _costs(sample, table, uses)
    best = costs.argmin(axis=1)
    gains = costs[np.arange(len(costs)), table.targets[uses.edges]] - costs.min(axis=1)
    moved = np.flatnonzero(gains > _ROUNDING * uses.weight)
    moved = moved[np.argsort(-gains[moved], kind="stable")]
    while len(moved) and not deadline.expired:
        targets = table.targets.copy()
        targets[uses.edges[moved]] = best[moved]
        if (trial := fitted(sample, targets)).loss < table.loss:
            return trial
        moved = moved[: len(moved) // 2]
    return table


def grown(sample: PrefixForest, table: FittedTable, count: int) -> FittedTable:
    """Up to ``count`` more states. Each is a copy of a state, for the edge that its row suits least."""
    uses = _uses(sample, table)
    sums, old = summed_rows(sample, uses.place, len(uses.edges)), table.targets[uses.edges]
    log_means = np.log(np.where(sums > 0, sums / uses.weight[:, None], 1))
    gains = (sums * (log_means - table.log_rows[old])).sum(axis=1)
    order = np.argsort(-gains, kind="stable")
    # One copy of each state, since the other edges that suit it may all move to that copy.
    chosen = order[np.sort(np.unique(old[order], return_index=True)[1])][:count]
    targets = table.targets.copy()
    targets[uses.edges[chosen]] = table.n_states + np.arange(len(chosen))
    copies = targets[:-1].reshape(table.n_states, -1)[old[chosen]]
    return fitted(sample, np.concatenate([targets[:-1], copies.ravel(), targets[-1:]]))


def shrunk(sample: PrefixForest, table: FittedTable, count: int) -> FittedTable:
    """Without the ``count`` states whose edges lose least by going elsewhere."""
    uses = _uses(sample, table)
    costs = _costs(sample, table, uses)
    current, rows = table.targets[uses.edges], np.arange(len(costs))
    paid = costs[rows, current]
    costs[rows, current] = np.inf
    second, removed = costs.argmin(axis=1), np.zeros(table.n_states, np.bool_)
    for _ in range(count):
        losses = np.bincount(current, costs[rows, second] - paid, table.n_states)
        state = np.where(removed, np.inf, losses).argmin()
        removed[state], costs[:, state] = True, np.inf
        moved = np.flatnonzero(current == state)
        current[moved], paid[moved] = second[moved], costs[moved, second[moved]]
        costs[moved, current[moved]] = np.inf
        stale = (second == state) | (second == current)
        second[stale] = costs[stale].argmin(axis=1)
    targets = np.where(removed[table.targets], -1, table.targets)
    targets[uses.edges] = current
    return fitted(sample, targets)
