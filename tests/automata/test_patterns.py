import random
import re
import warnings

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.errors import InputError, LimitError, UnknownSymbolError
from automata.words import Words


def assert_matches_re(pattern, alphabet, max_length):
    dfa = DFA.from_regex(pattern, alphabet)
    words, compiled = Words.up_to(max_length, dfa.alphabet), re.compile(pattern)
    assert dfa.query(words).tolist() == [bool(compiled.fullmatch("".join(w))) for w in words], pattern


repeats = st.sampled_from(["*", "+", "?", "*?", "{2}", "{0}", "{,2}", "{2,}", "{1,3}", "{,}"])
patterns = st.recursive(
    st.sampled_from(["a", "b", "c", "", ".", "[ab]", "[^a]", "[b-c]", r"\w", r"\x61", "^", "$"]),
    lambda inner: (
        st.builds("{}{}".format, inner, inner)
        | st.builds("(?:{}|{})".format, inner, inner)
        | st.builds("({}){}".format, inner, repeats)
    ),
    max_leaves=6,
)


@given(st.lists(patterns, min_size=1, max_size=2).map("".join))
def test_patterns_match_re(pattern):
    assert_matches_re(pattern, "abc", 4)


def test_any_text_is_read_as_re_reads_it_or_refused():
    rng, accepted = random.Random(0), 0
    pieces = [*"aa1()[]{}|*+?^$.,-\\\n", "(?:", "(?", r"\d", r"\Z", r"\b", "{1}", "[^", r"\]", r"\0"]
    for _ in range(4000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
        for alphabet in ("a1]{},-\n", None):
            try:
                size = len(DFA.from_regex(pattern, alphabet).alphabet)
            except InputError:
                continue
            accepted += 1
            with warnings.catch_warnings(action="error"):
                assert_matches_re(pattern, alphabet, 3 if size < 5 else 2 if size < 12 else 1)
    assert accepted > 1000


@pytest.mark.parametrize(
    "pattern",
    [
        "^a*$|^b",
        r"\Aa\Z",
        "(x$|y)",
        "(^x$)|(^y$)",
        "(^a|b)*",
        "(a$)b|a^b|b",
        "(a|$)+^",
        "a$\n?$\n?",
        "(a\\Z|b$)\n",
        "(?P<x>a)b",
        "(a*b)?",
        "(ab*)?a",
        "(a+|b)+",
        "a{}",
        "[]a]",
        r"[\u03b1-γ]é",
        r"\141\.\n",
    ],
)
def test_known_traps(pattern):
    assert_matches_re(pattern, None, 4)


def test_the_alphabet_is_inferred_or_given():
    assert DFA.from_regex("z[b-d]|a").alphabet == tuple("abcdz")
    assert DFA.from_regex("1*0", [1, 0]).accepts([1, 1, 0])
    dfa = DFA.from_regex("<open>.*<close>x?", ["open", "close", "x"])
    assert dfa.query(["open open close", "open close x", "close"]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("pattern", "alphabet", "error", "cause"),
    [
        (r"(a)\1", None, InputError, "position 3: back references"),
        ("(?=a)a", None, InputError, "lookarounds"),
        ("(?i)a", None, InputError, "flags"),
        ("a*+", None, InputError, "possessive"),
        (r"a\b", None, InputError, "anchors"),
        ("^*a", None, InputError, "nothing to repeat"),
        (r"[\x00-\U0010ffff]*", None, LimitError, "65,536 characters"),
        ("a**", None, InputError, "nothing to repeat"),
        ("a(b", None, InputError, "position 1: this . is never closed"),
        ("[ab", None, InputError, "unfinished"),
        ("[b-a]", None, InputError, "range"),
        ("a{3,2}", None, InputError, "wrong order"),
        ("[[:alpha:]]", "a", InputError, "nested sets"),
        (".*a", None, InputError, "depends on the alphabet"),
        ("a | b", "ab", UnknownSymbolError, "position 1: ' '"),
        ("up", ["up"], UnknownSymbolError, "<symbol>"),
        ("[^<up>]", ["up", "down"], InputError, "single characters"),
        ("<upp>", ["up"], InputError, "position 0"),
        (b"a", None, InputError, "string"),
        ("((a{1000}){1000}){1000}", None, LimitError, "repeat counts"),
        ("(){999999999}", None, LimitError, "repeat counts"),
        pytest.param("a{" + "9" * 5000 + "}", None, LimitError, "too large", id="long count"),
        pytest.param("(" * 5000, None, LimitError, "deep", id="deep"),
    ],
)
def test_other_syntax_is_refused(pattern, alphabet, error, cause):
    with pytest.raises(error, match=cause):
        DFA.from_regex(pattern, alphabet)


def test_the_deepest_nesting_allowed_works():
    assert DFA.from_regex("(" * 100 + "a" + ")*" * 100) == DFA.from_regex("a*")


def test_a_class_of_many_characters_costs_one_column_until_the_end():
    dfa = DFA.from_regex(r"[\x00-\uffff]*a[\x00-\uffff]{3}")
    assert (dfa.n_states, len(dfa.alphabet)) == (16, 2**16)
    assert dfa.query(["語a語語語", "a語語語語"]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        (r"[\x00-\U0010ffff]", "more than 65,536 characters"),
        (r"[\x00-\uffff]*a[\x00-\uffff]{12}", "8,192 states over 65,536 symbols"),
        ("|".join(rf"[\x00-\uff{last:02x}]" for last in range(200)), "symbols in all"),
    ],
    ids=["all of Unicode", "a large table", "many large classes"],
)
def test_large_classes_are_refused(pattern, cause):
    with pytest.raises(LimitError, match=cause):
        DFA.from_regex(pattern)
