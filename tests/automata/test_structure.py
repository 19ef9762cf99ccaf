"""Steps, access words, characterizing sets, quotients and homomorphisms."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from automata import strategies
from automata._algorithms import characterizing
from automata.dfa import DFA
from automata.errors import InputError, LimitError, UnknownSymbolError
from automata.fa.nfa import NFA as PeerNFA
from automata.interop import from_automata_lib, to_automata_lib
from automata.languages import mod
from automata.nfa import NFA
from automata.words import Words

small = strategies.dfas(max_states=5, alphabet="ab")
machines = small | strategies.moore_machines(max_states=5, alphabet="ab")
WORDS = Words.up_to(5, "ab")


@given(machines)
def test_steps_and_access_words_match_brute_force(machine):
    first = {}
    for word, end in zip(WORDS, machine.run(WORDS).tolist(), strict=True):
        first.setdefault(end, word)
    assert list(machine.access_words().items()) == list(first.items())
    for state, word in first.items():
        assert machine.step(state, "b") == machine.run([(*word, "b")])[0]


@given(machines)
def test_a_characterizing_set_tells_apart_all_that_any_word_does(machine):
    suffixes = machine.characterizing_set()
    assert len(suffixes) <= machine.minimize().n_states
    assert all(word[1:] in suffixes for word in suffixes)
    for one, other in combinations(map(machine.with_start, machine.access_words()), 2):
        assert np.any(one.query(suffixes) != other.query(suffixes)) == np.any(
            one.query(WORDS) != other.query(WORDS)
        )


@given(machines, strategies.words("ab", 4))
def test_quotients_by_a_word_match_brute_force(machine, part):
    assert np.array_equal(machine.left_quotient(part).query(WORDS), machine.query([part + w for w in WORDS]))
    assert np.array_equal(machine.right_quotient(part).query(WORDS), machine.query([w + part for w in WORDS]))


@given(small, strategies.dfas(max_states=2, alphabet="ba"))
def test_quotients_by_a_language_match_brute_force(dfa, other):
    every = Words.up_to(9, "ab")  # If some word of the other serves, one does that repeats no pair of states.
    parts = every[other.query(every)]
    starts = set(dfa.run(parts).tolist())
    left = [any(dfa.with_start(state).accepts(word) for state in starts) for word in WORDS]
    finishes = np.array([dfa.with_start(state).query(parts).any() for state in range(dfa.n_states)])
    assert dfa.left_quotient(other).query(WORDS).tolist() == left
    assert np.array_equal(dfa.right_quotient(other).query(WORDS), finishes[dfa.run(WORDS)])


@settings(max_examples=15)
@given(small, small)
def test_right_quotients_match_automata_lib(dfa, other):
    ours, theirs = (PeerNFA.from_dfa(to_automata_lib(each)) for each in (dfa, other))
    assert dfa.right_quotient(other).is_equivalent(from_automata_lib(ours.right_quotient(theirs)))


@given(machines, st.fixed_dictionaries({symbol: strategies.words("ab", 3) for symbol in (0, "x", "open")}))
def test_a_preimage_answers_as_the_image_of_each_word_does(machine, mapping):
    words = Words.up_to(4, list(mapping))
    images = [sum((mapping[symbol] for symbol in word), ()) for word in words]
    assert np.array_equal(machine.preimage(mapping).query(words), machine.query(images))


@given(small, st.fixed_dictionaries({symbol: strategies.words("xy", 3) for symbol in "ba"}))
def test_an_image_matches_the_textbook_nfa(dfa, mapping):
    edges = []
    for state in range(dfa.n_states):
        for symbol, word in mapping.items():
            stops = [state, *((state, symbol, at) for at in range(len(word))), dfa.step(state, symbol)]
            edges += zip(stops[:-1], [*word, None], stops[1:], strict=True)
    nfa = NFA(edges, dfa.start, np.flatnonzero(dfa.accepting).tolist(), "xy")
    assert dfa.image(mapping, "xy") == nfa.determinize().minimize()
    assert dfa <= dfa.image(mapping, "xy").preimage(mapping)


def test_an_image_can_erase_everything_or_spell_longer_symbols():
    assert list(mod(2).image({0: "", 1: ""}).words()) == [()]
    assert DFA.from_regex("ab").image({"a": "open", "b": "shut"}, ["open", "shut"]).accepts("open shut")


def test_symbols_can_be_renamed_to_token_ids_and_back():
    dfa, ids = DFA.from_regex("ab*"), {"a": 7, "b": np.int64(10)}
    assert list(dfa.image(ids).words(2)) == [(7,), (7, 10)]
    assert dfa.image(ids).preimage(ids) == dfa


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: mod(2).step(2, "0"), InputError, "states are 0 to 1"),
        (lambda: mod(2).step(-1, "0"), InputError, "whole number"),
        (lambda: mod(2).step("even", "0"), InputError, "only numbers"),
        (lambda: mod(2).step(0, "2"), UnknownSymbolError, "'2'"),
        (lambda: mod(2).left_quotient(3), InputError, "a word is"),
        (lambda: mod(2).image({"0": "a"}), InputError, "lacks the symbol '1'"),
        (lambda: mod(2).image(str.upper), InputError, "a dict from symbols to words"),
        (lambda: mod(2).preimage({"a": "2"}), UnknownSymbolError, "'2'"),
        (lambda: mod(9).right_quotient(mod(7), max_states=5), LimitError, "more than 5 states"),
        (
            lambda: DFA.from_regex("[ab]*c[ab]{9}").image(
                dict(zip("abc", "aba", strict=True)), max_states=99
            ),
            LimitError,
            "99",
        ),
    ],
)
def test_bad_requests_are_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_words_too_long_to_hold_are_refused(monkeypatch):
    monkeypatch.setattr(characterizing, "MAX_ACCESS_SYMBOLS", 1000)
    monkeypatch.setattr(characterizing, "MAX_SUFFIX_ANSWERS", 1000)
    for call in (mod(100).access_words, mod(100).characterizing_set):
        with pytest.raises(LimitError, match="1,000"):
            call()
