"""Which size the default picks, on oracles whose curves of size against fidelity are known."""

import zlib

import pytest

from automata.dfa import DFA
from automata.languages import parity, tomita
from automata.oracles import FunctionOracle
from automata.words import Words
from extract import extract_dfa
from neural import train


def extract(oracle, *arguments, **options):
    return extract_dfa(oracle, *arguments, time_limit=None, prove=False, **options)


def coin(word, sides):
    return zlib.crc32("".join(word).encode()) % sides == 0


def after(prefix, dfa):
    """The words that are this prefix and then a word of the DFA."""
    return DFA.from_words([prefix], dfa.alphabet).concatenate(dfa)


def test_a_long_tail_of_mistakes_is_left_out_and_pointed_to():
    # One short word in five is answered wrongly, so each state mends a little less than the last.
    even = parity().minimize()

    def sloppy(word):
        return even.accepts(word) != (len(word) in range(5, 12) and coin(word, 5))

    oracle = FunctionOracle(sloppy, "01")
    found = extract(oracle)
    assert (found.dfa, found.stop_reason) == (even, "approximate")
    assert "-state candidate" in found.notes[-1]
    assert found.best(10_000).fidelity > found.best(2).fidelity + 0.015


@pytest.mark.parametrize("n_mistakes", [0, 40])
def test_a_rarely_visited_part_of_the_language_is_kept(n_mistakes):
    language = (parity() ^ after("111", DFA.random(45, "01", minimal=True))).minimize()
    assert language.n_states > 80
    mistakes = DFA.from_words(Words.random([12] * n_mistakes, "01"), "01")
    assert extract(language ^ mistakes).fidelity > 0.998


def test_no_price_justifies_a_nearly_constant_dfa():
    # A constant errs on 6% of these words, which would not pay for the doublings up to 500 states.
    def picky(word):
        return coin(word[:9], 16)

    words = Words.random([12] * 8000, "01")
    found = extract(FunctionOracle(picky, "01"), "kv", words=words, tolerance=0.02)
    assert found.best(1).fidelity < 0.95
    assert found.fidelity > 0.975


@pytest.mark.parametrize("n_words", [None, 4000])
def test_the_words_that_choose_are_not_learned_by_heart(n_words):
    def noisy(word):
        return (word.count("1") % 2 == 0) != (len(word) > 15 and coin(word, 7))

    words = n_words and Words.random([20] * n_words, "01")
    found = extract(FunctionOracle(noisy, "01"), "kv", 256, words=words)
    assert found.best(256).fidelity < found.best(2).fidelity + 0.005


@pytest.mark.parametrize("max_queries", [None, 20_000])
def test_a_partly_trained_network_gets_a_small_dfa(max_queries):
    network = train(tomita(3), cell="o2rnn", seed=700, stop_accuracy=0.85).network
    found = extract(network, max_states=1000, max_queries=max_queries)
    assert found.dfa.n_states < 100
    assert found.fidelity > 0.93
    assert max_queries is None or found.membership_queries < 2 * max_queries


@pytest.mark.parametrize("modulus", [131, 199])
def test_a_rare_class_is_followed_to_the_exact_dfa(modulus):
    found = extract(FunctionOracle(lambda word: int(word or "0", 2) % modulus == 0, "01"))
    assert found.best(modulus).n_states > modulus // 4
    assert found.fidelity > 0.99
    assert modulus in [candidate.n_states for candidate in found.curve]


def test_a_few_words_do_not_leave_a_constant():
    majority = FunctionOracle(lambda word: word.count("a") > word.count("b"), "ab")
    words, fresh = (Words.random([15] * n, "ab", seed=n) for n in (40, 2000))
    found = extract(majority, max_states=40, words=words)
    assert (found.dfa.query(fresh) == majority.query(fresh)).mean() > 0.95
