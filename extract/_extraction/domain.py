"""The words that count in an extraction: those of a DFA, between two lengths.

Outside its domain a machine may answer anything, so it can often be made smaller.
"""

from __future__ import annotations

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from automata._algorithms import reachable_product
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata.alphabet import Alphabet, Word
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.words import Words
from extract._extraction.covering import FREE, cover
from extract._extraction.machines import Machine, machine_of, outputs_of

MAX_LENGTH = 10_000
_MAX_CELLS = 2**24  # In a table that counts the lengths.
_SIMPLIFYING_WORK = 2**23  # Pairs of states, times symbols.


class SampleLength(int):
    """A ``max_length`` for the generated words alone. Longer words still count."""


DEFAULT_LENGTH = SampleLength(50)


class Domain:
    """The words of ``within`` that have ``min_length`` to ``max_length`` symbols. None sets no condition.

    Attributes:
        restricted: Whether any condition was set.
        longest: The length up to which words are generated.
    """

    def __init__(self, alphabet: Alphabet, within: DFA | None, min_length: int, max_length: int) -> None:
        if within is not None and not isinstance(within, DFA):
            raise InputError(
                f"within must be a DFA, not a {type(within).__name__}; DFA.from_regex makes one of a pattern"
            )
        self.alphabet = alphabet
        self.within = None if within is None else within.with_alphabet(alphabet).minimize()
        self.min_length, self.longest = (
            _length("min_length", min_length, 0),
            _length("max_length", max_length, 1),
        )
        self.max_length = None if isinstance(max_length, SampleLength) else self.longest
        self.restricted = within is not None or self.min_length > 0 or self.max_length is not None
        shortest = self._shortest_length()
        if self.max_length is None and shortest > 1:
            self.longest = max(self.longest, 2 * shortest)

    def _shortest_length(self) -> int:
        if self.within is None:
            lengths: IntArray = np.arange(self.min_length, (self.max_length or MAX_LENGTH) + 1)
        else:
            lengths = self.within.lengths(self.max_length or self.min_length + self.within.n_states)
        if not (lengths >= self.min_length).any():
            raise InputError(f"there are no {self}, so there is nothing to extract")
        return int(lengths[lengths >= self.min_length][0])

    def __str__(self) -> str:
        text = "words" if self.within is None else "words of the given language"
        if self.max_length is not None:
            return f"{text} with {self.min_length:,} to {self.max_length:,} symbols"
        return f"{text} with {self.min_length:,} or more symbols" if self.min_length else text

    def holds(self, words: Words) -> BoolArray:
        inside = words.lengths >= self.min_length
        if self.max_length is not None:
            inside &= words.lengths <= self.max_length
        return inside if self.within is None else inside & self.within.query(words)

    def select(self, words: Words) -> Words:
        """Those that are in the domain."""
        return words[self.holds(words)] if self.restricted else words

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
        if self._unbounded is None:
            return None
        try:
            word = _masked(one, self._unbounded).counterexample(_masked(other, self._unbounded))
        except LimitError:
            return None
        return word if word is not None and len(word) <= (self.max_length or len(word)) else None

    def simplify(self, machine: Machine) -> Machine:
        """A machine with the same answers in the domain, and fewer states if some are found."""
        # A larger domain leaves less freedom, but its product with the machine is smaller.
        for domain in (self._bounded, self._unbounded) if self.restricted else ():
            if domain is not None:
                with suppress(LimitError):
                    return _simplified(machine, domain)
        return machine

    @cached_property
    def _unbounded(self) -> DFA | None:
        return self._as_dfa(None)

    @cached_property
    def _bounded(self) -> DFA | None:
        return self._as_dfa(self.max_length)

    def _as_dfa(self, max_length: int | None) -> DFA | None:
        """None if it would be too large."""
        last, k = self.min_length if max_length is None else max_length + 1, len(self.alphabet)
        if (last + 1) * k * (1 if self.within is None else self.within.n_states) > _MAX_CELLS:
            return None
        counts = np.arange(last + 1)
        table = np.repeat(np.minimum(counts + 1, last)[:, None], k, axis=1)
        fitting = (counts >= self.min_length) & (counts <= (last if max_length is None else max_length))
        lengths = DFA._adopt(table, fitting, self.alphabet)
        return lengths if self.within is None else lengths & self.within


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
