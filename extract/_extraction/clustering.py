"""Extraction by clustering hidden states (Omlin and Giles, 1996), with k-means or a self-organizing map.

Each cluster is a state, and its transitions and its label are the majority's. The start state stands apart,
because no later hidden state need resemble it; minimization merges it where it is not special.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata._shared.extras import require
from automata.dfa import DFA
from automata.words import Words
from extract._network import hidden_states
from neural._running import PrefixTree
from neural.protocols import RecurrentSource

Clustering: TypeAlias = Callable[[FloatArray, int, int, Deadline], FloatArray]

LADDER = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 144)
_MAX_PREFIXES = 50_000
_MAX_FLOATS = 2**23
_POINTS_A_CLUSTER = 40
_SOM_STEPS_A_UNIT = 40


def kmeans(points: FloatArray, size: int, seed: int, deadline: Deadline) -> FloatArray:
    """The centres of ``size`` clusters."""
    model = require("sklearn.cluster").KMeans(size, n_init=1, max_iter=30, random_state=seed)
    # Points that differ only by rounding can still leave a cluster empty, which does no harm here.
    with warnings.catch_warnings(action="ignore", category=require("sklearn.exceptions").ConvergenceWarning):
        return np.asarray(model.fit(points).cluster_centers_)


def som(points: FloatArray, size: int, seed: int, deadline: Deadline) -> FloatArray:
    """The weights of the squarest map that has ``size`` units."""
    rows = max(side for side in range(1, math.isqrt(size) + 1) if size % side == 0)
    # The neighbourhood ends at a third of this, where a unit hardly drags its neighbours any more.
    grid = require("minisom").MiniSom(rows, size // rows, points.shape[1], sigma=0.8, random_seed=seed)
    grid.random_weights_init(points)
    steps = max(_SOM_STEPS_A_UNIT * size, 400)
    for step, row in enumerate(np.random.default_rng(seed).integers(len(points), size=steps)):
        if step % 32 == 0 and deadline.expired:
            break
        grid.update(points[row], grid.winner(points[row]), step, steps)
    return np.asarray(grid.get_weights(), points.dtype).reshape(size, -1)


def nearest(points: FloatArray, centres: FloatArray) -> IntArray:
    return np.asarray(((centres**2).sum(1) - 2 * (points @ centres.T)).argmin(1))


def quantization_error(points: FloatArray, centres: FloatArray) -> float:
    """The mean distance from a point to its nearest centre."""
    return float(np.linalg.norm(points - centres[nearest(points, centres)], axis=1).mean())


def _visits(tree: PrefixTree) -> IntArray:
    """The node of every non-empty prefix of every word."""
    nodes, visits = tree.ends, []
    while len(nodes := nodes[nodes > 0]):
        visits.append(nodes)
        nodes = tree.parent[nodes]
    return np.concatenate(visits)


class Quantizer:
    """The hidden states at every prefix of some words, ready to be clustered.

    A prefix counts once for each word that has it. Otherwise the few short prefixes, which decide every
    word's path, would be lost among the many long ones.
    """

    def __init__(self, source: RecurrentSource, words: Words) -> None:
        width = source.features(source.start(1)).shape[1]
        fitting = np.searchsorted(words.offsets, min(_MAX_PREFIXES, _MAX_FLOATS // max(width, 1)))
        letters = Words.up_to(1, words.alphabet)
        self._source, self._alphabet = source, words.alphabet
        words = Words.stack([letters, words[: int(fitting)]])
        self._tree, features, self._labels = hidden_states(source, words)
        self._visits = _visits(self._tree)
        # An LSTM's unbounded cell, or a large relu, would otherwise decide every distance alone.
        self._scale = np.abs(features).max(0, initial=1)
        self._points = (features / self._scale).astype(np.float32)

    def automata(
        self, clustering: Clustering, sizes: Sequence[int], rng: np.random.Generator, deadline: Deadline
    ) -> Iterator[tuple[DFA, int, float]]:
        """For each size, the DFA before minimization, the clusters in use, and the quantization error."""
        shuffled = rng.permutation(self._visits)
        for size in sizes:
            points = self._points[shuffled[: max(2000, _POINTS_A_CLUSTER * size)]]
            _, distinct = np.unique(points @ rng.standard_normal(points.shape[1]), return_index=True)
            enough = len(distinct) > size
            centres = points[distinct]
            if enough:
                centres = clustering(points, size, int(rng.integers(2**31)), deadline)
            used, cluster = np.unique(nearest(self._points[1:], centres), return_inverse=True)
            yield self._vote(centres[used], cluster), len(used), quantization_error(points, centres)
            if not enough:
                return

    def _vote(self, centres: FloatArray, cluster: IntArray) -> DFA:
        n, k, tree = len(centres) + 1, len(self._alphabet), self._tree
        state = np.concatenate([[0], cluster + 1])
        nodes = self._visits
        accepting = np.bincount(state[nodes], 2 * self._labels[nodes] - 1, n) > 0
        accepting[0] = self._labels[0]
        moves, votes = np.unique(
            (state[tree.parent[nodes]] * k + tree.symbol[nodes]) * n + state[nodes], return_counts=True
        )
        edges, targets = np.divmod(moves[np.lexsort((-votes, moves // n))], n)
        seen, winners = np.unique(edges, return_index=True)
        table = np.full(n * k, -1)
        table[seen] = targets[winners]
        if len(unseen := np.flatnonzero(table < 0)):
            # No word took these transitions, so the network takes them from each cluster's shortest prefix.
            shortest = np.unique(state, return_index=True)[1]
            rows = [[*tree.columns(shortest[edge // k]), edge % k] for edge in unseen.tolist()]
            extra, features, _ = hidden_states(self._source, Words._from_columns(rows, self._alphabet))
            table[unseen] = 1 + nearest(features[extra.ends] / self._scale, centres)
        return DFA._adopt(table.reshape(n, k), accepting, self._alphabet)
