"""The prefix tree of labelled words, and the merging of its states.

The tree is one int32 table with a row for each node: its children, and then its label. Zero means "none"
in both, so row 0 is never used and the root is row 1. *Red* nodes are the states of the result so far.
Their other children are *blue*, and below each blue node hangs an untouched tree.

A column for each of k symbols would be nearly all zeros. So a symbol is spelled in a few *digits*, and a
row has a column for each digit. An edge is then a short path through *inner* rows, which have no label
and are folded like any others. A prefix takes O(log k) memory, and with at most 8 symbols one row.
"""

from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from automata._shared.arrays import BoolArray, IntArray
from automata._shared.jit import kernel
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.formats import Samples
from automata.learning._packing import ACCEPTS, FIRST_STATE, REJECTS, Graph, pack
from automata.oracles._answers import name_word

ROOT = 1
CONFLICT = -1
MAX_CELLS = 2**28

_MAX_RADIX = 8
_STEPS_A_CALL = 2**20

# Blue nodes, each after its place in breadth-first order: by when its parent turned red, then by symbol.
Blues: TypeAlias = list[tuple[int, int]]


class _Folding(NamedTuple):
    """The tree, and the space in which a merge is tried."""

    table: IntArray
    entries: IntArray  # The cell that leads to each row that is not red.
    stack: IntArray  # The pairs of rows still to be laid over each other.
    trail: IntArray  # The cells written, so that the merge can be undone.


class _RedRows(NamedTuple):
    """The red nodes, and the inner rows of their edges. Other rows have zeros."""

    places: IntArray  # The node's number among the reds, from 1, followed by the digits read so far.
    digits_left: IntArray


class PrefixTreeAcceptor:
    def __init__(self, samples: Samples) -> None:
        known, self._alphabet = samples.labelled(), samples.alphabet
        k = len(self._alphabet)
        self._digits = digits = next(digits for digits in count(1) if _MAX_RADIX**digits >= k)
        radix = next(radix for radix in count(1) if radix**digits >= k)
        spellings = np.column_stack(np.unravel_index(np.arange(radix**digits), (radix,) * digits))
        capacity = min(digits * len(known.words.symbols) + 2, MAX_CELLS // (radix + 1))
        table, entries = np.zeros((capacity, radix + 1), np.int32), np.zeros(capacity, np.int32)
        ends = np.empty(len(known), np.int32)
        n = _insert(table, entries, spellings, known.words.symbols, known.words.offsets, ends)
        if n < 0:
            raise LimitError(
                f"the words have more than {capacity // digits:,} different prefixes, which is the limit for "
                f"{k:,} symbols; use fewer or shorter words"
            )
        table[ends, -1] = known.labels + REJECTS
        contested = np.isin(ends, ends[table[ends, -1] != known.labels + REJECTS])
        if contested.any():
            raise _conflict(samples, ends, contested)
        self._folding = _Folding(table[:n], entries, np.empty((n, 2), np.int32), np.empty(2 * n, np.int32))
        self._red_rows = _RedRows(np.zeros(n, np.int64), np.zeros(n, np.int8))
        self.reds = np.zeros(0, np.int32)

    def promote(self, blue: int) -> Blues:
        """Make a node red. Returns the new blue nodes."""
        self.reds = np.append(self.reds, np.int32(blue))
        self._red_rows.places[blue], self._red_rows.digits_left[blue] = len(self.reds), self._digits
        width = self._folding.table.shape[1]
        cells = np.arange(blue * width, (blue + 1) * width, dtype=np.int32)
        return _attach(self._folding, self._red_rows, cells)

    def scores(self, reds: IntArray, blues: IntArray, until_success: bool = False) -> IntArray:
        """How many pairs of equal labels each merge would join, or ``CONFLICT``.

        Only as many leading pairs are scored as take about a hundredth of a second, and one at least.
        """
        scores = np.empty(len(reds), np.int32)
        return scores[: _score(self._folding, reds, blues, scores, until_success)]

    def merge(self, red: int, blue: int) -> Blues:
        """Make a merge that has no conflict. Returns the new blue nodes."""
        pair: Any = np.int32(red), np.int32(blue)  # The types for which the kernel is already compiled.
        written = _fold(self._folding, pair[0], pair[1])[1]
        return _attach(self._folding, self._red_rows, self._folding.trail[:written])

    def to_dfa(self) -> DFA:
        """The minimal DFA of the red nodes and of any trees left. A red node with no label rejects."""
        graph = _graph(self._folding.table, self._digits, self.reds, self._red_rows.places)
        rows = pack(graph, len(self.reds), len(self._alphabet))
        return DFA._adopt(rows[:, :-1], rows[:, -1] == ACCEPTS, self._alphabet, FIRST_STATE).minimize()


def _conflict(samples: Samples, ends: IntArray, contested: BoolArray) -> InputError:
    same = np.flatnonzero(samples.labels >= 0)[ends == ends[contested.argmax()]]
    positive, negative = (int(same[samples.labels[same] == label][0]) for label in (1, 0))
    others = len(np.unique(ends[contested])) - 1
    return InputError(
        f"{name_word(samples.words, positive)} is labelled 1 as word number {positive + 1:,} and 0 as word "
        f"number {negative + 1:,}{f' ({others:,} more such words follow)' if others else ''}, so no DFA "
        "fits; correct or remove one of the two"
    )


@kernel
def _insert(
    table: IntArray,
    entries: IntArray,
    spellings: IntArray,
    symbols: IntArray,
    offsets: IntArray,
    ends: IntArray,
) -> int:
    """Build the tree. Returns the rows used, or -1 if the table is too small."""
    n = ROOT + 1
    for word in range(len(ends)):
        row = ROOT
        for at in range(offsets[word], offsets[word + 1]):
            for position in range(spellings.shape[1]):
                digit = spellings[symbols[at], position]
                if table[row, digit] == 0:
                    if n == len(table):
                        return -1
                    table[row, digit] = n
                    entries[n] = row * table.shape[1] + digit
                    n += 1
                row = table[row, digit]
        ends[word] = row
    return n


@kernel
def _attach(folding: _Folding, red_rows: _RedRows, cells: IntArray) -> Blues:
    """Note that these cells lead to their children. Returns the blue nodes that are reached through them."""
    table, (places, digits_left) = folding.table, red_rows
    width, radix = table.shape[1], table.shape[1] - 1
    red_edges = []
    for cell in cells:
        row, digit = divmod(cell, width)
        if digit < radix and table[row, digit]:
            folding.entries[table[row, digit]] = cell
            if places[row]:
                red_edges.append((row, digit))
    blues = []
    while red_edges:
        row, digit = red_edges.pop()
        child, place = table[row, digit], places[row] * radix + digit
        if digits_left[row] == 1:
            blues.append((place, child))
            continue
        places[child], digits_left[child] = place, digits_left[row] - 1
        for digit in range(radix):
            if table[child, digit]:
                red_edges.append((child, digit))
    return blues


@kernel
def _graph(table: IntArray, digits: int, reds: IntArray, places: IntArray) -> Graph:
    """The nodes that can be reached, with whole symbols on their edges. The reds come first, in order."""
    radix, most = table.shape[1] - 1, len(table)
    nodes, labels, first = np.empty(most, np.int32), np.empty(most, np.int8), np.zeros(most + 1, np.int32)
    symbols, targets = np.empty(most, np.int32), np.empty(most, np.int32)
    paths = np.empty((digits * radix + 1, 3), np.int64)  # A row, the digits that led to it, and their count.
    nodes[: len(reds)] = reds
    node, n_nodes, n_edges = 0, len(reds), 0
    while node < n_nodes:
        labels[node] = table[nodes[node], radix]
        paths[0, 0], paths[0, 1], paths[0, 2] = nodes[node], 0, 0
        n_paths = 1
        while n_paths:
            n_paths -= 1
            row, symbol, read = paths[n_paths, 0], paths[n_paths, 1], paths[n_paths, 2]
            if read < digits:
                for digit in range(radix):
                    if table[row, digit]:
                        paths[n_paths, 0], paths[n_paths, 1] = table[row, digit], symbol * radix + digit
                        paths[n_paths, 2] = read + 1
                        n_paths += 1
                continue
            if node < len(reds) and places[row]:
                targets[n_edges] = places[row] - 1
            else:
                nodes[n_nodes], targets[n_edges] = row, n_nodes
                n_nodes += 1
            symbols[n_edges] = symbol
            n_edges += 1
        node += 1
        first[node] = n_edges
    return Graph(labels[:n_nodes], first, symbols, targets)


@kernel
def _fold(folding: _Folding, red: int, blue: int) -> tuple[int, int, int]:
    """Lead the blue node's entry to the red node, and lay the blue node's tree over what is there.

    Returns the score, how many cells that were zero it wrote and listed in ``trail``, and its steps.
    """
    table, entries, stack, trail = folding
    width, entry = table.shape[1], entries[blue]
    table[entry // width, entry % width] = red
    stack[0, 0], stack[0, 1] = red, blue
    depth = 1
    score = written = steps = 0
    while depth:
        depth -= 1
        steps += width
        kept, folded = stack[depth, 0], stack[depth, 1]
        for column in range(width - 1, -1, -1):
            value = table[folded, column]
            if value == 0:
                continue
            if table[kept, column] == 0:
                table[kept, column] = value
                trail[written] = kept * width + column
                written += 1
            elif column < width - 1:
                stack[depth, 0], stack[depth, 1] = table[kept, column], value
                depth += 1
            elif table[kept, column] == value:
                score += 1
            else:
                return CONFLICT, written, steps
    return score, written, steps


@kernel
def _score(folding: _Folding, reds: IntArray, blues: IntArray, scores: IntArray, until_success: bool) -> int:
    table, entries, _, trail = folding
    cells, work = table.reshape(-1), 0
    for pair in range(len(reds)):
        scores[pair], written, steps = _fold(folding, reds[pair], blues[pair])
        cells[entries[blues[pair]]] = blues[pair]
        for index in range(written):
            cells[trail[index]] = 0
        work += steps
        if work > _STEPS_A_CALL or (until_success and scores[pair] != CONFLICT):
            return pair + 1
    return len(reds)
