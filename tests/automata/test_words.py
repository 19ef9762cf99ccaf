import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata import strategies
from automata.alphabet import Alphabet, alphabet_of, union_of
from automata.errors import InputError, LimitError, UnknownSymbolError
from automata.words import Slices, Words, splice


@given(strategies.alphabets(0, 4), st.data())
def test_a_batch_reads_like_a_list(alphabet, data):
    listed = data.draw(st.lists(strategies.words(alphabet, 5), max_size=8))
    words = Words.of(listed, alphabet)
    assert list(words) == listed
    assert words.lengths.tolist() == [len(word) for word in listed]
    assert [words[i] for i in range(-len(listed), len(listed))] == listed * 2
    part = data.draw(st.slices(len(listed)))
    assert list(words[part]) == listed[part]
    assert list(words[words.lengths > 2]) == [word for word in listed if len(word) > 2]
    assert list(Words.stack([words, Words.of(words, alphabet[::-1])])) == listed * 2
    assert pickle.loads(pickle.dumps(words)) == words


@pytest.mark.parametrize("alphabet", ["", "a", "ba", "abc"])
@pytest.mark.parametrize("low", [0, 1, 3, 5])
def test_up_to_lists_every_word_in_order(alphabet, low):
    expected = [word for n in range(low, 5) for word in itertools.product(alphabet, repeat=n)]
    assert list(Words.up_to(4, alphabet, min_length=low)) == expected


def test_random_words_are_seeded_and_uniform():
    words = Words.random([0, 9000], "abc", seed=1)
    assert words == Words.random([0, 9000], "abc", seed=1) != Words.random([0, 9000], "abc", seed=2)
    assert words.lengths.tolist() == [0, 9000]
    assert np.abs(np.bincount(words.symbols) - 3000).max() < 200


def test_a_batch_cannot_be_changed():
    symbols = np.array([0, 1], np.int32)
    words = Words(symbols, [0, 2], "ab")
    symbols[0] = 1
    assert words[0] == ("a", "b")
    with pytest.raises(ValueError, match="read-only"):
        words.symbols[0] = 1


def test_spellings_of_a_word():
    assert Alphabet([0, 1]).encode("10") == Alphabet("01").encode([1, 0]) == [1, 0]
    assert Alphabet("01").encode(np.array([1, 0])) == [1, 0]
    assert Alphabet([1, "1"]).encode(["1", 1]) == [1, 0]
    assert Alphabet(["up", "down"]).encode("down up") == [1, 0]
    assert Alphabet(["up", "down"]).encode("") == []
    assert Alphabet({"b", 2, "a"}) == (2, "a", "b")
    assert alphabet_of([np.array([3, 1]), (2,)]) == (1, 2, 3)
    assert Words.of(iter(["ba", "c"])).alphabet == ("a", "b", "c")


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: Alphabet("aa"), InputError, "twice"),
        (lambda: Alphabet([0.5]), InputError, "string or an integer"),
        (lambda: Alphabet(["a", "b", "ab"]).encode("ab"), InputError, "can be read as"),
        (lambda: Alphabet("ab").columns_in(Alphabet("abc")), InputError, "differ"),
        (lambda: Words.of(["ax"], "ab"), UnknownSymbolError, "'x'"),
        (lambda: Words.of("ab", "ab"), InputError, "list of words"),
        (lambda: Words.of([1, 2]), InputError, "expected symbols"),
        (lambda: Words([2], [0, 1], "ab"), InputError, "columns"),
        (lambda: Words([0], [0, 2], "ab"), InputError, "offsets"),
        (lambda: Words.up_to(200, "ab"), LimitError, "shorter"),
        (lambda: Words.random([-1], "ab"), InputError, "lengths"),
        (lambda: Words.random([2**62, 2**62], "ab"), LimitError, "symbols"),
        (lambda: Words.random([1], "ab", seed=-1), InputError, "seed"),
    ],
)
def test_bad_input_is_named(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_splicing_matches_python_slices():
    rng = np.random.default_rng(0)
    words = Words.random(rng.integers(9, size=20), "abc", seed=rng)
    rows = rng.integers(len(words), size=(3, 200))
    starts, stops = np.sort(rng.integers(words.lengths[rows[1]] + 1, size=(2, 200)), axis=0)
    parts = Slices.of(words, rows[0]), Slices.of(words, rows[1], starts, stops), Slices.of(words, rows[2])
    assert list(splice(words.alphabet, *parts)) == [
        words[head] + words[middle][start:stop] + words[tail]
        for head, middle, tail, start, stop in zip(*rows, starts, stops, strict=True)
    ]


@pytest.mark.parametrize(
    ("alphabets", "union"),
    [
        ([[0, 1], "12"], (0, 1, "2")),
        (["a", [1], "1"], ("a", 1)),
        (["a", [1, "1"]], ("a", 1, "1")),
        ([[1], ["1", 1]], (1, "1")),
        ([[1, "1"], "1"], (1, "1")),
    ],
)
def test_a_union_keeps_a_number_and_its_text_apart_only_if_an_alphabet_does(alphabets, union):
    assert union_of(*map(Alphabet, alphabets)) == union
    for alphabet in map(Alphabet, alphabets):
        assert len({Alphabet(union).column(symbol) for symbol in alphabet}) == len(alphabet)
