"""The lemmas and theorems of section 4 as the paper states them, each with its conditions."""

import math

import numpy as np

from automata._shared.checks import real_number, whole_number
from automata.dfa import DFA
from automata.distance import Distance, l1_distance
from automata.markov import Distribution, EdgeMarkovChain
from automata.markov._internal import same_edges
from bounds._bound import Bound, NotApplicable, Quantity, bound, if_applicable, not_applicable
from bounds._compositional import stepwise_losses
from bounds._risk import aligned
from bounds._rows import covers, matched_parts, on_one_dfa, one_length, row_distance, stepwise_distances


def l1_upper(distance: Distance | float) -> float:
    if isinstance(distance, Distance):
        return distance.upper * (1 if distance.measure == "l1" else 2)
    return real_number("distance", distance)


def lemma_4_1(risk: float, distance: Distance | float) -> Bound:
    """The risk under Q is at most ``risk``, that under P, plus the L1 distance. For any classifier.

    >>> print(lemma_4_1(0.1, 1.2))
    Lemma 4.1: risk <= 1.3 (vacuous)
    """
    return bound(
        "Lemma 4.1", "risk", "risk under P + L1", real_number("risk", risk, 0, 1) + l1_upper(distance)
    )


def lemma_4_2(p: Distribution, q: Distribution) -> Bound:
    """The L1 distance is at most ``2 T |S|^(T+1) epsilon``, for one shared DFA and one fixed length T.

    For mixtures of the same weights it is the weighted mean over their chains, as in section 4.2.
    """
    return _exponential("Lemma 4.2", "distance", "2 T |S|^(T+1) epsilon", 0.0, p, q)


def theorem_4_3(risk: float, p: Distribution, q: Distribution) -> Bound:
    """The risk under Q is at most ``risk``, that under P, plus the bound of ``lemma_4_2``."""
    risk = real_number("risk", risk, 0, 1)
    return _exponential("Theorem 4.3", "risk", "risk under P + 2 T |S|^(T+1) epsilon", risk, p, q)


def _exponential(
    name: str, quantity: Quantity, formula: str, offset: float, p: Distribution, q: Distribution
) -> Bound:
    value, logs = offset, [math.log(offset) if offset else -math.inf]
    try:
        for weight, first, second in matched_parts(p, q):
            length, states = one_length(first, second), first.dfa.n_states
            if factor := 2 * weight * length * row_distance(first, second):
                growth = (length + 1) * math.log(states)
                logs.append(math.log(factor) + growth)
                if growth < 700:
                    value += factor * float(states) ** (length + 1)
                else:
                    value += math.exp(logs[-1]) if logs[-1] < 709 else math.inf
    except NotApplicable as reason:
        return not_applicable(name, quantity, reason)
    return bound(name, quantity, formula, value, float(np.logaddexp.reduce(logs)) / math.log(10))


def theorem_4_4(p: Distribution, q: Distribution, distance: Distance | None = None) -> Bound:
    """The L1 distance equals ``E_P |1 - Q/P|``, provided that every word of Q is possible under P.

    The value is the upper end of that expectation's interval; pass ``distance`` if it is already known.
    ``importance_estimate`` samples it instead.
    """

    def expectation() -> float:
        if not covers(p, q):
            raise NotApplicable("Q has words that are impossible under P")
        return l1_upper(l1_distance(p, q) if distance is None else distance)

    return if_applicable("Theorem 4.4", "distance", "E_P |1 - Q/P|, an identity", expectation)


def lemma_4_5(p: EdgeMarkovChain, q: EdgeMarkovChain, t: int) -> tuple[Bound, Bound]:
    """At step ``t``, from 1, the states differ by at most ``(t - 1) epsilon`` and the edges by ``t epsilon``.

    It needs one shared DFA and one fixed length. ``stepwise_distances`` gives the exact values.
    """
    t = whole_number("t", t, 1)

    def after(symbols: int) -> float:
        if symbols > (length := one_length(*on_one_dfa(p, q))):
            raise NotApplicable(f"the words have only {length} symbols")
        return symbols * row_distance(p, q)

    return (
        if_applicable(f"Lemma 4.5, states at step {t}", "distance", "(t - 1) epsilon", lambda: after(t - 1)),
        if_applicable(f"Lemma 4.5, edges at step {t}", "distance", "t epsilon", lambda: after(t)),
    )


def theorem_4_6(classifier: DFA, truth: DFA, p: Distribution, q: Distribution) -> Bound:
    """A compositional classifier's risk under Q is at most its stepwise loss under P plus ``2 T^2 epsilon``.

    Both chains must be on the DFA ``truth`` and have the one fixed length T. The classifier must have
    the truth's states and start, as the ``dfa`` of ``learn_compositional`` does.
    """

    def value() -> float:
        loss, length, _, _ = _compositional(classifier, truth, p, q)
        return loss + 2 * length**2 * row_distance(p, q)

    return if_applicable("Theorem 4.6", "risk", "stepwise loss under P + 2 T^2 epsilon", value)


def theorem_4_7(classifier: DFA, truth: DFA, p: Distribution, q: Distribution) -> Bound:
    """Like ``theorem_4_6``, with the exact sum of each step's L1 distance in place of ``2 T^2 epsilon``."""

    def value() -> float:
        loss, _, first, second = _compositional(classifier, truth, p, q)
        states, edges = stepwise_distances(first, second)
        return loss + float(edges.sum() + states[-1])

    return if_applicable("Theorem 4.7", "risk", "stepwise loss under P + each step's L1", value)


def _compositional(
    classifier: DFA, truth: DFA, p: Distribution, q: Distribution
) -> tuple[float, int, EdgeMarkovChain, EdgeMarkovChain]:
    """The stepwise loss under P, the length and both chains, once the conditions are seen to hold."""
    chain = aligned(classifier, truth, p)[1][0][1]
    aligned(classifier, truth, q)
    for _, first, second in matched_parts(p, q):
        length = one_length(first, second)
    first, second = on_one_dfa(p, q)
    if not same_edges(chain.dfa, truth):
        raise NotApplicable("the chains are not on the DFA of the truth")
    return stepwise_losses(classifier, truth, p, 0).total, length, first, second
