"""Drawing words from a domain, and comparing and simplifying machines in it.

Outside its domain a machine may answer anything, so it can often be made smaller.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from automata._algorithms import reachable_product
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata.alphabet import Alphabet, Word
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.words import Words
from extract._checker.domain import Domain
from extract._extraction.covering import FREE, cover
from extract._extraction.machines import Machine, machine_of, outputs_of
from extract._network import Answers

MAX_LENGTH = 10_000
_MAX_CELLS = 2**24  # In a table that counts the lengths.
_SIMPLIFYING_WORK = 2**23  # Pairs of states, times symbols.


class SampleLength(int):
    """A ``max_length`` for the generated words alone. Longer words still count."""


DEFAULT_LENGTH = SampleLength(50)


@dataclass(frozen=True, eq=False)
class SampledDomain(Domain):
    """A domain whose words are generated up to the length ``longest``."""

    longest: int = DEFAULT_LENGTH

    @classmethod
    def checked(cls, alphabet: Alphabet, within: DFA | None, min_length: int, max_length: int) -> Self:
        min_length, longest = _length("min_length", min_length, 0), _length("max_length", max_length, 1)
        plain = Domain.of(
            alphabet, within, min_length, None if isinstance(max_length, SampleLength) else longest
        )
        if plain.max_length is None:
            longest = max(longest, 2 * len(plain.without_end().shortest_word() or ()))
        return cls(alphabet, plain.within, min_length, plain.max_length, longest)

    def holds(self, words: Words) -> BoolArray:
        inside = self.holds_lengths(words.lengths)
        return inside if self.within is None else inside & self.within.query(words)

    def select(self, words: Words) -> Words:
        """Those that are in the domain."""
        return words if self.is_everything else words[self.holds(words)]

    def lengths(self, longest: int) -> IntArray:
        """The lengths up to ``longest`` that have a word."""
        lengths = np.arange(longest + 1) if self.within is None else self.within.lengths(longest)
        return lengths[lengths >= self.min_length]

    def uniform(self, n: int, longest: int, rng: np.random.Generator) -> Words:
        """Independent words, with each length equally likely, and each word of a length."""
        choices = self.lengths(longest)
        lengths = choices[rng.integers(len(choices), size=n)]
        if self.within is None:
            return Words.random(lengths, self.alphabet, seed=rng)
        return self.within.sample(lengths, rng)

    @property
    def n_states(self) -> int:
        """How many states it takes, at most, to know when a word has entered the domain."""
        return (self.min_length + 1) * (1 if self.within is None else self.within.n_states)

    def difference(self, one: Machine, other: Machine) -> Word | None:
        """A shortest word of the domain that the two answer differently, unless it is too dear to find."""
        word = one.counterexample(other)
        if word is None or self.holds(Words.of([word], self.alphabet))[0]:
            return word
        try:
            word = _masked(one, self._unbounded).counterexample(_masked(other, self._unbounded))
        except LimitError:
            return None
        return word if word is not None and len(word) <= (self.max_length or len(word)) else None

    def simplify(self, machine: Machine) -> Machine:
        """A machine with the same answers in the domain, and fewer states if some are found."""
        # A larger domain leaves less freedom, but its product with the machine is smaller.
        for domain in () if self.is_everything else (self._bounded, self._unbounded):
            if domain is not None:
                with suppress(LimitError):
                    return _simplified(machine, domain)
        return machine

    @cached_property
    def _unbounded(self) -> DFA:
        return self.without_end()

    @cached_property
    def _bounded(self) -> DFA | None:
        """None if there is no ``max_length``, or counting up to it takes too many states."""
        if self.max_length is None or self.max_length * self._unbounded.transitions.size > _MAX_CELLS:
            return None
        return self._unbounded - Domain(self.alphabet, None, self.max_length + 1).without_end()


class ConfinedOracle:
    """An oracle that is asked only in a domain. Other words get the answers of a machine, or else class 0."""

    def __init__(self, oracle: Any, domain: SampledDomain, outside: Machine | None = None) -> None:
        self.alphabet, self.output_alphabet = oracle.alphabet, oracle.output_alphabet
        self._oracle, self._domain, self._outside = oracle, domain, outside

    def query(self, words: Words) -> Answers:
        if self._domain.is_everything:
            return np.asarray(self._oracle.query(words))
        inside = self._domain.holds(words)
        asked = self._oracle.query(words[inside])
        answers = np.zeros(len(words), asked.dtype) if self._outside is None else self._outside.query(words)
        answers[inside] = asked
        return answers


def _length(name: str, value: int, minimum: int) -> int:
    if whole_number(name, value, minimum) > MAX_LENGTH:
        raise InputError(f"{name} may be at most {MAX_LENGTH:,}, not {value:,}")
    return int(value)


def _masked(machine: Machine, domain: DFA) -> Machine:
    """The machine that gives class 0 outside the domain."""
    pairs = reachable_product(machine, domain, _MAX_CELLS // len(domain.alphabet) + 1)
    outputs = outputs_of(machine)[pairs.left] * domain.accepting[pairs.right]
    return machine_of(pairs.transitions, outputs, machine.alphabet)


def _simplified(machine: Machine, domain: DFA) -> Machine:
    most_pairs = math.isqrt(_SIMPLIFYING_WORK // len(domain.alphabet)) + 1
    pairs, outputs = reachable_product(machine, domain, most_pairs), outputs_of(machine)
    table = np.where(domain.live_states()[pairs.right][pairs.transitions], pairs.transitions, FREE)
    needed = np.where(domain.accepting[pairs.right], outputs[pairs.left].astype(np.int64), FREE)
    found = cover(table, needed, machine.n_states - 1)
    if found is None:
        return machine
    return machine_of(found[0], found[1].astype(outputs.dtype), machine.alphabet).minimize()
