"""Running a batch of words through a recurrent source, so that each distinct prefix is computed once.

The words go into a trie that is numbered breadth-first. The children of a range of nodes are then a range
too, so one step of the network takes a whole range to the next level. A range that grows too wide is split,
and its parts are finished one after the other, which bounds the hidden states held at any time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from automata.words import Words
from neural.protocols import RecurrentSource

# A trie takes about 28 bytes a symbol while it is built.
_BLOCK_SYMBOLS = 2**24
_DEFAULT_ROWS = 2048


@dataclass(frozen=True)
class PrefixTree:
    """The distinct prefixes of some words. Node 0 is the empty one."""

    parent: IntArray
    symbol: IntArray
    first_child: IntArray
    """The children of node ``v`` are ``first_child[v]`` to ``first_child[v + 1] - 1``."""
    ends: IntArray
    """The node of each word."""

    @classmethod
    def of(cls, words: Words) -> "PrefixTree":
        return cls(*_build(words.symbols, words.offsets))

    def __len__(self) -> int:
        return len(self.parent)

    def columns(self, node: int) -> list[int]:
        """The prefix that a node stands for."""
        path = []
        while node:
            path.append(int(self.symbol[node]))
            node = int(self.parent[node])
        return path[::-1]

    def walk(self, source: RecurrentSource) -> Iterator[tuple[int, int, Any]]:
        """Every node's hidden state, once: ``(first, last, state)`` for nodes ``first`` to ``last - 1``."""
        rows = batch_rows(source)
        leaves_before = np.concatenate([[0], np.cumsum(self.first_child[1:] == self.first_child[:-1])])
        state = source.start(1)
        yield 0, 1, state
        pending = self._children(state, 0, 1, rows)
        while pending:
            state, above, below, first, last = pending.pop()
            # Where every node has exactly one child, the rows are already in place.
            in_place = (
                last - first == below - above == self.first_child[below] - self.first_child[above]
                and leaves_before[above] == leaves_before[below]
            )
            if not in_place:
                state = source.select(state, self.parent[first:last] - above)
            state = source.step(state, self.symbol[first:last])
            yield first, last, state
            pending += self._children(state, first, last, rows)

    def _children(
        self, state: Any, above: int, below: int, rows: int
    ) -> list[tuple[Any, int, int, int, int]]:
        first, last = int(self.first_child[above]), int(self.first_child[below])
        parts = -((first - last) // rows)
        cuts = [first + (last - first) * part // max(parts, 1) for part in range(parts + 1)]
        return [(state, above, below, *span) for span in pairwise(cuts)]


def batch_rows(source: object) -> int:
    """How many words a source likes to step at once."""
    return int(getattr(source, "batch_rows", _DEFAULT_ROWS))


def logits_at(source: RecurrentSource, state: Any) -> FloatArray:
    """A table with one row a word. A source of the user's own has only the margin."""
    if hasattr(source, "logits_at"):
        return np.asarray(source.logits_at(state))
    return np.reshape(source.margin(state), (-1, 1))


def prefix_trees(words: Words, most_symbols: int, most_words: int) -> Iterator[PrefixTree]:
    """The trees of consecutive blocks of the words."""
    if len(words) <= most_words and len(words.symbols) <= most_symbols:
        yield PrefixTree.of(words)
        return
    begin = 0
    while begin < len(words):
        fitting = int(np.searchsorted(words.offsets, words.offsets[begin] + most_symbols, side="right")) - 1
        end = max(min(fitting, begin + most_words), begin + 1)
        yield PrefixTree.of(words[begin:end])
        begin = end


def run_logits(source: RecurrentSource, words: Words) -> FloatArray:
    """The source's logits at the end of each word, of which there is at least one."""
    trees = prefix_trees(words, _BLOCK_SYMBOLS, len(words))
    return np.concatenate([_logits_at_ends(source, tree) for tree in trees], dtype=np.float64)


def _logits_at_ends(source: RecurrentSource, tree: PrefixTree) -> FloatArray:
    is_end = np.zeros(len(tree), np.bool_)
    is_end[tree.ends] = True
    ends_before = np.concatenate([[0], np.cumsum(is_end)])
    found = {
        first: logits_at(source, state)[is_end[first:last]]
        for first, last, state in tree.walk(source)
        if ends_before[last] > ends_before[first]
    }
    return np.asarray(np.concatenate([found[first] for first in sorted(found)])[ends_before[tree.ends]])


@kernel
def _build(symbols: IntArray, offsets: IntArray) -> tuple[IntArray, IntArray, IntArray, IntArray]:
    # A row holds a node's symbol, its eldest child and its next sibling; 0 stands for none.
    links = np.empty((len(symbols) + 1, 3), np.int32)
    links[0, 0] = links[0, 1] = links[0, 2] = 0
    ends = np.empty(len(offsets) - 1, np.int64)
    count = 1
    for word in range(len(ends)):
        node = 0
        for at in range(offsets[word], offsets[word + 1]):
            child = links[node, 1]
            while child != 0 and links[child, 0] != symbols[at]:
                child = links[child, 2]
            if child == 0:
                child = count
                count += 1
                links[child, 0], links[child, 1], links[child, 2] = symbols[at], 0, links[node, 1]
                links[node, 1] = child
            node = child
        ends[word] = node

    queue = np.zeros(count, np.int32)
    parent = np.zeros(count, np.int32)
    symbol = np.zeros(count, np.int32)
    first_child = np.empty(count + 1, np.int32)
    tail = 1
    for head in range(count):
        first_child[head] = tail
        child = links[queue[head], 1]
        links[queue[head], 1] = head  # From here on, the slot holds the node's new number.
        while child != 0:
            queue[tail], parent[tail], symbol[tail] = child, head, links[child, 0]
            tail += 1
            child = links[child, 2]
    first_child[count] = count
    for word in range(len(ends)):
        ends[word] = links[ends[word], 1]
    return parent, symbol, first_child, ends
