"""Operations on languages. Each returns a minimal DFA over the symbols of both operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from automata._algorithms.counting import live_states
from automata._algorithms.determinize import EMPTY_MOVE, Graph, determinize
from automata._algorithms.product import product, require_dfa
from automata._shared.arrays import BoolArray, IntArray

if TYPE_CHECKING:
    from automata.dfa import DFA


def over_both(left: DFA, right: DFA) -> tuple[DFA, DFA]:
    """The two over one alphabet: the symbols of ``left``, and then those that only ``right`` has."""
    require_dfa(right)
    ours, theirs = left.alphabet, right.alphabet
    if ours == theirs:
        return left, right
    # 1 and "1" are one symbol, unless either alphabet tells them apart.
    known = {*ours, *(theirs[theirs._columns[symbol]] for symbol in ours if symbol in theirs._columns)}
    both = [*ours, *(symbol for symbol in theirs if symbol not in known)]
    return left.with_alphabet(both), right.with_alphabet(both)


def combine(
    left: DFA, right: DFA, rule: Callable[[BoolArray, BoolArray], BoolArray], max_states: int | None
) -> DFA:
    left, right = over_both(left, right)
    pairs = product(left, right, max_states)
    accepting = rule(left.accepting[pairs.left], right.accepting[pairs.right])
    return left._adopt(pairs.transitions, accepting, left.alphabet).minimize()


def concatenate(left: DFA, right: DFA, max_states: int | None) -> DFA:
    left, right = (dfa.minimize() for dfa in over_both(left, right))
    n = left.n_states
    edges = [_live_edges(left), _live_edges(right) + np.array([n, 0, n]), _empty_moves(left.accepting, n)]
    accepting = np.concatenate([np.zeros(n, np.bool_), right.accepting])
    return _minimal(left, Graph(np.concatenate(edges), np.array([0]), accepting, left.alphabet), max_states)


def star(dfa: DFA, max_states: int | None) -> DFA:
    dfa = dfa.minimize()
    # The empty word gets a start of its own, as words that return to the old one must not accept.
    starts, accepting = np.array([0, dfa.n_states]), np.append(dfa.accepting, True)
    edges = np.concatenate([_live_edges(dfa), _empty_moves(dfa.accepting, 0)])
    return _minimal(dfa, Graph(edges, starts, accepting, dfa.alphabet), max_states)


def reverse(dfa: DFA, max_states: int | None) -> DFA:
    dfa = dfa.minimize()
    starts, accepting = np.flatnonzero(dfa.accepting), np.arange(dfa.n_states) == 0
    return _minimal(dfa, Graph(_live_edges(dfa)[:, ::-1], starts, accepting, dfa.alphabet), max_states)


def _live_edges(dfa: DFA) -> IntArray:
    sources, columns = np.nonzero(live_states(dfa.transitions, dfa.accepting)[dfa.transitions])
    return np.column_stack([sources, columns, dfa.transitions[sources, columns]])


def _empty_moves(sources: BoolArray, target: int) -> IntArray:
    return np.column_stack(np.broadcast_arrays(np.flatnonzero(sources), EMPTY_MOVE, target))


def _minimal(like: DFA, graph: Graph, max_states: int | None) -> DFA:
    return like._adopt(*determinize(graph, max_states)).minimize()
