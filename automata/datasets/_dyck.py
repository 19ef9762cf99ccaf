"""Random balanced words, and words one edit away from being balanced."""

import math

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from automata.languages import Dyck
from automata.words import Words, offsets_of


class Balanced:
    """Draws uniformly from the balanced words of each even length."""

    def __init__(self, language: Dyck, max_length: int) -> None:
        self.language, self._max_length = language, max_length

    def supply(self, cap: int) -> IntArray:
        """The number of words of each length, or ``cap`` if there are more."""
        counts = np.zeros(self._max_length + 1, np.int64)
        counts[::2] = cap
        for pairs in range(min(self._max_length // 2 + 1, 2 * cap.bit_length() + 2)):
            catalan = math.comb(2 * pairs, pairs) // (pairs + 1)
            counts[2 * pairs] = min(catalan * self.language.k**pairs, cap)
        return counts

    def draw(self, lengths: IntArray, rng: np.random.Generator) -> Words:
        offsets = offsets_of(lengths)
        symbols = 2 * rng.integers(self.language.k, size=offsets[-1], dtype=np.int32)
        _close_brackets(
            symbols, offsets, rng.random(len(symbols)), np.empty(lengths.max(initial=0), np.int32)
        )
        return Words._adopt(symbols, offsets, self.language.alphabet)


@kernel
def _close_brackets(symbols: IntArray, offsets: IntArray, dice: FloatArray, stack: IntArray) -> None:
    """Turn some of the opening brackets into closing ones, so that every shape is equally likely.

    By the ballot theorem, of the ways to finish from depth h in r steps, a share of
    h (r + h + 2) / (2 r (h + 1)) closes a bracket next.
    """
    for word in range(len(offsets) - 1):
        depth = 0
        for at in range(offsets[word], offsets[word + 1]):
            left = offsets[word + 1] - at
            if depth == left or dice[at] * (2 * left * (depth + 1)) < depth * (left + depth + 2):
                depth -= 1
                symbols[at] = stack[depth] + 1
            else:
                stack[depth] = symbols[at]
                depth += 1


class NearMisses:
    """Draws a balanced word and spoils it with one edit.

    A word of odd length has a bracket more or a bracket less. One of even length has a bracket replaced,
    or two brackets swapped, which no count of brackets can detect.
    """

    def __init__(self, balanced: Balanced) -> None:
        self._balanced = balanced

    def supply(self, cap: int) -> IntArray:
        """A lower bound: the balanced words with a bracket added at the end, or with the last replaced."""
        counts, size = self._balanced.supply(cap), len(self._balanced.language.alphabet)
        counts[1::2] = counts[:-1:2] * size
        counts[::2] *= size - 1
        counts[0] = 0
        return np.minimum(counts, cap)

    def draw(self, lengths: IntArray, rng: np.random.Generator) -> Words:
        language = self._balanced.language
        size, odd, coin = 2 * language.k, lengths % 2 == 1, rng.random(len(lengths)) < 0.5
        longer, shorter = odd & coin, odd & ~coin
        sound = self._balanced.draw(lengths - longer + shorter, rng)
        symbols, starts = sound.symbols.copy(), sound.offsets[:-1]
        places = starts + rng.integers(sound.lengths + longer)

        swapped = ~odd & coin
        one, other = places[swapped], starts[swapped] + rng.integers(lengths[swapped])
        symbols[one], symbols[other] = symbols[other], symbols[one]
        # A swap can leave the word balanced. A replacement never does.
        intact = ~odd & language.query(Words._adopt(symbols.copy(), sound.offsets, language.alphabet))
        symbols[places[intact]] = (symbols[places[intact]] + rng.integers(1, size, intact.sum())) % size

        symbols[places[shorter]] = -1
        symbols = np.insert(symbols, places[longer], rng.integers(size, size=longer.sum()))
        return Words._adopt(symbols[symbols >= 0], offsets_of(lengths), language.alphabet)
