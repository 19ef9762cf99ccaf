import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.errors import InputError, OracleError, UnknownSymbolError
from automata.languages import Dyck, parity
from automata.oracles import CachedOracle, CountingOracle, FunctionOracle, MembershipOracle
from automata.words import Words


class Replies:
    alphabet = "ab"

    def __init__(self, reply):
        self.reply = reply

    def query(self, words):
        return self.reply


def test_anything_with_an_alphabet_and_query_is_an_oracle():
    for oracle in (parity(), Dyck(1), Replies([]), FunctionOracle(bool, "a"), CachedOracle(parity())):
        assert isinstance(oracle, MembershipOracle)
    assert not isinstance(len, MembershipOracle)
    with pytest.raises(InputError, match="FunctionOracle"):
        CachedOracle(len)


@pytest.mark.parametrize(
    ("alphabet", "word_type", "expected"),
    [
        ("ab", None, ["", "ba"]),
        ("ab", tuple, [(), ("b", "a")]),
        ([0, 1], None, [(), (1, 0)]),
        ([0, 1], str, ["", "10"]),
        (["up", "down"], None, [(), ("down", "up")]),
    ],
)
def test_what_a_function_is_handed(alphabet, word_type, expected):
    words, seen = Words([1, 0], [0, 0, 2], alphabet), []
    single = FunctionOracle(lambda word: seen.append(word) or len(word) > 0, alphabet, word_type=word_type)
    batched = FunctionOracle(
        lambda batch: seen.append(batch) or map(bool, batch), alphabet, batched=True, word_type=word_type
    )
    assert single.query(words).tolist() == batched.query(words).tolist() == [False, True]
    assert batched.query([]).tolist() == []
    assert seen == [*expected, expected]


def test_a_function_that_fails_names_its_word():
    with pytest.raises(ZeroDivisionError) as caught:
        FunctionOracle(lambda word: 1 / (len(word) - 2) > 0, "ab").query(["a", "ba"])
    assert "'ba'" in caught.value.__notes__[0]


def test_bad_arguments():
    with pytest.raises(UnknownSymbolError, match="'c'"):
        FunctionOracle(bool, "ab").query(["ac"])
    with pytest.raises(InputError, match="function and then an alphabet"):
        FunctionOracle("ab", bool)
    with pytest.raises(InputError, match="word_type"):
        FunctionOracle(bool, "ab", word_type=list)


@pytest.mark.parametrize(
    "reply", [[1, 0], (True, False), [1.0, 0.0], np.array([[True], [False]]), np.array([1, False], object)]
)
def test_plain_forms_of_yes_and_no(reply):
    answers = CachedOracle(Replies(reply)).query(["a", "b"])
    assert answers.dtype == bool
    assert answers.tolist() == [True, False]


@pytest.mark.parametrize("wrapper", [CachedOracle, CountingOracle])
@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ([True], r"2 words and returned answers of shape \(1,\)"),
        (True, "2 words and returned True"),
        (None, "returned None"),
        (np.eye(2), r"shape \(2, 2\)"),
        (np.array([1, np.nan], np.float32), "'b' with NaN"),
        ([0, 0.7], "'b' with 0.7.*threshold"),
        ([1, -1], "'b' with -1"),
        ([True, "no"], "'b' with 'no'"),
        ([True, None], "'b' with None"),
        ([True, [True, False]], "'b' with"),
        ([re.match("a", "a"), None], r"'a' with <re.Match.*bool\("),
    ],
)
def test_unusable_answers_name_the_cause(wrapper, reply, message):
    with pytest.raises(OracleError, match=message):
        wrapper(Replies(reply)).query(["a", "b"])


@given(st.lists(st.lists(st.text("ab", max_size=5), max_size=40), max_size=12), st.randoms())
def test_the_cache_acts_like_a_dict(batches, random):
    first = {}

    def fickle(word):
        assert word not in first
        return first.setdefault(word, random.random() < 0.5)

    cache = CachedOracle(FunctionOracle(fickle, "ab"))
    for batch in batches:
        assert cache.query(batch).tolist() == [first[word] for word in batch]
    assert (cache.misses, cache.hits) == (len(first), sum(map(len, batches)) - len(first))


@pytest.mark.parametrize(("length", "k"), [(16, 2), (2, 300), (2000, 1)])
def test_the_cache_keeps_similar_words_apart_as_it_grows(length, k):
    words = Words.up_to(length, range(k))
    coins = np.random.default_rng(0).random(len(words)) < 0.5
    source = Replies(None)
    source.alphabet = range(k)
    cache = CachedOracle(source)
    for part in np.array_split(np.arange(len(words)), 7):
        source.reply = coins[part]
        cache.query(words[part])
    assert np.array_equal(cache.query(words), coins)
    assert cache.misses == cache.hits == len(words)


def test_the_cache_survives_a_failed_call():
    source = Replies([np.nan, 1])
    cache = CachedOracle(source)
    with pytest.raises(OracleError):
        cache.query(["a", "b", "a"])
    source.reply = [1, 0]
    assert cache.query(["a", "b", "a"]).tolist() == [True, False, True]


def test_an_oracle_may_ask_its_own_cache():
    cache = CachedOracle(FunctionOracle(lambda word: not word or not cache.query([word[1:]])[0], "ab"))
    words = Words.up_to(7, "ab")
    for batch in (words[-100:], words[::-1], words):
        assert np.array_equal(cache.query(batch), batch.lengths % 2 == 0)


def test_the_counter():
    counter = CountingOracle(parity())
    for batch in (["", "010"], [], ["0"]):
        assert np.array_equal(counter.query(batch), parity().query(batch))
    assert (counter.calls, counter.queries, counter.symbols) == (2, 3, 4)
