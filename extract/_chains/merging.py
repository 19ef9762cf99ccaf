"""Tables from merging the states of the prefix tree, which tells prefixes apart by their futures.

This is ALERGIA (Carrasco and Oncina, 1994) with the model's own probabilities in place of counts. *Red* nodes
are states, and their other children are *blue*. The blue node with the most words joins the red one whose
future is nearest, or turns red if none is near. The distance adds up the squared Hellinger distances between
the rows that the two reach by the same suffix, weighted by how likely that suffix is.
"""

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata._shared.jit import kernel
from extract._chains.prefixes import PrefixForest

# What each further symbol of a suffix counts. Without it, a network's small errors add up along a word.
_DISCOUNT = 0.85


class _FoldedTree(NamedTuple):
    """The tree as merging folds it. A child of -1 is none."""

    children: IntArray
    weight: FloatArray
    roots: FloatArray
    """The square roots of each node's row."""
    pairs: IntArray
    scales: FloatArray
    """With ``pairs``, the stack of a walk down from two nodes."""


def merged(sample: PrefixForest, threshold: float, max_states: int, deadline: Deadline) -> IntArray | None:
    """The table in which futures within ``threshold`` are one state, or None if a limit comes first."""
    size, k = len(sample), sample.n_symbols
    children, inner = np.full((size, k), -1, np.int32), np.flatnonzero(sample.parent >= 0)
    children[sample.parent[inner], sample.symbol[inner]] = inner
    roots = np.sqrt(sample.rows, dtype=np.float32)
    graph = _FoldedTree(children, sample.weight.copy(), roots, np.empty((size, 2), np.int32), np.empty(size))
    for tree in sample.trees[1:]:
        _fold(graph, 0, tree.start)
    reds, state_of = np.zeros(1, np.int64), np.full(size + 1, -1)
    state_of[0] = 0
    while (edge := _heaviest_blue(graph, reds, state_of)) >= 0:
        if deadline.expired:
            return None
        source, symbol = reds[edge // k], edge % k
        blue = int(children[source, symbol])
        if (red := _nearest_red(graph, reds, blue, threshold)) >= 0:
            children[source, symbol] = red
            _fold(graph, red, blue)
        elif len(reds) < max_states:
            state_of[blue], reds = len(reds), np.append(reds, blue)
        else:
            return None
    return np.append(state_of[children[reds]], 0)


@kernel
def _heaviest_blue(graph: _FoldedTree, reds: IntArray, state_of: IntArray) -> int:
    """The edge into it, or -1."""
    k, edge, most = graph.children.shape[1], -1, 0.0
    for state in range(len(reds)):
        for symbol in range(k):
            child = graph.children[reds[state], symbol]
            if child >= 0 and state_of[child] < 0 and graph.weight[child] > most:
                edge, most = state * k + symbol, graph.weight[child]
    return edge


@kernel
def _nearest_red(graph: _FoldedTree, reds: IntArray, blue: int, threshold: float) -> int:
    """The first of the nearest, or -1 if none is within the threshold."""
    children, weight, roots, pairs, scales = graph
    nearest, least = -1, threshold * weight[blue]
    for red in reds:
        pairs[0, 0], pairs[0, 1], scales[0] = red, blue, 1.0
        height, distance = 1, 0.0
        while height and distance < least:
            height -= 1
            one, other, scale = pairs[height, 0], pairs[height, 1], scales[height]
            gap = 0.0
            for column in range(roots.shape[1]):
                gap += (roots[one, column] - roots[other, column]) ** 2
            distance += scale * min(weight[one], weight[other]) * gap / 2
            for symbol in range(children.shape[1]):
                if children[one, symbol] >= 0 and children[other, symbol] >= 0:
                    pairs[height, 0], pairs[height, 1] = children[one, symbol], children[other, symbol]
                    scales[height] = scale * _DISCOUNT
                    height += 1
        if distance < least:
            nearest, least = red, distance
    return nearest


@kernel
def _fold(graph: _FoldedTree, into: int, subtree: int) -> None:
    """Add a subtree, which nothing points to any more. Of two rows, the one with more words stays."""
    children, weight, roots, pairs, _ = graph
    pairs[0, 0], pairs[0, 1], height = into, subtree, 1
    while height:
        height -= 1
        one, other = pairs[height, 0], pairs[height, 1]
        if weight[other] > weight[one]:
            for column in range(roots.shape[1]):
                roots[one, column] = roots[other, column]
        weight[one] += weight[other]
        for symbol in range(children.shape[1]):
            if children[one, symbol] < 0:
                children[one, symbol] = children[other, symbol]
            elif children[other, symbol] >= 0:
                pairs[height, 0], pairs[height, 1] = children[one, symbol], children[other, symbol]
                height += 1
