import json
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from automata.dfa import DFA
from automata.errors import FormatError, InputError, LimitError
from automata.languages import mod, parity, tomita
from automata.markov import (
    EdgeMarkovChain,
    Mixture,
    default_chain,
    default_mixture,
    fit_chain,
    read_chain,
    write_chain,
)
from automata.strategies import chains, dfas, mixtures
from automata.words import Words
from tests.automata.markov.reference import (
    COIN,
    bounded_chains,
    fewer,
    geometric,
    paper_chain,
    paper_negatives,
    random_chain,
    word_masses,
)
from tests.conftest import SAMPLES

any_chain = chains(dfas(1, 4, "ab")) | bounded_chains()


@pytest.mark.parametrize(
    ("emit", "stop", "length", "message"),
    [
        ([[0.5, 0.5], [0.5, 0.5]], [0, 0.1], None, "state 1.*sum to 1.1"),
        ([[0.5, 0.5], [np.nan, 0.5]], [0, 0.1], None, "state 1.*'0' is nan"),
        ([[1.5, -0.5], [0.4, 0.5]], [0, 0.1], None, "state 0.*'1' is -0.5"),
        ([[0.5, 0.5], [0.4, 0.5]], [0, np.inf], None, "state 1.*stopping is inf"),
        ([[0.5, 0], [0, 1]], [0.5, 0], None, "state 1.*never stop"),
        ([[0.5, 0.5], [0.4, 0.5]], [0, 0.1], 3, "state 1 may stop"),
        ([[0.5, 0.5], [0.5, 0.5]], None, None, "give stop"),
        ([[0.5, 0.5], [0.5, 0.5]], None, -1, "length"),
        ([[0.5, 0.5]], [0, 1], None, "shape"),
        ([[0.5, 0.5], [1]], [0, 1], None, "numbers"),
        ([["0.5", "0.5"], ["0", "0"]], [0, 1], None, "numbers"),
    ],
)
def test_bad_rows_are_refused_with_their_state(emit, stop, length, message):
    with pytest.raises(InputError, match=message):
        EdgeMarkovChain(parity(), emit, stop, length=length)


def test_a_trap_that_is_never_reached_is_allowed():
    assert EdgeMarkovChain(parity(), [[0, 0.5], [0, 1]], [0.5, 0]).mean_length == 1


def test_single_precision_rows_are_accepted_and_inputs_are_copied():
    rows = np.full((2, 3), 1 / 3, np.float32)
    chain = EdgeMarkovChain(parity(), rows[:, :2], rows[:, 2])
    rows[:] = 0
    assert chain.mean_length == pytest.approx(2, abs=1e-14)
    assert not chain.emit.flags.writeable


def test_matrix_columns_are_states():
    assert paper_chain(0.3).emit == pytest.approx(np.array([[0.7, 0.3], [0.6, 0.3]]))
    assert EdgeMarkovChain.from_matrix(COIN, [[0.8, 0.2]]).emit.tolist() == [[0.4, 0.4]]
    with pytest.raises(InputError, match=r"state 0.*sum to 1\.9"):
        EdgeMarkovChain.from_matrix(parity(), [[0.7, 0.2, 1], [0.8, 0.2, 0]])
    with pytest.raises(InputError, match="state 0: the matrix goes to state 2"):
        EdgeMarkovChain.from_matrix(mod(3), np.full((3, 4), 0.25))


@fewer
@given(any_chain | mixtures(any_chain))
def test_probabilities_and_lengths_match_enumeration(p):
    masses, words = word_masses(p, 5), Words.up_to(5, "ab")
    expected = np.array([float(masses.get(word, 0)) for word in words])
    assert p.probability(words) == pytest.approx(expected, rel=1e-11, abs=1e-300)
    assert (p.log_probability(words) > -np.inf).tolist() == [word in masses for word in words]
    assert p.length_distribution(5) == pytest.approx(np.bincount(words.lengths, expected), abs=1e-14)


@fewer
@given(bounded_chains())
def test_visits_and_marginals_match_enumeration(p):
    expected = np.zeros((8, p.dfa.n_states))
    for word, mass in word_masses(p, 5).items():
        expected[np.arange(len(word) + 1), p.dfa.trace([word])] += float(mass)
    assert p.marginals(7) == pytest.approx(expected, abs=1e-14)
    assert p.expected_visits() == pytest.approx(expected.sum(axis=0), abs=1e-13)
    assert p.mean_length == pytest.approx(expected.sum() - 1, abs=1e-13)


def test_mean_length_is_accurate_when_stopping_is_below_rounding():
    assert paper_chain(0.85).mean_length == pytest.approx(19)
    assert random_chain(DFA.random(30, "ab"), 0, stop=1e-25).mean_length == pytest.approx(1e25, rel=1e-12)


@fewer
@given(any_chain | chains(max_weight=2) | mixtures(any_chain), st.integers(0, 5))
def test_samples_fit_the_exact_probabilities(p, seed):
    n, masses = 3000, word_masses(p, 3)
    words = p.sample(n, seed)
    assert len(words) == n
    assert np.isfinite(p.log_probability(words)).all()
    seen = Counter(words[words.lengths <= 3])
    counts = np.array([*(seen[word] for word in masses), (words.lengths > 3).sum()])
    shares = np.array([*map(float, masses.values()), float(1 - sum(masses.values()))]).round(15)
    assert np.minimum(binom.cdf(counts, n, shares), binom.sf(counts - 1, n, shares)).min() > 1e-7


@pytest.mark.parametrize(("n", "k", "length"), [(3, 2, None), (3, 2, 21), (2, 1, None), (200, 30, None)])
def test_fitting_long_samples_recovers_the_chain(n, k, length):
    p = random_chain(DFA.random(n, range(k), seed=1), 2, stop=0.02)
    if length:
        p = EdgeMarkovChain(p.dfa, p.emit / 0.98, length=length)
    fitted = fit_chain(p.dfa, p.sample(40_000), fixed_length=bool(length))
    errors = np.abs(fitted.emit - p.emit) * np.sqrt(40_000 * p.expected_visits())[:, None]
    assert fitted.length == length
    assert errors.max() < 2
    assert fitted.mean_length == pytest.approx(p.mean_length, rel=0.03)


def test_sampling_repeats_and_gives_state_sequences():
    p = paper_chain(0.2)
    words, states = p.sample_with_states(50, seed=3)
    assert words == p.sample(50, seed=3) != p.sample(50, seed=4)
    assert [list(path) for path in states] == [
        [word[:t].count("0") % 2 for t in range(len(word) + 1)] for word in words
    ]
    assert p.sample_with_states(0)[1] == list(Mixture([p]).sample(0)) == []


def test_a_rare_long_word_outgrows_the_first_buffer():
    p = EdgeMarkovChain(DFA([[1], [1]], [1, 1], "a"), [[0.02], [0.999]], [0.98, 0.001])
    lengths = np.concatenate([p.sample(2, seed).lengths for seed in range(2000)])
    assert lengths.max() > 2000
    assert lengths.mean() == pytest.approx(20, rel=0.5)


@pytest.mark.parametrize(("stop", "n"), [(1e-15, 1), (0.5, 10**13), (0.5, 10**400)])
def test_a_sample_too_large_for_memory_is_refused(stop, n):
    for p in (geometric(stop), Mixture([geometric(stop)])):
        with pytest.raises(LimitError, match="memory"):
            p.sample(n)


def test_mixtures_join_alphabets_and_check_weights():
    mixture = Mixture([geometric(0.5), EdgeMarkovChain(COIN.with_alphabet("ba"), [[1, 0]], length=1)])
    assert mixture.probability(["a", "b"]).tolist() == pytest.approx([0.125, 0.5])
    for weights in ([0.5, 0.6], [-0.5, 1.5], [np.nan, 1], [1]):
        with pytest.raises(InputError, match="weights"):
            Mixture(mixture.chains, weights)


@fewer
@given(dfas(1, 5, "ab"))
def test_default_chains_draw_exactly_the_language_and_its_complement(dfa):
    words, sides = Words.up_to(6, "ab"), [side for side in (dfa, ~dfa) if not side.is_empty()]
    for chain, side in zip(default_mixture(dfa).chains, sides, strict=True):
        assert (np.isfinite(chain.log_probability(words)) == side.query(words)).all()
        assert side.is_finite() or chain.mean_length == pytest.approx(20, rel=1e-6)


@pytest.mark.parametrize(
    ("pattern", "mean"),
    [
        ("0*1", 50),
        ("[01]*1{30}", 100),
        ("[01]*", 0.5),
        ("1{9}1*", 10),
        ("([01][01])*", 20),  # Its parallel edges can hang SciPy 1.13.0.
    ],
)
def test_default_chains_reach_awkward_mean_lengths(pattern, mean):
    assert default_chain(DFA.from_regex(pattern, "01"), mean).mean_length == pytest.approx(mean, rel=1e-6)


def test_fitting_counts_and_refuses():
    fitted = fit_chain(parity(), ["0", "10", ""], smoothing=1)
    assert np.column_stack([fitted.emit, fitted.stop]) == pytest.approx(
        np.array([[3, 2, 2], [1.4, 1.4, 4.2]]) / 7
    )
    assert fit_chain(tomita(1), [""]).emit[1] == pytest.approx(1 / 3)
    with pytest.raises(InputError, match="no words"):
        fit_chain(parity(), [])
    with pytest.raises(InputError, match="lengths from 1 to 2"):
        fit_chain(parity(), ["0", "10"], fixed_length=True)
    with pytest.raises(InputError, match="empty"):
        default_chain(~COIN)


@fewer
@given(any_chain, st.floats(0, 2), st.sampled_from(["loops", "random", "longer", "shorter"]))
def test_a_shift_is_bounded_and_keeps_the_support(p, epsilon, kind):
    q = p.shifted(epsilon, kind)
    before, after = (np.column_stack([chain.emit, chain.stop]) for chain in (p, q))
    assert np.abs(after - before).sum(axis=1).max() <= epsilon + 1e-14
    assert ((before > 0) == (after > 0)).all()


def test_shifts_go_the_way_they_say():
    p = paper_chain(0.2)
    assert p.shifted(1.3).emit == pytest.approx(paper_chain(0.85).emit)
    assert p.shifted(0.1, "shorter").mean_length < 19 < p.shifted(0.1, "longer").mean_length


@fewer
@given(p=any_chain | mixtures(any_chain))
def test_files_and_pickles_read_back_equal(p, tmp_path):
    write_chain(p, tmp_path / "p.json")
    assert read_chain(tmp_path / "p.json") == p == pickle.loads(pickle.dumps(p))


def test_the_sample_file_opens():
    found = read_chain(SAMPLES / "chain-1.json")
    assert found.weights == (0.5, 0.5)
    assert found.chains[0].emit.tolist() == [[0.8, 0.2], [0.7, 0.2]]
    assert found.chains[1] == paper_negatives()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"stop": [0, 0.2]}, r"p\.json: state 1"),
        ({"stop": [0, None]}, "state 1"),
        ({"lenght": 3}, "lenght"),
        ({"emit": 3}, "emit"),
        ({"dfa": {}}, "dfa"),
    ],
)
def test_damaged_files_are_refused(change, message, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(paper_chain(0.2).to_dict() | change))
    with pytest.raises(FormatError, match=message):
        read_chain(tmp_path / "p.json")
