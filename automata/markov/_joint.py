"""Chains and DFAs that read the same word side by side."""

from collections.abc import Sequence

import numpy as np

from automata._algorithms.product import MAX_PRODUCT_STATES, reachable_product
from automata._shared.arrays import FloatArray, IntArray
from automata.dfa import DFA
from automata.markov._chain import EdgeMarkovChain
from automata.markov._steps import StepWalk, check_unrolling, unrolled_dfa
from automata.markov._walk import Walk


def same_edges(first: DFA, second: DFA) -> bool:
    """Whether two DFAs over one alphabet differ in their accepting states at most."""
    return first.start == second.start and np.array_equal(first.transitions, second.transitions)


def side_by_side(dfas: Sequence[DFA]) -> tuple[IntArray, list[IntArray]]:
    """The reachable product of two or more DFAs, which starts in 0, and each one's state in its states."""
    joint = dfas[0]
    states: list[IntArray] = [np.arange(joint.n_states)]
    for dfa in dfas[1:]:
        pairs = reachable_product(joint, dfa, 4 * MAX_PRODUCT_STATES // max(len(dfa.alphabet), 4))
        states = [*(earlier[pairs.left] for earlier in states), pairs.right]
        joint = DFA._adopt(pairs.transitions, np.zeros(len(pairs.left), np.bool_), joint.alphabet)
    return joint.transitions, states


def joint_rows(
    chains: Sequence[EdgeMarkovChain], *dfas: DFA
) -> tuple[IntArray, list[FloatArray], list[IntArray]]:
    """The product of some chains and DFAs, and in its states each chain's row and each DFA's state.

    After an edge that a chain never takes, its row is all zeros.
    """
    table, states = side_by_side([*map(_possible_edges, chains), *dfas])
    rows = [np.pad(chain._rows, ((0, 1), (0, 0)))[at] for chain, at in zip(chains, states, strict=False)]
    return table, rows, states[len(chains) :]


def _possible_edges(chain: EdgeMarkovChain) -> DFA:
    """The chain's DFA, with the edges that it never takes led to one more state, to keep products small."""
    n, k = chain.emit.shape
    table = np.vstack([np.where(chain.emit > 0, chain.dfa.transitions, n), np.full((1, k), n)])
    return DFA._adopt(table, np.zeros(n + 1, np.bool_), chain.alphabet, chain.dfa.start)


def walk_beside(chain: EdgeMarkovChain, *dfas: DFA) -> tuple[Walk, list[IntArray]]:
    """The chain on its product with some DFAs, and each one's state in the states of that walk."""
    table, [rows], states = joint_rows([chain], *dfas)
    return Walk(table, rows[:, :-1], rows[:, -1], 0, chain.length), states


def step_walk_beside(chain: EdgeMarkovChain, *dfas: DFA) -> tuple[StepWalk, list[IntArray]] | None:
    """Like ``walk_beside``, for an unrolled chain of bounded length, and None for any other."""
    if not chain._ends_by_step:
        return None
    dfa, rows = chain._by_step
    table, (own, *states) = side_by_side([dfa, *dfas])
    return StepWalk(table, own, rows), states


def unrolled(chain: EdgeMarkovChain) -> EdgeMarkovChain:
    """A stopping chain with the same distribution. A fixed length takes the ``unrolled_dfa``."""
    if chain.length is None:
        return chain
    (n, k), copies = chain.emit.shape, chain.length + 1
    check_unrolling(chain.dfa, copies)
    rows = np.tile(chain._rows, (copies, 1))
    rows[-n:] = np.arange(k + 1) == k
    return EdgeMarkovChain(unrolled_dfa(chain.dfa, copies), rows[:, :-1], rows[:, -1])


def paired_rows(
    p: EdgeMarkovChain, q: EdgeMarkovChain
) -> tuple[IntArray, FloatArray, FloatArray, int | None]:
    """The product of two chains over one alphabet, both rows in each of its states, and its fixed length.

    Chains that differ in how they end are unrolled first. Where ``p`` cannot be, its row is all zeros.
    """
    if p.length != q.length:
        p, q = unrolled(p), unrolled(q)
    table, (ours, theirs), _ = joint_rows([p, q])
    return table, ours, theirs, p.length
