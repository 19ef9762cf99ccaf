import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.errors import InputError
from automata.languages import mod, parity, tomita
from automata.markov import EdgeMarkovChain, Mixture
from automata.strategies import chains, dfas, mixtures
from automata.words import Words
from bounds import exact_risk, likeliest_errors, risk_by_class, risk_by_length, row_distance, worst_case_risk
from tests.automata.markov.reference import (
    COIN,
    bounded_chains,
    fewer,
    paper_chain,
    paper_negatives,
    random_chain,
    word_masses,
)

judges = dfas(1, 3, "ab")
stopping = chains(dfas(1, 3, "ab"))
of_given_lengths = st.builds(
    lambda dfa, seed, lengths: random_chain(dfa, seed).with_lengths(lengths),
    judges,
    st.integers(0, 99),
    st.lists(st.integers(0, 5), min_size=1),
)
bounded = bounded_chains() | of_given_lengths


@fewer
@given(dfas(1, 4, "ba"), dfas(1, 4, "ab"), bounded | mixtures(bounded))
def test_everything_matches_enumeration(classifier, truth, p):
    masses = word_masses(p, 5)
    wrong = {word: mass for word, mass in masses.items() if classifier.accepts(word) != truth.accepts(word)}
    assert exact_risk(classifier, truth, p) == pytest.approx(float(sum(wrong.values())), abs=1e-14)
    missed = sum(mass for word, mass in wrong.items() if truth.accepts(word))
    assert risk_by_class(classifier, truth, p).false_negative == pytest.approx(float(missed), abs=1e-14)
    by_length = [float(sum(mass for word, mass in wrong.items() if len(word) == n)) for n in range(7)]
    assert risk_by_length(classifier, truth, p, 6) == pytest.approx(by_length, abs=1e-14)

    found = likeliest_errors(classifier, truth, p, 6)
    assert len({error.word for error in found}) == len(found)
    expected = [float(mass) for mass in sorted(wrong.values(), reverse=True)[:6]]
    for probabilities in ([e.probability for e in found], [float(wrong[e.word]) for e in found]):
        assert probabilities == pytest.approx(expected, rel=1e-8, abs=1e-300)


@fewer
@given(judges, judges, stopping)
def test_the_solve_agrees_with_the_sum_over_lengths(classifier, truth, p):
    rest = 1 - p.length_distribution(2000).sum()
    partial = risk_by_length(classifier, truth, p, 2000).sum()
    assert partial - 1e-12 <= exact_risk(classifier, truth, p) <= partial + rest + 1e-12


def test_given_lengths_match_enumeration_on_a_large_product():
    classifier, truth = DFA.random(30, "ab", seed=1), DFA.random(100, "ab", seed=2)
    p, words = random_chain(truth, 0).with_lengths(range(8, 13)), Words.up_to(12, "ab")
    wrong = classifier.query(words) != truth.query(words)
    masses = p.probability(words)[wrong]
    assert exact_risk(classifier, truth, p) == pytest.approx(masses.sum())
    found = likeliest_errors(classifier, truth, p, 50)
    assert p.probability([error.word for error in found]) == pytest.approx(np.sort(masses)[::-1][:50])
    worst = worst_case_risk(classifier, truth, p, 0.1, keep_support=True, time_limit=None)
    assert worst.stop_reason == "optimal"
    assert worst.unshifted_risk == pytest.approx(masses.sum())
    assert worst.risk == pytest.approx(worst.chain.probability(words)[wrong].sum())
    assert worst.risk <= worst_case_risk(classifier, truth, p, 0.1, time_limit=None).risk


def test_rates_and_conditional_risks():
    p = Mixture([paper_chain(0.2), paper_negatives()], [0.25, 0.75])
    found = risk_by_class(DFA([[0, 0]], [True], "01"), parity(), p)
    assert (found.risk, found.on_positives, found.on_negatives) == pytest.approx((0.75, 0, 1))
    by_length = risk_by_length(mod(3), parity(), paper_chain(0.2), 1, conditional=True)
    assert by_length == pytest.approx([math.nan, 1], nan_ok=True)


@pytest.mark.parametrize("stop", [0.01, 1e-9])
def test_a_cycle_of_a_hundred_thousand_states(stop):
    p = EdgeMarkovChain(DFA([[0, 0]], [1], "01"), [[1 - stop, 0]], [stop])
    exact = stop / -math.expm1(100_000 * math.log1p(-stop))
    assert exact_risk(mod(100_000), ~p.dfa, p) == pytest.approx(exact, rel=1e-9)


def test_a_random_product_of_a_hundred_thousand_states():
    classifier, truth = DFA.random(410, "ab", seed=1), DFA.random(410, "ab", seed=2)
    p = random_chain(COIN, 0, stop=0.1)
    assert exact_risk(classifier, truth, p) == pytest.approx(
        risk_by_length(classifier, truth, p, 280).sum(), abs=1e-12
    )


def test_ranking_survives_ties_and_certain_loops():
    even = EdgeMarkovChain(parity(), np.full((2, 2), 0.5), length=200)
    found = likeliest_errors(tomita(4), parity(), even, 3)
    assert [error.log_probability for error in found] == pytest.approx([-200 * math.log(2)] * 3)
    endless = EdgeMarkovChain(COIN, [[1, 0]], [1e-20])
    assert len(likeliest_errors(~COIN, COIN, endless, 3)) == 3


def test_mismatched_alphabets_are_refused():
    with pytest.raises(InputError, match="with_alphabet"):
        exact_risk(COIN, parity(), paper_chain(0.2))
    with pytest.raises(InputError, match="the chain is over"):
        exact_risk(COIN, COIN, paper_chain(0.2))
    with pytest.raises(InputError, match="must be a DFA"):
        exact_risk("parity", parity(), paper_chain(0.2))


def rows_of(chain):
    return np.column_stack([chain.emit, chain.stop])


def base_rows(worst, p):
    """The row of ``p`` that stands behind each state of the worst chain."""
    behind, pending = {worst.dfa.start: p.dfa.start}, [worst.dfa.start]
    while pending:
        state = pending.pop()
        for ours, theirs in zip(worst.dfa.transitions[state], p.dfa.transitions[behind[state]], strict=True):
            if ours not in behind:
                behind[ours] = theirs
                pending.append(ours)
    return rows_of(p)[[behind.get(state, state) for state in range(worst.dfa.n_states)]]


@given(
    judges,
    judges,
    stopping | chains(dfas(1, 3, "ab"), length=4) | of_given_lengths,
    st.sampled_from([0.05, 0.3, 1.0]),
    st.booleans(),
    st.sampled_from(["product", "chain"]),
)
def test_the_worst_chain_is_allowed_and_no_random_shift_beats_it(classifier, truth, p, epsilon, keep, over):
    found = worst_case_risk(classifier, truth, p, epsilon, over=over, keep_support=keep, time_limit=None)
    base, rows = base_rows(found.chain, p), rows_of(found.chain)
    assert exact_risk(classifier, truth, found.chain) == pytest.approx(found.risk, abs=1e-12)
    assert found.unshifted_risk == pytest.approx(exact_risk(classifier, truth, p), abs=1e-12)
    assert found.unshifted_risk - 1e-12 <= found.risk <= found.upper
    assert np.abs(rows - base).sum(axis=1).max() <= epsilon + 1e-12
    assert p.length or (rows >= base * 0.01 * (1 - 1e-12)).all()
    assert not keep or not rows[base == 0].any()
    assert over == "product" or found.chain.dfa == p.dfa
    ceiling = found.upper if over == "chain" else found.risk

    rng, allowed = np.random.default_rng(0), base > 0 if keep else np.ones(base.shape, bool)
    allowed[:, -1] &= p.length is None
    for _ in range(6):
        goal = rng.random(base.shape) ** 8 * allowed
        goal /= goal.sum(axis=1, keepdims=True)
        share = np.minimum(epsilon / (np.abs(goal - base).sum(axis=1, keepdims=True) + 1e-300), 0.99)
        trial = base + share * (goal - base)
        for candidate in (trial, 0.95 * rows + 0.05 * trial):
            try:
                q = EdgeMarkovChain(found.chain.dfa, candidate[:, :-1], candidate[:, -1], length=p.length)
            except InputError:  # A new edge led to a state that never stops.
                continue
            assert exact_risk(classifier, truth, q) <= ceiling + 1e-9


def test_the_worst_case_matches_a_search_of_all_corners():
    p, classifier = random_chain(parity(), 3, stop=0.3), DFA([[0, 0]], [True], "01")
    moves = [0.02 * (np.eye(3)[i] - np.eye(3)[j]) for i, j in itertools.permutations(range(3), 2)]
    corners = [rows_of(p) + pair for pair in itertools.product(moves, repeat=2)]
    best = max(exact_risk(classifier, parity(), EdgeMarkovChain(p.dfa, r[:, :2], r[:, 2])) for r in corners)
    for over in ("product", "chain"):
        found = worst_case_risk(classifier, parity(), p, 0.04, over=over)
        assert (found.risk, found.stop_reason) == (pytest.approx(best, abs=1e-12), "optimal")


def test_seeing_the_classifier_helps_the_adversary():
    p = Mixture([paper_chain(0.2), paper_negatives()])
    free, tied = (worst_case_risk(mod(3), parity(), p, 0.1, over=over) for over in ("product", "chain"))
    assert tied.risk + 0.05 < free.risk == pytest.approx(tied.upper)
    assert (free.stop_reason, tied.stop_reason) == ("optimal", "local_optimum")
    assert row_distance(p, tied.chain) <= 0.1 + 1e-12
    assert exact_risk(mod(3), parity(), free.chain) == pytest.approx(free.risk)
    assert "product" in free.ranges_over
    hurried = worst_case_risk(mod(3), parity(), p, 0.1, time_limit=0)
    assert (hurried.stop_reason, hurried.upper) == ("time_limit", 1)


def test_gains_below_rounding_do_not_pass_for_an_optimum():
    """A walk on a line, wrong half the time at its left end and always at its right.

    Leaning right changes the chance of getting there by 1e-21 a try, and allows 1e22 tries.
    """
    states = np.arange(322)
    table, rows = np.column_stack([states - 1, states + 1]), np.tile([0.5, 0.5, 0], (322, 1))
    table[0], table[-2:], rows[200:] = 321, 321, [0.7, 0.3, 0]
    rows[0], rows[-2:] = [0.25, 0.25, 0.5], [0, 0, 1]
    line = DFA(table, states % 320 == 0, "ab", 200)
    p = EdgeMarkovChain(line, rows[:, :2], rows[:, 2])
    rows[1:-2] += [-0.1, 0.1, 0]
    leaning = exact_risk(line, ~COIN, EdgeMarkovChain(line, rows[:, :2], rows[:, 2]))
    assert 0.999 < leaning <= worst_case_risk(line, ~COIN, p, 0.2, keep_support=True).upper


def test_the_worst_case_on_a_product_too_large_to_eliminate_at_once():
    classifier, truth, p = (
        DFA.random(40, "ab", seed=1),
        DFA.random(40, "ab", seed=2),
        random_chain(COIN, 0, 0.2),
    )
    found = worst_case_risk(classifier, truth, p, 0.1, time_limit=None)
    assert found.stop_reason == "optimal"
    assert (
        found.unshifted_risk + 0.05 < found.risk == pytest.approx(exact_risk(classifier, truth, found.chain))
    )
