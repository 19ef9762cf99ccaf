import contextlib
import itertools

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from automata.dfa import DFA
from automata.equivalence import (
    ChainedEquivalence,
    Evidence,
    ExactEquivalence,
    ExhaustiveEquivalence,
    RandomEquivalence,
)
from automata.errors import InputError, OracleError, UnknownSymbolError
from automata.languages import Dyck, mod, tomita
from automata.learning import lstar, ttt
from automata.moore import Moore
from automata.oracles import CountingOracle, FunctionOracle
from automata.strategies import dfas, moore_machines
from automata.words import Words

both = pytest.mark.parametrize("learn", [lstar, ttt])
EVEN_X = DFA([[1, 0], [0, 1]], [True, False], "xy")


class Teacher:
    def __init__(self, check):
        self.check = check


class Recorder:
    """An oracle as a user would write it, with a plain list for its alphabet and for its answers."""

    def __init__(self, target):
        self.alphabet, self.target, self.batches = list(target.alphabet), target, []
        if isinstance(target, Moore):
            self.output_alphabet = ["unused", *reversed(target.output_alphabet)]

    def query(self, words):
        self.batches.append(list(words))
        return self.target.query(words).tolist()


class Rambling:
    """An exact teacher that prefers random counterexamples of a given length."""

    def __init__(self, target, length):
        self.target, self.length, self.rng, self.seen = target, length, np.random.default_rng(0), []

    def check(self, hypothesis, oracle, deadline):
        self.seen.append(hypothesis)
        words = Words.random([self.length] * 10, hypothesis.alphabet, seed=self.rng)
        wrong = words[hypothesis.query(words) != self.target.query(words)]
        return wrong[0] if len(wrong) else ExactEquivalence(self.target).check(hypothesis)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a test adds to ``clock[0]``."""
    seconds = [0.0]
    monkeypatch.setattr("automata._shared.clock.now", lambda: seconds[0])
    return seconds


@both
@given(dfas(max_states=30) | moore_machines(max_states=30), st.sampled_from([0, 8, 100]))
@example(DFA.random(28, "a", seed=9), 0)
def test_each_counterexample_refines_and_no_word_is_asked_twice(learn, target, length):
    oracle, teacher, proposed = Recorder(target), Rambling(target, length), []
    run = learn(oracle, teacher, on_hypothesis=proposed.append)
    assert (run.machine, run.stop_reason, run.converged) == (target.minimize(), "proved", True)
    assert all(a.n_states < b.n_states for a, b in itertools.pairwise(proposed))
    assert proposed[-1].n_states == run.machine.n_states
    assert set(teacher.seen) <= set(proposed)
    for round_, hypothesis in enumerate(teacher.seen):
        if learn is lstar:  # TTT may tell two states apart by a suffix that its hypothesis gets wrong.
            assert hypothesis.minimize().n_states == hypothesis.n_states
        earlier = run.counterexamples[:round_]
        assert np.array_equal(hypothesis.query(earlier), target.query(earlier))
    asked = list(itertools.chain(*oracle.batches))
    assert len(set(asked)) == len(asked) == run.membership_queries
    assert (run.oracle_calls, run.equivalence_queries) == (len(oracle.batches), len(teacher.seen))


@both
def test_a_larger_target_in_another_column_order(learn):
    target = DFA.random(300, "abcd", minimal=True)
    run = learn(target, ExactEquivalence(target.with_alphabet("dcba")))
    assert run.dfa == target.minimize()


def test_lstar_makes_few_calls_and_ttt_asks_few_words():
    target = DFA.random(300, range(10), minimal=True)
    table, tree = (learn(target, ExactEquivalence(target), time_limit=1e6) for learn in (lstar, ttt))
    assert table.oracle_calls < 5 * table.equivalence_queries < 120
    assert tree.membership_queries < 0.65 * table.membership_queries


def test_splitting_huge_batches_changes_nothing_else(monkeypatch):
    target = DFA.random(40, "abc", minimal=True)
    whole = lstar(target, ExactEquivalence(target))
    monkeypatch.setattr("automata.words.BATCH_VOLUME", 100)
    split = lstar(target, ExactEquivalence(target))
    assert (split.dfa, split.membership_queries) == (whole.dfa, whole.membership_queries)
    assert split.oracle_calls > whole.oracle_calls


@both
def test_long_counterexamples_do_not_make_every_query_long(learn):
    target = DFA.random(60, "ab", minimal=True)
    oracle = CountingOracle(target)
    assert learn(oracle, Rambling(target, 20_000)).dfa == target.minimize()
    assert oracle.symbols < 150 * 20_000 < oracle.queries * 20_000 / 3


@both
def test_a_counterexample_whose_cause_is_far_from_its_end(learn):
    starts_with_ab = DFA([[1, 3], [3, 2], [2, 2], [3, 3]], [False, False, True, False], "ab")

    def padded(hypothesis, oracle, deadline):
        long = "ab" + "b" * 5000
        return ExactEquivalence(starts_with_ab).check(hypothesis) if hypothesis.accepts(long) else long

    run = learn(starts_with_ab, Teacher(padded))
    assert run.dfa == starts_with_ab.minimize()
    assert run.membership_queries < 200


@both
def test_one_counterexample_can_yield_many_states(learn):
    run = learn(mod(60), ExactEquivalence(mod(60)))
    assert (run.dfa, run.equivalence_queries) == (mod(60).minimize(), 2)


@both
def test_tests_never_read_as_proof(learn):
    oracle = Recorder(tomita(3))
    run = learn(oracle, ChainedEquivalence(ExhaustiveEquivalence(7), RandomEquivalence(0.05)))
    assert (run.dfa, run.stop_reason, run.converged) == (tomita(3).minimize(), "tested", True)
    assert (run.evidence.proved, run.evidence.exhaustive_length, run.evidence.epsilon) == (False, 7, 0.05)
    assert "not a proof" in str(run)
    assert 0 < run.test_queries < run.membership_queries == sum(map(len, oracle.batches))


@both
@pytest.mark.parametrize(("reply", "reason"), [(None, "tested"), (Evidence(complete=False), "inconclusive")])
def test_a_teacher_with_no_counterexample(learn, reply, reason):
    run = learn(tomita(3), Teacher(lambda *_: reply))
    assert (run.stop_reason, run.converged) == (reason, reason == "tested")


@both
def test_a_noisy_label_stops_at_the_state_limit_with_the_clean_dfa(learn):
    noisy = EVEN_X ^ DFA.from_words(["y" * 12], "xy")
    run = learn(noisy, ExactEquivalence(noisy), max_states=4)
    assert (run.dfa, run.stop_reason, run.converged, run.evidence) == (EVEN_X, "state_limit", False, None)
    assert "not converged" in str(run)


@both
@given(dfas(max_states=20), st.integers(1, 20))
def test_the_state_limit_is_reached_exactly_when_the_target_is_larger(learn, target, limit):
    proposed = []
    run = learn(target, ExactEquivalence(target), max_states=limit, on_hypothesis=proposed.append)
    assert all(dfa.n_states <= limit for dfa in [run.dfa, *proposed])
    assert run.stop_reason == ("state_limit" if target.minimize().n_states > limit else "proved")


@both
def test_a_language_that_is_not_regular(learn):
    run = learn(Dyck(1), ExhaustiveEquivalence(12), max_states=5)
    assert (run.stop_reason, run.dfa.n_states) == ("state_limit", 5)
    assert run.dfa.query(["((()))()", "(()"]).tolist() == [True, False]


@both
@pytest.mark.parametrize("limit", [0, 1, 5, 40, 300])
def test_the_query_limit_covers_the_teacher_too(learn, limit):
    oracle = CountingOracle(tomita(3))
    run = learn(oracle, RandomEquivalence(), max_queries=limit)
    assert (run.stop_reason, run.converged) == ("query_limit", False)
    assert run.membership_queries == oracle.queries <= limit


@both
def test_a_teacher_that_swallows_the_limit_cannot_report_success(learn):
    def careless(hypothesis, oracle, deadline):
        with contextlib.suppress(Exception):
            oracle.query(Words.up_to(10, "01"))
        return Evidence()

    assert learn(tomita(3), Teacher(careless), max_queries=50).stop_reason == "query_limit"


@both
def test_a_teacher_that_gives_up_silently_cannot_report_success(learn, clock):
    def dawdling(hypothesis, oracle, deadline):
        clock[0] += deadline.remaining
        return Evidence()

    assert learn(tomita(3), Teacher(dawdling), time_limit=5).stop_reason == "time_limit"


@both
@pytest.mark.parametrize("limit", [0, 0.5, 3, 20])
@pytest.mark.parametrize("exact", [True, False])
def test_the_time_limit_holds_inside_a_round_of_a_slow_oracle(learn, limit, exact, clock):
    target = DFA.random(50, range(200))

    def slow(words):
        clock[0] += 0.01 * len(words)
        return target.query(words)

    teacher = ExactEquivalence(target) if exact else ExhaustiveEquivalence(3)
    run = learn(FunctionOracle(slow, target.alphabet, batched=True), teacher, time_limit=limit)
    assert (run.stop_reason, run.converged) == ("time_limit", False)
    assert limit <= run.seconds <= limit + 0.05


@both
def test_time_that_runs_out_in_the_last_test_is_not_success(learn, clock):
    def slow(words):
        clock[0] += 0.001 * len(words)
        return EVEN_X.query(words)

    run = learn(FunctionOracle(slow, "xy", batched=True), ExhaustiveEquivalence(20), time_limit=1)
    assert (run.dfa, run.stop_reason, run.evidence.complete) == (EVEN_X, "time_limit", False)
    assert run.evidence.exhaustive_length == 6


@both
def test_a_word_whose_answer_depends_on_the_batch_keeps_its_first(learn):
    given_answers = []

    def borderline(words):
        given_answers.extend(len(words) == 1 for word in words if word == "xy")
        return [len(words) == 1 if word == "xy" else EVEN_X.accepts(word) for word in words]

    def one_by_one(hypothesis, oracle, deadline):
        wrong = (w for w in Words.up_to(6, "xy") if oracle.query([w])[0] != hypothesis.accepts(w))
        return next(wrong, Evidence())

    run = learn(FunctionOracle(borderline, "xy", batched=True), Teacher(one_by_one))
    assert run.stop_reason == "tested"
    assert given_answers == [run.dfa.accepts("xy")]


@both
def test_one_changing_word_does_not_end_a_large_run(learn):
    target, flips = DFA.random(80, "ab", minimal=True), itertools.count()
    oracle = FunctionOracle(lambda word: target.accepts(word) ^ (word == "" and next(flips) > 0), "ab")
    assert learn(oracle, RandomEquivalence()).dfa == target.minimize()
    assert next(flips) > 1


@both
@pytest.mark.parametrize("teacher", [RandomEquivalence, lambda: ExactEquivalence(tomita(3))])
@pytest.mark.parametrize("noise", [0.5, 0.1])
def test_a_random_oracle_is_named_and_not_learned_for_ever(learn, teacher, noise):
    rng = np.random.default_rng(0)
    oracle = FunctionOracle(lambda word: tomita(3).accepts(word) ^ (rng.random() < noise), "01")
    with pytest.raises(OracleError, match=r"contradict.*(the word '[01]+'|the empty word)"):
        learn(oracle, teacher())


@both
@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("", "the empty word"),
        ("xy", "the word 'xy'"),
        ("x" * 5000, r"'x{30} \.\.\. x{20}' \(5,000 symbols\)"),
    ],
)
def test_a_false_counterexample_is_named(learn, word, message):
    with pytest.raises(OracleError, match=message):
        learn(EVEN_X, Teacher(lambda *_: word))


@both
def test_a_teacher_that_turns_to_inventing_counterexamples_is_caught(learn):
    target, rounds = DFA.random(12, "ab", minimal=True), itertools.count()

    def inventive(hypothesis, oracle, deadline):
        round_ = next(rounds)
        return hypothesis.counterexample(target) if round_ < 2 else "ab" * (round_ + 3)

    with pytest.raises(OracleError, match="'abab"):
        learn(target, Teacher(inventive))


@both
def test_a_teacher_of_another_language_is_named(learn):
    with pytest.raises(OracleError, match="the empty word"):
        learn(EVEN_X, ExactEquivalence(~EVEN_X))
    with pytest.raises(InputError, match="alphabet"):
        learn(EVEN_X, ExactEquivalence(tomita(1)))


@both
def test_a_tested_dfa_agrees_with_every_answer_of_its_run(learn):
    odd = DFA([[1, 0], [0, 1]], [False, True], "ab")
    target = odd ^ DFA.from_regex("abbabaabbba[ab]*")
    for seed in range(40):
        oracle = Recorder(target)
        run = learn(oracle, RandomEquivalence(0.005, seed=seed))
        asked = Words.of(itertools.chain(*oracle.batches), "ab")
        assert run.stop_reason == "tested"
        assert np.array_equal(run.dfa.query(asked), target.query(asked))


def forgetful(hypothesis, oracle, deadline):
    oracle.query(Words.up_to(12, "01"))
    return Evidence()


@both
def test_an_answer_that_the_teacher_overlooks_is_a_counterexample(learn, monkeypatch):
    assert learn(tomita(7), Teacher(forgetful)).dfa == tomita(7).minimize()
    monkeypatch.setattr("automata.oracles._log.MAX_LOG_BYTES", 0)
    assert "too many to keep" in str(learn(tomita(7), Teacher(forgetful)))


@both
def test_mending_ends_for_a_language_that_looks_random(learn):
    run = learn(DFA.random(100_000, "01"), Teacher(forgetful))
    assert (run.stop_reason, run.converged) == ("inconclusive", False)
    assert "contradicts the answer for" in str(run)


@both
def test_a_function_with_many_outputs(learn):
    oracle = FunctionOracle(
        lambda word: [1, "1", "two"][len(word) % 3], "ab", output_alphabet=["two", "1", 1]
    )
    run = learn(CountingOracle(oracle), ChainedEquivalence(ExhaustiveEquivalence(4), RandomEquivalence(0.05)))
    assert (run.machine, run.dfa) == (Moore([[1, 1], [2, 2], [0, 0]], [1, "1", "two"], "ab"), None)
    assert str(run).startswith("3-state Moore machine")
    assert run.to_dict()["machine"] == run.machine.to_dict()
    assert learn(oracle, RandomEquivalence(), max_queries=1).machine.n_states == 1
    with pytest.raises(OracleError, match="both give it the output 'two'"):
        learn(oracle, Teacher(lambda *_: "ab"))
    with pytest.raises(OracleError, match="with 2, which is not in its output_alphabet"):
        learn(FunctionOracle(len, "a", output_alphabet=range(2)), RandomEquivalence())
    with pytest.raises(OracleError, match="not True or False"):
        learn(FunctionOracle(len, "a"), RandomEquivalence())


@both
def test_bad_arguments(learn):
    exact = ExactEquivalence(EVEN_X)
    for name, value in [("max_states", 0), ("time_limit", -1), ("max_queries", 1.5), ("on_hypothesis", 3)]:
        with pytest.raises(InputError, match=name):
            learn(EVEN_X, exact, **{name: value})
    with pytest.raises(InputError, match="FunctionOracle"):
        learn(len, exact)
    with pytest.raises(InputError, match=r"ExactEquivalence\(target\)"):
        learn(EVEN_X, EVEN_X)
    with pytest.raises(InputError, match=r"Teacher\.check must return"):
        learn(EVEN_X, Teacher(lambda *_: True))
    with pytest.raises(UnknownSymbolError, match="'z'"):
        learn(EVEN_X, Teacher(lambda *_: "xz"))
