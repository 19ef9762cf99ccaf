"""Batches of queries made from prefixes and suffixes, with no Python object for each word."""

from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import IntArray
from automata._shared.jit import kernel
from automata.words import Words

# Batches are cut at about this many symbols and words together. That bounds their memory, and the
# time between two looks at the clock.
BATCH_VOLUME = 2**22


def splice(
    heads: Words, head_rows: IntArray, tails: Words, tail_rows: IntArray, skip: IntArray | None = None
) -> Words:
    """Word ``i`` is ``heads[head_rows[i]] + tails[tail_rows[i]][skip[i]:]``. Indices are int64."""
    starts = tails.offsets[tail_rows] if skip is None else tails.offsets[tail_rows] + skip
    symbols, offsets = _splice(
        heads.symbols,
        heads.offsets[head_rows],
        heads.offsets[1:][head_rows],
        tails.symbols,
        starts,
        tails.offsets[1:][tail_rows],
    )
    return Words._adopt(symbols, offsets, heads.alphabet)


def product(heads: Words, tails: Words) -> Words:
    """Each head in turn, followed by each tail."""
    head_rows, tail_rows = np.divmod(np.arange(len(heads) * len(tails)), max(len(tails), 1))
    return splice(heads, head_rows, tails, tail_rows)


def product_in_parts(heads: Words, tails: Words) -> Iterator[Words]:
    """The words of ``product`` in order, in parts of bounded size."""
    tail_volume = len(tails.symbols) + len(tails)
    if len(heads.symbols) * len(tails) + len(heads) * tail_volume <= BATCH_VOLUME:
        yield product(heads, tails)
        return
    for first, last in spans(heads.lengths * len(tails) + tail_volume):
        yield product(heads[first:last], tails)


def spans(volumes: IntArray) -> Iterator[tuple[int, int]]:
    """Cut a sequence into runs whose volumes sum to ``BATCH_VOLUME`` at most, or that hold one item."""
    totals = np.cumsum(volumes)
    first = 0
    while first < len(totals):
        room = totals[first] - volumes[first] + BATCH_VOLUME
        last = max(first + 1, int(np.searchsorted(totals, room, side="right")))
        yield first, last
        first = last


@kernel
def _splice(
    heads: IntArray,
    head_starts: IntArray,
    head_ends: IntArray,
    tails: IntArray,
    tail_starts: IntArray,
    tail_ends: IntArray,
) -> tuple[IntArray, IntArray]:
    n = len(head_starts)
    offsets = np.empty(n + 1, np.int64)
    offsets[0] = 0
    for word in range(n):
        length = head_ends[word] - head_starts[word] + tail_ends[word] - tail_starts[word]
        offsets[word + 1] = offsets[word] + length
    symbols = np.empty(offsets[n], np.int32)
    for word in range(n):
        head, tail = heads[head_starts[word] : head_ends[word]], tails[tail_starts[word] : tail_ends[word]]
        front, back = symbols[offsets[word] :], symbols[offsets[word] + len(head) :]
        for at in range(len(head)):
            front[at] = head[at]
        for at in range(len(tail)):
            back[at] = tail[at]
    return symbols, offsets
