"""Drawing words, several symbols at a time.

From each state, the paths of up to ``depth`` symbols are listed with their probabilities, and one
random number picks a whole path by Walker's alias method.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from automata.dfa import DFA
from automata.errors import LimitError
from automata.markov._walk import Walk
from automata.words import Words

_MAX_DEPTH = 8
_MAX_PATHS = 512
_MAX_SLOTS = 2**14  # Over all states, so that the tables stay in the cache.
_SYMBOLS_A_CALL = 2**26


def with_states(words: Words, dfa: DFA) -> tuple[Words, list[IntArray]]:
    """The words, and the state sequence of each."""
    return words, np.split(dfa.trace(words), (words.offsets + np.arange(len(words) + 1))[1:])[:-1]


def check_room(words: int, mean_length: float, copies: int = 1) -> None:
    """Refuse a sample that would take more than half the memory."""
    count = float(min(words, 10**30))
    symbols = count * mean_length
    needed, memory = copies * (4 * symbols + 8 * count), _memory()
    if needed > memory / 2:
        raise LimitError(
            f"{words:,} words of this chain hold about {symbols:.3g} symbols and need {needed / 2**30:.3g} "
            f"GiB, more than half of the {memory / 2**30:.3g} GiB of memory; draw fewer at a time"
        )


@cache
def _memory() -> int:
    try:
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):  # Windows has no sysconf.
        return 2**33
    try:
        return min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    except (ValueError, OSError):  # No container sets a limit.
        return memory


class WalkSampler:
    """The alias tables of one chain."""

    def __init__(self, walk: Walk) -> None:
        n, k = walk.table.shape
        self._start, self._length = walk.start, -1 if walk.length is None else walk.length
        depth = 1
        while depth < _MAX_DEPTH and sum(k**d for d in range(depth + 2)) <= min(_MAX_PATHS, _MAX_SLOTS // n):
            depth += 1
        # The paths that stop come first, shortest first, and then those that go on.
        state: IntArray = np.arange(n)[:, None]
        mass, masses = np.ones((n, 1)), []
        for _ in range(depth):
            masses.append(mass * walk.stop[state])
            mass = (mass[:, :, None] * walk.emit[state]).reshape(n, -1)
            state = walk.table[state].reshape(n, -1)
        sizes = np.repeat(np.arange(depth + 1), [k**d for d in range(depth + 1)])
        ranks = np.concatenate([np.arange(k**d) for d in range(depth + 1)])
        places = max(k, 1) ** np.maximum(sizes[:, None] - 1 - np.arange(_MAX_DEPTH), 0)
        self._spellings = (ranks[:, None] // places % max(k, 1)).astype(np.int32).ravel()
        self._bits = max((len(sizes) - 1).bit_length(), 1)
        probabilities = np.zeros((n, 1 << self._bits))
        probabilities[:, : len(sizes)] = np.hstack([*masses, mass])
        onward = np.hstack([np.full((n, len(sizes) - k**depth), walk.start), state]).astype(np.int64)
        # A move packs the next state, the path's number, whether it stops, and its length.
        moves = onward << 36 | np.arange(len(sizes)) << 5 | (sizes < depth) << 4 | sizes
        self._slots = _alias_tables(probabilities, moves)

    def draw(self, n: int, mean_length: float, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        """The symbols and offsets of ``n`` words."""
        offsets = np.zeros(n + 1, np.int64)
        spare = 0 if self._length >= 0 else 4 * mean_length * n**0.5
        symbols = np.empty(int(n * mean_length + min(spare, 2**24)) + 4 * _MAX_DEPTH, np.int32)
        cursor = np.array([0, 0, self._start, rng.integers(2**63), self._start], np.int64)
        while cursor[0] < n:
            if cursor[1] + 2 * _MAX_DEPTH > len(symbols):
                size = int(1.25 * len(symbols) + (n - cursor[0]) * mean_length)
                check_room(n, size / n)
                symbols.resize(size, refcheck=False)
            end = min(len(symbols) - _MAX_DEPTH, int(cursor[1]) + _SYMBOLS_A_CALL)
            _draw(self._slots, self._bits, self._spellings, self._length, cursor, end, symbols, offsets)
        symbols.resize(offsets[-1], refcheck=False)
        return symbols, offsets


@kernel
def _alias_tables(probabilities: FloatArray, moves: IntArray) -> IntArray:
    """For each slot: a 53-bit threshold, the move at or above it, and the move below it."""
    n, width = probabilities.shape
    slots = np.empty(n * width * 3, np.int64)
    scaled, order = np.empty(width), np.empty(width, np.int64)
    for state in range(n):
        # Paths under the mean fill ``order`` from the left, and the others from the right.
        light, heavy, likeliest = 0, width, 0
        for path in range(width):
            scaled[path] = probabilities[state, path] * width
            if scaled[path] > scaled[likeliest]:
                likeliest = path
            if scaled[path] < 1:
                order[light] = path
                light += 1
            else:
                heavy -= 1
                order[heavy] = path
        for at in range(width):
            own, donor = order[at], likeliest
            if at < heavy < width:
                donor = int(order[heavy])
                scaled[donor] -= 1 - scaled[own]
                if scaled[donor] < 1:
                    heavy += 1
            slot = (state * width + own) * 3
            slots[slot] = int(min(scaled[own], 1.0) * 2.0**53)
            slots[slot + 1] = moves[state, donor]
            slots[slot + 2] = moves[state, min(own, moves.shape[1] - 1)]
    return slots


@kernel
def _draw(
    slots: NDArray[Any],
    bits: int,
    spellings: IntArray,
    length: int,
    cursor: IntArray,
    end: int,
    symbols: IntArray,
    offsets: IntArray,
) -> None:
    """Draw on from ``cursor`` (word, position, state, generator, start) to the last word or to ``end``.

    Indices are unsigned, which spares Numba's test for a negative one.
    """
    u = np.uint64
    word, at, state = cursor[0], cursor[1], cursor[2]
    counter = u(cursor[3])
    words, mask = len(offsets) - 1, u((1 << bits) - 1)
    while word < words and at < end:
        counter += u(0x9E3779B97F4A7C15)  # SplitMix64.
        random = (counter ^ (counter >> u(30))) * u(0xBF58476D1CE4E5B9)
        random = (random ^ (random >> u(27))) * u(0x94D049BB133111EB)
        random ^= random >> u(31)
        slot = (u(state << bits) | (random & mask)) * u(3)
        below = (np.int64(random >> u(11)) - slots[slot]) >> 63  # A mask: a branch here is a coin toss.
        move = (slots[slot + u(1)] & ~below) | (slots[slot + u(2)] & below)
        spelling = u((move >> 5) & 0x7FFFFFFF) * u(_MAX_DEPTH)
        for place in range(_MAX_DEPTH):
            symbols[u(at) + u(place)] = spellings[spelling + u(place)]
        at += move & 15
        state = move >> 36
        offsets[u(word) + u(1)] = at
        word += (move >> 4) & 1
        if length >= 0 and at >= (word + 1) * length:
            word += 1
            at = offsets[word] = word * length
            state = cursor[4]
    cursor[0], cursor[1], cursor[2] = word, at, state
    cursor[3] = np.int64(counter)
