"""The prefix tree of labelled words, and the merging of its states.

The tree is one int32 table with a row for each node: a child for each symbol, and then the label. Zero
means "none" in both, so node 0 is never used and the root is node 1. *Red* nodes are the states of the
result so far. Their other children are *blue*, and below each blue node hangs an untouched tree.
"""

from typing import Any, NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, IntArray
from automata._shared.jit import kernel
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.formats import Samples
from automata.oracles._answers import name_word

ROOT = 1
CONFLICT = -1
MAX_CELLS = 2**28

_REJECTS, _ACCEPTS = 1, 2
_STEPS_A_CALL = 2**22


class _Folding(NamedTuple):
    """The tree, and the space in which a merge is tried."""

    table: IntArray
    entries: IntArray  # The cell that leads to each node that is not red.
    stack: IntArray  # The pairs of nodes still to be laid over each other.
    trail: IntArray  # The cells written, so that the merge can be undone.


class PrefixTreeAcceptor:
    def __init__(self, samples: Samples) -> None:
        known = samples.labelled()
        self._alphabet, self._k = samples.alphabet, len(samples.alphabet)
        capacity = min(len(known.words.symbols) + 2, MAX_CELLS // (self._k + 1))
        table = np.zeros((capacity, self._k + 1), np.int32)
        self._entries = np.zeros(capacity, np.int32)
        ends = np.empty(len(known), np.int32)
        n = _insert(table, self._entries, known.words.symbols, known.words.offsets, ends)
        if n < 0:
            raise LimitError(
                f"the words have more than {capacity:,} different prefixes, which is the limit for "
                f"{self._k:,} symbols; use fewer or shorter words"
            )
        self._table = table[:n]
        self._table[ends, -1] = known.labels + _REJECTS
        contested = np.isin(ends, ends[self._table[ends, -1] != known.labels + _REJECTS])
        if contested.any():
            raise _conflict(samples, ends, contested)
        self._red_ranks = np.full(n, -1, np.int32)
        stack, trail = np.empty((n, 2), np.int32), np.empty(2 * n, np.int32)
        self._folding = _Folding(self._table, self._entries, stack, trail)
        self.reds = np.zeros(0, np.int32)

    def rank(self, blue: int) -> tuple[int, int]:
        """Sorts blue nodes breadth-first: by when the parent turned red, and then by symbol."""
        parent, symbol = divmod(int(self._entries[blue]), self._k + 1)
        return int(self._red_ranks[parent]), symbol

    def promote(self, blue: int) -> IntArray:
        """Make a node red. Returns the new blue nodes."""
        self._red_ranks[blue] = len(self.reds)
        self.reds = np.append(self.reds, np.int32(blue))
        children: IntArray = self._table[blue, :-1]
        return children[children > 0]

    def scores(self, reds: IntArray, blues: IntArray, until_success: bool = False) -> IntArray:
        """How many pairs of equal labels each merge would join, or ``CONFLICT``.

        Only as many leading pairs are scored as take a few hundredths of a second, and one at least.
        """
        scores = np.empty(len(reds), np.int32)
        return scores[: _score(self._folding, reds, blues, scores, until_success)]

    def merge(self, red: int, blue: int) -> IntArray:
        """Make a merge that has no conflict. Returns the new blue nodes."""
        pair: Any = np.int32(red), np.int32(blue)  # The types for which the kernel is already compiled.
        written = _fold(self._folding, pair[0], pair[1])[1]
        cells = self._folding.trail[:written]
        parents, columns = np.divmod(cells, self._k + 1)
        edges = columns < self._k
        grafts: IntArray = self._table[parents[edges], columns[edges]]
        self._entries[grafts] = cells[edges]
        return grafts[self._red_ranks[parents[edges]] >= 0]

    def to_dfa(self) -> DFA:
        """The minimal DFA. Node 0 is the dead state, and a node with no label rejects."""
        accepting = self._table[:, -1] == _ACCEPTS
        return DFA._adopt(self._table[:, :-1].copy(), accepting, self._alphabet, ROOT).minimize()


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
def _insert(table: IntArray, entries: IntArray, symbols: IntArray, offsets: IntArray, ends: IntArray) -> int:
    """Build the tree. Returns the rows used, or -1 if the table is too small."""
    n = ROOT + 1
    for word in range(len(ends)):
        node = ROOT
        for at in range(offsets[word], offsets[word + 1]):
            if table[node, symbols[at]] == 0:
                if n == len(table):
                    return -1
                table[node, symbols[at]] = n
                entries[n] = node * table.shape[1] + symbols[at]
                n += 1
            node = table[node, symbols[at]]
        ends[word] = node
    return n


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
