"""Divergences that add up along a word, so that one linear solve gives them exactly."""

import math

import numpy as np

from automata._algorithms.search import reached, steps_to
from automata._shared.arrays import FloatArray
from automata.distance._terms import Term, netted, separated, terms_of
from automata.errors import InputError
from automata.markov._chain import EdgeMarkovChain
from automata.markov._joint import paired_rows
from automata.markov._mixture import Distribution
from automata.markov._walk import Walk


def kl_divergence(p: Distribution, q: Distribution) -> float:
    """The sum over all words of ``P log(P/Q)``, in nats: infinite if P has a word that Q lacks.

    It is each state's divergence times P's expected visits, on the product of the two DFAs. In a
    mixture, a chain may share words with one chain of the other mixture only.

    >>> from automata.dfa import DFA
    >>> loop = DFA([[0]], [True], "a")
    >>> p, q = EdgeMarkovChain(loop, [[0.5]], [0.5]), EdgeMarkovChain(loop, [[0.75]], [0.25])
    >>> round(kl_divergence(p, q), 9) == round(math.log(4 / 3), 9)
    True
    """
    pairs, only_p, _ = _matched(p, q, "KL divergence")
    if only_p:
        return math.inf
    return max(sum(a * (math.log(a / b) + _kl(first, second)) for a, first, b, second in pairs), 0.0)


def hellinger_distance(p: Distribution, q: Distribution) -> float:
    """The square root of half the sum over all words of ``(sqrt(P) - sqrt(Q))^2``, from 0 to 1.

    With ``h`` this distance, ``h^2 <= total_variation <= h sqrt(2 - h^2)``. It takes one solve on the
    product of the two DFAs. Mixtures are limited as for ``kl_divergence``.
    """
    pairs, only_p, only_q = _matched(p, q, "Hellinger distance")
    squared = (only_p + only_q) / 2 + sum(
        (math.sqrt(a) - math.sqrt(b)) ** 2 / 2 + math.sqrt(a * b) * _squared_hellinger(first, second)
        for a, first, b, second in pairs
    )
    return math.sqrt(min(squared, 1.0))


def _matched(
    p: Distribution, q: Distribution, what: str
) -> tuple[list[tuple[float, EdgeMarkovChain, float, EdgeMarkovChain]], float, float]:
    """The weighted chains of P and Q that share words, in pairs, and each side's remaining weight."""
    terms = terms_of(p, q)
    if not netted(terms):
        return [], 0.0, 0.0
    pairs, alone = [], [0.0, 0.0]
    for group in separated(terms):
        ours = netted([term for term in group if term.weight > 0])
        theirs = netted([Term(-weight, chain) for weight, chain in group if weight < 0])
        if not ours or not theirs:
            alone[not ours] += sum(term.weight for term in ours + theirs)
        elif len(ours) == len(theirs) == 1:
            pairs.append((*ours[0], *theirs[0]))
        else:
            raise InputError(
                f"the {what} of mixtures whose chains share words is not a linear solve; "
                "use l1_distance, or compare the chains one by one"
            )
    return pairs, alone[0], alone[1]


def _kl(first: EdgeMarkovChain, second: EdgeMarkovChain) -> float:
    table, p, q, length = paired_rows(first, second)
    # The graph decides whether a word is lacking, since its probability may underflow.
    lacking = steps_to(table, p[:, :-1] > 0, ((p > 0) & (q == 0)).any(axis=1))[0]
    if lacking >= 0 and (length is None or lacking < length):
        return math.inf
    draws = Walk(table, p[:, :-1], p[:, -1], 0, length).flow()[0]
    return float(draws @ _row_divergences(p, q))


def _row_divergences(p: FloatArray, q: FloatArray) -> FloatArray:
    """Each term is ``p log(p/q) - p + q``, which is never negative, so nothing cancels in the sum."""
    both = (p > 0) & (q > 0)
    a, b = np.where(both, p, 1.0), np.where(both, q, 1.0)
    near = np.abs(b - a) < a / 2
    u = np.where(near, b - a, 0.0) / a
    series = u * u * (1 / 2 - u * (1 / 3 - u / 4))
    close = a * np.where(np.abs(u) < 1e-4, series, u - np.log1p(u))
    terms = np.where(near, close, a * (np.log(a) - np.log(b)) - a + b)
    return np.asarray(np.where(both, terms, q).sum(axis=1))


def _squared_hellinger(first: EdgeMarkovChain, second: EdgeMarkovChain) -> float:
    """A walk with the geometric means of the two rows loses, in each state, the rows' squared distance."""
    table, p, q, length = paired_rows(first, second)
    means, roots = np.sqrt(p) * np.sqrt(q), np.sqrt(p) + np.sqrt(q)
    loss = (((p - q) / np.where(roots > 0, roots, 1.0)) ** 2).sum(axis=1) / 2
    if not loss[reached(table, means[:, :-1] > 0, 0)].any():
        return 0.0
    return float(Walk(table, means[:, :-1], means[:, -1] + loss, 0, length).flow()[0] @ loss)
