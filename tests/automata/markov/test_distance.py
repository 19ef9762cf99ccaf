import csv
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from automata.dfa import DFA
from automata.distance import _interval, hellinger_distance, kl_divergence, l1_distance, total_variation
from automata.distance._frontier import enumerated, gridded
from automata.distance._spectral import extremal_coefficients, spectral
from automata.distance._terms import Progress, Ties, overlap_of, terms_of
from automata.errors import InputError
from automata.markov import EdgeMarkovChain, Mixture
from automata.strategies import chains, dfas, mixtures
from tests.automata.markov.reference import (
    COIN,
    bounded_chains,
    brief,
    fewer,
    geometric,
    l1_range,
    paper_chain,
    paper_negatives,
    random_chain,
    word_masses,
)
from tests.conftest import SHARED

brief_chains = chains(dfas(1, 4, "ab")).map(brief)


def assert_meets(found, low, high):
    assert Fraction(float(found.lower)) <= high
    assert low <= Fraction(float(found.upper))


@pytest.mark.usefixtures("corpus")
def test_the_reference_table():
    rows = list(csv.DictReader((SHARED / "reference" / "parity-l1.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        found = l1_distance(paper_chain(float(row["delta_p"])), paper_chain(float(row["delta_q"])), 9e-10)
        assert found.converged
        assert [found.lower, found.upper] == pytest.approx([float(row["l1_distance"])] * 2, abs=1e-9)


@given(bounded_chains(), bounded_chains("ba") | bounded_chains("abc") | brief_chains)
def test_the_exact_rational_value_is_inside(p, q):
    low, high = l1_range(p, q, 5)
    found = l1_distance(p, q, 1e-8, time_limit=None)
    assert low == high
    assert_meets(found, low, high)
    assert found.converged
    assert found.width <= 1e-8


@fewer
@given(brief_chains, brief_chains)
def test_unbounded_words_agree_with_enumeration(p, q):
    found = l1_distance(p, q, 1e-5, time_limit=None)
    assert_meets(found, *l1_range(p, q, 7))
    assert found.width <= 1e-5


@fewer
@given(mixtures(bounded_chains()), mixtures(bounded_chains()))
def test_mixtures_that_share_words(p, q):
    found = l1_distance(p, q, 1e-8, time_limit=None)
    assert_meets(found, *l1_range(p, q, 5))
    assert found.width <= 1e-8


@fewer
@given(st.data(), st.booleans())
def test_every_report_of_every_method_is_true_alone(data, mixed):
    """The intersection of the methods could hide a false bound from one that seldom gets a turn."""
    family = mixtures(bounded_chains(), 2) if mixed else bounded_chains()
    p, q = data.draw(family), data.draw(family)
    terms, exact = terms_of(p, q), l1_range(p, q, 5)
    ties = Ties()
    methods = [enumerated(terms, 1e-9, 2**20, ties), gridded(terms, 2**20), gridded(terms, 0)]
    if len(terms) == 2 and (overlap := overlap_of(*terms)):
        methods.append(spectral(overlap, 2.0, 1e-6, 2**17, ties))
    for method in methods:
        for report in itertools.islice(method, 40):
            assert_meets(report, exact[0] - Fraction(1, 10**15), exact[1] + Fraction(1, 10**15))


@pytest.mark.parametrize("states", [4, 120])
@pytest.mark.parametrize(
    ("ours", "theirs", "stop"),
    [([0.25, 0.8, 0.25], [0.8, 0.2, 0.8], None), ([0.25, 0.25, 0.25], [0.8, 0.8, 0.8], 0.2)],
)
def test_an_underflow_inside_a_word_does_not_hide_its_ratio(ours, theirs, stop, states):
    """Only a^T is shared. In a high power of Q/P one step underflows, and the others make up for it."""
    length, idle = states - 1, [1] * (states - 4)
    line = DFA([[min(s + 1, length)] * 3 for s in range(states)], [True] * states, "abc")
    p = EdgeMarkovChain(line, [[x, 1 - x, 0] for x in [*idle, *ours, 1]], length=length)
    emit = [[x, 0, 1 - x] for x in [*idle, *theirs]] + [[0, 0, 1 - (stop or 0)]]
    q = EdgeMarkovChain(line, emit, [0] * length + [stop or 0], length=None if stop else length)
    for pair in ((p, q), (q, p)):
        assert_meets(l1_distance(*pair, 1e-3), *l1_range(p, q, length))


def test_bounds_that_cross_are_never_returned(monkeypatch):
    monkeypatch.setattr(_interval, "spectral", lambda *_: iter([Progress(1.5, 1.0, 1.0)]))
    with pytest.raises(AssertionError, match="cross"):
        l1_distance(geometric(0.5), geometric(0.2))


@pytest.mark.parametrize("period", [0.01, 1, 70])
def test_the_polynomials_squeeze_the_periodic_function(period):
    x = np.linspace(0, period / 2, 3001)
    waves = np.cos(2 * np.pi * np.outer(x, np.arange(256)) / period)
    below, above = (waves @ c for c in extremal_coefficients(np.arange(256.0), 256, period))
    target = np.cosh((x - period / 2) / 2) / np.sinh(period / 4)
    assert (below <= target + 1e-12).all()
    assert (target <= above + 1e-12).all()
    assert np.mean(above - below) < period / 256**2 / 7


@pytest.mark.parametrize(
    ("a", "b"), [(0.5, 0.1), (1e-3, 1.001e-3), (1e-6, 2e-6), (1e-12, 0.5), (1e-300, 0.01)]
)
def test_geometric_lengths_against_their_closed_form(a, b):
    crossing = math.ceil(math.log(b / a) / (math.log1p(-a) - math.log1p(-b)))
    exact = 2 * abs(math.exp(crossing * math.log1p(-a)) - math.exp(crossing * math.log1p(-b)))
    found = l1_distance(geometric(a), geometric(b), time_limit=None)
    assert found.converged
    assert found.lower - 1e-12 <= exact <= found.upper + 1e-12


@pytest.mark.parametrize(("length", "bias"), [(40, 0.3), (300, 0.49), (10**6, 0.501), (50, 0.5 + 1e-7)])
@pytest.mark.parametrize("states", [1, 120])
def test_coins_against_the_binomial(length, bias, states):
    length = min(length, 300) if states > 1 else length
    dfa = DFA.random(states, "ab")
    p, q = (EdgeMarkovChain(dfa, [[x, 1 - x]] * states, length=length) for x in (0.5, bias))
    counts = np.arange(length + 1)
    exact = np.abs(binom.pmf(counts, length, 0.5) - binom.pmf(counts, length, bias)).sum()
    found = l1_distance(p, q, 1e-3 if states > 1 else 1e-6, time_limit=None)
    assert found.converged
    assert found.lower - 1e-11 <= exact <= found.upper + 1e-11


@pytest.mark.parametrize("states", [1, 150])
def test_words_of_equal_probability_under_both(states):
    dfa = DFA.random(states, "ab")
    p, q = (EdgeMarkovChain(dfa, [row] * states, [0.1] * states) for row in ([0.3, 0.6], [0.6, 0.3]))
    counts, lengths = np.arange(400), np.arange(400)[:, None]
    gaps = np.abs(binom.pmf(counts, lengths, 1 / 3) - binom.pmf(counts, lengths, 2 / 3))
    found = l1_distance(p, q, 1e-9 if states == 1 else 1e-3, time_limit=None)
    assert found.converged
    assert (0.1 * 0.9**lengths * gaps).sum() in found


def test_known_ties_spare_the_band():
    p, q = (EdgeMarkovChain(COIN, [row], [0.1]) for row in ([0.3, 0.6], [0.6, 0.3]))
    terms, ties = terms_of(p, q), Ties()
    exact = next(
        report for report in enumerated(terms, 1e-11, 2**20, ties) if report.upper - report.lower < 1e-10
    )
    assert ties.mass == pytest.approx(0.1 / math.sqrt(1 - 4 * 0.18))
    reports = list(itertools.islice(spectral(overlap_of(*terms), 2.0, 1e-8, 2**20, ties), 100))
    assert min(report.upper - report.lower for report in reports) < 1e-8
    for report in reports:
        assert_meets(report, exact.lower, exact.upper)


def test_independent_methods_agree_on_an_irregular_pair():
    p, q = (
        random_chain(DFA.random(4, "ab", seed=1), 1, 0.1),
        random_chain(DFA.random(3, "ba", seed=2), 2, 0.1),
    )
    found, lower, upper = l1_distance(p, q, time_limit=None), 0, 2
    for report in gridded(terms_of(p, q), 2**26):
        lower, upper = max(lower, report.lower), min(upper, report.upper)
        if upper - lower < 1e-4:
            break
    assert upper - lower < 1e-4
    assert_meets(found, lower, upper)


def test_shared_negatives_halve_the_distance():
    p, q = (Mixture([paper_chain(delta), paper_negatives()]) for delta in (0.2, 0.85))
    found = total_variation(p, q, 1e-8)
    assert found.midpoint == pytest.approx(1.8796958968 / 4, abs=1e-8)
    assert found.width <= 1e-8
    assert kl_divergence(p, q) == pytest.approx(kl_divergence(paper_chain(0.2), paper_chain(0.85)) / 2)


def test_equal_and_disjoint_chains():
    assert l1_distance(geometric(1e-200), geometric(1e-200), 0).upper == 0
    apart = l1_distance(paper_chain(0.2), paper_negatives(), 1e-12)
    assert (apart.upper, apart.converged) == (2, True)
    assert hellinger_distance(paper_chain(0.2), paper_negatives()) == 1


@pytest.mark.parametrize(
    ("limits", "reason"),
    [({"time_limit": 0}, "time_limit"), ({"memory_limit": 2000, "time_limit": None}, "memory_limit")],
)
def test_a_budget_gives_a_wider_true_interval_and_says_so(limits, reason):
    found = l1_distance(paper_chain(0.2), paper_chain(0.85), 1e-9, **limits)
    assert (found.stop_reason, found.converged) == (reason, False)
    assert 1.8796958968 in found
    assert "wider than asked" in str(found)
    assert found.to_dict()["stop_reason"] == reason


def test_rounding_widens_the_interval_for_astronomical_lengths():
    found = l1_distance(geometric(1e-12), geometric(2e-12), time_limit=None)
    assert found.stop_reason == "rounding"
    assert 0.5 in found


@pytest.mark.parametrize("arguments", [{"tol": -1}, {"tol": math.nan}, {"time_limit": -1}, {"q": COIN}])
def test_bad_arguments(arguments):
    with pytest.raises(InputError):
        l1_distance(**{"p": geometric(0.5), "q": geometric(0.2)} | arguments)


@fewer
@given(bounded_chains(), bounded_chains("ba") | brief_chains)
def test_divergences_match_enumeration(p, q):
    ours, theirs = word_masses(p, 5), word_masses(q, 5)

    def log(x):
        return math.log(x.numerator) - math.log(x.denominator) if x else -math.inf

    ratios = [log(mass) - log(theirs.get(word, 0)) for word, mass in ours.items()]
    kl = math.inf if math.inf in ratios else sum(m * r for m, r in zip(ours.values(), ratios, strict=True))
    affinity = sum(math.sqrt(mass) * math.sqrt(theirs.get(word, 0)) for word, mass in ours.items())
    assert kl_divergence(p, q) == pytest.approx(kl, rel=1e-10, abs=1e-11)
    assert hellinger_distance(p, q) ** 2 == pytest.approx(1 - affinity, abs=1e-13)


def test_divergences_of_close_chains_keep_their_digits():
    p, q = geometric(0.5), geometric(0.5 + 2**-30)
    assert kl_divergence(p, q) == pytest.approx(2**-58, rel=1e-6, abs=0)
    assert hellinger_distance(p, q) == pytest.approx(2**-30, rel=1e-6, abs=0)


def test_divergences_refuse_overlapping_mixtures():
    with pytest.raises(InputError, match="share words"):
        kl_divergence(Mixture([geometric(0.5), geometric(0.1)]), geometric(0.3))
