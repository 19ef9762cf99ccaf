import json
import math

import numpy as np
import pytest
import torch

from automata._shared.clock import Deadline
from automata.dfa import DFA
from automata.distance import kl_divergence, l1_distance
from automata.errors import InputError, LimitError, OracleError, WordLengthError
from automata.languages import mod, parity, tomita
from automata.markov import EdgeMarkovChain, default_chain, read_chain
from benchmarks._language_models import (
    LSTMModel,
    TransformerModel,
    computing,
    random_chain,
)
from extract import extract_chain
from extract._chains.fit import fitted
from extract._chains.moves import _DISCOUNT, _costs, _uses
from extract._chains.result import measured
from extract._chains.sampling import ModelSampler
from neural import wrap
from neural.network import Network

PARITY = EdgeMarkovChain(parity(), [[0.8, 0.15], [0.3, 0.5]], [0.05, 0.2])
UNARY = EdgeMarkovChain(DFA([[1], [2], [0]], [True] * 3, "a"), [[0.9], [0.9], [0.7]], [0.1, 0.1, 0.3])


def extracted(network, **options):
    return extract_chain(network, **{"time_limit": None, "sample_size": 3000, **options})


def asked(chain, change=lambda logits, words: logits):
    """A model that only answers queries."""
    with np.errstate(divide="ignore"):
        rows = np.log(np.column_stack([chain.emit, chain.stop]))
    return Network(
        chain.alphabet, lambda words: change(rows[chain.dfa.run(words)], words), task="next_symbol"
    )


def counter(n):
    """All states but one have the same row, so only long futures tell them apart."""
    table = np.column_stack([(np.arange(n) + 1) % n, np.arange(n)])
    emit = [[0.7, 0.27]] * (n - 1) + [[0.27, 0.7]]
    return EdgeMarkovChain(DFA(table, [True] * n, "ab"), emit, [0.03] * n)


@pytest.mark.parametrize("view", [computing, asked])
@pytest.mark.parametrize(
    "source", [random_chain(40, 3, seed=0, distinct_rows=3), counter(12), default_chain(tomita(3)), UNARY]
)
def test_a_known_chain_comes_back(source, view):
    found = extracted(view(source), sample_size=10_000)
    assert (found.stop_reason, found.hidden_states) == ("tested", view is computing)
    assert l1_distance(source, found.chain).upper < 1e-6
    assert found.chain.dfa.n_states <= source.dfa.n_states
    assert "not a proof" in str(found)


def test_a_state_that_no_drawn_word_reaches_is_found_by_its_edge():
    dfa = DFA([[0, 1], [2, 0], [0, 2]], [True] * 3, "ab")
    source = EdgeMarkovChain(dfa, [[0.9 - 1e-6, 1e-6], [0.7, 0.2], [0.3, 0.6]], [0.1] * 3)
    assert l1_distance(source, extracted(asked(source)).chain).upper < 1e-9


def test_a_faint_fading_memory_buys_no_states():
    network = wrap(
        None,
        "ab",
        task="next_symbol",
        eos=2,
        start=lambda n: np.zeros(n),
        step=lambda memory, ids: 0.2 * memory + ids,
        output=lambda memory: np.column_stack([0.01 * memory, 0 * memory, 0 * memory - 2]),
    )
    found = extracted(network)
    assert found.chain.dfa.n_states == 1
    assert found.curve[-1].divergence < found.divergence / 10_000


def test_the_curve_holds_the_exact_divergences():
    source = random_chain(8, 3, seed=1)
    found = extracted(asked(source), max_states=3, sample_size=20_000)
    assert (found.chain.dfa.n_states, found.stop_reason) == (3, "state_limit")
    assert [point.n_states for point in found.curve] == list(range(1, 9))
    for point in found.curve[:-1]:
        exact = kl_divergence(source, point.chain) / (source.mean_length + 1)
        assert abs(point.divergence - exact) < 4 * point.standard_error < exact / 2


def test_noise_does_not_become_states():
    source, rng = random_chain(6, 3, seed=2), np.random.default_rng(0)
    found = extracted(asked(source, lambda logits, _: logits + rng.normal(0, 0.05, logits.shape)))
    assert (found.chain.dfa.n_states, found.stop_reason) == (6, "approximate")
    assert l1_distance(source, found.chain).upper < 0.05


def test_the_cost_of_redirecting_an_edge_against_walking_each_word():
    sample = ModelSampler(asked(PARITY), 6, np.random.default_rng(0)).draw(200, Deadline())
    table = fitted(sample, np.append(mod(3).transitions, 0).astype(np.int64))
    k, uses = sample.n_symbols, _uses(sample, table)
    expected = np.zeros((len(uses.edges), table.n_states))
    for node in range(len(sample)):
        above, suffix, row = node, [], sample.rows[node]
        while above >= 0:
            for start in range(table.n_states):
                state = start
                for symbol in suffix:
                    state = table.targets[state * k + symbol]
                expected[uses.place[above], start] += (
                    sample.weight[node] * row @ np.log(row / table.rows[state]) * _DISCOUNT ** len(suffix)
                )
            above, suffix = sample.parent[above], [sample.symbol[above], *suffix]
    assert _costs(sample, table, uses) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kind", [LSTMModel, TransformerModel])
def test_a_torch_model_against_its_own_probabilities(kind):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = kind(2).eval()
    found = extracted(wrap(module, "ab", bos=2, eos=2, task="next_symbol"), sample_size=600, max_length=30)
    assert found.hidden_states == (kind is LSTMModel)
    first = module(torch.tensor([[2]])).softmax(-1)[0, 0].detach().numpy()
    assert found.curve[-1].chain.probability([""])[0] == pytest.approx(first[2], abs=0.01)
    assert found.curve[-1].divergence < found.curve[0].divergence / 2


def test_without_eos_the_words_have_one_length():
    found = extracted(asked(PARITY, lambda logits, _: logits[:, :2]), max_length=7)
    source = EdgeMarkovChain(parity(), PARITY.emit / PARITY.emit.sum(1, keepdims=True), length=7)
    assert l1_distance(source, found.chain).upper < 1e-9
    assert "no eos" in str(found)


def test_words_that_are_cut_are_reported():
    def short_context(logits, words):
        if words.lengths.max() > 5:
            raise WordLengthError("too long", 6)
        return logits

    found = extracted(asked(PARITY, short_context))
    assert l1_distance(PARITY, found.chain).upper < 1e-9
    assert "max_length is 5" in found.notes[0]
    assert int(found.notes[1][:2]) == pytest.approx(100 * (1 - PARITY.length_distribution(5).sum()), abs=10)
    endless = extracted(asked(PARITY, lambda logits, _: logits - [0, 0, np.inf]), max_length=10)
    assert "never stopped" in endless.notes[-1]


def test_a_symbol_that_the_chain_rules_out_is_an_infinite_divergence():
    fresh = ModelSampler(asked(PARITY), 10, np.random.default_rng(0)).draw(50, Deadline())
    assert (
        measured(EdgeMarkovChain(parity(), [[0.9, 0], [0.5, 0.4]], [0.1, 0.1]), fresh).divergence == math.inf
    )


def test_the_time_limit_holds_for_a_slow_model(monkeypatch):
    def slow(logits, words):
        seconds[0] += 0.002 * len(words)
        return logits

    seconds = [0.0]
    monkeypatch.setattr("automata._shared.clock.now", lambda: seconds[0])
    found = extract_chain(asked(PARITY, slow), time_limit=5)
    assert (found.stop_reason, found.chain.dfa.n_states) == ("time_limit", 2)
    assert 2 < found.seconds <= 5
    assert extract_chain(asked(PARITY, slow), time_limit=0).stop_reason == "time_limit"


def test_one_seed_gives_one_result():
    first, again, other = (extracted(computing(counter(4)), max_states=2, seed=seed) for seed in (0, 0, 1))
    assert first.chain == again.chain != other.chain


def test_bad_input():
    for name, value in [("max_states", 0), ("max_length", 0), ("sample_size", 0.5), ("tolerance", -1)]:
        with pytest.raises(InputError, match=name):
            extract_chain(asked(PARITY), **{name: value})
    with pytest.raises(InputError, match="task='next_symbol'"):
        extract_chain(parity())
    with pytest.raises(InputError, match="bos"):
        extract_chain(wrap(LSTMModel(2), "ab", token_ids=[0, 1], eos=2, task="next_symbol"))
    with pytest.raises(LimitError, match="4,096"):
        extract_chain(Network(range(5000), len, task="next_symbol"))
    with pytest.raises(OracleError, match="infinite"):
        extract_chain(asked(PARITY, lambda logits, _: logits - np.inf))


def test_the_command_writes_the_chain(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lm.py").write_text(
        "from tests.extract.test_chains import PARITY, asked\nmodel = asked(PARITY)\n"
    )
    command = ["extract", "lm.py:model", "--task", "next_symbol"]
    assert json.loads(cli(*command, "-o", "chain.json", "--json").out)["stop_reason"] == "tested"
    assert l1_distance(PARITY, read_chain("chain.json")).upper < 1e-9
    assert "0.800 to" in cli(*command).out
    assert "saved as .json" in cli(*command, "-o", "chain.dot").err
    assert "--min-length is for classifiers" in cli(*command, "--min-length", "1").err
