"""Prefixes of a language model's own words, each with the model's distribution of what comes next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel


@dataclass(frozen=True)
class PrefixForest:
    """A forest with one tree for each batch of words. A node is a prefix, and comes after its parent.

    Attributes:
        parent: -1 at a root, which is the empty prefix.
        symbol: The column of the prefix's last symbol.
        weight: How many words have the prefix.
        ending: How many of those go no further, whether they stop or were cut.
        rows: The probability of each next symbol, and then that of stopping if the model can stop.
        features: The hidden states of the leading nodes, which may be none.
    """

    n_symbols: int
    parent: IntArray
    symbol: IntArray
    weight: FloatArray
    ending: FloatArray
    rows: FloatArray
    features: FloatArray

    @classmethod
    def joined(cls, parts: Sequence[PrefixForest]) -> PrefixForest:
        firsts = np.cumsum([0, *map(len, parts[:-1])])
        parents = [
            np.where(p.parent < 0, -1, p.parent + first) for p, first in zip(parts, firsts, strict=True)
        ]
        return cls(
            parts[0].n_symbols,
            np.concatenate(parents),
            np.concatenate([part.symbol for part in parts]),
            np.concatenate([part.weight for part in parts]),
            np.concatenate([part.ending for part in parts]),
            np.concatenate([part.rows for part in parts]),
            np.concatenate([parts[0].features, *(p.features for p in parts[1:] if len(p.features))]),
        )

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def trees(self) -> list[slice]:
        roots = np.flatnonzero(self.parent < 0).tolist()
        return [slice(first, last) for first, last in pairwise([*roots, len(self)])]

    @cached_property
    def entropy(self) -> FloatArray:
        """Of each node's row, in nats."""
        parts = (self.rows[tree] for tree in self.trees)
        return np.concatenate([-(rows * np.log(np.where(rows > 0, rows, 1))).sum(1) for rows in parts])

    @property
    def can_stop(self) -> bool:
        return bool(self.rows.shape[1] > self.n_symbols)

    @property
    def n_words(self) -> int:
        return round(float(self.ending.sum()))

    def edges(self, targets: IntArray) -> IntArray:
        """The edge of a flat table by which each prefix enters its state."""
        return _edges(self.parent, self.symbol, targets, self.n_symbols)

    def states(self, targets: IntArray) -> IntArray:
        return targets[self.edges(targets)]

    def along_paths(self, values: FloatArray) -> FloatArray:
        """For each node, the sum of the values from its root to itself."""
        return _along_paths(self.parent, values)

    def columns(self, node: int) -> list[int]:
        """The prefix that a node stands for."""
        path = []
        while self.parent[node] >= 0:
            path.append(int(self.symbol[node]))
            node = int(self.parent[node])
        return path[::-1]


@kernel
def _edges(parent: IntArray, symbol: IntArray, targets: IntArray, k: int) -> IntArray:
    edges = np.empty(len(parent), np.int64)
    for node in range(len(parent)):
        above = parent[node]
        edges[node] = len(targets) - 1 if above < 0 else targets[edges[above]] * k + symbol[node]
    return edges


@kernel
def _along_paths(parent: IntArray, values: FloatArray) -> FloatArray:
    sums = values.copy()
    for node in range(len(parent)):
        if parent[node] >= 0:
            sums[node] += sums[parent[node]]
    return sums
