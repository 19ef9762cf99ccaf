"""Any number of words that resemble a few given ones. The network labels them, so they cost only time.

A lookalike has the length of a given word, and is copied symbol by symbol from the given words, with jumps.
A jump goes to a place that follows the same few symbols, as in an n-gram model, or to one that is as far from
its word's end. Jumps are commonest near the ends of a word, because a few words show many middles but only a
few beginnings and endings. The result is meant to be broader than the source of the words, not equal to it.
"""

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from automata.words import Words, offsets_of

_LONGEST_CONTEXT = 4
_JUMP_RATES = (0.1, 0.3, 1.0)  # Each word takes one. Divided by the distance to an end, it is a chance.
_ALIGNED_SHARES = (0.4, 1.0, 1.0)  # Each word takes one: the share of its jumps that keep their distance.
_TYPO_SHARE = 0.03  # Uniform symbols, for each jump.


class Lookalikes:
    def __init__(self, words: Words) -> None:
        self._words = words
        symbols, places = words.symbols.astype(np.int64), np.arange(len(words.symbols))
        self._left = np.repeat(words.offsets[1:], words.lengths) - places
        # Row m groups the places by the m + 1 symbols that end there, and the last row by one symbol and the
        # distance to the end. A jump leaves the place just copied for another of its group.
        followed = np.flatnonzero(self._left > 1)
        read = places - np.repeat(words.offsets[:-1], words.lengths)
        keys = [symbols]
        for back in range(1, _LONGEST_CONTEXT):
            earlier = np.where(read >= back, np.roll(symbols, back) + 1, 0)
            keys.append(np.unique(keys[-1] * (len(words.alphabet) + 1) + earlier, return_inverse=True)[1])
        keys.append(self._left * len(words.alphabet) + symbols)
        self._members = np.array([followed[np.argsort(key[followed], kind="stable")] for key in keys])
        self._groups = np.array(
            [
                [np.searchsorted(key[members], key, side) for side in ("left", "right")]
                for key, members in zip(keys, self._members, strict=True)
            ]
        )

    def draw(self, n: int, rng: np.random.Generator) -> Words:
        words = self._words
        models = rng.integers(len(words), size=n)
        offsets = offsets_of(words.lengths[models])
        symbols = _copy_with_jumps(
            words.symbols,
            self._left,
            self._members,
            self._groups,
            words.offsets[models],
            offsets,
            rng.choice(_JUMP_RATES, n),
            rng.choice(_ALIGNED_SHARES, n),
            len(words.alphabet),
            rng,
        )
        return Words._adopt(symbols, offsets, words.alphabet)


@kernel
def _copy_with_jumps(
    source: IntArray,
    left: IntArray,
    members: IntArray,
    groups: IntArray,
    starts: IntArray,
    offsets: IntArray,
    rates: FloatArray,
    aligned_shares: FloatArray,
    k: int,
    rng: np.random.Generator,
) -> IntArray:
    symbols = np.empty(offsets[-1], np.int32)
    for word in range(len(starts)):
        length, place = offsets[word + 1] - offsets[word], starts[word]
        for done in range(length):
            chance = rates[word] * (0.5 / (done + 1) + 1 / (length - done))
            symbols[offsets[word] + done] = source[place]
            if rng.random() < _TYPO_SHARE * chance:
                symbols[offsets[word] + done] = int(rng.random() * k)
            if done + 1 == length:
                break
            row = int(rng.random() * _LONGEST_CONTEXT)
            if left[place] > 1 and rng.random() >= chance:
                place += 1
                continue
            if rng.random() < aligned_shares[word] or groups[row, 0, place] == groups[row, 1, place]:
                row, place = _LONGEST_CONTEXT, starts[word] + done
            first, last = groups[row, 0, place], groups[row, 1, place]
            place = members[row, first + int(rng.random() * (last - first))] + 1
    return symbols
