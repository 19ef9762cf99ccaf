"""A DFA from a graph of merged states and the trees that still hang below them, in time linear in its edges.

A row for each node of the trees would take nodes times symbols of memory, nearly all of it empty. So nodes
share states. Children are placed before their parent, which joins a state whose row does not contradict its
own. A cell never changes once it is written, so every word keeps its label.
"""

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.jit import kernel, subroutine

# The labels are also the numbers of two states, in which every word gets that label. State 0 is dead.
REJECTS, ACCEPTS = 1, 2
FIRST_STATE = 3

_STATES_TRIED = 16


class Graph(NamedTuple):
    """Node v has the label ``labels[v]``, or 0, and the edges ``first[v]`` to ``first[v + 1]``."""

    labels: IntArray
    first: IntArray
    symbols: IntArray
    targets: IntArray


@kernel
def pack(graph: Graph, n_merged: int, k: int) -> IntArray:
    """A row for each state: its successors and then its label, with 0 where no word says.

    Node v of the first ``n_merged`` becomes state ``FIRST_STATE + v``. The others follow their parents.
    """
    n_nodes = len(graph.labels)
    first_shared = n_states = FIRST_STATE + n_merged
    rows = np.zeros((n_states, k + 1), np.int32)
    rows[REJECTS], rows[ACCEPTS] = REJECTS, ACCEPTS
    states = np.arange(FIRST_STATE, FIRST_STATE + n_nodes)
    for node in range(n_nodes - 1, -1, -1):
        if node >= n_merged:
            states[node] = _first_fit(graph, node, states, rows, first_shared, n_states)
            n_states = max(n_states, states[node] + 1)
            if n_states > len(rows):
                rows = np.concatenate((rows, np.zeros_like(rows)))
        for edge in range(graph.first[node], graph.first[node + 1]):
            rows[states[node], graph.symbols[edge]] = states[graph.targets[edge]]
        if graph.labels[node]:
            rows[states[node], k] = graph.labels[node]
    return rows[:n_states]


@subroutine
def _first_fit(
    graph: Graph, node: int, states: IntArray, rows: IntArray, first_shared: int, n_states: int
) -> int:
    """The state for a node: one of the two with a single label, one of the newest, or else the next."""
    for state in (REJECTS, ACCEPTS):
        if _fits(graph, node, states, rows[state]):
            return state
    for state in range(max(first_shared, n_states - _STATES_TRIED), n_states):
        if _fits(graph, node, states, rows[state]):
            return state
    return n_states


@subroutine
def _fits(graph: Graph, node: int, states: IntArray, row: IntArray) -> bool:
    for edge in range(graph.first[node], graph.first[node + 1]):
        successor = row[graph.symbols[edge]]
        if successor != 0 and successor != states[graph.targets[edge]]:
            return False
    return bool(row[-1] == 0 or graph.labels[node] == 0 or row[-1] == graph.labels[node])
