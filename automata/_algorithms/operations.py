"""Concatenation, star and reversal, as NFAs. The operands are minimal, start in 0 and share an alphabet."""

import numpy as np

from automata._algorithms.search import live_states
from automata._algorithms.tables import EMPTY_MOVE, HasTables, NFATables
from automata._shared.arrays import BoolArray, IntArray


def concatenate(left: HasTables, right: HasTables) -> NFATables:
    n = len(left.accepting)
    edges = [_live_edges(left), _live_edges(right) + np.array([n, 0, n]), _empty_moves(left.accepting, n)]
    accepting = np.concatenate([np.zeros(n, np.bool_), right.accepting])
    return NFATables(np.concatenate(edges), np.array([0]), accepting, left.alphabet)


def star(dfa: HasTables) -> NFATables:
    # The empty word gets a start of its own, as words that return to the old one must not accept.
    starts, accepting = np.array([0, len(dfa.accepting)]), np.append(dfa.accepting, True)
    edges = np.concatenate([_live_edges(dfa), _empty_moves(dfa.accepting, 0)])
    return NFATables(edges, starts, accepting, dfa.alphabet)


def reverse(dfa: HasTables) -> NFATables:
    starts, accepting = np.flatnonzero(dfa.accepting), np.arange(len(dfa.accepting)) == 0
    return NFATables(_live_edges(dfa)[:, ::-1], starts, accepting, dfa.alphabet)


def _live_edges(dfa: HasTables) -> IntArray:
    sources, columns = np.nonzero(live_states(dfa.transitions, dfa.accepting)[dfa.transitions])
    return np.column_stack([sources, columns, dfa.transitions[sources, columns]])


def _empty_moves(sources: BoolArray, target: int) -> IntArray:
    return np.column_stack(np.broadcast_arrays(np.flatnonzero(sources), EMPTY_MOVE, target))
