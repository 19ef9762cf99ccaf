"""The words of a DFA by length: how many there are, all of them in order, and uniform samples."""

from collections.abc import Iterator
from itertools import count as count_from

import numpy as np

from automata._algorithms.minimize import reachable
from automata._algorithms.search import live_states
from automata._algorithms.tables import HasTables
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.jit import kernel
from automata.alphabet import Word
from automata.errors import InputError, LimitError
from automata.words import Words, offsets_of

MAX_SAMPLER_CELLS = 2**27
_UNIT = 2.0**512


def _reachable_part(dfa: HasTables) -> tuple[IntArray, BoolArray]:
    table, order = reachable(dfa.transitions, dfa.start)
    return table, dfa.accepting[order]


def _useful_order(table: IntArray, accepting: BoolArray) -> IntArray | None:
    """The live states, each before its successors, or ``None`` if they hold a cycle."""
    live = live_states(table, accepting)
    order = np.zeros(np.count_nonzero(live), np.int32)
    entries = np.bincount(table[live].ravel(), minlength=len(table))
    if len(order) and (entries[0] or _sort_topologically(table, live, entries, order) < len(order)):
        return None
    return order


@kernel
def _sort_topologically(table: IntArray, live: BoolArray, entries: IntArray, order: IntArray) -> int:
    done, count = 0, 1
    while done < count:
        for column in range(table.shape[1]):
            target = table[order[done], column]
            entries[target] -= 1
            if live[target] and entries[target] == 0:
                order[count] = target
                count += 1
        done += 1
    return count


def is_finite(dfa: HasTables) -> bool:
    return _useful_order(*_reachable_part(dfa)) is not None


def count_all(dfa: HasTables) -> int:
    table, accepting = _reachable_part(dfa)
    order = _useful_order(table, accepting)
    if order is None:
        raise InputError("the language is infinite; give the length at which to count")
    counts: list[int] = accepting.astype(np.int64).tolist()
    for state in order[::-1].tolist():
        counts[state] += sum(map(counts.__getitem__, table[state].tolist()))
    return counts[0]


def count(dfa: HasTables, length: int) -> int:
    table, accepting = _reachable_part(dfa)
    n, k = table.shape
    counts = accepting.astype(np.int64)
    if n**3 * length.bit_length() < length * (n * k + 50):  # A NumPy call costs about 50 additions.
        steps = np.zeros((n, n), np.int64)
        np.add.at(steps, (np.arange(n)[:, None], table), 1)
        steps[~live_states(table, accepting)] = 0  # A dead state's paths would be the largest numbers.
        return int(np.linalg.matrix_power(steps.astype(object), length)[0] @ counts.astype(object))
    for _ in range(length):
        if counts.dtype != object:
            largest = int(counts.max())
            if largest == 0:
                return 0
            if largest * k >= 2**63:
                counts = counts.astype(object)
        counts = counts[table].sum(axis=1)
    return int(counts[0])


def _finishers(table: IntArray, accepting: BoolArray) -> Iterator[BoolArray]:
    """For 0, 1, 2, ... symbols left, which states can still accept. It ends once none can."""
    while accepting.any():
        yield accepting
        accepting = np.asarray(accepting[table].any(axis=1))


def lengths(dfa: HasTables, max_length: int) -> IntArray:
    rows = zip(range(max_length + 1), _finishers(*_reachable_part(dfa)), strict=False)
    return np.array([length for length, row in rows if row[0]], np.int64)


def enumerate_words(dfa: HasTables, min_length: int, max_length: int | None) -> Iterator[Word]:
    table, accepting = _reachable_part(dfa)
    rows: list[bytes] = []
    distinct: dict[bytes, bytes] = {}  # The rows soon repeat, so one copy of each is enough.
    span = count_from() if max_length is None else range(max_length + 1)
    for length, flags in zip(span, _finishers(table, accepting), strict=False):
        row = np.packbits(flags, bitorder="little").tobytes()
        rows.append(distinct.setdefault(row, row))
        if length >= min_length and flags[0]:
            yield from map(dfa.alphabet.decode, _paths(table, rows, length))


def _paths(table: IntArray, finishers: list[bytes], length: int) -> Iterator[list[int]]:
    """A depth-first search that takes only steps from which a word can be finished."""
    k, column = table.shape[1], 0
    states = [0]
    word: list[int] = []
    while True:
        if len(word) == length:
            yield word
        elif column < k:
            target = table.item(states[-1], column)
            if finishers[length - len(word) - 1][target >> 3] >> (target & 7) & 1:
                states.append(target)
                word.append(column)
                column = 0
            else:
                column += 1
            continue
        if not word:
            return
        states.pop()
        column = word.pop() + 1


class UniformSampler:
    """Draws accepted words uniformly within a length, from a table of counts made once.

    The number of words that lead from state s to acceptance in l steps is kept as
    ``digits[l, s] * _UNIT ** scales[l, s]``. That is exact below 2^53 and cannot overflow, and a state
    with one word keeps it beside a state with 2^10000.
    """

    def __init__(self, dfa: HasTables, max_length: int) -> None:
        self._table, accepting = _reachable_part(dfa)
        self._alphabet = dfa.alphabet
        shape = max_length + 1, len(accepting)
        if shape[0] * shape[1] > MAX_SAMPLER_CELLS:
            raise LimitError(
                f"sampling up to length {max_length:,} from {shape[1]:,} states needs more than "
                f"{MAX_SAMPLER_CELLS:,} counts; minimize the DFA or ask for shorter words"
            )
        self._digits, self._scales = np.zeros(shape), np.zeros(shape, np.int32)
        self._digits[0] = accepting
        _fill_counts(self._table, self._digits, self._scales)

    def supply(self, cap: int) -> IntArray:
        """The number of words of each length, or ``cap`` (below 2^53) if there are more."""
        return np.where(self._scales[:, 0] > 0, cap, np.minimum(self._digits[:, 0], cap)).astype(np.int64)

    def draw(self, lengths: IntArray, rng: np.random.Generator) -> Words:
        """One word of each length, independently."""
        missing = lengths[self._digits[lengths, 0] == 0]
        if len(missing):
            raise InputError(
                f"the language has no word of length {missing[0]}; DFA.lengths lists those that it has"
            )
        offsets = offsets_of(lengths)
        symbols = np.empty(offsets[-1], np.int32)
        _walk(self._table, self._digits, self._scales, offsets, rng.random(len(symbols)), symbols)
        return Words._adopt(symbols, offsets, self._alphabet)


@kernel
def _fill_counts(table: IntArray, digits: FloatArray, scales: IntArray) -> None:
    for left in range(1, len(digits)):
        for state in range(len(table)):
            total, scale = 0.0, 0
            for column in range(table.shape[1]):
                if scales[left - 1, table[state, column]] > scale:
                    scale = scales[left - 1, table[state, column]]
            for column in range(table.shape[1]):
                gap = scale - scales[left - 1, table[state, column]]
                if gap < 2:
                    total += digits[left - 1, table[state, column]] * (1 / _UNIT if gap else 1.0)
            if total >= _UNIT:
                total, scale = total / _UNIT, scale + 1
            digits[left, state], scales[left, state] = total, scale


@kernel
def _walk(
    table: IntArray, digits: FloatArray, scales: IntArray, offsets: IntArray, dice: FloatArray, out: IntArray
) -> None:
    for word in range(len(offsets) - 1):
        state = 0
        for at in range(offsets[word], offsets[word + 1]):
            left = offsets[word + 1] - at
            rest, chosen = dice[at] * digits[left, state], 0
            for column in range(table.shape[1]):
                gap = scales[left, state] - scales[left - 1, table[state, column]]
                weight = digits[left - 1, table[state, column]] * (1 / _UNIT if gap else 1.0)
                if gap < 2 and weight > 0:  # So rounding can never pick a symbol that leads nowhere.
                    chosen = column
                    rest -= weight
                    if rest < 0:
                        break
            out[at] = chosen
            state = table[state, chosen]
