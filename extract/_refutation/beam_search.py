"""The beam search: many words grow at once, and those with low margins or rare hidden states multiply."""

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata.errors import OracleError
from extract._budget import Budget
from extract._refutation.lassos import LassoSampler
from extract._refutation.tester import STEP_COST, ClaimTester
from neural._running import logits_at

_NARROWEST, _WIDEST = 16, 1024
_KEEP_PATTERN = 0.6  # The chance that a word goes on repeating its parent's pattern.
_DIRECTIONS, _SLOTS = 6, 65521  # The dimensions of the grid of visits, and the prime size of its hash table.


def beam(
    tester: ClaimTester, lassos: LassoSampler, rng: np.random.Generator, budget: Budget
) -> IntArray | None:
    """In each generation every word repeats a pattern for a while, and then the fittest become parents."""
    source, claim = tester.source, tester.claim
    if source is None:
        return None
    width = int(np.clip(np.sqrt(budget.left / tester.row_cost) / 2, _NARROWEST, _WIDEST))
    patterns = lassos.patterns(256)
    starts, periods = patterns.offsets[:-1], patterns.lengths
    hidden, states, length = source.start(width), np.zeros(width, np.int32), 0
    pattern = rng.integers(len(patterns), size=width)
    history: list[tuple[IntArray, IntArray]] = []  # Each generation's symbols, and its chosen parents.
    novelty, longest = _Novelty(rng), tester.confirmable(budget.whole)
    try:
        while not budget.spent and length < longest:
            steps = min(int(1.02 / (rng.random() + 0.02)), longest - length)  # 1 to 51, and mostly few.
            places = (length + np.arange(steps)[:, None]) % periods[pattern]
            symbols = patterns.symbols[starts[pattern] + places]
            for done, fed in enumerate(symbols, 1):
                hidden, states, length = source.step(hidden, fed), claim.table[states, fed], length + 1
                logits = logits_at(source, hidden)
                if np.isnan(logits).any():
                    raise OracleError("the network's output is NaN")
                budget.charge(2 * STEP_COST + width * tester.row_cost)
                tester.count(width, length)
                if (wrong := claim.broken(states, logits)).any():
                    clearest = int(np.argmin(np.where(wrong, claim.safety(states, logits), np.inf)))
                    word = _trace_back(history, symbols[:done], clearest)
                    return word if tester.confirms(word, budget) else None
                if budget.spent:
                    return None

            safety = claim.safety(states, logits)
            promise = novelty.of(source.features(hidden), states) * _danger(safety, states)
            fitness = np.where(claim.free[states], 0, promise) + 1e-9
            budget.charge(4 * STEP_COST + width)
            parents = rng.choice(width, width, p=fitness / fitness.sum())
            history.append((symbols, parents))
            hidden, states = source.select(hidden, parents), states[parents]
            keeps = rng.random(width) < _KEEP_PATTERN
            pattern = np.where(keeps, pattern[parents], rng.integers(len(patterns), size=width))
    except OracleError as error:
        tester.retreat(error, length)
    return None


def _trace_back(history: list[tuple[IntArray, IntArray]], latest: IntArray, row: int) -> IntArray:
    """The word that one row of the beam has read, through its ancestors."""
    parts = [latest[:, row]]
    for symbols, parents in reversed(history):
        row = parents[row]
        parts.append(symbols[:, row])
    return np.concatenate(parts[::-1])


def _danger(safety: FloatArray, states: IntArray) -> FloatArray:
    """Favour the lowest margins within each DFA state, and give every DFA state that is present a share."""
    order = np.lexsort((safety, states))
    crowd = np.bincount(states)[states[order]]
    ranks = np.arange(len(states)) - np.searchsorted(states[order], states[order])
    danger = np.empty(len(states))
    danger[order] = 1 / (crowd * 0.1 + ranks + 1)
    return danger


class _Novelty:
    """Counts visits to the cells of a coarse grid over a few random directions of the hidden state."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._visits = rng, np.zeros(_SLOTS)
        self._directions: FloatArray | None = None

    def of(self, features: FloatArray, states: IntArray) -> FloatArray:
        squashed = np.arcsinh(np.nan_to_num(np.asarray(features, np.float64)))
        if self._directions is None:  # Four cells to a standard deviation of the first states seen.
            directions = self._rng.normal(size=(squashed.shape[1], _DIRECTIONS))
            self._directions = 4 * directions / ((squashed @ directions).std() + 1e-6)
        cells = np.clip(squashed @ self._directions, -1e6, 1e6).astype(np.int64)
        slots = (cells @ 1009 ** np.arange(1, _DIRECTIONS + 1) + states) % _SLOTS
        np.add.at(self._visits, slots, 1)
        return np.asarray(self._visits[slots] ** -0.5)
