"""Tables from clustering hidden states. Each cluster is a state, and its transitions are the majority's."""

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.clock import Deadline
from extract._chains.prefixes import PrefixForest
from extract._extraction.clustering import kmeans, nearest

_POINTS_A_CLUSTER = 60


class HiddenStates:
    """The hidden states that a sample has kept, ready to be clustered."""

    def __init__(self, sample: PrefixForest, rng: np.random.Generator) -> None:
        self._sample, self._rng = sample, rng
        # An LSTM's unbounded cell would otherwise decide every distance alone.
        self._points = sample.features / np.abs(sample.features).max(0, initial=1)

    def table(self, size: int, deadline: Deadline) -> IntArray:
        """The start is a state apart, because no later hidden state need resemble it."""
        sample, nodes = self._sample, np.flatnonzero(self._sample.parent[: len(self._points)] >= 0)
        drawn = self._points[self._rng.permutation(nodes)[: _POINTS_A_CLUSTER * size]]
        centres = kmeans(drawn, size, int(self._rng.integers(2**31)), deadline)
        n, k = len(centres) + 1, sample.n_symbols
        state = np.zeros(len(self._points), np.int64)
        state[nodes] = 1 + nearest(self._points[nodes], centres, deadline)
        edges = state[sample.parent[nodes]] * k + sample.symbol[nodes]
        moves, move_of = np.unique(edges * n + state[nodes], return_inverse=True)
        moves = moves[np.argsort(-np.bincount(move_of, sample.weight[nodes]), kind="stable")]
        seen, winners = np.unique(moves // n, return_index=True)
        targets = np.full(n * k, -1)
        targets[seen] = moves[winners] % n
        return np.append(targets, 0)
