"""From scalar terms back to vector instructions.

Terms with the same operation, whose operands come from the same groups, form a group. Each group is one
instruction, and comes after the groups that it reads.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from neural._graph import Builder, Program
from neural._tracing.terms import Terms

_MOST_MATRICES = 8  # A group that reads more vectors than this is multiplied and summed, as a batch.


def vectorize(terms: Terms, n_slots: int, columns: Sequence[int] = ()) -> Program:
    """The program whose inputs are the slots of the state, and then these columns of the symbol's table.

    If there are counters, the last slot counts the symbols.
    """
    return _Writer(terms, n_slots, columns).program()


class _Writer:
    def __init__(self, terms: Terms, n_slots: int, columns: Sequence[int]) -> None:
        self._terms, self._builder = terms, Builder(n_slots + len(columns))
        self._input_of = {column: n_slots + place for place, column in enumerate(columns)}
        self._n_slots = n_slots
        self._register: dict[int, int] = {}
        dots = [term.operands[0] for term in terms.values() if term.operation == "dot"]
        self._widest = max((self._size(vector) for vector in set(dots)), default=0)

    def _size(self, vector: int) -> int:
        is_row = self._terms[vector].operation == "row"
        return len(self._terms.numbers(vector) if is_row else self._terms.elements(vector))

    def program(self) -> Program:
        for nodes in self._groups():
            self._register.update(zip(nodes, self._write(nodes).tolist(), strict=True))
        return self._builder.finish(self._registers(self._terms.outputs))

    def _groups(self) -> Iterable[list[int]]:
        numbers: dict[object, int] = {}
        group_of: dict[int, object] = {}
        members = defaultdict(list)
        for node, term in self._terms.items():
            if term.operation == "list":
                sources = [group_of[operand] for operand in term.operands]
                group_of[node] = frozenset().union(*(s if isinstance(s, frozenset) else [s] for s in sources))
            elif term.operation in ("constant", "row"):
                group_of[node] = term.operation
            else:
                size = self._size(term.operands[0]) if term.operation == "dot" else 0
                signature = term.operation, size, *[group_of[operand] for operand in term.operands]
                group_of[node] = numbers.setdefault(signature, len(numbers))
                members[group_of[node]].append(node)
        return members.values()

    def _registers(self, nodes: Sequence[int]) -> IntArray:
        """Constants get registers anew for each use, so that an operand's lie side by side."""
        registers = np.array([self._register.get(node, -1) for node in nodes], np.int64)
        constants = np.flatnonzero(registers < 0)
        registers[constants] = self._builder.constant(
            self._values([nodes[place] for place in constants.tolist()])
        )
        return registers

    def _values(self, constants: Sequence[int]) -> FloatArray:
        return np.array([self._terms[node].value for node in constants], np.float64)

    def _write(self, nodes: list[int]) -> IntArray:
        terms = [self._terms[node] for node in nodes]
        operation = terms[0].operation
        if operation == "slot":
            return np.array([term.data[0] for term in terms])
        if operation == "table":
            return np.array([self._input_of[term.data[1]] for term in terms])
        if operation == "counter":
            offsets, rates = np.array([self._terms.counter(term) for term in terms]).T
            return self._builder.linear(np.array([self._n_slots - 1]), rates[:, None], offsets, 2)
        operands = list(zip(*(term.operands for term in terms), strict=True))
        if operation == "dot":
            return self._dots(*operands)
        roundings = 1
        if operation == "add":
            # ``addmm`` may start a product's sum from the other term, which then shares all its roundings.
            dots = [
                self._terms[column[0]] for column in operands if self._terms[column[0]].operation == "dot"
            ]
            roundings += sum(self._size(dot.operands[0]) for dot in dots)
        return self._builder.apply(operation, *map(self._registers, operands), roundings=roundings)

    def _dots(self, vectors: Sequence[int], weights: Sequence[int], biases: Sequence[int] = ()) -> IntArray:
        terms, builder = self._terms, self._builder
        # A layer may sum this product together with another, in any order.
        roundings = self._size(vectors[0]) + self._widest + 2
        places_of = defaultdict(list)
        for place, vector in enumerate(vectors):
            places_of[vector].append(place)
        if terms.is_constant(weights[0]) and len(places_of) <= _MOST_MATRICES:
            results = np.empty(len(vectors), np.int64)
            for vector, places in places_of.items():
                matrix = np.array([terms.numbers(weights[place]) for place in places])
                bias = self._values([biases[place] for place in places]) if biases else None
                results[places] = builder.linear(self._table([vector])[0], matrix, bias, roundings)
            return results
        products = self._table(vectors)
        if not (
            terms.is_constant(weights[0]) and all((terms.numbers(row) == 1).all() for row in set(weights))
        ):
            products = builder.apply("mul", products.ravel(), self._table(weights).ravel()).reshape(
                products.shape
            )
        sums = builder.apply("sum", products, roundings=roundings)
        return builder.apply("add", sums, self._registers(biases), roundings=roundings) if biases else sums

    def _table(self, vectors: Sequence[int]) -> IntArray:
        """The registers of some vectors of one size, a row each."""
        terms = self._terms
        if terms.is_constant(vectors[0]):
            registers = self._builder.constant(np.concatenate([terms.numbers(vector) for vector in vectors]))
        else:
            registers = self._registers([node for vector in vectors for node in terms.elements(vector)])
        return registers.reshape(len(vectors), -1)
