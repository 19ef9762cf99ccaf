"""The learner that splits where labelled words show the most errors."""

import numpy as np
import pytest
from hypothesis import given, settings

from automata.dfa import DFA
from automata.moore import Moore
from automata.oracles import CountingOracle
from automata.strategies import dfas
from automata.words import Words
from extract._extraction.splitting import SplittingLearner
from extract._network import Labelled


def hypotheses(target, words, max_states=10_000, oracle=None):
    learner = SplittingLearner(oracle or target, Labelled(words, target.query(words)))
    return list(learner.hypotheses(max_states))


@settings(max_examples=30)
@given(dfas(max_states=4))
def test_all_short_words_give_the_minimal_dfa_and_no_spare_state(target):
    last = hypotheses(target, Words.up_to(6, target.alphabet))[-1]
    assert last.minimize() == target.minimize()
    assert last.n_states == target.minimize().n_states


@pytest.mark.parametrize("target", [DFA.random(300, "abc"), Moore.random(100, "ab", 7)], ids=["dfa", "moore"])
def test_a_large_machine_is_learned_from_random_words(target):
    words = Words.random(np.arange(20_000) % 30, target.alphabet)
    assert hypotheses(target, words)[-1].minimize() == target.minimize()


def test_it_stops_at_the_budget_and_asks_in_wide_batches():
    target = DFA.random(2000, "ab")
    counter = CountingOracle(target)
    sizes = [each.n_states for each in hypotheses(target, Words.random([30] * 5000, "ab"), 500, counter)]
    assert sizes == sorted(set(sizes))
    assert sizes[-1] == 500
    assert counter.queries > 50 * counter.calls


def test_the_commoner_fault_is_mended_first():
    target = DFA.from_regex("aa|bb", "ab")
    for common, rare in ("aa", "bb"), ("bb", "aa"):
        rounds = hypotheses(target, Words.of([rare] + [common] * 5, "ab"))
        assert not next(each for each in rounds if each.accepts(common)).accepts(rare)
