"""Two machines run side by side: their reachable product, and the first word on which they differ."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata._algorithms.hashing import MIX, empty_slots, grown
from automata._algorithms.outputs import OutputArray, comparable
from automata._algorithms.tables import HasTables, HasTransitions
from automata._shared.arrays import IntArray, frozen
from automata._shared.checks import whole_number
from automata._shared.jit import kernel
from automata.alphabet import Word
from automata.errors import InputError, LimitError

MAX_PRODUCT_STATES = 10_000_000
_MAX_PRODUCT_CELLS = 2**27  # The default limit is lower where a large alphabet would pass this.


class _Side(NamedTuple):
    table: IntArray
    outputs: OutputArray


class Product(NamedTuple):
    """State ``s`` is the pair ``(left[s], right[s])``. States are numbered breadth-first from the start, 0.

    The columns of ``transitions`` follow the left DFA's alphabet; column ``c`` is the right's ``columns[c]``.
    """

    transitions: IntArray
    left: IntArray
    right: IntArray
    columns: IntArray


def require_dfa(value: object) -> None:
    if not all(hasattr(value, name) for name in ("transitions", "accepting", "alphabet", "n_states")):
        raise InputError(f"expected a DFA, not a value of type {type(value).__name__}")


def aligned_columns(left: HasTransitions, right: HasTransitions) -> IntArray:
    """Where each symbol of ``left`` stands in the alphabet of ``right``."""
    if left.alphabet == right.alphabet:
        return np.arange(len(left.alphabet), dtype=np.int32)
    try:
        return left.alphabet.columns_in(right.alphabet)
    except InputError as error:
        raise InputError(f"{error}; give both machines the same symbols with with_alphabet") from None


def reachable_product(
    left: HasTransitions, right: HasTransitions, max_states: int | None = None, *, everywhere: bool = False
) -> Product:
    """The pairs of states that some word reaches, in time and memory linear in the result.

    With ``everywhere`` the left one starts in each of its states, and state ``s`` is ``(s, right.start)``.
    """
    columns = aligned_columns(left, right)
    table, pairs = deque(_stages(left, right, columns, max_states, everywhere), maxlen=1)[0]
    return Product(frozen(table.copy()), pairs[:, 0].copy(), pairs[:, 1].copy(), columns)


def first_outside(left: HasTables, right: HasTables, max_states: int | None) -> Word | None:
    """The first word that ``left`` accepts and ``right`` rejects. The product is built only that far."""
    for table, pairs in _stages(left, right, aligned_columns(left, right), max_states):
        outside = left.accepting[pairs[:, 0]] & ~right.accepting[pairs[:, 1]]
        if outside.any():
            # States were numbered as they were found, so the running maximum shows each one's first edge.
            found = np.maximum.accumulate(table.ravel())
            state, word = int(outside.argmax()), []
            while state:
                state, column = divmod(int(found.searchsorted(np.int32(state))), table.shape[1])
                word.append(column)
            return left.alphabet.decode(reversed(word))
    return None


def _stages(
    left: HasTransitions,
    right: HasTransitions,
    columns: IntArray,
    max_states: int | None,
    everywhere: bool = False,
) -> Iterator[tuple[IntArray, IntArray]]:
    """The rows filled in and the pairs found so far, about four times as many at each stage."""
    sizes = len(left.transitions), len(right.transitions)
    k, larger = len(columns), max(sizes)
    usual = max(min(MAX_PRODUCT_STATES, _MAX_PRODUCT_CELLS // max(k, 1)), larger)
    limit = usual if max_states is None else min(whole_number("max_states", max_states, 1), 2**30)
    starts = np.arange(sizes[0]) if everywhere else np.array([left.start])
    pairs = np.column_stack([starts, np.full_like(starts, right.start)]).astype(np.int32)
    table, done, count = np.empty((0, k), np.int32), 0, len(pairs)
    while done < count:
        room = max(min(max(4 * count, larger, 64), limit), count)
        pairs, table = grown(pairs[:count], room + k), grown(table[:done], room)
        slots = empty_slots(room + k)
        done, count = _explore(left.transitions, right.transitions, columns, pairs, table, slots, done, count)
        yield table[:done], pairs[:count]
        if count > limit:
            raise LimitError(
                f"the product of DFAs with {sizes[0]:,} and {sizes[1]:,} states has more than "
                f"{limit:,} states; minimize them first, or raise max_states"
            )


@kernel
def _explore(
    left: IntArray,
    right: IntArray,
    columns: IntArray,
    pairs: IntArray,
    table: IntArray,
    slots: IntArray,
    done: int,
    count: int,
) -> tuple[int, int]:
    """Go on expanding pairs until none is left or the arrays are full. ``slots`` starts empty."""
    k, mask = len(columns), len(slots) - 1
    for pair in range(count):
        slot = (((pairs[pair, 0] * len(right) + pairs[pair, 1]) * MIX) >> 32) & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = pair + 1
    while done < count and count + k <= len(pairs):
        for column in range(k):
            p, q = left[pairs[done, 0], column], right[pairs[done, 1], columns[column]]
            slot = (((p * len(right) + q) * MIX) >> 32) & mask
            while slots[slot] and (pairs[slots[slot] - 1, 0] != p or pairs[slots[slot] - 1, 1] != q):
                slot = (slot + 1) & mask
            if slots[slot] == 0:
                pairs[count, 0], pairs[count, 1] = p, q
                count += 1
                slots[slot] = count
            table[done, column] = slots[slot] - 1
        done += 1
    return done, count


def first_difference(left: HasTransitions, right: HasTransitions, outputs: OutputArray) -> Word | None:
    """The first word, by length and then in the order of ``left``'s alphabet, whose outputs differ.

    ``outputs`` holds those of the left states, and then those of the right ones.

    Hopcroft and Karp's test (1971), run breadth-first. It skips a pair of states that earlier pairs
    already link, so it expands fewer pairs than the two have states. That never loses the first
    word: a suffix that tells the skipped pair apart also tells one of those earlier pairs apart.
    """
    columns = aligned_columns(left, right)
    outputs, n, size = comparable(outputs), len(left.transitions), len(outputs)
    if outputs[left.start] != outputs[n + right.start]:
        return ()
    queue = np.empty((size + 1, 4), np.int32)
    queue[0] = left.start, right.start, 0, 0
    links = np.full(size, -1, np.int32)
    ours, theirs = _Side(left.transitions, outputs[:n]), _Side(right.transitions, outputs[n:])
    at = _link_pairs(ours, theirs, columns, queue, links)
    if at < 0:
        return None
    word = []
    while at:
        word.append(queue.item(at, 3))
        at = queue.item(at, 2)
    return left.alphabet.decode(reversed(word))


@kernel
def _link_pairs(left: _Side, right: _Side, columns: IntArray, queue: IntArray, links: IntArray) -> int:
    """The row of ``queue`` (left state, right state, parent row, column) that differs first, or -1.

    ``links`` is a union-find forest over the states of both, in which a root holds minus its size.
    """
    shift = len(left.table)
    links[queue[0, 0]], links[shift + queue[0, 1]] = -2, queue[0, 0]
    done, count = 0, 1
    while done < count:
        for column in range(len(columns)):
            p, q = left.table[queue[done, 0], column], right.table[queue[done, 1], columns[column]]
            a, b = p, q + shift
            while links[a] >= 0:
                a = links[a]
            while links[b] >= 0:
                b = links[b]
            if a == b:
                continue
            queue[count, 0], queue[count, 1], queue[count, 2], queue[count, 3] = p, q, done, column
            if left.outputs[p] != right.outputs[q]:
                return count
            count += 1
            if links[a] > links[b]:
                a, b = b, a
            links[a] += links[b]
            links[b] = a
        done += 1
    return -1
