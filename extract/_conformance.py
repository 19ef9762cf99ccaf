"""A test of what every proof assumes: that the network computes what its weights say.

A forward pass may clip a counter, treat long words apart, or add a rule of its own. Random words seldom
show that, so these are made of repetitions, which drive the hidden state to its extremes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from automata._arrays import BoolArray, FloatArray, IntArray
from automata.errors import OracleError, WordLengthError
from automata.words import Words
from extract._checker import margin_bounds
from extract._probe import Probe
from neural.protocols import Scorer
from neural.weights import Weights

_LENGTHS = (12, 48, 256)
_WORDS = 48
_TOLERANCE = 0.01
_SATURATED = 10.0  # A model that gives probabilities has lost the digits of any larger margin.


def departure(probe: Probe, weights: Weights[FloatArray], patterns: Words, proved: bool) -> IntArray | None:
    """A word on which the network's own forward pass does what the weights rule out, if one is found.

    Once the weights are ``proved`` right, any wrong answer is such a word.
    """
    for words in _trial_words(probe, patterns):
        try:
            margins = probe.own_margins(words)
        except OracleError as error:
            if proved and not isinstance(error, WordLengthError):
                raise
            probe.retreat(error, int(words.lengths[0]))
            break
        probe.count(len(words), int(words.lengths[0]))
        table = words.symbols.reshape(len(words), -1)
        if proved and (wrong := probe.claim.broken(probe.claim.dfa.run(words), margins > 0)).any():
            return np.array(table[wrong.argmax()])
        if isinstance(probe.network, Scorer):
            # A chaotic network parts from itself through rounding alone, which the bounds allow for.
            for row in np.flatnonzero(_differ(margins, probe.network.margins(words)))[:2]:
                low, high = margin_bounds(weights, table[row])
                nearest = np.clip(margins[row], low, high)
                if np.isfinite(nearest) and _differ(margins[row], nearest):
                    return np.array(table[row])
    return None


def _differ(left: FloatArray, right: FloatArray) -> BoolArray:
    gap = np.clip(left, -_SATURATED, _SATURATED) - np.clip(right, -_SATURATED, _SATURATED)
    return np.asarray((np.abs(gap) > _TOLERANCE) | ((left > 0) != (right > 0)))


def _trial_words(probe: Probe, patterns: Words) -> Iterator[Words]:
    """A batch for each length. A word repeats three patterns in turn, and the first ones a single symbol."""
    rng = np.random.default_rng(0)
    singles = min(len(probe.alphabet), _WORDS // 3)
    for length in (length for length in _LENGTHS if length <= probe.max_length):
        places, cuts = np.arange(length), rng.integers(length, size=(2, _WORDS, 1))
        chosen = np.take_along_axis(rng.integers(len(patterns), size=(_WORDS, 3)), (places > cuts).sum(0), 1)
        table = patterns.symbols[patterns.offsets[chosen] + places % patterns.lengths[chosen]]
        table[:singles] = np.arange(singles)[:, None]
        yield probe.batch(list(table))
