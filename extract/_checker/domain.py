"""The words that a claim is about."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import whole_number
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError, LimitError, UnknownSymbolError

_MOST_CELLS = 2**24  # In the table of a DFA that counts up to ``min_length``.


@dataclass(frozen=True, eq=False)
class Domain:
    """The words of ``within`` that have ``min_length`` to ``max_length`` symbols. None sets no condition."""

    alphabet: Alphabet
    within: DFA | None = None
    min_length: int = 0
    max_length: int | None = None

    @classmethod
    def of(cls, alphabet: Alphabet, within: DFA | None, min_length: int, max_length: int | None) -> Domain:
        if within is not None and not isinstance(within, DFA):
            raise InputError(f"within must be a DFA, not {within!r}; DFA.from_regex makes one of a pattern")
        domain = cls(
            alphabet,
            None if within is None else over(alphabet, within, "the domain").minimize(),
            whole_number("min_length", min_length),
            None if max_length is None else whole_number("max_length", max_length),
        )
        shortest = domain.without_end().shortest_word()
        if shortest is None or not domain.holds_lengths(np.array([len(shortest)]))[0]:
            raise InputError(f"there are no {domain}")
        return domain

    def holds_lengths(self, lengths: IntArray) -> BoolArray:
        short_enough = True if self.max_length is None else lengths <= self.max_length
        return np.asarray((lengths >= self.min_length) & short_enough)

    def without_end(self) -> DFA:
        """The domain as it would be with no ``max_length``."""
        last, k = self.min_length, len(self.alphabet)
        if (last + 1) * k * (1 if self.within is None else self.within.n_states) > _MOST_CELLS and last:
            raise LimitError(f"min_length is too large at {last:,}: it takes a state to count each symbol")
        counts = np.arange(last + 1)
        table = np.repeat(np.minimum(counts + 1, last)[:, None], k, axis=1)
        long_enough = DFA._adopt(table, counts == last, self.alphabet)
        return long_enough if self.within is None else long_enough & self.within

    @property
    def is_everything(self) -> bool:
        return self.within is None and self.min_length == 0 and self.max_length is None

    def __str__(self) -> str:
        words = "words" if self.within is None else "words in the domain"
        if self.max_length is not None:
            return f"{words} of length {self.min_length:,} to {self.max_length:,}"
        return f"{words} of length {self.min_length:,} or more" if self.min_length else words


def over(alphabet: Alphabet, dfa: DFA, name: str) -> DFA:
    """The DFA with the network's columns. A symbol that it lacks is in none of its words."""
    try:
        return dfa.with_alphabet(alphabet)
    except UnknownSymbolError:
        raise InputError(
            f"{name} reads {dfa.alphabet}, but the network reads {alphabet}; give both the same symbols"
        ) from None
