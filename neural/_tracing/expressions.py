"""Scalar expressions in the symbols of a word, each stored once, so that equal ones have equal numbers.

A *node* is such a number, and every method works on whole arrays of them. A node is an operation with up to
three earlier nodes, or one of these leaves:

- ``constant``: a number.
- ``table``: a value for each symbol, looked up for the symbol at one position.
- ``row``: a whole row of a weight matrix, so that a product costs one node a row and not one a weight.
- ``label``: a text. ``fused(x, label)`` is ``x`` as some kernel computes it in a way of its own.
- ``opaque``: a value that could not be followed, with the reason.
- ``slot``, ``counter``: a number of the hidden state, and ``offset + rate * symbols read``, in a step.

A vector is a tree of ``list`` nodes, and ``dot`` takes two. A node's *age* is how many symbols of the word
it needs. A node of age 0 is *fixed*: it is kept as an expression all the same, so that the first step of
a recurrence, which reads a fixed state, looks like every other.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from automata._shared.arrays import BoolArray, FloatArray, IntArray, with_room
from neural._tracing.numbering import Numbering

LEAVES = ("nothing", "constant", "table", "row", "label", "opaque", "slot", "counter")
NOTHING, CONSTANT, TABLE, ROW, LABEL, OPAQUE, SLOT, COUNTER = range(len(LEAVES))

OPAQUE_AGE = 2**14
"""The age of an opaque node, and so of everything that is computed from one."""

MAX_NODES = 2**24

_FEWEST_ROWS = 16  # A smaller matrix may be a batch of start states, whose numbers must stay visible.


class NotRecurrent(Exception):
    """Why a forward pass gives no hidden states."""


class _Catalogue(list[Any]):
    """A list that holds each text or array once."""

    def __init__(self) -> None:
        self._places: dict[object, int] = {}

    def place(self, item: str | NDArray[Any]) -> int:
        key = item if isinstance(item, str) else (item.shape, item.dtype, item.tobytes())
        if key not in self._places:
            self._places[key] = len(self)
            self.append(item if isinstance(key, str) else np.frombuffer(key[2], key[1]).reshape(key[0]))
        return self._places[key]


class Expressions:
    """The nodes of all the passes through one model. ``values`` holds what torch computed for fixed ones."""

    def __init__(self) -> None:
        self._numbering = Numbering()
        self.operations, self.columns, self.matrices, self.texts = (_Catalogue() for _ in range(4))
        self.ages: IntArray = np.zeros(1, np.int16)
        self.values: FloatArray = np.zeros(1)
        for name in LEAVES:
            self.operations.place(name)
        self._node(NOTHING, 0, np.nan)

    def __len__(self) -> int:
        return len(self._numbering)

    def kinds(self, nodes: IntArray) -> IntArray:
        """Each node's place in ``operations``."""
        return np.asarray(self._numbering.rows[nodes, 0])

    def operands(self, nodes: IntArray | int) -> IntArray:
        """Three numbers for each node, on a new last axis. A leaf has its data there."""
        return self._numbering.rows[nodes, 1:]

    def is_leaf(self, nodes: IntArray) -> BoolArray:
        return self.kinds(nodes) < len(LEAVES)

    def is_a(self, operation: str, nodes: IntArray) -> BoolArray:
        return np.asarray(self.kinds(nodes) == self.operations.place(operation))

    def are_fixed(self, nodes: IntArray) -> bool:
        return not self.ages[nodes].any()

    def _node(
        self, kind: IntArray | int, age: ArrayLike, value: ArrayLike, *data: IntArray | int
    ) -> IntArray:
        before = len(self)
        nodes = self._numbering.number(kind, *data)
        if len(self) > MAX_NODES:
            raise NotRecurrent(f"tracing it takes more than {MAX_NODES:,} operations on single numbers")
        if len(self) > before:
            self.ages, self.values = with_room(self.ages, len(self)), with_room(self.values, len(self))
            self.ages[nodes] = age
            self.values[nodes] = np.where(nodes < before, self.values[nodes], value)
        return nodes

    def constant(self, values: ArrayLike) -> IntArray:
        numbers = np.asarray(values, np.float64) + 0.0  # -0.0 becomes 0.0.
        halves = np.array(numbers, order="C")[..., None].view(np.int32)
        return self._node(CONSTANT, 0, numbers, halves[..., 0], halves[..., 1])

    def column(self, values: NDArray[Any]) -> int:
        """The place in ``columns`` of one value for each symbol."""
        return self.columns.place(values.astype(np.float64) + 0.0)

    def table(self, positions: IntArray, columns: IntArray | int) -> IntArray:
        return self._node(TABLE, positions + 1, np.nan, positions, columns)

    def opaque(self, reason: str) -> IntArray:
        return self._node(OPAQUE, OPAQUE_AGE, np.nan, self.texts.place(reason))

    def slot(self, places: IntArray) -> IntArray:
        return self._node(SLOT, 1, np.nan, places)

    def counter(self, offsets: FloatArray, rates: FloatArray) -> IntArray:
        return self._node(COUNTER, 1, np.nan, self.constant(offsets), self.constant(rates))

    def apply(self, operation: str, *operands: IntArray) -> IntArray:
        return self.combine(self.operations.place(operation), *operands)

    def combine(self, kinds: IntArray | int, *operands: IntArray) -> IntArray:
        ages = self.ages[operands[0]]
        for operand in operands[1:]:
            ages = np.maximum(ages, self.ages[operand])
        return self._node(kinds, ages, np.nan, *operands)

    def fused(self, nodes: IntArray, name: str) -> IntArray:
        return self.apply("fused", nodes, self._node(LABEL, 0, np.nan, self.texts.place(name)))

    def vectors(self, nodes: IntArray) -> IntArray:
        """One node for each vector along the last axis."""
        while True:
            triples = np.zeros((*nodes.shape[:-1], max(1, -(-nodes.shape[-1] // 3)) * 3), np.int32)
            triples[..., : nodes.shape[-1]] = nodes
            nodes = self.apply("list", triples[..., 0::3], triples[..., 1::3], triples[..., 2::3])
            if nodes.shape[-1] == 1:
                return nodes[..., 0]

    def weight_vectors(self, matrix: FloatArray) -> IntArray:
        """``vectors`` for an array of numbers."""
        if matrix.ndim > 2:
            return np.stack([self.weight_vectors(part) for part in matrix])
        if len(matrix) < _FEWEST_ROWS or (matrix == matrix.flat[0]).all():
            return self.vectors(self.constant(matrix))
        return self._node(ROW, 0, np.nan, self.matrices.place(matrix), np.arange(len(matrix)))

    def by_symbol(self, nodes: IntArray) -> FloatArray:
        """The value of each table or fixed node for each symbol, which is a new first axis."""
        values = np.repeat(self.values[nodes][None], len(self.columns[0]), 0)
        is_table = self.kinds(nodes) == TABLE
        used, places = np.unique(self.operands(nodes[is_table])[:, 1], return_inverse=True)
        if len(used):
            values[:, is_table] = np.array([self.columns[column] for column in used]).T[:, places]
        return values

    def elements(self, vector: int) -> IntArray:
        """The nodes of a vector, or the node itself if it is none."""
        nodes: IntArray = np.array([vector])
        while self.is_a("list", nodes).all():
            nodes = self.operands(nodes).ravel()
            nodes = nodes[nodes != NOTHING]
        return nodes

    def reachable(self, roots: IntArray) -> IntArray:
        """The nodes that these are made of, and themselves, in ascending order: operands come first."""
        seen, frontier = np.zeros(len(self), np.bool_), np.unique(roots)
        while len(frontier):
            seen[frontier] = True
            below = self.operands(frontier[~self.is_leaf(frontier)])
            frontier = np.unique(below[~seen[below]])
        return np.flatnonzero(seen)

    def are_same(self, left: IntArray, right: IntArray) -> bool:
        """Whether two arrays of nodes differ only in the order of factors, which einsum chooses by size."""
        if np.array_equal(left, right):
            return True
        nodes, products = self.reachable(np.append(left, right)), {"mul", "dot"}
        first_like, same = dict[tuple[int, ...], int](), dict[int, int]()
        for node, (kind, *operands) in zip(nodes.tolist(), self._numbering.rows[nodes].tolist(), strict=True):
            if kind >= len(LEAVES):
                operands = [same[operand] for operand in operands]
                operands = sorted(operands) if self.operations[kind] in products else operands
            same[node] = first_like.setdefault((kind, *operands), node)
        return [same[node] for node in left.tolist()] == [same[node] for node in right.tolist()]

    def why_opaque(self, nodes: IntArray) -> str | None:
        """The first reason why one of these nodes could not be followed."""
        if self.ages[nodes].max(initial=0) < OPAQUE_AGE:
            return None
        below = self.reachable(nodes)
        return str(self.texts[self.operands(below[self.kinds(below) == OPAQUE])[0, 0]])
