import math
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings

from automata import strategies
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.interop import to_automata_lib
from automata.languages import mod, tomita
from automata.words import Words


@given(strategies.dfas(max_states=6))
def test_words_counts_and_lengths_match_brute_force(dfa):
    every = Words.up_to(6, dfa.alphabet)
    accepted = every[dfa.query(every)]
    assert list(dfa.words(6)) == list(accepted)
    assert list(dfa.words(5, min_length=3)) == [word for word in accepted if 3 <= len(word) <= 5]
    assert [dfa.count(n) for n in range(7)] == np.bincount(accepted.lengths, minlength=7).tolist()
    assert dfa.lengths(6).tolist() == sorted(set(accepted.lengths.tolist()))
    assert set(dfa.sample(accepted.lengths)) <= set(accepted)
    starts = [DFA(dfa.transitions, dfa.accepting, dfa.alphabet, state) for state in range(dfa.n_states)]
    assert dfa.live_states().tolist() == [start.query(every).any() for start in starts]


@settings(max_examples=15)
@given(strategies.dfas(max_states=10, alphabet="ab"))
def test_large_counts_and_finiteness_match_automata_lib(dfa):
    for language in (dfa, dfa & DFA.from_regex("[ab]{,90}")):
        peer = to_automata_lib(language)
        assert (language.is_empty(), language.is_finite()) == (peer.isempty(), peer.isfinite())
        assert language.count(80) == peer.count_words_of_length(80)
        if peer.isfinite():
            assert language.count() == peer.cardinality()


def test_counts_match_closed_forms():
    assert mod(40).count(200) == sum(math.comb(200, zeros) for zeros in range(0, 201, 40))
    assert tomita(5).count(100_000) == 2**99_999
    assert tomita(7).count(10**12) == sum(math.comb(10**12, j) for j in range(4))
    assert DFA.from_regex("a{1000}").count(10**6) == 0


def test_a_huge_length_is_answered_where_that_is_cheap():
    finite = DFA.from_regex("a{1000}")
    assert (finite.count(10**12), finite.lengths(10**30).tolist()) == (0, [1000])
    assert list(finite.words(min_length=10**12)) == []
    assert DFA.from_regex("a*b*").count(10**400) == 10**400 + 1
    assert DFA.from_regex("(a{10}|b{10})*").count(10**6) == 2**100_000
    assert DFA.from_regex("a|a{5}(a{1000})*").lengths(10**9).tolist() == [1, *range(5, 10**9, 1000)]


@given(strategies.dfas(max_states=7))
def test_lengths_past_their_period_match_the_counts(dfa):
    assert dfa.lengths(70).tolist() == [n for n in range(71) if dfa.count(n)]


def test_words_of_length_exactly_70():
    dfa = DFA.from_regex("[xy]{70}")
    assert (dfa.n_states, dfa.count(70), dfa.count()) == (72, 1180591620717411303424, 2**70)
    assert dfa.query(dfa.sample([70] * 100)).all()
    assert ["".join(word) for word in islice(dfa.words(), 2)] == ["x" * 70, "x" * 69 + "y"]
    assert list(dfa.words(69)) == list(dfa.words(min_length=71)) == []
    with pytest.raises(InputError, match="no word of length 69"):
        dfa.sample([70, 69])


def test_listing_ends_despite_an_unreachable_cycle():
    assert list(DFA([[1], [1], [2]], [True, False, True], "a").words()) == [()]


@pytest.mark.parametrize("number", [3, 4, 7])
def test_samples_are_uniform(number):
    dfa = tomita(number)
    size = dfa.count(7)
    seen = Counter(dfa.sample([7] * (200 * size), seed=1))
    assert set(seen) == set(dfa.words(7, min_length=7))
    chi_square = sum((n - 200) ** 2 / 200 for n in seen.values())
    assert chi_square < size + 4 * math.sqrt(2 * size)
    assert dfa.sample([30], seed=1) == dfa.sample([30], seed=1) != dfa.sample([30], seed=2)


@pytest.mark.parametrize("length", [511, 512, 513, 514, 1025, 3000])
def test_samples_stay_uniform_where_counts_overflow_a_float(length):
    # Twice as many words start with a as with b, and next to none with c.
    words = DFA.from_regex("a[ab]*|ba[ab]*|c*").sample([length] * 1000)
    firsts = np.bincount(words.symbols[words.offsets[:-1]], minlength=3)
    assert abs(firsts[0] - 667) < 60
    assert firsts[2] == 0
    lone = DFA.from_regex("a(aa|ab|ba|bb)*|c*").sample([2 * length])
    assert lone[0] == ("c",) * (2 * length)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: mod(2).count(), InputError, "infinite"),
        (lambda: mod(2).count(-1), InputError, "length"),
        (lambda: mod(2).words(2.5), InputError, "max_length"),
        (lambda: mod(2).sample(5), InputError, "one for each word"),
        (lambda: mod(1000).sample([10**6]), LimitError, "shorter"),
        (lambda: mod(2).count(10**9), LimitError, "shorter length"),
        (lambda: mod(2).count(10**400), LimitError, "shorter length"),
        (lambda: mod(5000).count(10**6), LimitError, "shorter length"),
        (lambda: mod(2).lengths(10**10), LimitError, "more than 134,217,728 lengths"),
        (lambda: DFA.from_regex("(a{30000})*").lengths(10**10), LimitError, "no short period"),
        (lambda: next(mod(2).words(min_length=10**10)), LimitError, "lower min_length"),
    ],
)
def test_bad_requests_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()
