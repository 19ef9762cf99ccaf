import json

import numpy as np
import pytest
from scipy.stats import binomtest

from automata.dfa import DFA
from automata.languages import mod, parity, tomita, tomita3_adjacent
from automata.markov import EdgeMarkovChain, Mixture, default_chain
from automata.words import Words
from bounds import check_fit, exact_risk
from tests.automata.markov.reference import random_chain

ANY = DFA([[0, 0]], [True], "01")


def picked(chain, seed):
    words = chain.sample(20_000, seed)
    return words[(words.lengths >= 10) & (words.lengths < 20)]


def balanced(dfa, seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(10, 20, 2000)
    return Words.stack([side.sample(lengths, seed=rng) for side in (dfa, ~dfa)])


def fixed_lengths(dfa, seed):
    rows = random_chain(dfa, seed, stop=0.5).emit * 2
    return Mixture(EdgeMarkovChain(dfa, rows, length=length) for length in (5, 12, 30)).sample(4000, seed)


@pytest.mark.parametrize(
    "draw",
    [
        lambda dfa, seed: picked(random_chain(dfa, seed), seed),
        lambda dfa, seed: picked(default_chain(dfa), seed),
        balanced,
        fixed_lengths,
    ],
    ids=["picked", "positives", "balanced", "fixed lengths"],
)
def test_known_chains_pass_and_their_risks_are_the_measured_ones(draw):
    truth, classifier = tomita(3), tomita3_adjacent()
    words = draw(truth, 1)
    found = check_fit(truth, words, classifier, match_lengths=True)
    wrong = int((truth.query(words) != classifier.query(words)).sum())
    assert found.passed
    assert found.risk.computed == exact_risk(classifier, truth, found.chain)
    assert binomtest(wrong, len(words), found.risk.computed).pvalue > 0.01
    interval = binomtest(wrong, len(words)).proportion_ci()
    assert (found.risk.lower, found.risk.upper) == pytest.approx(interval)
    assert json.loads(found.to_json())["risk"]["measured"] == wrong / len(words)


def test_geometric_lengths_pass_only_for_words_that_have_them():
    chain = random_chain(parity(), 0)
    assert check_fit(parity(), chain.sample(2000)).passed
    found = check_fit(parity(), picked(chain, 0))
    assert "lengths are off" in found.problems[0]
    assert "not to be trusted" in str(found).splitlines()[0]


def test_a_rival_finds_the_memory_that_the_dfa_lacks():
    sticky = EdgeMarkovChain(DFA([[0, 1], [0, 1]], [1, 1], "01"), [[0.7, 0.3], [0.3, 0.7]], length=20)
    found = check_fit(ANY, sticky.sample(4000), match_lengths=True)
    assert "the last symbol" in found.problems[0]
    divergence = 20 * (np.log(2) + 0.7 * np.log(0.7) + 0.3 * np.log(0.3))
    assert found.held_out.rival_gain == pytest.approx(divergence, abs=0.15)
    assert found.held_out.log_likelihood == pytest.approx(-20 * np.log(2), abs=0.1)


def test_a_few_words_repeated_are_no_chain():
    words = list(Words.random([30] * 20, "01")) * 50
    assert "likelier" in check_fit(ANY, words, match_lengths=True).problems[0]


def test_a_misfit_that_only_the_classifier_shows():
    words = Words.random([60] * 3000, "01")
    found = check_fit(ANY, words[parity().query(words)], parity(), match_lengths=True)
    assert found.problems == ("the classifier's error is 0 on the words, but 0.5 under the chain",)


def test_too_few_words_do_not_pass():
    assert "too few" in check_fit(mod(3), Words.random(range(100), "01"), match_lengths=True).problems[-1]
    found = check_fit(mod(3), ["0", "1"])
    assert (found.passed, found.held_out) == (False, None)
