import json
import random
import time

import numpy as np
import pytest
from hypothesis import given, settings

from automata._shared import clock
from automata.dfa import DFA
from automata.errors import InputError, OracleError, UnknownSymbolError
from automata.formats import read_dfa
from automata.languages import Dyck, parity, tomita
from automata.markov import EdgeMarkovChain
from automata.oracles import FunctionOracle
from automata.strategies import dfas
from automata.words import Words
from bounds import exact_risk
from extract import extract_dfa, fixed_point_error, stability
from extract._extraction import clustering
from extract._extraction.clustering import Quantizer, kmeans, quantization_error, som
from extract._extraction.merging import merge_states
from extract._extraction.refinement import RefinementEquivalence
from extract._extraction.result import agreement
from neural import load_network, o2rnn_from_dfa, wrap
from neural.network import as_oracle
from tests.extract.toy_networks import OneHot
from tests.neural.user_models import Classifier, Transformer, seeded

METHODS = ["lstar", "kmeans", "som", "merge", "auto"]
EVEN = DFA([[1, 0], [0, 1]], [True, False], "xy")


def extract(network, *arguments, **options):
    return extract_dfa(network, *arguments, **{"time_limit": None, "prove": False, **options})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("number", range(1, 8))
def test_every_method_finds_every_tomita_language(method, number):
    found = extract(OneHot(tomita(number), blur=0.05), method)
    assert found.dfa == tomita(number).minimize()
    assert (found.stop_reason, found.fidelity, found.disagreement) == ("tested", 1.0, None)
    assert found.exhaustive_length >= 12
    assert min(group.words for group in found.fidelity_by_class) > 500
    assert len(found.fidelity_by_class) == 2


@settings(max_examples=15)
@given(dfas(max_states=10))
def test_random_targets(dfa):
    assert extract(OneHot(dfa)).dfa == extract(dfa).dfa == dfa.minimize()


@pytest.mark.parametrize("pattern", ["abcab", "(abc|cba)*dd", "(a{13})*", "[^e]*", ""])
def test_sparse_languages(pattern):
    target = DFA.from_regex(pattern, "abcde")
    assert extract(target).dfa == target


def test_margins_lead_to_a_class_that_sampling_misses():
    def step(state, ids):
        return state + (ids == 4)[:, None]

    network = wrap(
        None, "abcde", start=lambda n: np.zeros((n, 1)), step=step, output=lambda count: count - 49.5
    )
    found = extract(network, "lstar", max_length=120, max_states=3)
    assert [group.group for group in found.fidelity_by_class] == ["accepted", "rejected"]


def test_a_network_of_one_class_says_so():
    found = extract(DFA([[0, 0]], [False], "ab"))
    assert found.dfa.n_states == 1
    assert "rejects every word measured" in str(found)


def test_a_class_that_only_the_measurement_meets_is_not_denied():
    found = extract(DFA.from_regex(".*abcabcaba.*", "abc"), seed=2)
    assert [group.group for group in found.fidelity_by_class] == ["accepted", "rejected"]
    assert "rejects every" not in str(found)


def test_a_word_that_is_left_out_of_the_sample_still_counts_against_the_dfa():
    # The repeated words are asked only in order to breed members of this sparse language.
    target = DFA.from_regex("(ab)*", "ab")
    found = extract(target | DFA.from_words(["b" * 40], "ab"))
    assert (found.dfa, found.stop_reason, found.disagreement) == (target, "approximate", ("b",) * 40)


def test_too_few_words_to_choose_by_are_pointed_out():
    target, words = DFA.random(70, "01", minimal=True), [f"{37 * n:b}" for n in range(10)]
    found = extract(OneHot(target), "merge", words=words)
    assert found.best(1).dfa == found.dfa
    assert "rests on only 2" in str(found)
    assert "a 70-state candidate has no known disagreement" in str(found)
    assert extract(OneHot(target), "merge", words=words, tolerance=0).dfa == target.minimize()


@pytest.mark.parametrize("method", ["auto", "lstar"])
@pytest.mark.parametrize(("number", "n_words"), [(7, 10), (7, 100), (2, 2000)])
def test_few_or_one_sided_words_do_not_hide_a_small_exact_dfa(method, number, n_words):
    words = [f"{37 * n:b}" for n in range(n_words)]
    assert extract(OneHot(tomita(number)), method, words=words).dfa == tomita(number).minimize()


def test_a_class_too_rare_to_be_sampled_is_followed_up():
    target = DFA.from_regex(".*abcabcaba.*", "abc")
    assert extract(target, seed=1).dfa == target


@pytest.mark.parametrize("clustering", [kmeans, som])
def test_a_prefix_counts_once_for_each_word_that_has_it(clustering):
    # Half the words are members, but their few distinct prefixes are nothing beside those of the others.
    words = Words.stack([Words.of(["10" * 10] * 500, "01"), Words.random([50] * 500, "01")])
    automata = Quantizer(OneHot(tomita(2), blur=0.05), words).automata(
        clustering, [6], np.random.default_rng(0), clock.Deadline()
    )
    assert [dfa.minimize() for dfa, _, _ in automata] == [tomita(2).minimize()]


def test_more_clusters_than_distinct_points():
    for method in ("kmeans", "som"):
        found = extract(OneHot(parity()), method, clusters=[8])
        assert found.dfa == parity().minimize()
        assert [(point.clusters, point.quantization_error) for point in found.curve] == [(2, 0.0)]


def test_quantization_error_is_a_mean_distance():
    assert quantization_error(np.array([[3.0, 4.0], [0.0, 0.0]]), np.zeros((1, 2))) == 2.5


@pytest.mark.parametrize("method", METHODS)
def test_one_seed_gives_one_result_and_leaves_global_state_alone(method):
    network = wrap(seeded(Classifier, seed=3), "ab")
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    first, second = (extract(network, method, 12, clusters=[6, 9], seed=5) for _ in range(2))
    assert (first.dfa, first.fidelity, first.curve) == (second.dfa, second.fidelity, second.curve)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_refinement_finds_a_fault_that_is_too_deep_to_sample():
    target = DFA.from_regex("(ab){15}c", "abc")
    network, empty = as_oracle(OneHot(target)), DFA([[0, 0, 0]], [False], "abc")
    teacher = RefinementEquivalence(network)
    almost = DFA.from_regex("(ab)+c", "abc")
    assert teacher.check(almost, network, clock.Deadline()) == tuple("abc")
    # With one state there is never a conflict, so the queue empties: that must not read as a proof.
    assert not RefinementEquivalence(network).check(empty, network, clock.Deadline()).proved
    longer = DFA.from_regex("(ab){15,16}c", "abc")
    outcomes = [teacher.check(longer, network, clock.Deadline()) for _ in range(10)]
    assert tuple("ab" * 16 + "c") in outcomes


def noisy():
    return FunctionOracle(lambda word: (word.count("x") % 2 == 0) != (word == "y" * 12), "xy")


def test_a_rare_disagreement_is_reported_and_does_not_blow_up_the_dfa():
    found = extract(noisy())
    assert found.dfa == EVEN
    assert (found.stop_reason, found.disagreement, found.exhaustive_length) == (
        "approximate",
        ("y",) * 12,
        11,
    )
    assert not found.converged
    exact = extract(noisy(), tolerance=0)
    assert exact.dfa == (EVEN - DFA.from_words(["y" * 12], "xy")).minimize()
    assert exact.converged


@pytest.mark.parametrize("method", METHODS)
def test_a_state_limit_returns_the_best_within_it(method):
    found = extract(OneHot(tomita(7)), method, max_states=3)
    assert found.dfa.n_states <= 3
    assert found.stop_reason == "state_limit"
    assert found.dfa.accepts(found.disagreement) != tomita(7).accepts(found.disagreement)
    assert len(found.dfa.counterexample(tomita(7))) == len(found.disagreement) == found.exhaustive_length + 1


def test_the_curve_answers_smaller_budgets():
    found = extract(Dyck(1), max_states=12)
    assert found.stop_reason == "state_limit"
    assert found.best(4).n_states <= 4
    assert found.best(4).fidelity < found.best(12).fidelity


def test_a_budget_between_two_hypotheses():
    # L* goes from 1 state to 5 here. Dropping one state of the 5 keeps far more than a constant guess has.
    found = extract(tomita(7), max_states=4)
    assert found.dfa.n_states <= 4
    assert found.fidelity > 0.7


def test_extraction_ends_with_a_verdict():
    proved = extract_dfa(o2rnn_from_dfa(tomita(3)), time_limit=None)
    assert (proved.stop_reason, proved.verification.verdict) == ("proved", "proved")
    assert proved.dfa == tomita(3).minimize()
    tired = FunctionOracle(lambda word: word.count("x") % 2 == 0 and len(word) < 300, "xy")
    refuted = extract_dfa(tired, time_limit=None)
    assert (refuted.dfa, refuted.stop_reason, len(refuted.disagreement)) == (EVEN, "approximate", 300)


def test_a_query_limit():
    assert extract(DFA.random(50, "ab"), max_queries=100).stop_reason == "query_limit"


def test_a_slow_oracle_is_stopped_by_the_time_limit(monkeypatch):
    asked = []
    monkeypatch.setattr(time, "monotonic", lambda: len(asked) / 100)

    def slow(word):
        asked.append(word)
        return word.count("(") == word.count(")")

    found = extract_dfa(FunctionOracle(slow, "()"), time_limit=10)
    assert found.stop_reason == "time_limit"
    assert len(asked) < 1200


def test_auto_hands_spare_time_to_a_method_that_ran_out(monkeypatch):
    def merged(found):
        return [candidate.dfa for candidate in found.curve if candidate.method == "merge"]

    def slow_merge(*arguments):
        calls.append(None)
        return merge_states(*arguments)

    network, calls = OneHot(DFA.random(30, "ab").minimize(), blur=0.05), []
    options = {"max_queries": 10, "clusters": [2], "max_length": 12}
    alone = merged(extract(network, "merge", **options))
    monkeypatch.setattr("extract._extraction.methods.merge_states", slow_merge)
    monkeypatch.setattr(time, "monotonic", lambda: 20 * len(calls))
    assert merged(extract(network, time_limit=100, **options)) == alone


@pytest.mark.parametrize("method", METHODS)
def test_no_time_at_all_never_reads_as_success(method):
    assert extract_dfa(OneHot(tomita(3)), method, time_limit=0).stop_reason == "time_limit"


def test_fidelity_matches_an_independent_measurement():
    target = DFA.random(40, "ab", seed=2)
    words = Words.random(np.full(4000, 30), "ab", seed=1)
    found = extract(target, max_states=30, words=words)
    others = Words.random(np.full(50_000, 30), "ab", seed=2)
    lower, upper = found.fidelity_interval
    assert lower < (found.dfa.query(others) == target.query(others)).mean() < upper < 1
    assert sum(group.words for group in found.fidelity_by_length) == 1000


def test_the_interval_covers_the_fidelity_on_words_with_repeats():
    target, covered = DFA.random(40, "ab", seed=2), 0
    source = EdgeMarkovChain(DFA([[0, 0]], [True], "ab"), [[0.6, 0.2]], [0.2])
    for seed in range(40):
        found = extract(target, "lstar", 8, seed=seed, words=source.sample(1000, seed))
        assert sum(group.words for group in found.fidelity_by_class) == 250
        lower, upper = found.fidelity_interval
        covered += lower <= 1 - exact_risk(found.dfa, target, source) <= upper
    assert covered >= 34


def test_a_large_kmeans_is_made_of_small_fits_and_stops_between_them(monkeypatch):
    points, works = np.random.default_rng(0).random((4000, 2), np.float32), []
    whole, fit = kmeans(points, 100, 0, clock.Deadline()), clustering._fit
    monkeypatch.setattr(clustering, "_KMEANS_WORK", 2**15)
    monkeypatch.setattr(
        clustering, "_fit", lambda some, n, seed: works.append(some.size * n) or fit(some, n, seed)
    )
    in_parts = kmeans(points, 100, 0, clock.Deadline())
    assert len(in_parts) == 100
    assert max(works) <= 2**15
    assert quantization_error(points, in_parts) < 1.1 * quantization_error(points, whole)

    works.clear()
    monkeypatch.setattr(clock, "now", lambda: len(works))  # Each fit takes a second.
    with pytest.raises(clustering.OutOfTime):
        kmeans(points, 100, 0, clock.Deadline(3))
    assert len(works) == 3


def test_the_interval_is_wilsons():
    from scipy.stats import binomtest

    for hits in (0, 7, 20):
        ours = agreement("", np.arange(20) < hits)
        assert (ours.lower, ours.upper) == pytest.approx(binomtest(hits, 20).proportion_ci(method="wilson"))


def test_own_words_that_miss_a_transition():
    words = ["0" * n for n in range(40)]
    assert extract(OneHot(parity()), "kmeans", words=words).dfa == parity().minimize()


def test_an_answer_that_depends_on_the_batch_is_kept():
    class Borderline:
        alphabet = "01"

        def query(self, words):
            return [len(words) == 1 if word == ("0", "1") else word.count("0") % 2 for word in words]

    found = extract(Borderline(), tolerance=0)
    assert found.converged
    assert found.dfa.counterexample(parity()) == ("0", "1")


def test_a_transformer_with_few_positions():
    found = extract(wrap(seeded(Transformer), "ab", accepts_empty=False), max_length=200, max_states=4)
    assert found.dfa.n_states <= 4
    assert "length 0 to 32" in found.sample or "length 0 to 33" in found.sample


def test_bad_input_names_its_cause():
    coin = random.Random(0)
    with pytest.raises(OracleError, match="contradicts itself"):
        extract(FunctionOracle(lambda word: coin.random() < 0.5, "ab"))
    with pytest.raises(InputError, match="needs the hidden state"):
        extract(parity(), "kmeans")
    with pytest.raises(InputError, match="method must be"):
        extract(parity(), "k-means")
    with pytest.raises(InputError, match=r"neural\.wrap"):
        extract(seeded(Classifier))
    with pytest.raises(UnknownSymbolError, match="'2'"):
        extract(parity(), words=["012"])
    with pytest.raises(InputError, match="clusters is empty"):
        extract(OneHot(parity()), clusters=[])
    with pytest.raises(InputError, match="at least 4 different words"):
        extract(parity(), words=["0"] * 9)


def test_results_convert_to_json():
    data = json.loads(extract(noisy()).to_json())
    assert data["dfa"]["transitions"] == EVEN.transitions.tolist()
    assert data["disagreement"] == ["y"] * 12


def test_stability_counts_languages():
    summary = stability(
        [OneHot(tomita(n)) for n in (4, 5, 5, 6)], method="merge", time_limit=None, prove=False
    )
    assert (summary.distinct_languages, summary.sizes, summary.mode_states) == (3, (4, 4, 4, 3), 4)
    assert (summary.commonest, summary.commonest_share) == (tomita(5).minimize(), 0.5)
    assert summary.fixed_point_error == 0


def test_fixed_point_error_against_a_closed_form():
    # On the loop of "1" at the start state, both coordinates gain 1 - 2^-t. The other state starts at 0 too.
    expected = np.sqrt(2) * np.std(1 - 0.5 ** np.arange(11))
    assert fixed_point_error(OneHot(parity(), blur=1), parity(), steps=10) == pytest.approx(expected)
    assert fixed_point_error(OneHot(tomita(5)), tomita(5)) is None


@pytest.mark.parametrize(("name", "states"), [("learnnify-a-13", 8), ("learnnify-b-3", 9)])
def test_published_networks(corpus, name, states):
    found = extract(load_network(corpus / f"models/{name}.pt", "abcde"), "lstar")
    assert found.dfa.n_states == states
    assert found.dfa.counterexample(read_dfa(corpus / f"dot/{name}.dot")) is None
