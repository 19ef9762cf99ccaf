"""Chains with given lengths, against sums over every word."""

import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.distance import hellinger_distance, kl_divergence, l1_distance
from automata.errors import InputError, LimitError
from automata.languages import parity, tomita
from automata.markov import (
    EdgeMarkovChain,
    Mixture,
    default_chain,
    default_mixture,
    fit_chain,
    read_chain,
    write_chain,
)
from automata.strategies import chains, dfas, mixtures
from automata.words import Words
from tests.automata.markov.reference import COIN, fewer, l1_range, paper_chain, random_chain, word_masses


def by_length(masses):
    totals = Counter()
    for word, mass in masses.items():
        totals[len(word)] += mass
    return totals


@fewer
@given(chains(dfas(1, 4, "ab")), st.dictionaries(st.integers(0, 5), st.integers(1, 9), min_size=1))
def test_each_length_gets_its_share_and_keeps_its_odds(p, weights):
    masses = word_masses(p, 5)
    totals = by_length(masses)
    if weights.keys() - totals.keys():
        with pytest.raises(InputError, match=f"no word of length {min(weights.keys() - totals.keys())}"):
            p.with_lengths(weights)
        return
    shares = {length: weight / sum(weights.values()) for length, weight in weights.items()}
    expected = {w: float(m / totals[len(w)]) * shares[len(w)] for w, m in masses.items() if len(w) in shares}
    q = p.with_lengths(weights)
    assert {word: float(mass) for word, mass in word_masses(q, 8).items()} == pytest.approx(expected)
    assert q.length_distribution(7) == pytest.approx([shares.get(length, 0) for length in range(8)])
    assert set(q.sample(50)) <= expected.keys()


def test_a_fixed_length_is_replaced_and_lengths_can_be_given_again():
    rows = random_chain(tomita(3), 0, stop=0.5).emit * 2
    fixed = {length: EdgeMarkovChain(tomita(3), rows, length=length) for length in (2, 3, 6)}
    words, both = Words.up_to(7, "01"), fixed[3].with_lengths([2, 3, 3, 3])
    expected = Mixture([fixed[2], fixed[3]], [0.25, 0.75]).probability(words)
    assert both.probability(words) == pytest.approx(expected)
    for length in (2, 6):
        assert both.with_lengths(length).probability(words) == pytest.approx(fixed[length].probability(words))


def test_a_length_that_the_chain_all_but_never_makes():
    q = default_chain(tomita(4), 3).with_lengths(5000)
    words = q.sample(20)
    assert tomita(4).query(words).all()
    assert set(words.lengths) == {5000}
    odds = default_chain(tomita(4), 3).log_probability(words) - q.log_probability(words)
    assert odds == pytest.approx(odds[0], abs=1e-6)
    assert odds[0] < -800


def test_a_mixture_keeps_its_weights_where_its_chains_have_words():
    even = default_mixture(tomita(4)).with_lengths(range(30, 40))
    assert even.weights == (0.5, 0.5)
    words = Words.up_to(6, "01")
    masses = default_mixture(tomita(2)).with_lengths([4, 5]).probability(words)
    cells = np.bincount(2 * words.lengths + tomita(2).query(words), masses)
    assert cells[8:] == pytest.approx([0.25, 0.25, 0.5, 0, 0, 0])


@pytest.mark.parametrize(
    "lengths", [[], {3: 0}, {3: -1}, {3: math.nan}, [-1], [2.5], "12", None, [[1]], True]
)
def test_bad_lengths_are_refused(lengths):
    with pytest.raises(InputError, match="length"):
        paper_chain(0.2).with_lengths(lengths)


@pytest.mark.parametrize("lengths", [10**30, range(10**15)])
def test_huge_lengths_are_refused_at_once(lengths):
    with pytest.raises(LimitError):
        paper_chain(0.2).with_lengths(lengths)


def test_a_saved_chain_is_shifted_as_the_dfa_that_it_unrolls(tmp_path):
    fixed = EdgeMarkovChain(parity(), [[0.6, 0.4], [0.3, 0.7]], length=4)
    p, words = fixed.with_lengths(4), Words.up_to(5, "01")
    write_chain(p, tmp_path / "p.json")
    for copy in (read_chain(tmp_path / "p.json"), pickle.loads(pickle.dumps(p))):
        assert copy == p
        for kind in ("loops", "random"):
            expected = fixed.shifted(0.3, kind).probability(words)
            assert copy.shifted(0.3, kind).probability(words) == pytest.approx(expected)


@pytest.mark.parametrize("states", [2, 100])
def test_distances_match_enumeration(states):
    p = random_chain(DFA.random(states, "ab", seed=1), 1).with_lengths(range(3, 10))
    q = random_chain(DFA.random(states, "ab", seed=2), 2).with_lengths(
        {2: 1, **dict.fromkeys(range(3, 11), 2)}
    )
    found = l1_distance(p, q)
    assert found.converged
    assert l1_range(p, q, 10)[0] in found
    ours, theirs = (chain.probability(Words.up_to(10, "ab")) for chain in (p, q))
    assert hellinger_distance(p, q) ** 2 == pytest.approx(1 - np.sqrt(ours * theirs).sum())
    assert kl_divergence(p, q) == pytest.approx(ours[ours > 0] @ np.log(ours[ours > 0] / theirs[ours > 0]))


def test_fits_to_disjoint_lengths_are_at_distance_two():
    short, long = (Words.random(np.repeat(span, 20), "01") for span in (range(20, 30), range(31, 51)))
    found = l1_distance(*(fit_chain(tomita(3), words, match_lengths=True) for words in (short, long)))
    assert 2 - 1e-12 < found.lower <= found.upper == 2


@fewer
@given(
    dfas(1, 4, "ab"), st.lists(st.text("ab", max_size=6), min_size=1, max_size=30), st.sampled_from([0, 0.5])
)
def test_a_fit_has_the_lengths_of_its_words(dfa, words, smoothing):
    chain = fit_chain(dfa, words, match_lengths=True, smoothing=smoothing)
    shares = {length: count / len(words) for length, count in Counter(map(len, words)).items()}
    masses = word_masses(chain, 8)
    assert {length: float(mass) for length, mass in by_length(masses).items()} == pytest.approx(shares)
    assert set(map(tuple, words)) <= masses.keys()
    assert not smoothing or len(masses) == sum(2**length for length in shares)
    plain = fit_chain(dfa, words).with_lengths(map(len, words))
    assert smoothing or chain.log_probability(words).sum() >= plain.log_probability(words).sum() - 1e-9


def test_words_picked_for_their_length_give_back_their_chain():
    """Counting alone would not: long words are those that kept away from the state that stops."""
    p = EdgeMarkovChain(parity(), [[0.3, 0.68], [0.2, 0.4]], [0.02, 0.4])
    words = p.sample(100_000)
    words = words[(words.lengths >= 6) & (words.lengths <= 9)]
    fitted = fit_chain(parity(), words, match_lengths=True)
    for lengths in (words.lengths, range(14, 17)):
        assert l1_distance(fitted.with_lengths(lengths), p.with_lengths(lengths), 1e-3).upper < 0.03
    counted = fit_chain(parity(), words).with_lengths(words.lengths)
    assert l1_distance(counted, p.with_lengths(words.lengths), 1e-3).lower > 0.06


def test_balanced_words_stay_balanced_where_one_class_is_rare():
    lengths = np.repeat([5, 1200], 50)
    words = Words.stack([side.sample(lengths) for side in (tomita(1), ~tomita(1))])
    chain = fit_chain(tomita(1), words, match_lengths=True)
    assert chain.probability(["1" * 5, "1" * 1200]) == pytest.approx([0.25, 0.25])


def test_a_fit_takes_one_way_of_ending():
    with pytest.raises(InputError, match="not both"):
        fit_chain(COIN, ["a"], fixed_length=True, match_lengths=True)


NAMES = {"DFA": DFA, "EdgeMarkovChain": EdgeMarkovChain, "Mixture": Mixture}


@fewer
@given(chains() | chains(length=3) | mixtures())
def test_the_repr_is_code(p):
    assert eval(repr(p), NAMES) == p


@pytest.mark.parametrize("strategy", [chains(), mixtures()], ids=["chains", "mixtures"])
def test_a_failing_example_pastes_back(strategy):
    failed = []

    @settings(phases=["generate"], database=None)
    @given(strategy)
    def fails(p):
        failed.append(p)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError) as caught:
        fails()
    call = caught.value.__notes__[0].partition(": ")[2]
    assert eval(call, NAMES | {"fails": lambda p: p}) == failed[-1]
