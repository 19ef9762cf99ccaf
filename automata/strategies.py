"""Hypothesis strategies, for property tests of code that takes automata. They shrink to small cases.

>>> from hypothesis import given
>>> @given(dfas(max_states=5))
... def test_minimizing_keeps_the_language(dfa):
...     assert dfa.counterexample(dfa.minimize()) is None
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from automata._checks import whole_number
from automata._extras import require
from automata.alphabet import Alphabet, Symbol, Word
from automata.dfa import DFA

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = require("hypothesis.strategies")

__all__ = ["alphabets", "dfas", "words"]


def alphabets(min_size: int = 1, max_size: int = 3) -> st.SearchStrategy[Alphabet]:
    """Alphabets of letters, of integers, or of longer names."""
    min_size = whole_number("min_size", min_size)
    sizes = st.integers(min_size, whole_number("max_size", max_size, min_size))

    def spell(size: int, kind: int) -> Alphabet:
        return Alphabet((chr(ord("a") + column), column, f"s{column}")[kind] for column in range(size))

    return st.builds(spell, sizes, st.integers(0, 2))


def words(alphabet: Iterable[Symbol], max_length: int = 12) -> st.SearchStrategy[Word]:
    """Single words, as tuples of symbols."""
    symbols = Alphabet(alphabet)
    if not symbols:
        return st.just(())
    return st.lists(st.sampled_from(symbols), max_size=whole_number("max_length", max_length)).map(tuple)


def dfas(
    min_states: int = 1, max_states: int = 8, alphabet: Iterable[Symbol] | None = None
) -> st.SearchStrategy[DFA]:
    """Complete DFAs with any start. They may have unreachable, dead and equivalent states."""
    min_states = whole_number("min_states", min_states, 1)
    sizes = st.integers(min_states, whole_number("max_states", max_states, min_states))

    def of_size(n: int, symbols: Alphabet) -> st.SearchStrategy[DFA]:
        state, cells = st.integers(0, n - 1), n * len(symbols)
        tables = st.lists(state, min_size=cells, max_size=cells).map(
            lambda targets: np.array(targets, np.int32).reshape(n, len(symbols))
        )
        arbitrary = st.builds(
            DFA, tables, st.lists(st.booleans(), min_size=n, max_size=n), st.just(symbols), state
        )
        if not symbols:
            return arbitrary
        # Hypothesis favours small and repeated numbers, so most arbitrary tables minimize to a few states.
        return arbitrary | st.integers(0, 2**32).map(lambda seed: DFA.random(n, symbols, seed=seed))

    symbols = alphabets() if alphabet is None else st.just(Alphabet(alphabet))
    return st.tuples(sizes, symbols).flatmap(lambda drawn: of_size(*drawn))
