"""Lookalikes, local search, and the method that uses them."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from automata._shared.clock import Deadline
from automata.dfa import DFA
from automata.errors import WordLengthError
from automata.languages import language, tomita
from automata.moore import Moore
from automata.words import Words
from extract import extract_dfa, extract_moore
from extract._extraction import editing
from extract._extraction.editing import Editor
from extract._extraction.lookalikes import Lookalikes
from extract._network import Labelled


def random_words(n, alphabet, seed=0, longest=12):
    return Words.random(np.random.default_rng(seed).integers(longest + 1, size=n), alphabet, seed=seed)


def editor_for(target, n=3000):
    words = random_words(n, target.alphabet)
    return Editor(Labelled(words, target.query(words)), np.random.default_rng(0), Deadline())


@settings(max_examples=30)
@given(st.lists(st.text("abc", max_size=9), min_size=1, max_size=6))
def test_lookalikes_have_the_lengths_of_the_given_words(texts):
    drawn = Lookalikes(Words.of(texts, "abc")).draw(200, np.random.default_rng(0))
    assert set(drawn.lengths) == set(map(len, texts))
    assert set(drawn.symbols) <= {0, 1, 2}


def test_lookalikes_are_new_but_mostly_keep_to_the_habits_of_the_given_words():
    habit = DFA.from_regex("(ab|cd|cab)*", "abcd")
    words = habit.sample([30] * 50)
    drawn = Lookalikes(words).draw(1000, np.random.default_rng(0))
    assert len(set(drawn) - set(words)) > 500
    assert 0.5 < habit.query(drawn).mean() < 1


def test_the_backward_pass_matches_taking_each_step_elsewhere():
    machine, words = Moore.random(5, "ab", 3).minimize(), random_words(40, "ab")
    rng, n = np.random.default_rng(0), machine.n_states
    losses, labels, weights = (
        rng.random((3, n), np.float32),
        rng.integers(3, size=40),
        rng.random(40, np.float32),
    )
    gains, onward = np.zeros((2 * n, n)), np.zeros((2 * n, 2, n))
    for word, label, weight in zip(words, labels, weights, strict=True):
        states, symbols = machine.trace([word]), machine.alphabet.encode(word)
        for at, symbol in enumerate(symbols):
            ends = [machine.with_start(other).run([word[at + 1 :]])[0] for other in range(n)]
            gain = weight * (losses[label, states[-1]] - losses[label, ends])
            gains[2 * states[at] + symbol] += gain
            if at:
                onward[2 * states[at - 1] + symbols[at - 1], symbol] += gain
    found = editing._backward(
        machine.transitions, losses, words.symbols, words.offsets, labels, weights, np.arange(2 * n)
    )
    np.testing.assert_allclose(found[0], gains, atol=1e-4)
    np.testing.assert_allclose(found[1].reshape(onward.shape), onward, atol=1e-4)


def test_refitting_mends_a_wrong_transition():
    target = language("sum-mod5")
    table = target.transitions.copy()
    table[2, 3] = 1
    assert (
        editor_for(target).refit(Moore(table, target.outputs, target.alphabet).minimize())
        == target.minimize()
    )


def test_splitting_finds_a_missing_state():
    target, rough = DFA.from_regex(".*bb", "ab"), DFA.from_regex(".*b", "ab").minimize()
    assert editor_for(target).split(rough, 3) == target.minimize()


def test_shrinking_removes_the_states_of_rare_words():
    noisy = (tomita(6) ^ DFA.from_words(["0110100", "111010011", "00000011"], "01")).minimize()
    assert noisy.n_states > 15
    assert editor_for(noisy).shrink(noisy, 3) == tomita(6).minimize()


def test_noise_is_not_fitted():
    words, rng = random_words(3000, "01", longest=40), np.random.default_rng(0)
    words, target = words[words.lengths > 15], tomita(6).minimize()
    editor = Editor(Labelled(words, target.query(words) ^ (rng.random(len(words)) < 0.1)), rng, Deadline())
    assert editor.split(target, 20) == target


@pytest.mark.parametrize("target", [tomita(3), language("s3")], ids=["dfa", "moore"])
def test_kv_finds_a_small_machine_exactly(target):
    extract = extract_dfa if isinstance(target, DFA) else extract_moore
    found = extract(target, method="kv", max_states=6, time_limit=None, prove=False)
    assert (found.machine, found.stop_reason) == (target.minimize(), "tested")


class Erratic:
    """It follows a rule on words of 12 symbols or more, and answers shorter ones at random."""

    alphabet, rule = "abc", DFA.from_regex(".*(abc|cab|bba).?", "abc").minimize()

    def query(self, words):
        answers = self.rule.query(words)
        for row in np.flatnonzero(words.lengths < 12):
            answers[row] = zlib.crc32("".join(words[row]).encode()) % 2
        return answers


def test_states_go_where_a_few_given_words_are():
    words, fresh = (Words.random([30] * n, "abc", seed=n) for n in (200, 2000))
    errors = {}
    for method in ("lstar", "auto"):
        found = extract_dfa(Erratic(), method, 16, None, words=words, prove=False)
        errors[method] = np.mean(found.dfa.query(fresh) != Erratic.rule.query(fresh))
    assert errors["auto"] < 0.01 < 0.1 < errors["lstar"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"max_queries": 3000}, "query_limit"), ({"max_states": 200, "tolerance": 0}, "state_limit")],
)
def test_kv_names_the_limit_that_stopped_it(options, reason):
    found = extract_dfa(DFA.random(2000, "ab"), "kv", time_limit=None, prove=False, max_length=16, **options)
    assert found.stop_reason == reason


@pytest.mark.parametrize("max_queries", [0, 100, 5000])
def test_max_queries_covers_the_words_that_kv_draws(max_queries):
    options = {"time_limit": None, "prove": False, "max_length": 30}
    target = DFA.random(2000, "ab")
    sample = extract_dfa(target, "lstar", max_queries=0, **options).membership_queries
    # Comparing the last candidates takes a few more.
    assert (
        extract_dfa(target, "kv", max_queries=max_queries, **options).membership_queries
        <= sample + max_queries + 20
    )


class Shortsighted:
    alphabet, rule = "ab", DFA.from_regex(".*a..|b.*b", "ab")

    def query(self, words):
        if len(words) and words.lengths.max() > 8:
            raise WordLengthError("too long", int(words.lengths.max()))
        return self.rule.query(words)


def test_a_model_that_takes_only_short_words():
    words = random_words(2000, "ab", longest=8)
    assert extract_dfa(Shortsighted(), "kv", time_limit=None, words=words, prove=False).fidelity == 1
    with pytest.raises(WordLengthError):
        extract_dfa(Shortsighted(), "kv", words=random_words(50, "ab", longest=9))
