"""The words of a DFA by length: how many there are, all of them in order, and uniform samples."""

import math
from collections.abc import Iterator
from itertools import count as count_from
from itertools import islice

import numpy as np

from automata._algorithms.minimize import minimal, reachable
from automata._algorithms.search import live_states, on_cycles
from automata._algorithms.tables import HasTables
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.jit import kernel
from automata.alphabet import Word
from automata.errors import InputError, LimitError
from automata.words import Words, offsets_of

MAX_SAMPLER_CELLS = 2**27
MAX_LENGTHS = 2**27
_UNIT = 2.0**512

# Work is estimated in additions of small Python integers, and the limit takes a few minutes.
MAX_WORK = 10**10
_QUICK_WORK = 10**7
_NUMPY_CALL = 100
_FLAGS_PER_ADDITION = 10
_BITS_PER_ADDITION = 1000
_GROWTH_STEPS = 256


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
    table, accepting = minimal(dfa.transitions, dfa.accepting, dfa.start)
    n, k = table.shape
    if length >= n and _useful_order(table, accepting) is not None:
        return 0
    live, counts = live_states(table, accepting), accepting.astype(np.int64)
    by_steps, by_squares = _counting_work(table, live, length)
    if min(by_steps, by_squares) > MAX_WORK:
        raise LimitError(
            f"counting the words of length {length:,} exactly would take the work of more than "
            f"{MAX_WORK:,} additions; ask for a shorter length"
        )
    if by_squares < by_steps:
        steps = np.zeros((n, n), np.int64)
        np.add.at(steps, (np.arange(n)[:, None], table), 1)
        steps[~live] = 0  # A dead state's paths would be the largest numbers.
        return int(np.linalg.matrix_power(steps.astype(object), length)[0] @ counts.astype(object))
    for _ in range(length):
        if counts.dtype != object and int(counts.max()) * k >= 2**63:
            counts = counts.astype(object)
        counts = counts[table].sum(axis=1)
    return int(counts[0])


def _counting_work(table: IntArray, live: BoolArray, length: int) -> tuple[float, float]:
    """The work of counting one length after another, and that of squaring the matrix of steps."""
    (n, k), steps = table.shape, min(length, 10**30)  # Floats would overflow.

    def work(bits: float) -> tuple[float, float]:
        addition = 1 + bits / 2 / _BITS_PER_ADDITION
        multiplications = 2 * length.bit_length() + (bits / 30) ** math.log2(3) / 4  # By Karatsuba's method.
        return steps * (_NUMPY_CALL + n * k * addition), n**3 * multiplications

    most_bits = steps * math.log2(max(k, 1))
    if min(work(most_bits)) < _QUICK_WORK or min(work(0)) > MAX_WORK:
        return work(most_bits)
    # A path leaves the cycles fewer than n times, and each time it chooses a place and a symbol.
    return work(min(most_bits, steps * _growth(table, live) + n * math.log2(length * k)))


def _growth(table: IntArray, live: BoolArray) -> float:
    """A close upper bound on the bits that each symbol adds to the count. It is 0 for polynomial growth."""
    cyclic, paths, bits = on_cycles(table, live[table]), np.ones(len(table)), 0.0
    for _ in range(_GROWTH_STEPS):
        paths = (paths[table] * cyclic).sum(axis=1)
        largest = max(paths.max(), 1.0)
        paths, bits = paths / largest, bits + math.log2(largest)
    return bits / _GROWTH_STEPS


def _finishers(table: IntArray, accepting: BoolArray) -> Iterator[BoolArray]:
    """For 0, 1, 2, ... symbols left, which states can still accept. It ends once none can."""
    while accepting.any():
        yield accepting
        accepting = np.asarray(accepting[table].any(axis=1))


def _lengths_within(work: int, table: IntArray) -> int:
    """How many rows of ``_finishers`` this much work pays for."""
    return work // (_NUMPY_CALL + table.size // _FLAGS_PER_ADDITION)


def lengths(dfa: HasTables, max_length: int) -> IntArray:
    """The rows of ``_finishers`` end or repeat. Brent's method finds the period, which gives the rest."""
    table, accepting = _reachable_part(dfa)
    if _useful_order(table, accepting) is not None:
        max_length = min(max_length, len(table))
    # Past the limit only a period can help, so it gets a short search.
    affordable = max_length < _lengths_within(MAX_WORK, table)
    n_rows = max_length + 1 if affordable else _lengths_within(_QUICK_WORK, table)
    found: list[int] = []
    marked, marked_at = b"", -1
    for length, row in enumerate(islice(_finishers(table, accepting), n_rows)):
        if row.tobytes() == marked:
            return _repeated(found, marked_at, length - marked_at, max_length)
        if row[0]:
            found.append(length)
        if length > 2 * marked_at:
            marked, marked_at = row.tobytes(), length
    if not affordable:
        raise LimitError(
            f"the lengths up to {max_length:,} show no short period, and finding them one by one would take "
            f"the work of more than {MAX_WORK:,} additions; lower max_length"
        )
    return np.array(found, np.int64)


def _repeated(found: list[int], start: int, period: int, max_length: int) -> IntArray:
    """The lengths found, with those from ``start`` on repeated in every period."""
    once, cycle = ([n for n in found if n < start], [n for n in found if n >= start])
    turns = (max_length - start) // period + 1
    if turns * len(cycle) > MAX_LENGTHS:
        raise LimitError(
            f"there are more than {MAX_LENGTHS:,} lengths up to {max_length:,}; lower max_length"
        )
    repeats = np.add.outer(np.arange(turns) * period, np.array(cycle, np.int64)).ravel()
    return np.concatenate([np.array(once, np.int64), repeats[repeats <= max_length]])


def enumerate_words(dfa: HasTables, min_length: int, max_length: int | None) -> Iterator[Word]:
    table, accepting = _reachable_part(dfa)
    if max_length is not None and max_length < min_length:
        return
    if min_length > _lengths_within(MAX_WORK, table) and _useful_order(table, accepting) is None:
        raise LimitError(
            f"reaching the words of length {min_length:,} would take the work of more than "
            f"{MAX_WORK:,} additions; lower min_length"
        )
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
