"""A table of answers, keyed by a 128-bit fingerprint of each word.

The words themselves are not kept, so an entry takes 16 bytes however long its word is. A slot is two
int64s, found by linear probing. The low three bits of the second hold the slot's status, which leaves
125 bits of key: among a billion words, two share a key with a chance of about 1e-20. An oracle
with more than five outputs needs more bits of status, and leaves at least 107.
"""

import numpy as np

from automata._algorithms.outputs import OutputArray
from automata._shared.arrays import IntArray
from automata._shared.jit import kernel
from automata.oracles._answers import OutputAlphabet
from automata.words import Words

# An answered slot's status is _ANSWERED plus the answer's code.
_FREE, _UNANSWERED, _CLAIMED, _ANSWERED = range(4)


class AnswerTable:
    def __init__(self, outputs: OutputAlphabet | None) -> None:
        self._outputs = outputs
        highest = _ANSWERED + (1 if outputs is None else len(outputs) - 1)
        self._status_bits = (1 << highest.bit_length()) - 1
        self._slots = np.zeros((256, 2), np.int64)
        self._used = self.lookups = 0

    def find(self, words: Words) -> tuple[IntArray, IntArray]:
        """Each word's slot, valid until the next call, and the first row of each word with no answer."""
        needed = (self._used + len(words)) * 4 // 3 + 1
        if needed > len(self._slots):
            larger = np.zeros((1 << needed.bit_length(), 2), np.int64)
            _move(self._slots, larger)
            self._slots = larger
        places, missing, added = _find(self._slots, words.symbols, words.offsets, self._status_bits)
        self._used += added
        self.lookups += 1
        return places, missing

    def write(self, places: IntArray, answers: OutputArray) -> None:
        """Answer slots that have no answer yet."""
        codes = answers if self._outputs is None else self._outputs.encode(answers)
        self._slots[:, 1][places] += codes + (_ANSWERED - _UNANSWERED)

    def read(self, places: IntArray) -> OutputArray:
        status: IntArray = self._slots[:, 1][places] & self._status_bits
        return status > _ANSWERED if self._outputs is None else self._outputs.values[status - _ANSWERED]


@kernel
def _find(
    slots: IntArray, symbols: IntArray, offsets: IntArray, status_bits: int
) -> tuple[IntArray, IntArray, int]:
    n = len(offsets) - 1
    keys = np.empty((n, 2), np.int64)
    for word in range(n):
        # Two independent chains. Each step is a bijection that spreads the symbol over all 64 bits.
        one, two = np.uint64(0x243F6A8885A308D3), np.uint64(0x13198A2E03707344)
        for at in range(offsets[word], offsets[word + 1]):
            symbol = np.uint64(symbols[at] + 1)
            one = (one ^ symbol) * np.uint64(0x9E3779B97F4A7C15)
            two = (two + symbol) * np.uint64(0xBF58476D1CE4E5B9)
            one ^= one >> np.uint64(32)
            two ^= two >> np.uint64(29)
        keys[word, 0] = np.int64(one)
        keys[word, 1] = np.int64(two) & ~status_bits

    # Probing in a loop of its own lets the processor overlap the cache misses.
    places, missing = np.empty(n, np.int64), np.empty(n, np.int64)
    mask, count, added = len(slots) - 1, 0, 0
    for word in range(n):
        place = keys[word, 0] & mask
        while slots[place, 1] != _FREE and (
            slots[place, 0] != keys[word, 0] or slots[place, 1] & ~status_bits != keys[word, 1]
        ):
            place = (place + 1) & mask
        places[word] = place
        status = slots[place, 1] & status_bits
        if status <= _UNANSWERED:
            added += status == _FREE
            slots[place, 0] = keys[word, 0]
            slots[place, 1] = keys[word, 1] | _CLAIMED
            missing[count] = word
            count += 1
    # A claim only hides repeats within this batch. If the oracle fails, the word is asked again.
    for index in range(count):
        slots[places[missing[index]], 1] += _UNANSWERED - _CLAIMED
    return places, missing[:count], added


@kernel
def _move(old: IntArray, new: IntArray) -> None:
    mask = len(new) - 1
    for slot in range(len(old)):
        if old[slot, 1] != _FREE:
            place = old[slot, 0] & mask
            while new[place, 1] != _FREE:
                place = (place + 1) & mask
            new[place, 0] = old[slot, 0]
            new[place, 1] = old[slot, 1]
