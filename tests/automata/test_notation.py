import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.alphabet import Alphabet, brief, show_pumped
from automata.errors import InputError, LimitError, UnknownSymbolError

ASCII = [chr(code) for code in range(32, 127)]
SIGNS = [*"ab01()^' \"\\ε,\n."]
TOKENS = [
    *SIGNS,
    "",
    "ab",
    "a b",
    "a^3",
    "(a",
    "b)",
    "b)^3",
    "'a'",
    "f(x)",
    "10",
    "ε^0",
    "\U0001f600",
    0,
    1,
    10,
    -1,
]

READINGS = [
    ("01", "1 0 0 1^39", "100" + "1" * 39),
    ("01", "(01)^9", "01" * 9),
    ("01", "(0 1)^2 001^2 0", "010100110"),
    ("01", "(0 (10)^2)^2 1^0", "0101001010"),
    ("01", "ε", ""),
    ("01", " ", ""),
    ("aε", "ε", "ε"),
    ("aε", "ε^0", ""),
    ("()", "(()) ()", "(())()"),
    ("()", "(^3 )^3", "((()))"),
    ("()", "('()')^2", "()()"),
    ("13^", "1^3", "1^3"),
    ("ab ", "a b", "a b"),
    ("a\n", r"a'\n'^2 '\x61'", "a\n\na"),
    (["a b", "c"], "'a b'", ["a b"]),
    (["a b", "c"], '("a b" c)^2', ["a b", "c"] * 2),
    (["a", "b", "ab"], "ab", ["ab"]),
    (["a", "b", "ab"], "a b", "ab"),
    (["f(x)", "it's"], "f(x)^2 it's", ["f(x)", "f(x)", "it's"]),
    (range(12), "11^2 1", [11, 11, 1]),
]
FAULTS = [
    ("01", "012", UnknownSymbolError, "'2' is not in the alphabet"),
    ("01", "0101...", UnknownSymbolError, "cut short"),
    (range(12), "1 30", UnknownSymbolError, "'30'"),
    ("01", "1^n", InputError, "whole number"),
    ("01", "^3", InputError, "follows a symbol"),
    ("01", "1^2^3", InputError, "follows a symbol"),
    ("01", "(01", InputError, "ends with a power"),
    ("01", "01)^2", InputError, "ends with a power"),
    ("()", "(())^2", InputError, "in quotes"),
    ("01", "'0", InputError, "never closed"),
    ("01", "1^" + "9" * 5000, LimitError, "more than"),
    ("01", "((1^9999)^9999)^9999", LimitError, "more than"),
]


@st.composite
def alphabets_and_words(draw):
    some = st.lists(st.sampled_from(draw(st.sampled_from([SIGNS, TOKENS]))), min_size=1, unique=True)
    symbols = draw(some | st.sampled_from([SIGNS, TOKENS, ASCII, [*ASCII, "ε"]]))
    word = ()
    for _ in range(draw(st.integers(0, 3))):
        more = tuple(draw(st.lists(st.sampled_from(symbols), max_size=4)))
        word = draw(st.sampled_from([word + more * 9, (word + more) * 3, word + more]))
    return Alphabet(symbols), word


@pytest.mark.parametrize(("symbols", "text", "word"), READINGS)
def test_readings(symbols, text, word):
    assert Alphabet(symbols).parse(text) == tuple(word)


@pytest.mark.parametrize(("symbols", "text", "error", "cause"), FAULTS, ids=range(len(FAULTS)))
def test_faults_are_named(symbols, text, error, cause):
    with pytest.raises(error, match=cause):
        Alphabet(symbols).parse(text)


@given(alphabets_and_words(), st.booleans())
def test_what_is_shown_reads_back(case, short):
    alphabet, word = case
    assert alphabet.parse(alphabet.show(word, short=short)) == word


@pytest.mark.parametrize(
    ("symbols", "word", "text"),
    [
        ("01", "1" * 16, "1" * 16),
        ("01", "100" + "1" * 39 + "0", "100 1^39 0"),
        ("01", "01" * 9, "(01)^9"),
        ("01", ("0" + "1" * 100) * 50, "(0 1^100)^50"),
        ("()", "(" * 30 + ")" * 30, "(^30 )^30"),
        ("()", "()" * 30, "('()')^30"),
        ("ab ", "a b", "a b"),
        ("ab ", "ab ", "'ab '"),
        (["a b", "c"], ["c", "a b"], "c 'a b'"),
        (["open", "close"], ["open", "close"] * 10, "(open close)^10"),
    ],
)
def test_short_forms(symbols, word, text):
    assert Alphabet(symbols).show(word, short=True) == text


def test_a_family():
    parts = [(("b",), False), (("a", "c"), True), (("d",) * 9, False)]
    assert show_pumped(parts, Alphabet("abcd")) == "b (ac)^n d^9"


def test_a_long_loop_after_a_lead():
    rng, alphabet = np.random.default_rng(0), Alphabet("ab")
    lead, loop = (alphabet.decode(rng.integers(2, size=n)) for n in (300, 500))
    text = alphabet.show(lead + loop * 2000, short=True)
    assert len(text) < 2000
    assert alphabet.parse(text) == lead + loop * 2000


def test_only_a_word_without_a_short_form_is_cut():
    alphabet = Alphabet("ab")
    noise = alphabet.decode(np.random.default_rng(0).integers(2, size=20_000))
    assert alphabet.parse(brief(noise[:5000], alphabet)) == noise[:5000]
    assert brief(noise, alphabet).endswith("... (20,000 symbols)")
