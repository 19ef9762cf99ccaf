"""Drawing words from a language model, a whole batch one symbol at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata.errors import OracleError, WordLengthError
from automata.words import Words
from extract._chains.prefixes import PrefixForest
from extract._network import finite
from neural.network import Network, RecurrentNetwork

_FIRST_BATCH = 8
_BATCH_SYMBOLS = 2**15
_BATCH_FLOATS = 2**21
_FEATURE_FLOATS = 2**22


class ModelSampler:
    """A recurrent model takes one step for each prefix. Any other reads each prefix from its start.

    Attributes:
        max_length: Where words are cut. It falls to the longest word that the model takes.
        queries: The prefixes that the model was asked about.
        cut_short: Whether a deadline has left words undrawn.
    """

    def __init__(self, network: Network, max_length: int, rng: np.random.Generator) -> None:
        self._network, self._rng, self._k = network, rng, len(network.alphabet)
        self.max_length, self.queries, self.cut_short = max_length, 0, False
        self._batch_words = _FIRST_BATCH

    def draw(self, n_symbols: int, deadline: Deadline, with_features: bool = False) -> PrefixForest:
        """Independent words with about this many symbols in all, or as many as the time allows."""
        batches: list[PrefixForest] = []
        size, words, symbols, timer = _FIRST_BATCH, 0, 0.0, Deadline()
        while size > 0:
            kept = sum(batch.features.size for batch in batches)
            room = _FEATURE_FLOATS - kept if with_features else 0
            batches.append(self._batch(np.empty((size, 0), np.int64), np.ones(size), deadline, room))
            with_features &= len(batches[-1].features) == len(batches[-1])
            words, symbols = words + size, symbols + batches[-1].weight.sum()
            self._batch_words = math.ceil(min(_BATCH_SYMBOLS, _BATCH_FLOATS / self._k) * words / symbols)
            size = min(math.ceil((n_symbols - symbols) * words / symbols), self._batch_words, 4 * words)
            affordable = 0.8 * words * deadline.remaining / max(timer.elapsed, 1e-9)
            if affordable < size:
                self.cut_short = True
                size = int(affordable) if affordable >= _FIRST_BATCH else 0
        return PrefixForest.joined(batches)

    def continue_from(
        self, starts: Sequence[Sequence[int]], weights: FloatArray, deadline: Deadline
    ) -> PrefixForest:
        """One word for each start, which is a list of columns, or for as many as the time allows."""
        forced = np.full((len(starts), max(map(len, starts))), -1)
        for row, start in zip(forced, starts, strict=True):
            row[: len(start)] = start
        batches: list[PrefixForest] = []
        for first in range(0, len(starts), self._batch_words):
            rows = slice(first, first + self._batch_words)
            batches.append(self._batch(forced[rows], weights[rows], deadline, 0))
            if deadline.expired:
                break
        return PrefixForest.joined(batches)

    def _batch(self, forced: IntArray, weights: FloatArray, deadline: Deadline, room: int) -> PrefixForest:
        """One tree. Word ``i`` takes ``forced[i, t]`` at step ``t``, unless that is -1 or missing."""
        reader = (
            _StateLevel(self._network)
            if isinstance(self._network, RecurrentNetwork)
            else _WordLevel(self._network)
        )
        k, first = self._k, 0
        node = np.zeros(len(forced), np.int64)  # Of each word that goes on, within the deepest level.
        parents, symbols, all_weights, endings, all_rows = [np.array([-1])], [np.array([0])], [], [], []
        features = [reader.features()[: int(room > 0)]]
        rows = _distributions(reader.logits())
        for length in range(self.max_length + 1):
            self.queries += len(rows)
            drawn = self._next_symbols(rows[node])
            if length < forced.shape[1]:
                drawn = np.where(forced[:, length] < 0, drawn, forced[:, length])
            # With no way to stop, a word of the greatest length has nothing left to predict.
            goes_on = (drawn < k) & (length + (rows.shape[1] == k) < self.max_length)
            all_rows.append(rows)
            all_weights.append(np.bincount(node, weights, len(rows)))
            endings.append(all_weights[-1])
            if not goes_on.any():
                break
            if deadline.expired:
                self.cut_short = True
                break
            edges, below = np.unique(node[goes_on] * k + drawn[goes_on], return_inverse=True)
            try:
                reader.advance(edges // k, edges % k)
                next_rows = _distributions(reader.logits())
            except WordLengthError:
                self.max_length = length + (rows.shape[1] == k)
                break
            endings[-1] = np.bincount(node[~goes_on], weights[~goes_on], len(rows))
            parents.append(first + edges // k)
            symbols.append(edges % k)
            if (room := room - features[-1].size) > 0:
                features.append(reader.features())
            first, rows = first + len(rows), next_rows
            node, weights, forced = below, weights[goes_on], forced[goes_on]
        return PrefixForest(
            k, *map(np.concatenate, (parents, symbols, all_weights, endings, all_rows, features))
        )

    def _next_symbols(self, rows: FloatArray) -> IntArray:
        sums = np.cumsum(rows, axis=1, dtype=np.float64)
        return np.asarray((sums <= self._rng.random((len(rows), 1)) * sums[:, -1:]).sum(axis=1))


class _StateLevel:
    """The prefixes of one length, as hidden states."""

    def __init__(self, network: RecurrentNetwork) -> None:
        self._network = network
        self._state: Any = network.start(1)

    def advance(self, parents: IntArray, symbols: IntArray) -> None:
        self._state = self._network.step(self._network.select(self._state, parents), symbols)

    def logits(self) -> FloatArray:
        return self._network.logits_at(self._state)

    def features(self) -> FloatArray:
        return finite(self._network.features(self._state)).astype(np.float32)


class _WordLevel:
    """The prefixes of one length, as words."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._columns: IntArray = np.empty((1, 0), np.int32)

    def advance(self, parents: IntArray, symbols: IntArray) -> None:
        self._columns = np.column_stack([self._columns[parents], symbols])

    def logits(self) -> FloatArray:
        n, length = self._columns.shape
        words = Words(self._columns.ravel(), np.arange(n + 1) * length, self._network.alphabet)
        return self._network.logits(words)

    def features(self) -> FloatArray:
        return np.empty((0, 0), np.float32)


def _distributions(logits: FloatArray) -> FloatArray:
    greatest = logits.max(axis=1, keepdims=True)
    if not np.isfinite(greatest).all():
        raise OracleError("the network's logits are infinite; check its weights and inputs")
    shares = np.exp(logits - greatest)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
