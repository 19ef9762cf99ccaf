import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bounds
from automata.dfa import DFA
from automata.distance import l1_distance, total_variation
from automata.errors import InputError
from automata.languages import mod, parity, tomita
from automata.markov import EdgeMarkovChain, Mixture, default_mixture
from automata.strategies import chains, dfas, mixtures
from tests.automata.markov.reference import (
    bounded_chains,
    fewer,
    l1_range,
    pairs_on_one_dfa,
    paper_chain,
    paper_negatives,
    word_masses,
)


def assert_ordered(*values):
    assert (np.diff([getattr(value, "value", value) for value in values]) >= -1e-11).all(), values


def coins(bias, length):
    return EdgeMarkovChain(parity(), [[bias, 1 - bias]] * 2, length=length)


@given(pairs_on_one_dfa(st.integers(0, 5)), st.integers(0, 3), st.integers(0, 100))
def test_exact_then_tighter_then_the_papers(pair, n_words, seed):
    p, q = pair
    truth, exact = p.dfa, float(l1_range(p, q, 5)[0])
    epsilon = bounds.row_distance(p, q)
    assert_ordered(exact, bounds.chain_rule_bound(p, q), p.length * epsilon, bounds.lemma_4_2(p, q))
    assert_ordered(exact, bounds.hellinger_bound(p, q), 2)

    words, states = p.sample_with_states(n_words + 1, seed)
    learned = bounds.learn_compositional(words, states, truth.query(words), n_states=truth.n_states).dfa
    before, after = (bounds.exact_risk(learned, truth, chain) for chain in pair)
    tighter = bounds.total_variation_bound(before, exact)
    assert_ordered(after, tighter, bounds.lemma_4_1(before, exact), bounds.theorem_4_3(before, p, q))
    stepwise = [theorem(learned, truth, p, q) for theorem in (bounds.theorem_4_7, bounds.theorem_4_6)]
    assert_ordered(after, bounds.union_bound(learned, truth, q), *stepwise)

    by_state, by_edge = bounds.stepwise_distances(p, q)
    for t in range(1, p.length + 1):
        for value, bound in zip((by_state, by_edge), bounds.lemma_4_5(p, q, t), strict=True):
            assert_ordered(value[t - 1], bound)


@fewer
@given(chains(dfas(1, 3, "ab")) | bounded_chains(), chains(dfas(1, 3, "ba")) | bounded_chains())
def test_the_tighter_bounds_hold_for_any_two_chains(p, q):
    lower = l1_distance(p, q, 1e-3).lower
    assert_ordered(lower, bounds.chain_rule_bound(p, q))
    assert_ordered(lower, bounds.hellinger_bound(p, q))


@fewer
@given(mixtures(bounded_chains(), 2), bounded_chains())
def test_theorem_4_4_applies_just_when_the_support_is_covered(p, q):
    ours, theirs = word_masses(p, 5), word_masses(q, 5)
    found = bounds.theorem_4_4(p, q)
    assert found.applicable == (theirs.keys() <= ours.keys())
    if found.applicable:
        expectation = sum(mass * abs(1 - theirs.get(word, 0) / mass) for word, mass in ours.items())
        assert found.value == pytest.approx(float(expectation), abs=1.1e-6)


def test_the_formulas_as_printed():
    p, q = coins(0.5, 3), coins(0.6, 3)
    assert bounds.lemma_4_2(p, q).value == pytest.approx(2 * 3 * 2**4 * 0.2)
    assert bounds.theorem_4_3(0.25, p, q).value == pytest.approx(0.25 + 19.2)
    assert bounds.theorem_4_6(parity(), parity(), p, q).value == pytest.approx(2 * 9 * 0.2)
    assert [bound.value for bound in bounds.lemma_4_5(p, q, 3)] == pytest.approx([0.4, 0.6])
    assert bounds.lemma_4_2(Mixture([p, p]), Mixture([p, q])).value == pytest.approx(9.6)
    one_step = coins(0.5, 1), coins(0.6, 1)
    assert bounds.theorem_4_7(parity(), parity(), *one_step).value == pytest.approx(0.4)
    assert bounds.lemma_4_1(0.1, total_variation(*one_step)).value == pytest.approx(0.3, abs=1e-5)
    assert bounds.chain_rule_bound(paper_chain(0.2), paper_chain(0.25)).value == pytest.approx(20 * 0.1)


def test_rounding_does_not_hide_a_vacuous_bound():
    assert bounds.chain_rule_bound(coins(0.5, 10), coins(0.6, 10)).vacuous
    assert not bounds.chain_rule_bound(coins(0.5, 9), coins(0.6, 9)).vacuous


@pytest.mark.parametrize("tol", [0.3, 1e-2, 1e-4])
def test_a_report_prints_only_digits_that_are_known(tol):
    report = bounds.shift_report(paper_chain(0.2), paper_chain(0.85), tol=tol, samples=0)
    figure = str(report).split("exact")[1].split()[0]
    assert abs(float(figure) - 1.8796958968) <= 10 ** -len(figure.partition(".")[2])


def test_a_huge_length_does_not_overflow():
    found = bounds.lemma_4_2(coins(0.5, 10**9), coins(0.6, 10**9))
    assert (found.value, found.vacuous) == (math.inf, True)
    assert found.log10 == pytest.approx((10**9 + 1) * math.log10(2) + math.log10(4e8), rel=1e-14)
    assert "10^301030004" in str(found)
    assert json.loads(found.to_json())["value"] == "inf"
    assert bounds.theorem_4_3(0.1, coins(0.5, 10**9), coins(0.5, 10**9)).value == 0.1


def test_conditions_are_named():
    p, other = coins(0.5, 3), EdgeMarkovChain(mod(3), np.full((3, 2), 0.5), length=3)
    for found, reason in [
        (bounds.lemma_4_2(paper_chain(0.2), paper_chain(0.3)), "fixed length"),
        (bounds.theorem_4_3(0, p, coins(0.5, 4)), "fixed length"),
        (bounds.lemma_4_2(p, other), "one DFA"),
        (bounds.lemma_4_5(p, p, 4)[1], "only 3 symbols"),
        (bounds.theorem_4_6(mod(3), parity(), p, p), "not compositional"),
        (bounds.theorem_4_7(parity(), parity(), other, other), "DFA of the truth"),
        (bounds.theorem_4_7(parity(), parity(), Mixture([p, p]), Mixture([p, p])), "mixtures"),
        (bounds.chain_rule_bound(p, Mixture([p, p])), "same weights"),
    ]:
        assert (found.applicable, found.value, found.vacuous) == (False, None, False)
        assert reason in str(found)


@fewer
@given(bounded_chains(), st.data())
def test_stepwise_losses_match_enumeration(p, data):
    truth, guess = data.draw(dfas(3, 3, "ab")), data.draw(dfas(3, 3, "ab"))
    learned = DFA(guess.transitions, guess.accepting, "ab", truth.start)
    slips, final = np.zeros(6), 0
    for word, mass in word_masses(p, 5).items():
        *path, last = truth.trace([word])
        for t, edge in enumerate(zip(path, truth.alphabet.encode(word), strict=True)):
            slips[t] += float(mass) * (learned.transitions[edge] != truth.transitions[edge])
        final += float(mass) * (learned.accepting[last] != truth.accepting[last])
    found = bounds.stepwise_losses(learned, truth, p, 6)
    assert [*found.transitions, found.final, found.total] == pytest.approx(
        [*slips, final, slips.sum() + final]
    )


def test_the_compositional_learner():
    truth = tomita(3)
    words, states = default_mixture(truth).sample_with_states(500)
    assert [path.tolist() for path in states] == [truth.trace([word]).tolist() for word in words]
    with pytest.raises(InputError, match="different DFAs"):
        Mixture([paper_chain(0.2), *default_mixture(truth).chains]).sample_with_states(1)
    states[0] = states[0][::-1]
    fit = bounds.learn_compositional(words, states, truth.query(words))
    assert fit.dfa == truth
    assert fit.seen_transitions.all()
    with pytest.raises(InputError, match="needs 2 state numbers"):
        bounds.learn_compositional(["0"], [[0]], [1], alphabet="01")
    with pytest.raises(InputError, match="alphabet"):
        bounds.learn_compositional(["0"], [[0, 1]], [1])


def test_the_estimators_find_the_exact_values():
    p, q = coins(0.5, 4), coins(0.6, 4)
    exact = float(l1_range(p, q, 4)[0])
    assert bounds.importance_estimate(p, q, 10**5).value == pytest.approx(exact, abs=0.005)
    assert bounds.bounded_estimate(p, q, 10**5).value == pytest.approx(exact, abs=0.005)
    stepwise = bounds.stepwise_estimate(p, q, 10**5)
    assert stepwise.value == pytest.approx(bounds.theorem_4_7(parity(), parity(), p, q).value, abs=0.02)
    pooled = bounds.stepwise_estimate(paper_chain(0.2), paper_chain(0.25), 10**5, pool=True)
    assert pooled.value == pytest.approx(19 * 0.1, abs=0.05)
    assert (pooled.heuristic, stepwise.heuristic) == (True, False)


def test_the_bounded_estimate_covers_the_truth_where_the_papers_fails():
    p, q = paper_chain(0.2), paper_chain(0.85)
    for seed in range(20):
        found = bounds.bounded_estimate(p, q, 2000, seed)
        assert found.lower < 1.8796958968 < found.upper < found.lower + 0.1
    assert np.median([bounds.importance_estimate(p, q, 2000, seed).value for seed in range(20)]) < 1.5
    for other in (paper_negatives(), EdgeMarkovChain(DFA([[0]], [1], "a"), [[1]], length=2)):
        assert bounds.bounded_estimate(p, other).value == 2
        assert "too low" in bounds.importance_estimate(p, other).note


def test_calibration_by_hand():
    predicted, labels = [0.0, 0.1, 0.3, 0.3, 0.9, 1.0], [0, 1, 0, 1, 1, 0]
    assert bounds.brier_score(predicted, labels) == pytest.approx((0.81 + 0.09 + 0.49 + 0.01 + 1) / 6)
    curve = bounds.reliability_curve(predicted, labels)
    assert curve.counts.tolist() == [2, 0, 2, 0, 0, 0, 0, 0, 1, 1]
    assert curve.confidence[:3] == pytest.approx([0.05, math.nan, 0.3], nan_ok=True)
    assert bounds.expected_calibration_error(predicted, labels) == pytest.approx((0.9 + 0.4 + 0.1 + 1) / 6)
    top = bounds.expected_calibration_error(predicted, labels, top_label=True)
    assert top == pytest.approx((0.4 + 0.8 + 1) / 6)
    for bad in (
        ([1.5], [1]),
        ([math.nan], [1]),
        ([0.5], [-1]),
        ([0.5], [1, 0]),
        ([], []),
        ([[0.5, 0.5]], [1]),
    ):
        with pytest.raises(InputError):
            bounds.brier_score(*bad)


def test_a_curve_follows_the_papers_family_or_a_mixture():
    curve = bounds.shift_curve(paper_chain(0.2), paper_chain(0.4), mod(3), parity(), steps=2)
    assert [report.epsilon for report in curve.reports] == pytest.approx([0, 0.2, 0.4])
    assert curve.reports[1].risk_q == pytest.approx(bounds.exact_risk(mod(3), parity(), paper_chain(0.3)))
    exact = curve.plot().axes[0].lines[0]
    assert exact.get_ydata() == pytest.approx([0, 0.7011537, 1.1723534], abs=1e-4)
    blend = bounds.shift_curve(paper_chain(0.2), coins(0.5, 0), steps=2)
    assert [report.distance.midpoint for report in blend.reports] == pytest.approx([0, 1, 2])
    assert "Fraction" in blend.plot().axes[0].get_xlabel()


@pytest.mark.parametrize("number", [float, np.float64, np.float32])
def test_a_bound_compares_as_its_value(number):
    half = bounds.lemma_4_1(0.25, 0.25)
    for risk in map(number, (0.25, 0.5, 1)):
        found = risk <= half, risk < half, risk >= half, risk > half
        assert found == (risk <= 0.5, risk < 0.5, risk >= 0.5, risk > 0.5)
    assert min(bounds.lemma_4_1(0.5, 0.5), half) is half
    with pytest.raises(InputError, match="one fixed length"):
        assert number(0) <= bounds.lemma_4_2(paper_chain(0.2), paper_chain(0.3))
    with pytest.raises(TypeError):
        assert half <= "1"
