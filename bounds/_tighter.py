"""Bounds that are tighter than the paper's, and need fewer conditions."""

import math

import numpy as np

from automata._shared.checks import real_number
from automata.dfa import DFA
from automata.distance import Distance, hellinger_distance
from automata.markov import Distribution, EdgeMarkovChain
from automata.markov._internal import Walk, paired_rows
from bounds._bound import Bound, bound, if_applicable
from bounds._compositional import stepwise_losses
from bounds._rows import matched_parts
from bounds._theorems import l1_upper


def chain_rule_bound(p: Distribution, q: Distribution) -> Bound:
    """The L1 distance is at most the sum over states of expected visits times the rows' L1 distance.

    The visits are P's or Q's, whichever gives less, on the product of their DFAs. For a fixed length T
    this is at most ``T epsilon``. Mixtures must have the same weights, and get the weighted mean.
    """

    def value() -> float:
        return sum(weight * _chain_rule(first, second) for weight, first, second in matched_parts(p, q))

    return if_applicable("chain rule", "distance", "sum over states of visits x row distance", value)


def _chain_rule(first: EdgeMarkovChain, second: EdgeMarkovChain) -> float:
    table, p, q, length = paired_rows(first, second)
    # Once one chain has taken an edge that the other lacks, the two have parted and that is counted.
    gaps = np.abs(p - q).sum(axis=1) * (p.any(axis=1) & q.any(axis=1))
    return min(float(Walk(table, r[:, :-1], r[:, -1], 0, length).flow()[0] @ gaps) for r in (p, q))


def hellinger_bound(p: Distribution, q: Distribution) -> Bound:
    """The L1 distance is at most ``2 h sqrt(2 - h^2)``, for the Hellinger distance ``h``.

    For close chains it grows with the square root of the length, where the chain rule grows linearly.
    Mixtures must have the same weights, and get the weighted mean.
    """

    def value() -> float:
        roots = [(weight, hellinger_distance(first, second)) for weight, first, second in matched_parts(p, q)]
        return sum(weight * 2 * h * math.sqrt(2 - h * h) for weight, h in roots)

    return if_applicable("Hellinger", "distance", "2 h sqrt(2 - h^2)", value)


def total_variation_bound(risk: float, distance: Distance | float) -> Bound:
    """The risk under Q is at most ``risk``, that under P, plus half the L1 distance. For any classifier.

    ``distance`` may also be the value of a bound on the L1 distance.
    """
    value = real_number("risk", risk, 0, 1) + l1_upper(distance) / 2
    return bound("total variation", "risk", "risk under P + L1 / 2", value)


def union_bound(classifier: DFA, truth: DFA, q: Distribution) -> Bound:
    """A compositional classifier's risk under Q is at most its stepwise loss under Q.

    Theorems 4.6 and 4.7 bound this sum from above. It holds for any chain or mixture, of any lengths.
    """

    def value() -> float:
        return stepwise_losses(classifier, truth, q, 0).total

    return if_applicable("union", "risk", "stepwise loss under Q", value)
