"""The syntactic monoid: the maps that words make of the states of a minimal machine.

A language is star-free just if this monoid holds no group but the trivial one (Schützenberger, 1965). If it
holds a group that is not solvable, the language is complete for NC¹; otherwise it is in ACC⁰ (Barrington,
Compton, Straubing and Thérien, 1992).

A map is a row of states, and "f, then g" is ``g[f]``.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from automata._shared.arrays import IntArray, frozen
from automata._shared.checks import whole_number
from automata._shared.results import Result, counted
from automata.alphabet import Alphabet, Word
from automata.errors import LimitError

__all__ = ["SyntacticMonoid"]

MAX_SIZE = 100_000
# Few maps can still fill the memory if the states are many, or take long if the symbols are.
_ENTRIES_PER_ELEMENT = 300
_WORK_PER_ELEMENT = 10_000
_LOOKUP_WORK = 100  # Finding a map in a dict takes about as long as computing this many of its entries.
_SMALLEST_UNSOLVABLE_GROUP = 60  # A5.


@dataclass(frozen=True)
class SyntacticMonoid(Result):
    """What ``DFA.syntactic_monoid`` and ``Moore.syntactic_monoid`` return.

    Attributes:
        size: The number of elements, the identity among them. ``len`` gives the same.
        is_aperiodic: Whether it holds only trivial groups. For a DFA, whether the language is star-free.
        is_solvable: Whether every group in it is solvable, as a trivial one is.
        is_group: Whether it is a group, as it is if every symbol permutes the states.
        largest_group: The order of its largest group.
        cycling_word: A word whose powers lead some state round a cycle of two or more, so that the machine
            counts them. ``None`` if it is aperiodic.
        elements: A read-only table. Each row says where some word leads each state of ``minimize()``.
            The first is the identity.
    """

    size: int
    is_aperiodic: bool
    is_solvable: bool
    is_group: bool
    largest_group: int
    cycling_word: Word | None
    elements: IntArray = field(repr=False, compare=False, metadata={"json": False})

    def __len__(self) -> int:
        return self.size

    def __str__(self) -> str:
        if self.is_aperiodic:
            return f"{counted(self.size, 'element')}, aperiodic"
        if self.is_group:
            return f"a {'solvable' if self.is_solvable else 'non-solvable'} group of {self.size:,} elements"
        groups = "all solvable" if self.is_solvable else "not all solvable"
        return f"{self.size:,} elements, with groups of up to {self.largest_group:,}, {groups}"


def transition_monoid(table: IntArray, alphabet: Alphabet, max_size: int) -> SyntacticMonoid:
    """The monoid of a table's columns, in O(n) time for each element and each symbol that adds to it."""
    closure = _Closure(len(table), whole_number("max_size", max_size, 1))
    generating = [symbol for symbol, column in zip(alphabet, table.T, strict=True) if closure.add(column)]
    elements = closure.table()
    groups, cycling = _maximal_groups(elements)
    largest = max(map(len, groups))
    return SyntacticMonoid(
        size=len(elements),
        is_aperiodic=cycling is None,
        is_solvable=all(map(_is_solvable, groups)),
        is_group=largest == len(elements),
        largest_group=largest,
        cycling_word=None if cycling is None else tuple(generating[i] for i in closure.factors(cycling)),
        elements=frozen(elements.astype(np.int32)),
    )


def cycling_symbol(table: IntArray, alphabet: Alphabet) -> Word | None:
    """A word of one symbol whose powers cycle, which shows a group without the monoid. O(k n log n) time."""
    for symbol, column in zip(alphabet, table.T, strict=True):
        power = column
        for _ in range(len(table).bit_length()):  # After n steps every state is on its cycle.
            power = power[power]
        if np.any(column[power] != power):
            return (symbol,)
    return None


class _Closure:
    """All the products of some maps of ``n`` points. A map that is already among them adds no work."""

    def __init__(self, n: int, max_size: int | None = None) -> None:
        self._n, self._max_size, self._work = n, max_size, 0
        self._type = np.min_scalar_type(n - 1)
        self._maps = [np.arange(n, dtype=self._type).tobytes()]
        self._known = set(self._maps)
        self._origins = [(0, 0)]  # For each map, an earlier one and the generator that follows it.
        self.generators: IntArray = np.empty((0, n), self._type)
        self._check_size(n)  # Each state is reached by a map of its own.

    def __len__(self) -> int:
        return len(self._maps)

    def add(self, generator: IntArray) -> bool:
        """Take in a map and its products with the others. Returns whether it was new."""
        generator = generator.astype(self._type)
        if generator.tobytes() in self._known:
            return False
        n_old, newest = len(self._maps), len(self.generators)
        self.generators = np.vstack([self.generators, generator])
        for number, known in enumerate(self._maps):  # The list grows as maps are found.
            first = newest if number < n_old else 0
            products = self.generators[first:].take(np.frombuffer(known, self._type), axis=1)
            for factor, product in enumerate(map(np.ndarray.tobytes, products), first):
                if product not in self._known:
                    self._known.add(product)
                    self._maps.append(product)
                    self._origins.append((number, factor))
            self._work += len(products) * (self._n + _LOOKUP_WORK)
            self._check_size(len(self._maps))
        return True

    def _check_size(self, size: int) -> None:
        if self._max_size is None:
            return
        if size > self._max_size:
            raise LimitError(
                f"the syntactic monoid has more than {self._max_size:,} elements; raise max_size"
            )
        allowance = max(self._max_size, MAX_SIZE)
        if size * self._n > _ENTRIES_PER_ELEMENT * allowance or self._work > _WORK_PER_ELEMENT * allowance:
            raise LimitError(
                f"the syntactic monoid has at least {size:,} elements, too many to list for "
                f"{self._n:,} states and these symbols; raise max_size above {allowance:,}"
            )

    def table(self) -> IntArray:
        return np.frombuffer(b"".join(self._maps), self._type).reshape(-1, self._n)

    def factors(self, number: int) -> list[int]:
        """The generators whose product is a map."""
        backwards = []
        while number:
            number, factor = self._origins[number]
            backwards.append(factor)
        return backwards[::-1]


def _maximal_groups(elements: IntArray) -> tuple[list[IntArray], int | None]:
    """Every maximal group up to isomorphism, as permutations, and an element that is no group's identity.

    An element is in a group just if it permutes its own image. Those with one image, restricted to it, are
    a copy of the group around any idempotent with that image.
    """
    by_image: dict[bytes, dict[bytes, IntArray]] = {}
    cycling = None
    for number, element in enumerate(elements):
        image = np.flatnonzero(np.bincount(element))
        restricted = element[image]
        if np.bincount(restricted).max() == 1:
            by_image.setdefault(image.astype(element.dtype).tobytes(), {})[restricted.tobytes()] = restricted
            if cycling is None and np.any(restricted != image):
                cycling = number
    return [_on_own_points(list(group.values())) for group in by_image.values()], cycling


def _on_own_points(permutations: list[IntArray]) -> IntArray:
    """The same permutations, of the points renumbered from 0."""
    points = np.sort(permutations[0])
    numbers = np.zeros(int(points[-1]) + 1, points.dtype)
    numbers[points] = np.arange(len(points))
    return np.array([numbers[permutation] for permutation in permutations])


def _is_solvable(group: IntArray) -> bool:
    """Whether the derived series ends in the trivial group."""
    while len(group) >= _SMALLEST_UNSOLVABLE_GROUP:
        derived = _Closure(group.shape[1])
        for commutator in _commutators(group):
            derived.add(commutator)
        if len(derived) == len(group):
            return False
        group = derived.table()
    return True


def _commutators(group: IntArray) -> Iterator[IntArray]:
    """Those of each element with each of a few generators, which generate the derived subgroup."""
    whole = _Closure(group.shape[1])
    for element in group:
        whole.add(element)
    for element in group:
        for generator in whole.generators:
            commutator = np.empty_like(element)
            commutator[element[generator]] = generator[element]
            yield commutator
