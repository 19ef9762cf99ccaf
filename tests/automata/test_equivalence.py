import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.equivalence import (
    ChainedEquivalence,
    Deadline,
    EquivalenceOracle,
    Evidence,
    ExactEquivalence,
    ExhaustiveEquivalence,
    RandomEquivalence,
    WMethodEquivalence,
    WordListEquivalence,
    WpMethodEquivalence,
    _conformance,
)
from automata.errors import InputError, LimitError
from automata.languages import parity, tomita
from automata.oracles import CountingOracle, FunctionOracle
from automata.strategies import dfas
from automata.words import Words

EVEN_X = DFA([[1, 0], [0, 1]], [True, False], "xy")
CONFORMANCE = [WMethodEquivalence, WpMethodEquivalence]


def words_asked(test, dfa):
    asked = []
    oracle = FunctionOracle(
        lambda batch: asked.extend(batch) or dfa.query(batch), dfa.alphabet, batched=True, word_type=tuple
    )
    assert test.check(dfa, oracle).words_tested == len(asked)
    return asked


@pytest.mark.parametrize(
    "make",
    [
        ExactEquivalence,
        lambda _: ExhaustiveEquivalence(3),
        lambda _: RandomEquivalence(),
        lambda _: WMethodEquivalence(),
        lambda _: WpMethodEquivalence(),
        lambda _: WordListEquivalence(["x", ""]),
        lambda target: ChainedEquivalence(WordListEquivalence(["x"]), ExactEquivalence(target)),
    ],
)
def test_the_empty_word_is_a_counterexample(make):
    target = DFA([[1, 1], [1, 1]], [True, False], "xy")
    test = make(target)
    assert isinstance(test, EquivalenceOracle)
    assert test.check(DFA([[0, 0]], [False], "xy"), target) == ()
    evidence = test.check(target, target.with_alphabet("yx"))
    assert evidence.complete
    assert evidence.proved == isinstance(test, ExactEquivalence | ChainedEquivalence)


@given(dfas(alphabet="ab"), dfas(alphabet="ab"), st.integers(0, 4))
def test_exhaustive_finds_a_shortest_difference_within_its_length(hypothesis, target, length):
    shortest = hypothesis.counterexample(target)
    outcome = ExhaustiveEquivalence(length).check(hypothesis, target)
    if shortest is not None and len(shortest) <= length:
        assert outcome == shortest
    else:
        assert outcome == Evidence(exhaustive_length=length, words_tested=2 ** (length + 1) - 1)


def test_exhaustive_asks_every_word_once_in_few_calls():
    expected = [word for n in range(15) for word in itertools.product("01", repeat=n)]
    assert words_asked(ExhaustiveEquivalence(14), parity()) == expected
    counter = CountingOracle(parity())
    ExhaustiveEquivalence(14).check(parity(), counter)
    assert counter.calls <= 4


def test_a_test_that_is_cut_short_claims_only_what_it_finished():
    class AfterOneCall:
        expired = property(lambda self: counter.calls > 0)

    counter = CountingOracle(parity())
    evidence = ExhaustiveEquivalence(12).check(parity(), counter, AfterOneCall())
    assert not evidence.complete
    assert 2 ** (evidence.exhaustive_length + 1) - 1 <= counter.queries == evidence.words_tested
    assert "cut short" in str(evidence)
    assert RandomEquivalence().check(parity(), parity(), Deadline(0)) == Evidence(complete=False)


@pytest.mark.parametrize(
    "test",
    [ExhaustiveEquivalence(10**9), WMethodEquivalence(40), WpMethodEquivalence(40), RandomEquivalence(1e-12)],
)
def test_a_hopeless_test_is_refused(test):
    with pytest.raises(LimitError, match="max_words"):
        test.check(parity(), parity())


def test_the_chances_of_a_wrong_pass_sum_to_delta_over_all_rounds():
    test = RandomEquivalence(0.05, 0.1, max_length=3)
    sizes = [test.check(parity(), parity()).words_tested for _ in range(200)]
    assert 0.09 < sum(0.95**size for size in sizes) <= 0.1


def test_each_round_draws_fresh_words_from_its_seed():
    one, again, other = (RandomEquivalence(0.1, min_length=5, max_length=9, seed=s) for s in (1, 1, 2))
    first = words_asked(one, parity())
    assert set(map(len, first)) == {5, 6, 7, 8, 9}
    assert first == words_asked(again, parity()) != words_asked(other, parity())
    assert first != words_asked(one, parity())[: len(first)]


def test_a_sampler_sets_the_distribution():
    def pairs(n, rng):
        return ["10" * count for count in rng.integers(20, 30, n)]

    nothing = DFA([[0, 0]], [False], "01")
    assert RandomEquivalence(sampler=pairs).check(nothing, tomita(2)) == tuple("10" * 20)
    with pytest.raises(InputError, match="returned 1"):
        RandomEquivalence(sampler=lambda n, rng: ["0"]).check(nothing, nothing)


def test_wp_chooses_suffixes_for_the_state_after_the_middle_part():
    target = DFA([[1, 0], [0, 2], [0, 0]], [True, False, False], "xy")
    assert WpMethodEquivalence(1).check(EVEN_X, target) == ("x", "y", "y")


@pytest.mark.parametrize("method", CONFORMANCE)
@pytest.mark.parametrize(
    ("hypothesis", "extra"),
    [
        (EVEN_X, 1),
        (DFA([[0, 0]], [True], "xy"), 2),
        (DFA([[1, 0], [1, 1]], [False, True], "xy"), 1),
        (DFA([[1, 0], [2, 0], [0, 2]], [True, False, False], "xy"), 0),
    ],
)
def test_conformance_covers_every_three_state_target(method, hypothesis, extra):
    suite = Words.of(words_asked(method(extra), hypothesis), "xy")
    expected = hypothesis.query(suite)
    for table in itertools.product(range(3), repeat=6):
        ends = DFA(np.reshape(table, (3, 2)), [False] * 3, "xy").run(suite)
        for accepting in itertools.product([False, True], repeat=3):
            if np.array_equal(np.array(accepting)[ends], expected):
                assert hypothesis.counterexample(DFA(np.reshape(table, (3, 2)), accepting, "xy")) is None


@pytest.mark.parametrize("method", CONFORMANCE)
@given(dfas(max_states=12), st.integers(0, 2), st.integers(0, 2**32))
def test_conformance_finds_a_fault_hidden_behind_copied_states(method, hypothesis, extra, seed):
    rng, minimal = np.random.default_rng(seed), hypothesis.minimize()
    n, k = minimal.transitions.shape
    table, accepting, state = minimal.transitions.tolist(), minimal.accepting.tolist(), rng.integers(n)
    for _ in range(extra):
        symbol = rng.integers(k)
        table.append(list(table[table[state][symbol]]))
        accepting.append(accepting[table[state][symbol]])
        table[state][symbol] = state_copy = len(table) - 1
        state = state_copy
    table[state][rng.integers(k)] = int(rng.integers(n + extra))
    target = DFA(table, accepting, minimal.alphabet)
    outcome = method(extra).check(hypothesis, target)
    if hypothesis.counterexample(target) is None:
        assert (outcome.state_bound, outcome.proved) == (n + extra, False)
    else:
        assert hypothesis.accepts(outcome) != target.accepts(outcome)


@pytest.mark.parametrize("seed", range(3))
def test_wp_tells_the_state_after_each_middle_part_from_every_other(seed):
    dfa = DFA.random(9, "ab", seed, minimal=True).minimize()
    asked = set(words_asked(WpMethodEquivalence(1), dfa))
    access = {}
    for word in Words.up_to(8, "ab"):
        access.setdefault(dfa.run([word])[0], word)
    for start, middle in itertools.product(access.values(), Words.up_to(2, "ab")):
        prefix = start + middle
        suffixes = [word[len(prefix) :] for word in asked if word[: len(prefix)] == prefix]
        alike = [
            state
            for state, word in access.items()
            if all(dfa.accepts(word + suffix) == dfa.accepts(prefix + suffix) for suffix in suffixes)
        ]
        assert alike == [dfa.run([prefix])[0]]


def test_wp_asks_a_part_of_the_words_of_w_however_they_are_batched(monkeypatch):
    dfa = DFA.random(30, "abc", minimal=True)
    full, partial = (words_asked(method(2), dfa) for method in CONFORMANCE)
    assert set(partial) < set(full)
    monkeypatch.setattr("automata.words.BATCH_VOLUME", 500)
    monkeypatch.setattr(_conformance, "_BLOCK", 3)
    assert [sorted(words_asked(method(2), dfa)) for method in CONFORMANCE] == [sorted(full), sorted(partial)]


def test_a_chain_joins_evidence_and_stops_at_a_proof():
    links = ExhaustiveEquivalence(3), RandomEquivalence(0.2, 0.3), RandomEquivalence(0.1, 0.4)
    evidence = ChainedEquivalence(*links, ExhaustiveEquivalence(2)).check(parity(), parity())
    assert (evidence.exhaustive_length, evidence.epsilon, evidence.delta) == (3, 0.1, 0.4)
    assert not evidence.proved
    counter = CountingOracle(parity())
    assert ChainedEquivalence(ExactEquivalence(parity()), *links).check(parity(), counter).proved
    assert counter.calls == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ExactEquivalence(len), "needs a DFA"),
        (lambda: ExhaustiveEquivalence(-1), "max_length"),
        (lambda: RandomEquivalence(0), "epsilon"),
        (lambda: RandomEquivalence(0.1, 1), "delta"),
        (lambda: RandomEquivalence(min_length=5, max_length=4), "max_length"),
        (lambda: WordListEquivalence("01"), "list of words"),
        (lambda: ChainedEquivalence(), "at least one"),
        (lambda: ChainedEquivalence(RandomEquivalence), "check"),
        (lambda: ExhaustiveEquivalence(1).check(EVEN_X, parity()), "alphabets differ"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(InputError, match=message):
        call()
