import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError
from automata.languages import parity, tomita
from automata.moore import Moore
from automata.oracles import FunctionOracle
from automata.words import Words
from extract import extract_dfa, extract_moore
from extract._extraction.domain import DEFAULT_LENGTH, SampledDomain
from tests.extract.toy_networks import OneHot

PAIRS = DFA.from_regex("(01|10|11)*", "01")


def extract(network, *arguments, **options):
    return extract_dfa(network, *arguments, **{"time_limit": None, "prove": False, **options})


def only(target, holds, **options):
    """An oracle that may be asked nowhere else."""

    def answer(word):
        assert holds(word)
        return target.query([word])[0]

    return FunctionOracle(answer, "01", **options)


@pytest.mark.parametrize("number", [4, 5, 6])
def test_no_word_of_another_length_is_asked(number):
    found = extract(only(tomita(number), lambda word: 20 <= len(word) <= 29), min_length=20, max_length=29)
    assert (found.dfa, found.stop_reason) == (tomita(number).minimize(), "tested")
    assert "domain: words of length 20 to 29" in str(found)


def test_no_word_outside_the_language_is_asked():
    found = extract(only(tomita(6), PAIRS.accepts), within=PAIRS)
    assert (found.dfa, found.stop_reason) == (tomita(6).minimize(), "tested")


def test_a_moore_machine_in_a_domain():
    target = Moore([[0, 1], [1, 2], [2, 0]], "xyz", "01")
    oracle = only(target, lambda word: PAIRS.accepts(word) and len(word) >= 6, output_alphabet="xyz")
    assert extract_moore(oracle, None, None, within=PAIRS, min_length=6, prove=False).machine == target


@pytest.mark.parametrize("method", ["kmeans", "som", "merge", "lstar", "auto"])
def test_answers_to_short_words_play_no_part(method):
    slips = [word for word in Words.up_to(3, "01") if zlib.crc32("".join(word).encode()) % 2]
    network = OneHot((tomita(6) ^ DFA.from_words(slips, "01")).minimize())
    assert extract(network, method, min_length=4).dfa == tomita(6).minimize()


def test_max_length_bounds_the_claim_only_if_it_is_given():
    tired = FunctionOracle(lambda word: word.count("1") % 2 == 0 and len(word) < 300, "01")
    assert len(extract(tired, prove=True).disagreement) == 300
    found = extract(tired, max_length=50, prove=True)
    assert (found.dfa.n_states, found.disagreement) == (2, None)


def test_a_network_with_no_answer_for_the_empty_word():
    oracle = only(tomita(4), len)
    oracle.min_length = 1
    found = extract(oracle)
    assert (found.dfa, found.stop_reason) == (tomita(4).minimize(), "tested")
    assert found.notes == ("the network has no answer for the empty word, so min_length is 1",)


def test_own_words_outside_the_domain_are_counted_and_left_out():
    found = extract(parity(), words=Words.up_to(8, "01"), min_length=8)
    assert found.notes == ("left out 255 of your 511 words, as outside the domain",)


def test_words_are_generated_beyond_a_high_minimum():
    assert "of length 60 to 120" in extract(parity(), min_length=60).sample


@given(st.integers(0, 999), st.integers(0, 4), st.integers(1, 5), st.booleans())
def test_simplifying_and_comparing_match_brute_force(seed, shortest, span, has_language):
    within = ~DFA.random(3, "01", seed=seed) | PAIRS if has_language else None
    domain = SampledDomain.checked(Alphabet("01"), within, shortest, shortest + span)
    one, other = (Moore.random(6, "01", 3, seed=seed + n).minimize() for n in range(2))
    words = Words.up_to(shortest + span, "01", min_length=shortest)
    words = words if within is None else words[within.query(words)]
    simpler = domain.simplify(one)
    assert simpler.n_states <= one.n_states
    assert np.array_equal(simpler.query(words), one.query(words))
    assert domain.difference(one, other) == next(iter(words[one.query(words) != other.query(words)]), None)


def test_bad_domains_name_their_cause():
    with pytest.raises(InputError, match="no words of length 9 to 5"):
        extract(parity(), min_length=9, max_length=5)
    with pytest.raises(InputError, match="no words in the domain"):
        SampledDomain.checked(Alphabet("01"), DFA.from_regex("01", "01"), 3, DEFAULT_LENGTH)
    with pytest.raises(InputError, match="within must be a DFA"):
        extract(parity(), within="0*")
    with pytest.raises(InputError, match="'x'"):
        extract(parity(), within=DFA.from_regex("x*"))
