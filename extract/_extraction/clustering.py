"""Extraction by clustering hidden states (Omlin and Giles, 1996), with k-means or a self-organizing map.

Each cluster is a state, and its transitions and its label are the majority's. The start state stands apart,
because no later hidden state need resemble it; minimization merges it where it is not special.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata._shared.extras import require
from automata.words import Words
from extract._extraction.machines import Machine, machine_of, majority
from extract._network import finite, hidden_states
from neural._running import PrefixTree
from neural.protocols import RecurrentSource

Clustering: TypeAlias = Callable[[FloatArray, int, int, Deadline], FloatArray]

LADDER = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 144)
_MAX_PREFIXES = 50_000
_MAX_FLOATS = 2**23
_POINTS_A_CLUSTER = 40
_SOM_STEPS_A_UNIT = 40
# Work is in products of two numbers, or in the numbers of hidden states. Each of these takes 0.1 s or less.
_KMEANS_WORK, _NEAREST_WORK, _STEPPING_WORK = 2**26, 2**26, 2**17


class OutOfTime(Exception):
    """The deadline passed within a step that has no result until it ends."""


def kmeans(points: FloatArray, size: int, seed: int, deadline: Deadline) -> FloatArray:
    """The centres of ``size`` clusters.

    A fit cannot be interrupted, so a large one is made of small ones: the points are cut into a few groups,
    and each group gets its share of the clusters.
    """
    if deadline.expired:
        raise OutOfTime
    if len(points) <= size:
        return points
    if points.size * size <= _KMEANS_WORK or size <= 2:
        return _fit(points, size, seed)
    n_groups = max(
        min(math.isqrt(size), math.isqrt(_KMEANS_WORK // (_POINTS_A_CLUSTER * points.shape[1]))), 2
    )
    group = nearest(points, _fit(points[: _POINTS_A_CLUSTER * n_groups], n_groups, seed), deadline)
    members = [points[group == number] for number in np.unique(group)]
    if len(members) == 1:  # The first few points are all the same.
        members = np.array_split(points, 2)
    spare = (size - len(members)) * np.cumsum([0, *map(len, members)]) // len(points)
    shares = (np.diff(spare) + 1).tolist()
    return np.concatenate([kmeans(part, n, seed, deadline) for part, n in zip(members, shares, strict=True)])


def _fit(points: FloatArray, size: int, seed: int) -> FloatArray:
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


def nearest(points: FloatArray, centres: FloatArray, deadline: Deadline | None = None) -> IntArray:
    """The number of each point's nearest centre."""
    norms, found = (centres**2).sum(1), np.empty(len(points), np.int64)
    rows = max(_NEAREST_WORK // (len(centres) * max(points.shape[1], 32)), 1)
    for first in range(0, len(points), rows):
        if first and deadline is not None and deadline.expired:
            raise OutOfTime
        found[first : first + rows] = (norms - 2 * (points[first : first + rows] @ centres.T)).argmin(1)
    return found


def quantization_error(points: FloatArray, centres: FloatArray, deadline: Deadline | None = None) -> float:
    """The mean distance from a point to its nearest centre."""
    return float(np.linalg.norm(points - centres[nearest(points, centres, deadline)], axis=1).mean())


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
    ) -> Iterator[tuple[Machine, int, float]]:
        """For each size, the machine before minimization, the clusters in use, and the quantization error.

        It ends early if the deadline passes.
        """
        shuffled = rng.permutation(self._visits)
        with suppress(OutOfTime):
            for size in sizes:
                points = self._points[shuffled[: max(2000, _POINTS_A_CLUSTER * size)]]
                _, distinct = np.unique(points @ rng.standard_normal(points.shape[1]), return_index=True)
                enough = len(distinct) > size
                centres = points[distinct]
                if enough:
                    centres = clustering(points, size, int(rng.integers(2**31)), deadline)
                used, cluster = np.unique(nearest(self._points[1:], centres, deadline), return_inverse=True)
                error = quantization_error(points, centres, deadline)
                yield self._vote(centres[used], cluster, deadline), len(used), error
                if not enough:
                    return

    def _vote(self, centres: FloatArray, cluster: IntArray, deadline: Deadline) -> Machine:
        n, k, tree = len(centres) + 1, len(self._alphabet), self._tree
        state = np.concatenate([[0], cluster + 1])
        nodes = self._visits
        outputs = majority(state[nodes], self._labels[nodes], np.zeros(n, self._labels.dtype))
        outputs[0] = self._labels[0]
        moves, votes = np.unique(
            (state[tree.parent[nodes]] * k + tree.symbol[nodes]) * n + state[nodes], return_counts=True
        )
        edges, targets = np.divmod(moves[np.lexsort((-votes, moves // n))], n)
        seen, winners = np.unique(edges, return_index=True)
        table = np.full(n * k, -1, np.int32)
        table[seen] = targets[winners]
        shortest = np.unique(state, return_index=True)[1]
        rows = max(_STEPPING_WORK // centres.shape[1], 256)
        for first in range(0, len(table), rows):
            unseen = first + np.flatnonzero(table[first : first + rows] < 0)
            if first and deadline.expired:
                raise OutOfTime
            if len(unseen):
                # No word took these transitions, so the network takes them from a cluster's shortest prefix.
                points = self._successors(shortest[unseen // k], unseen % k)
                table[unseen] = 1 + nearest(points, centres, deadline)
        return machine_of(table.reshape(n, k), outputs, self._alphabet)

    def _successors(self, nodes: IntArray, symbols: IntArray) -> FloatArray:
        """The points that the network reaches from some prefixes, each with one more symbol."""
        distinct, which = np.unique(nodes, return_inverse=True)
        prefixes = Words._from_columns([self._tree.columns(node) for node in distinct], self._alphabet)
        tree, source = PrefixTree.of(prefixes), self._source
        ends, points = tree.ends[which], np.empty((len(nodes), self._points.shape[1]))
        for first, last, state in tree.walk(source):
            if len(rows := np.flatnonzero((ends >= first) & (ends < last))):
                points[rows] = source.features(
                    source.step(source.select(state, ends[rows] - first), symbols[rows])
                )
        return np.asarray(finite(points) / self._scale, np.float32)
