"""Breadth-first search along the open edges of a transition table."""

import numpy as np

from automata._algorithms.minimize import predecessors
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.extras import require
from automata._shared.jit import kernel
from automata.words import offsets_of


def reached(table: IntArray, open_edges: BoolArray, start: int) -> IntArray:
    """The states that open edges lead to from ``start``, nearest first."""
    rows = offsets_of(open_edges.sum(axis=1))
    return _search(rows, table[open_edges].astype(np.int64), np.array([start], np.int64))[0]


def steps_to(table: IntArray, open_edges: BoolArray, goals: BoolArray) -> IntArray:
    """The fewest open edges from each state to a goal, or -1."""
    targets = table[open_edges]
    sources = np.nonzero(open_edges)[0][np.argsort(targets)]
    rows = offsets_of(np.bincount(targets, minlength=len(table)))
    return _search(rows, sources, np.flatnonzero(goals))[1]


def live_states(table: IntArray, accepting: BoolArray) -> BoolArray:
    """Which states can reach an accepting one, by any edges."""
    n, k = table.shape
    first, sources = predecessors(table.copy(), np.arange(n, dtype=np.int32))
    return _search(first[np.arange(n + 1) * k], sources, accepting.nonzero()[0])[1] >= 0


def on_cycles(table: IntArray, open_edges: BoolArray) -> BoolArray:
    """Which of the open edges lie on a cycle of open edges."""
    n, ends = len(table), (np.nonzero(open_edges)[0], table[open_edges])
    graph = require("scipy.sparse").csr_array((np.ones(open_edges.sum()), ends), shape=(n, n))
    graph.sum_duplicates()  # SciPy 1.13.0 keeps parallel edges, and then its search never ends.
    component = require("scipy.sparse.csgraph").connected_components(graph, connection="strong")[1]
    return np.asarray(open_edges & (component[table] == component[:, None]))


def renumbered(table: IntArray, kept: IntArray) -> IntArray:
    """The rows of the kept states, numbered in that order. An edge to any other state leads to 0."""
    number = np.zeros(len(table), np.int32)
    number[kept] = np.arange(len(kept))
    return number[table[kept]]


@kernel
def _search(rows: IntArray, neighbours: IntArray, sources: IntArray) -> tuple[IntArray, IntArray]:
    depth = np.empty(len(rows) - 1, np.int64)
    queue = np.empty(len(rows) - 1, np.int64)
    for state in range(len(depth)):
        depth[state] = -1
    for at in range(len(sources)):
        queue[at], depth[sources[at]] = sources[at], 0
    done, count = 0, len(sources)
    while done < count:
        state = queue[done]
        for edge in range(rows[state], rows[state + 1]):
            if depth[neighbours[edge]] < 0:
                depth[neighbours[edge]] = depth[state] + 1
                queue[count] = neighbours[edge]
                count += 1
        done += 1
    return queue[:count], depth
