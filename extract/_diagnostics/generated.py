"""The words that a language model can generate, as a network that accepts them, so that it has a DFA.

A word is generated if each of its symbols is allowed in its turn, and then stopping, if the model can stop.
Its margin is the least score on the way. A model that cannot predict the first symbol allows any.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata.words import Slices, Words, splice
from neural.network import Network, RecurrentNetwork


def continuation_scores(logits: FloatArray, threshold: float) -> FloatArray:
    """The logarithm of each probability over the threshold. Above 0 allows."""
    return np.asarray(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True) - np.log(threshold))


def generated_language(model: Network, threshold: float) -> Network:
    if isinstance(model, RecurrentNetwork):
        return RecurrentNetwork(_Generator(model, threshold), assumptions=model.assumptions)
    return Network(model.alphabet, partial(_margins, model, threshold), assumptions=model.assumptions)


class _Generating(NamedTuple):
    hidden: Any
    scores: FloatArray
    least: FloatArray


class _Generator:
    def __init__(self, model: RecurrentNetwork, threshold: float) -> None:
        self._model, self._threshold = model, threshold
        self.alphabet, self.batch_rows = model.alphabet, model.batch_rows

    def _at(self, hidden: Any, least: FloatArray) -> _Generating:
        return _Generating(hidden, continuation_scores(self._model.logits_at(hidden), self._threshold), least)

    def start(self, n: int) -> _Generating:
        state = self._at(self._model.start(n), np.full(n, -np.log(self._threshold)))
        return state._replace(scores=np.ones_like(state.scores)) if self._model.min_length else state

    def step(self, state: _Generating, symbols: IntArray) -> _Generating:
        least = np.minimum(state.least, state.scores[np.arange(len(symbols)), symbols])
        return self._at(self._model.step(state.hidden, symbols), least)

    def select(self, state: _Generating, rows: IntArray) -> _Generating:
        return _Generating(self._model.select(state.hidden, rows), state.scores[rows], state.least[rows])

    def features(self, state: _Generating) -> FloatArray:
        """After a symbol that was not allowed, the hidden state no longer matters."""
        alive = state.least[:, None] > 0
        return np.hstack([np.where(alive, self._model.features(state.hidden), 0), alive])

    def margin(self, state: _Generating) -> FloatArray:
        return np.asarray(np.column_stack([state.least, state.scores[:, len(self.alphabet) :]]).min(axis=1))


def _margins(model: Network, threshold: float, words: Words) -> FloatArray:
    """Without hidden states each prefix is read anew, until a symbol is not allowed."""
    least, k = np.full(len(words), -np.log(threshold)), len(words.alphabet)
    for read in range(model.min_length, int(words.lengths.max()) + 1):
        if not len(rows := np.flatnonzero((words.lengths >= read) & (least > 0))):
            break
        prefixes = splice(words.alphabet, Slices.of(words, rows, stop=np.full(len(rows), read)))
        scores = continuation_scores(model.logits(prefixes), threshold)
        scores = np.pad(scores, ((0, 0), (0, 1)), constant_values=np.inf)  # For a model that cannot stop.
        columns, goes_on = np.full(len(rows), k), words.lengths[rows] > read
        columns[goes_on] = words.symbols[words.offsets[rows[goes_on]] + read]
        least[rows] = np.minimum(least[rows], scores[np.arange(len(rows)), columns])
    return least
