import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from automata import strategies
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.languages import tomita
from automata.words import Words

QUANTIFIERS = ["*", "+", "?", "{2}", "{2,}", "{1,3}"]
patterns = st.recursive(
    st.sampled_from(["a", "b", "c", "ab", "aa", "()"]),
    lambda inner: (
        st.builds("({}){}".format, inner, st.sampled_from(QUANTIFIERS))
        | st.builds("({}|{})".format, inner, inner)
        | st.builds("{}{}".format, inner, inner)
    ),
    max_leaves=7,
)
symbols = st.sampled_from([*"\\.^$*+?{}[]|()<=>-&~: \n\0abcdé\ud800", "open", "<eos>", "a|b", 7, 10])


@settings(max_examples=120)
@given(strategies.dfas(max_states=7) | patterns.map(DFA.from_regex))
def test_the_pattern_reads_back(dfa):
    assert DFA.from_regex(dfa.to_regex(10**5), dfa.alphabet) == dfa.minimize()


@settings(max_examples=60)
@given(st.lists(symbols, unique=True, max_size=9).flatmap(lambda s: strategies.dfas(1, 3, s)))
def test_any_symbol_reads_back_and_re_agrees(dfa):
    pattern = dfa.to_regex()
    assert pattern.isprintable()
    assert DFA.from_regex(pattern, dfa.alphabet) == dfa.minimize()
    if all(len(str(symbol)) == 1 for symbol in dfa.alphabet):
        words = Words.up_to(3, dfa.alphabet)
        assert [bool(re.fullmatch(pattern, "".join(map(str, w)))) for w in words] == dfa.query(words).tolist()


@pytest.mark.parametrize(
    "pattern",
    [
        "()",
        "1*",
        "(10)*",
        "(ab)+",
        "[ab]*abb",
        "[ab]*a[ab]{5}",
        "a{3,7}",
        "a*b*c*",
        "[a-z]+[0-9]?",
        "(a|bc)*d?",
    ],
)
def test_a_plain_pattern_comes_back_as_it_was(pattern):
    assert DFA.from_regex(pattern).to_regex() == pattern


def test_tomitas_patterns_are_short():
    assert max(len(tomita(number).to_regex()) for number in range(1, 8)) <= 31


def test_signs_that_look_like_a_name_in_a_class():
    dfa = DFA.from_regex("[=<>]", [*"<=>", "open"])
    assert DFA.from_regex(dfa.to_regex(), dfa.alphabet) == dfa


def test_the_limit_is_on_the_result():
    size = len(tomita(5).to_regex())
    assert len(tomita(5).to_regex(size)) == size
    for dfa, limit in [(tomita(5), size - 1), (DFA.random(80, "ab"), 10_000), (DFA.random(999, "ab"), 50)]:
        with pytest.raises(LimitError, match="max_length"):
            dfa.to_regex(limit)


def test_no_pattern_is_nested_too_deeply_to_read_back():
    (word,) = Words.random([300], "abcdefgh")
    with pytest.raises(LimitError, match="100 nested groups"):
        DFA.from_words([word[:end] for end in range(300)]).to_regex()


@pytest.mark.parametrize("alphabet", [[1, "1"], ["ab", "ab><ab"], ["", ">"]])
def test_symbols_that_no_pattern_tells_apart_are_refused(alphabet):
    with pytest.raises(InputError, match="cannot tell apart"):
        DFA.random(3, alphabet).to_regex()
