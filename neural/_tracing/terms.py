"""The nodes of one step as a list that Python can walk, and with the idioms of recurrent cells recognized.

Every rewriting here keeps the value, and the new operation's rounding bound covers the old spelling.
"""

from __future__ import annotations

from itertools import permutations
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from neural._tracing.expressions import LEAVES, Expressions


class Formula(NamedTuple):
    """An operation on earlier nodes, or a leaf with its data.

    A ``dot`` has a vector, its weights or a second vector, and then perhaps a constant that is added.
    """

    operation: str
    operands: tuple[int, ...] = ()
    data: tuple[int, ...] = ()
    value: float = np.nan


class Terms(dict[int, Formula]):
    """The terms that some nodes need, operands first.

    Attributes:
        outputs: Those nodes, or ones of the same value.
        inexact: The names of the fused operators among them.
    """

    def __init__(self, e: Expressions, roots: IntArray) -> None:
        self._e, self.inexact = e, dict[str, None]()
        self._elements: dict[int, tuple[int, ...]] = {0: ()}
        self._constant_vectors: dict[int, bool] = {}
        nodes, same = e.reachable(roots), dict[int, int]()
        columns = nodes, e.kinds(nodes), e.operands(nodes), e.values[nodes]
        rewritings = [getattr(self, f"_simpler_{operation}", None) for operation in e.operations]
        for node, kind, numbers, value in zip(*(column.tolist() for column in columns), strict=True):
            if kind < len(LEAVES):
                self[node] = Formula(LEAVES[kind], (), tuple(numbers), value)
                continue
            term = Formula(
                e.operations[kind], tuple([same.get(number, number) for number in numbers if number])
            )
            rewrite = rewritings[kind]
            simpler = term if rewrite is None else rewrite(*term.operands) or term
            if isinstance(simpler, Formula):
                self[node] = simpler
            else:
                same[node] = simpler
        self.outputs = [same.get(node, node) for node in roots.tolist()]
        self._drop_unused()

    def _drop_unused(self) -> None:
        used = set(self.outputs)
        for node in reversed(list(self)):
            if node in used:
                used.update(self[node].operands)
            else:
                del self[node]

    def elements(self, vector: int) -> tuple[int, ...]:
        """The nodes of a vector that is not a row of weights."""
        if vector not in self._elements:
            found: list[int] = []
            for node in self[vector].operands:
                found += self.elements(node) if self[node].operation == "list" else [node]
            self._elements[vector] = tuple(found)
        return self._elements[vector]

    def is_constant(self, vector: int) -> bool:
        if vector not in self._constant_vectors:
            is_row = self[vector].operation == "row"
            self._constant_vectors[vector] = is_row or all(
                self[node].operation == "constant" for node in self.elements(vector)
            )
        return self._constant_vectors[vector]

    def numbers(self, vector: int) -> FloatArray:
        """The numbers of a constant vector."""
        if self[vector].operation == "row":
            matrix, row, _ = self[vector].data
            return np.asarray(self._e.matrices[matrix][row])
        return np.array([self[node].value for node in self.elements(vector)])

    def counter(self, term: Formula) -> FloatArray:
        """A counter's offset and rate."""
        return self._e.values[list(term.data[:2])]

    def _is(self, node: int, number: float) -> bool:
        return self[node].operation == "constant" and self[node].value == number

    def _operands(self, operation: str, node: int) -> tuple[int, ...]:
        return self[node].operands if self[node].operation == operation else ()

    def _minuend(self, node: int, subtrahend: int) -> int | None:
        """``x``, if the node is ``x - subtrahend``."""
        for first, second in permutations(self._operands("add", node), 2):
            if self._operands("neg", second) == (subtrahend,):
                return first
        return None

    def _simpler_fused(self, node: int, label: int) -> int:
        self.inexact[self._e.texts[self[label].data[0]]] = None
        return node

    def _simpler_neg(self, node: int) -> Formula | int | None:
        if self[node].operation == "constant":
            return Formula("constant", value=0.0 - self[node].value)
        return next(iter(self._operands("neg", node)), None)

    def _simpler_where(self, condition: int, chosen: int, other: int) -> int | None:
        if self[condition].operation == "constant":
            return other if self[condition].value == 0 else chosen
        return chosen if chosen == other else None

    def _simpler_mul(self, a: int, b: int) -> int | None:
        # A product with 0 stays, since the other factor may be infinite.
        return b if self._is(a, 1) else a if self._is(b, 1) else None

    def _simpler_dot(self, a: int, b: int) -> Formula | None:
        swapped = self[a].operation == "row" or (self.is_constant(a) and not self.is_constant(b))
        return Formula("dot", (b, a)) if swapped else None

    def _simpler_reciprocal(self, node: int) -> Formula | None:
        """``1 / (1 + exp(-x))``."""
        for one, power in permutations(self._operands("add", node), 2):
            for exponent in self._operands("exp", power):
                if self._is(one, 1) and (negated := self._operands("neg", exponent)):
                    return Formula("sigmoid", negated)
        return None

    def _simpler_add(self, a: int, b: int) -> Formula | int | None:
        if self[a].operation == self[b].operation == "constant" and {self[a].value, self[b].value} <= {
            -1,
            0,
            1,
        }:
            return Formula("constant", value=self[a].value + self[b].value)
        for x, y in ((a, b), (b, a)):
            if self._is(y, 0):
                return x
            if self[y].operation == "constant" and len(factors := self._operands("dot", x)) == 2:
                return Formula("dot", (*factors, y))
            if mixed := self._as_mix(x, y):
                return mixed
        return None

    def _as_mix(self, x: int, y: int) -> Formula | None:
        """``x + y`` as a gate between two values: ``a + z * (b - a)`` or ``(1 - z) * a + z * b``."""
        for gate, factor in permutations(self._operands("mul", y), 2):
            if (end := self._minuend(factor, x)) is not None:
                return Formula("mix", (gate, x, end))
            for rest, start in permutations(self._operands("mul", x), 2):
                one = self._minuend(rest, gate)
                if one is not None and self._is(one, 1):
                    return Formula("mix", (gate, start, factor))
        return None
