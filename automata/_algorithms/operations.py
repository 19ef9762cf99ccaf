"""Operations whose results are NFAs. The operands are minimal, start in 0 and share an alphabet."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms.search import live_states
from automata._algorithms.tables import EMPTY_MOVE, HasTables, NFATables
from automata._shared.arrays import BoolArray, IntArray
from automata.errors import LimitError
from automata.words import Words

MAX_IMAGE_EDGES = 2**26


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


def from_states(dfa: HasTables, starts: IntArray) -> NFATables:
    """The words that lead from any of these states to acceptance."""
    return NFATables(_live_edges(dfa), np.unique(starts), dfa.accepting, dfa.alphabet)


def image(dfa: HasTables, replacements: Words) -> NFATables:
    """Each edge becomes a path that spells its symbol's replacement. Paths to one target are shared."""
    edges: list[IntArray] = [np.empty((0, 3), np.int64)]
    n_states = len(dfa.accepting)
    live = live_states(dfa.transitions, dfa.accepting)[dfa.transitions]
    if int(live.sum(axis=0) @ replacements.lengths) > MAX_IMAGE_EDGES:
        raise LimitError(f"the image needs more than {MAX_IMAGE_EDGES:,} edges; use shorter replacements")
    for column, (first, last) in enumerate(pairwise(replacements.offsets.tolist())):
        sources = np.flatnonzero(live[:, column])
        targets, paths = np.unique(dfa.transitions[sources, column], return_inverse=True)
        labels = replacements.symbols[first:last] if last > first else np.array([EMPTY_MOVE])
        inner = n_states + np.arange(len(targets) * (len(labels) - 1)).reshape(len(targets), len(labels) - 1)
        stops = np.column_stack([inner, targets])  # Where each path is after each symbol.
        edges.append(_edges(sources, labels[0], stops[paths, 0]))
        edges.append(_edges(stops[:, :-1], labels[1:], stops[:, 1:]))
        n_states += inner.size
    accepting = np.pad(dfa.accepting, (0, n_states - len(dfa.accepting)))
    return NFATables(np.concatenate(edges), np.array([0]), accepting, replacements.alphabet)


def _edges(sources: ArrayLike, columns: ArrayLike, targets: ArrayLike) -> IntArray:
    return np.stack(np.broadcast_arrays(sources, columns, targets), axis=-1).reshape(-1, 3)


def _live_edges(dfa: HasTables) -> IntArray:
    sources, columns = np.nonzero(live_states(dfa.transitions, dfa.accepting)[dfa.transitions])
    return np.column_stack([sources, columns, dfa.transitions[sources, columns]])


def _empty_moves(sources: BoolArray, target: int) -> IntArray:
    return _edges(np.flatnonzero(sources), EMPTY_MOVE, target)
