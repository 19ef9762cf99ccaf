"""A walk's words in order of probability, as shortest paths where an edge costs minus its logarithm."""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.extras import require
from automata.markov._internal import StepWalk, Walk

_END = -1  # The node that stopping leads to.


def ranked_words(walk: Walk | StepWalk, wanted: BoolArray) -> Iterator[tuple[float, list[int]]]:
    """The words that end in a ``wanted`` state, with their log-probabilities, likeliest first.

    Each is a prefix followed by the best ending from there, and each turn off that ending is a new prefix.
    """
    graph = _StateGraph(walk, wanted) if isinstance(walk, Walk) else _TimedGraph(walk, wanted)
    ticket = count()
    heap: list[tuple[float, int, float, int, Any]] = [(graph.remaining[0], next(ticket), 0.0, 0, None)]
    while heap and heap[0][0] < math.inf:
        total, _, spent, node, prefix = heapq.heappop(heap)
        while node != _END:
            costs, targets, taken = graph.outcomes(node)
            for column, (cost, target) in enumerate(zip(costs, targets, strict=True)):
                if column != taken and (whole := spent + cost + graph.remaining[target]) < math.inf:
                    heapq.heappush(heap, (whole, next(ticket), spent + cost, target, (prefix, column)))
            spent, node, prefix = spent + costs[taken], targets[taken], (prefix, taken)
        columns = []
        while prefix:
            prefix, column = prefix
            columns.append(column)
        yield -total, columns[:0:-1]


class _StateGraph:
    """A node is a state. ``remaining`` is each node's least cost to the end, and last the end's own."""

    def __init__(self, walk: Walk, wanted: BoolArray) -> None:
        self._table, n = walk.table, len(walk.table)
        with np.errstate(divide="ignore"):
            self._costs = -np.log(np.column_stack([walk.emit, walk.stop * wanted]))
        self.remaining, onward = _shortest_paths(np.column_stack([walk.table, np.full(n, n)]), self._costs)
        self._onward = np.where(onward == n, _END, onward)

    def outcomes(self, node: int) -> tuple[list[float], list[int], int]:
        """The cost and the target of each symbol and of stopping, and which of them is best."""
        costs, targets = self._costs[node].tolist(), [*self._table[node].tolist(), _END]
        # A loop may cost nothing, so the way on is the search's own.
        best = min((cost, c) for c, cost in enumerate(costs) if targets[c] == self._onward[node])[1]
        return costs, targets, best


class _TimedGraph:
    """The same, where node ``t * n + s`` is state ``s`` after ``t`` symbols."""

    def __init__(self, walk: StepWalk, wanted: BoolArray) -> None:
        self._walk, self._wanted = walk, wanted
        self.remaining = np.append(walk.least_costs(np.where(wanted, 0.0, np.inf)), 0.0)

    def outcomes(self, node: int) -> tuple[list[float], list[int], int]:
        table, own, rows = self._walk
        step, state = divmod(node, len(table))
        costs = [-math.log(share) if share else math.inf for share in rows[step, own[state]].tolist()]
        if not self._wanted[state]:
            costs[-1] = math.inf
        targets = [*((step + 1) * len(table) + target for target in table[state].tolist()), _END]
        return costs, targets, int(np.argmin(self.remaining[targets] + costs))


def _shortest_paths(targets: IntArray, costs: FloatArray) -> tuple[FloatArray, IntArray]:
    """Each state's least cost of reaching the state after the last, and its next state on the way."""
    n, usable = len(targets), costs < math.inf
    sources, ends, lengths = np.nonzero(usable)[0], targets[usable], costs[usable]
    order = np.argsort(lengths)
    # A sparse matrix would add up parallel edges, and may take a cost of 0 for no edge.
    cheapest = order[np.unique((sources * (n + 1) + ends)[order], return_index=True)[1]]
    edges = ends[cheapest].astype(np.int32), sources[cheapest].astype(np.int32)
    graph = require("scipy.sparse").csr_array((np.maximum(lengths[cheapest], 1e-300), edges), (n + 1, n + 1))
    remaining, onward = require("scipy.sparse.csgraph").dijkstra(graph, indices=n, return_predecessors=True)
    return remaining, onward
