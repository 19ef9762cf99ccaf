"""The n-gram model of a given size, as the baseline for extracted chains."""

import numpy as np
from scipy.special import xlogy

from automata._shared.arrays import FloatArray, IntArray

LONGEST_CONTEXT = 8


class ContextTree:
    """An n-gram model of variable order. A prefix gets the row of its longest known context.

    It grows greedily, by the context that lowers the KL divergence most. Its size counts the contexts in use.
    That favours it, since as an automaton it would need a state for each prefix of a context too.

    A history holds a prefix's last ``LONGEST_CONTEXT`` tokens, the latest first, padded with begin tokens.
    """

    def __init__(self, histories: IntArray, rows: FloatArray, size: int) -> None:
        self._tokens = int(histories.max()) + 1
        self._splits: list[tuple[int, int]] = []
        self._depths = [0]
        contexts = np.zeros(len(rows), np.int64)
        while len(np.unique(contexts)) < size:
            self._splits.append(self._best_split(histories, rows, contexts))
            self._depths.append(self._depths[self._splits[-1][0]] + 1)
            self._apply(len(self._splits), histories, contexts)
        sums = _sums(rows, contexts, len(self._depths))
        self._rows = sums / np.maximum(sums.sum(axis=1, keepdims=True), 1e-300)

    def predict(self, histories: IntArray) -> FloatArray:
        contexts = np.zeros(len(histories), np.int64)
        for context in range(1, len(self._depths)):
            self._apply(context, histories, contexts)
        return np.asarray(self._rows[contexts])

    def _apply(self, context: int, histories: IntArray, contexts: IntArray) -> None:
        parent, token = self._splits[context - 1]
        contexts[(contexts == parent) & (histories[:, self._depths[parent]] == token)] = context

    def _best_split(self, histories: IntArray, rows: FloatArray, contexts: IntArray) -> tuple[int, int]:
        depths = np.array(self._depths)
        earlier = histories[np.arange(len(rows)), np.minimum(depths, LONGEST_CONTEXT - 1)[contexts]]
        parts = _sums(rows, contexts * self._tokens + earlier, len(depths) * self._tokens)
        parts = parts.reshape(len(depths), self._tokens, -1)
        wholes = parts.sum(axis=1, keepdims=True)
        gains = (
            _log_likelihood(parts) + _log_likelihood(np.maximum(wholes - parts, 0)) - _log_likelihood(wholes)
        )
        gains[depths == LONGEST_CONTEXT] = -np.inf
        return divmod(int(gains.argmax()), self._tokens)


def _sums(rows: FloatArray, groups: IntArray, n: int) -> FloatArray:
    return np.column_stack([np.bincount(groups, column, n) for column in rows.T])


def _log_likelihood(sums: FloatArray) -> FloatArray:
    totals = sums.sum(axis=-1)
    return np.asarray(xlogy(sums, sums).sum(axis=-1) - xlogy(totals, totals))
