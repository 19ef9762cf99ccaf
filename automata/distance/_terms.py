"""Splitting a comparison of two mixtures into parts that share no word."""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, TypeAlias

import numpy as np

from automata._algorithms.search import reached, renumbered
from automata._shared.arrays import FloatArray, IntArray
from automata.markov._chain import EdgeMarkovChain
from automata.markov._joint import joint_rows
from automata.markov._mixture import Distribution, parts_of_both


class Term(NamedTuple):
    """A chain of P with its weight, or one of Q with minus its weight."""

    weight: float
    chain: EdgeMarkovChain


class Progress(NamedTuple):
    """Bounds on an L1 distance, and the work since the last report, in units of about a nanosecond.

    Work is counted rather than timed, so that a run which meets its tolerance can be repeated exactly.
    """

    lower: float
    upper: float
    work: float


def worked(work: float) -> Progress:
    """A report with no new bounds, which lets the caller look at the clock."""
    return Progress(0.0, 2.0, work)


# A method reports often, and if it can do no better it returns the reason.
Method: TypeAlias = Generator[Progress, None, str]


@dataclass
class Ties:
    """The ``mass`` of some words with P = Q, or nearly. ``error`` bounds its own, and their sum of |P - Q|.

    One method finds them, and another needs them.
    """

    mass: float = 0.0
    error: float = 0.0


@dataclass(frozen=True)
class Overlap:
    """The product of two chains, from state 0, on the outcomes that both give a probability.

    The last column of ``p`` and ``q`` is the weight of ending in each state, which for a fixed
    ``length`` applies after exactly that many symbols.
    """

    table: IntArray
    p: FloatArray
    q: FloatArray
    length: int | None


def overlap_of(first: Term, second: Term) -> Overlap | None:
    """What two weighted chains have in common, or None if they plainly share no word."""
    lengths = {first.chain.length, second.chain.length} - {None}
    if len(lengths) > 1:
        return None
    table, (p, q), _ = joint_rows([first.chain, second.chain])
    for rows, term in ((p, first), (q, second)):
        rows[:, -1] = abs(term.weight) * (rows[:, -1] if term.chain.length is None else 1.0)
    common = (p > 0) & (q > 0)
    kept = reached(table, common[:, :-1], 0)
    if not common[kept, -1].any():
        return None
    length = lengths.pop() if lengths else None
    return Overlap(renumbered(table, kept), (p * common)[kept], (q * common)[kept], length)


def terms_of(p: Distribution, q: Distribution) -> list[Term]:
    """The chains of both, over one alphabet."""
    ours, theirs = parts_of_both(p, q)
    return [Term(*part) for part in ours] + [Term(-weight, chain) for weight, chain in theirs]


def netted(terms: list[Term]) -> list[Term]:
    """The same sum with each chain once. A chain of equal weight in P and Q drops out."""
    weights: dict[EdgeMarkovChain, float] = {}
    for weight, chain in terms:
        weights[chain] = weights.get(chain, 0.0) + weight
    return [Term(weight, chain) for chain, weight in weights.items() if weight]


def separated(terms: list[Term]) -> list[list[Term]]:
    """Groups of terms such that no word is possible in two groups. Each keeps the terms' order."""
    group = np.arange(len(terms))
    for i, j in combinations(range(len(terms)), 2):
        if group[i] != group[j] and overlap_of(terms[i], terms[j]) is not None:
            group[group == group[j]] = group[i]
    return [[terms[i] for i in np.flatnonzero(group == label)] for label in np.unique(group)]
