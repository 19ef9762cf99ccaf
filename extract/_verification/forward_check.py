"""A test of what proofs and fast searches assume: that the forward pass is the recurrence and no more.

A forward pass may clip a counter, treat long words apart, or add a rule of its own. Random words seldom
show that, so these are made of repetitions, which drive the hidden state to its extremes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata.errors import OracleError, WordLengthError
from automata.words import Words
from extract._budget import Budget
from extract._checker.images import Images
from extract._refutation import ClaimTester, LassoSampler, columns_of
from neural._graph import StepGraph
from neural.network import Network
from neural.protocols import Scorer

_LENGTHS = (12, 48, 256)
_WORDS = 48
_TOLERANCE = 0.01
_SATURATED = 10.0  # A model that gives probabilities has lost the digits of any larger margin.


def departure(
    tester: ClaimTester, graph: StepGraph | None, proved_length: float | None, budget: Budget
) -> IntArray | None:
    """A word on which the network's own forward pass departs from its recurrence, if one is found.

    Once the graph is proved right up to a length, any wrong answer up to there is such a word. The test then
    runs in full, on words that are cut to that length.
    """
    proved, lengths = proved_length is not None, [tester.domain.min_length + length for length in _LENGTHS]
    if proved_length is not None:
        lengths = sorted({int(min(length, proved_length)) for length in lengths} - {0})
    for words in _trial_words(tester, lengths):
        length = int(words.lengths[0])
        if not (proved or tester.affords(2 * tester.cost(length, _WORDS * length), budget)):
            break
        try:
            own = tester.own_logits(words)
            stepped = _stepped_logits(tester.network, words, own)
        except OracleError as error:
            if proved and not isinstance(error, WordLengthError):
                raise
            tester.retreat(error, length)
            break
        tester.count(len(words), length)
        differ = _differ(own, stepped) | (tester.claim.answers(own) != tester.claim.answers(stepped)).any(
            axis=1
        )
        wrong = tester.broken(words, own) & (proved | differ)
        if wrong.any():
            return columns_of(words, int(wrong.argmax()))
        for row in np.flatnonzero(differ)[:2]:
            if graph is not None and _beyond_rounding(graph, word := columns_of(words, row), own[row]):
                return word
    return None


class LengthTrials:
    """For a forward pass that is in doubt: repetitions at, and well past, each length that its code names."""

    def __init__(self, suspicious: Iterable[int]) -> None:
        near = {length for limit in suspicious for length in (limit, limit + 1, limit + 2, 2 * limit)}
        self._waiting = sorted({*_LENGTHS, *near})

    def search(self, tester: ClaimTester, budget: Budget) -> IntArray | None:
        while self._waiting:
            if not tester.affords(tester.cost(self._waiting[0], _WORDS * self._waiting[0]), budget):
                break
            for words in _trial_words(tester, [self._waiting.pop(0)]):
                if (word := tester.first_confirmed(words, tester.wrong(words, budget), budget)) is not None:
                    return word
        return None


def _stepped_logits(network: object, words: Words, own: FloatArray) -> FloatArray:
    if isinstance(network, Network):
        return network.logits(words)
    return np.reshape(network.margins(words), (-1, 1)) if isinstance(network, Scorer) else own


def _differ(left: FloatArray, right: FloatArray) -> BoolArray:
    gap = np.clip(left, -_SATURATED, _SATURATED) - np.clip(right, -_SATURATED, _SATURATED)
    return np.asarray((np.abs(gap) > _TOLERANCE).any(axis=-1))


def _beyond_rounding(graph: StepGraph, word: IntArray, logits: FloatArray) -> bool:
    """A chaotic network parts from itself through rounding alone, which the checker's bounds allow for."""
    images, top = Images(graph), int(logits.argmax())
    leads = -logits if graph.task == "accept" else np.delete(logits - logits[top], top)
    nearest = np.clip(leads, *images.logits(images.after(word)).leads(top))[0]
    changes_side = ((leads < 0) != (nearest < 0)).any()
    return bool(np.isfinite(nearest).all() and (changes_side or _differ(leads, nearest)))


def _trial_words(tester: ClaimTester, lengths: Iterable[int]) -> Iterator[Words]:
    """A batch for each length. A word repeats three patterns in turn, and the first ones a single symbol."""
    rng = np.random.default_rng(0)
    patterns, singles = LassoSampler(tester.claim, rng).patterns(128), min(len(tester.alphabet), _WORDS // 3)
    for length in (length for length in lengths if tester.domain.min_length <= length <= tester.max_length):
        places, cuts = np.arange(length), rng.integers(length, size=(2, _WORDS, 1))
        chosen = np.take_along_axis(rng.integers(len(patterns), size=(_WORDS, 3)), (places > cuts).sum(0), 1)
        table = patterns.symbols[patterns.offsets[chosen] + places % patterns.lengths[chosen]]
        table[:singles] = np.arange(singles)[:, None]
        yield tester.batch(list(table))
