"""Hypothesis strategies, for property tests of code that takes automata. They shrink to small cases.

A failing case prints as code that can be pasted back.

>>> from hypothesis import given
>>> @given(dfas(max_states=5))
... def test_minimizing_keeps_the_language(dfa):
...     assert dfa.counterexample(dfa.minimize()) is None
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from automata._algorithms.search import steps_to
from automata._shared.checks import whole_number
from automata._shared.extras import require
from automata.alphabet import Alphabet, Symbol, Word
from automata.dfa import DFA
from automata.markov import EdgeMarkovChain, Mixture
from automata.moore import Moore

if TYPE_CHECKING:
    from hypothesis import strategies as st
else:
    st = require("hypothesis.strategies")

__all__ = ["alphabets", "chains", "dfas", "mixtures", "moore_machines", "words"]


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


def moore_machines(
    min_states: int = 1, max_states: int = 8, alphabet: Iterable[Symbol] | None = None, max_outputs: int = 5
) -> st.SearchStrategy[Moore]:
    """Moore machines on the tables of ``dfas``, with up to ``max_outputs`` integers or strings as outputs."""
    choices = alphabets(1, whole_number("max_outputs", max_outputs, 1))

    def over(graph: DFA, outputs: Alphabet) -> st.SearchStrategy[Moore]:
        drawn = st.lists(st.sampled_from(outputs), min_size=graph.n_states, max_size=graph.n_states)
        return drawn.map(lambda chosen: Moore(graph.transitions, chosen, graph.alphabet, graph.start))

    return st.tuples(dfas(min_states, max_states, alphabet), choices).flatmap(lambda drawn: over(*drawn))


def chains(
    dfa: DFA | st.SearchStrategy[DFA] | None = None, *, length: int | None = None, max_weight: int = 6
) -> st.SearchStrategy[EdgeMarkovChain]:
    """Edge Markov chains that stop, or whose words have the given ``length``.

    ``dfa`` is one DFA or a strategy for them, by default of up to 4 states. Each row is a list of whole
    weights up to ``max_weight`` over their sum, so zeros and equal ratios are common.
    """
    weight = st.integers(0, whole_number("max_weight", max_weight, 1))

    def build(graph: DFA, weights: list[int]) -> EdgeMarkovChain:
        rows = np.array(weights, np.float64).reshape(graph.n_states, -1)
        if length is None:
            rows[steps_to(graph.transitions, rows[:, :-1] > 0, rows[:, -1] > 0) < 0, -1] = 1
        else:
            rows[:, -1] = 0
            rows[~rows.any(axis=1), :-1] = 1
        rows /= rows.sum(axis=1, keepdims=True)
        return EdgeMarkovChain(graph, rows[:, :-1], rows[:, -1], length=length)

    def over(graph: DFA) -> st.SearchStrategy[EdgeMarkovChain]:
        cells = graph.n_states * (len(graph.alphabet) + 1)
        return st.builds(build, st.just(graph), st.lists(weight, min_size=cells, max_size=cells))

    return over(dfa) if isinstance(dfa, DFA) else (dfas(max_states=4) if dfa is None else dfa).flatmap(over)


def mixtures(
    parts: st.SearchStrategy[EdgeMarkovChain] | None = None, max_size: int = 3
) -> st.SearchStrategy[Mixture]:
    """Mixtures of chains from ``parts``, by default of small chains over ``"ab"``."""
    weighted = st.tuples(chains(dfas(1, 3, "ab")) if parts is None else parts, st.integers(1, 4))

    def build(drawn: list[tuple[EdgeMarkovChain, int]]) -> Mixture:
        weights = np.array([weight for _, weight in drawn])
        return Mixture([chain for chain, _ in drawn], weights / weights.sum())

    return st.lists(weighted, min_size=1, max_size=whole_number("max_size", max_size, 1)).map(build)
