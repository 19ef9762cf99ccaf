"""Comparing two chains state by state and step by step, and the conditions under which that makes sense."""

from collections.abc import Iterator

import numpy as np

from automata._shared.arrays import FloatArray
from automata._shared.checks import whole_number
from automata.markov import Distribution, EdgeMarkovChain
from automata.markov._internal import (
    check_entries,
    joint_rows,
    parts_of,
    parts_of_both,
    same_edges,
    steps_to,
    unrolled,
)
from bounds._bound import NotApplicable


def matched_parts(p: Distribution, q: Distribution) -> list[tuple[float, EdgeMarkovChain, EdgeMarkovChain]]:
    """The chains of two mixtures of the same weights, side by side and over one alphabet."""
    ours, theirs = parts_of_both(p, q)
    if [weight for weight, _ in ours] != [weight for weight, _ in theirs]:
        raise NotApplicable("P and Q are not mixtures of the same weights")
    return [(weight, first, second) for (weight, first), (_, second) in zip(ours, theirs, strict=True)]


def on_one_dfa(p: Distribution, q: Distribution) -> tuple[EdgeMarkovChain, EdgeMarkovChain]:
    """Two single chains that walk the same edges, and both stop at random or have the same length."""
    if len(parts_of(p)) > 1 or len(parts_of(q)) > 1:
        raise NotApplicable("it is about single chains, not mixtures")
    [(_, first, second)] = matched_parts(p, q)
    if not same_edges(first.dfa, second.dfa):
        raise NotApplicable("P and Q do not share one DFA")
    if first.length != second.length:
        raise NotApplicable("P and Q differ in how their words end")
    return first, second


def one_length(p: EdgeMarkovChain, q: EdgeMarkovChain) -> int:
    if p.length is None or p.length != q.length:
        raise NotApplicable("the words do not have one fixed length")
    return p.length


def rows_of(chain: EdgeMarkovChain) -> FloatArray:
    """Each state's probabilities, with that of stopping last."""
    return np.column_stack([chain.emit, chain.stop])


def row_distance(p: Distribution, q: Distribution) -> float:
    """The paper's epsilon: the largest L1 distance between the two rows of a state, stopping included.

    The chains must share a DFA. For mixtures it is the largest over their chains, taken in order.
    """
    pairs = [on_one_dfa(first, second) for _, first, second in matched_parts(p, q)]
    return max(float(np.abs(rows_of(a) - rows_of(b)).sum(axis=1).max()) for a, b in pairs)


def stepwise_distances(
    p: EdgeMarkovChain, q: EdgeMarkovChain, steps: int | None = None
) -> tuple[FloatArray, FloatArray]:
    """The exact L1 distances that Lemma 4.5 bounds, for two chains on one DFA, in O(steps × edges).

    The first array compares ``P_t(s)`` with ``Q_t(s)`` for t from 1 to ``steps + 1``, and the second
    ``P_t(s, σ)`` with ``Q_t(s, σ)`` for t from 1 to ``steps``, which defaults to the fixed length.
    For chains that stop, a word that has stopped counts in neither.
    """
    p, q = on_one_dfa(p, q)
    steps = one_length(p, q) if steps is None else whole_number("steps", steps)
    if p.length is not None and steps > p.length:
        raise NotApplicable(f"the words have only {p.length} symbols")
    check_entries(2 * steps)
    blocks = zip(p._walk.marginals(steps), q._walk.marginals(steps), strict=True)
    states, edges = np.hstack(list(step_gaps(p, q, blocks)))
    return states, edges[:-1]


def step_gaps(
    p: EdgeMarkovChain, q: EdgeMarkovChain, blocks: Iterator[tuple[FloatArray, FloatArray]]
) -> Iterator[FloatArray]:
    """For each block of rows of state probabilities, their L1 distances over states and over edges."""
    for ours, theirs in blocks:
        edges = np.abs(ours[:, :, None] * p.emit - theirs[:, :, None] * q.emit).sum(axis=(1, 2))
        yield np.array([np.abs(ours - theirs).sum(axis=1), edges])


def covers(p: Distribution, q: Distribution) -> bool:
    """Whether every word that is possible under Q is possible under P."""
    ours, theirs = parts_of_both(p, q)
    chains = [chain for _, chain in ours + theirs]
    if len({chain.length for chain in chains}) > 1:
        chains = [unrolled(chain) for chain in chains]
    length = chains[0].length
    table, rows, _ = joint_rows(chains)
    # A chain of fixed length can always go on to its end, unless it has left its possible edges.
    ends = np.array([row[:, -1] > 0 if length is None else row.any(axis=1) for row in rows])
    lacking = np.asarray(ends[len(ours) :].any(axis=0) & ~ends[: len(ours)].any(axis=0))
    depth = int(steps_to(table, np.ones(table.shape, np.bool_), lacking)[0])
    return depth < 0 or (length is not None and depth > length)
