"""Slow drift, on networks whose first fault is known in closed form, and words of 10⁵ symbols and more."""

import json
import math
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import neural
from automata._shared.clock import Deadline
from automata.alphabet import Alphabet, found_word
from automata.dfa import DFA
from automata.moore import Moore
from extract import verify
from extract._budget import Budget
from extract._checker.claim import Claim
from extract._checker.network import graph_of_network
from extract._checker.statement import statement_about
from extract._refutation import ClaimTester, DriftSearch, LassoSampler, long_words, respell
from extract._refutation.jumps import CAREFUL, follow
from extract._refutation.simulation import Simulation
from neural._graph import Builder, Output, graph_of
from neural._running.graph_source import Machine
from neural._running.long_words import bytes_a_symbol
from neural._tracing.arithmetic import _FUNCTIONS
from neural.network import as_oracle
from neural.weights import Layer, Weights
from tests.extract.proof_networks import KINDS, drifting, network_of, random_weights

EVERYTHING = DFA.from_regex("[01]*")


def search(network, machine=EVERYTHING, work=6e5, time_limit=None, effort=1e9, **domain):
    """The word that the search for drift finds alone, as text, and its notes."""
    claim = Claim.of(statement_about(network, machine, **domain))
    drift = DriftSearch(graph_of_network(network), claim, np.random.default_rng(0))
    word = drift.search(ClaimTester(network, claim), Budget(Deadline(time_limit), effort).part(work))
    return None if word is None else "".join(map(str, word.tolist())), drift.notes


class Counter(nn.Module):
    """An LSTM that counts 1s, under a head of the user's own."""

    def __init__(self, fails_at, weight, bias):
        super().__init__()
        self.lstm, self.head = nn.LSTM(2, 1, batch_first=True), nn.Linear(1, len(bias))
        self.embedding = nn.Embedding.from_pretrained(torch.eye(2))
        (layer,) = drifting("lstm", fails_at).layers
        self.lstm.load_state_dict({f"{name}_l0": torch.tensor(w) for name, w in layer.tensors.items()})
        self.head.load_state_dict({"weight": torch.tensor(weight)[:, None], "bias": torch.tensor(bias)})

    def forward(self, ids):
        return self.head(self.lstm(self.embedding(ids))[0])


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("kind", KINDS)
def test_the_simulation_steps_as_torchs_layers_do(kind):
    weights = random_weights([kind, "gru"], 1.0, seed=3, tokens=True, logits=2)
    simulation, word = Simulation(graph_of(weights)), [0, 1, 1, 0, 1]
    state = simulation.start[None]
    for symbol in word:
        state = simulation.step(state, np.array([symbol]))
    expected = network_of(weights).forward_logits([weights.alphabet.decode(word)])
    assert simulation.logits(state) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("operation", [*_FUNCTIONS, "pow", "round", "logsigmoid", "where", "mix", "sum"])
def test_the_simulation_knows_every_operation_that_tracing_writes(operation):
    two = ("maximum", "logaddexp", "atan2", "remainder", "fmod", "lt", "eq", "pow")
    arity = 3 if operation in ("where", "mix") else 2 if operation in two else 1
    builder = Builder(3)
    operands = [builder.inputs[None]] if operation == "sum" else np.split(builder.inputs, 3)[:arity]
    output = Output(builder.finish(builder.apply(operation, *operands)), np.ones((1, 1)), np.zeros(1))
    layer = Layer("tanh", {"weight_ih": np.eye(3), "weight_hh": np.eye(3)}, np.zeros(3))
    layer.tensors.update(bias_ih=np.zeros(3), bias_hh=np.zeros(3))
    graph = graph_of(Weights(Alphabet("abc"), np.eye(3), (layer,), np.ones((1, 3)), np.ones(1)))
    graph, states = replace(graph, output=output), np.array([[0.7, 0.3, -2.0], [0.2, 0.9, 1.0]])
    expected = Machine(graph, torch.device("cpu")).logits([torch.tensor(states, dtype=torch.float32)])
    assert Simulation(graph).logits(states) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("stride", [CAREFUL, CAREFUL.finer()])
def test_jumps_follow_a_slow_direction_that_is_no_single_unit(stride):
    """The sum of two ReLU units closes in on 2 by 10⁻⁶ a step, while their difference halves."""
    slow, fast = np.full((2, 2), 0.5), np.array([[0.5, -0.5], [-0.5, 0.5]])
    tensors = {"weight_ih": np.zeros((2, 1)), "weight_hh": (1 - 1e-6) * slow + 0.5 * fast}
    tensors |= {"bias_ih": np.full(2, 1e-6), "bias_hh": np.zeros(2)}
    layer = Layer("relu", tensors, np.array([0.2, 0.0]))
    simulation = Simulation(
        graph_of(Weights(Alphabet("a"), np.eye(1), (layer,), np.ones((1, 2)), np.ones(1)))
    )
    *_, last = follow(simulation, simulation.start[None], np.zeros((1, 12), int), np.array([10**5]), stride)
    assert last.counts[0] == 10**5
    assert last.states[0] == pytest.approx(1 - 0.9 * math.exp(-1.2), abs=0.01)


def test_verify_refutes_far_beyond_stepping_and_the_result_stays_small():
    network = network_of(drifting("lstm", 300_000))
    check = verify(network, EVERYTHING, None, effort=10)
    word = check.counterexample
    assert check.verdict == "refuted"
    assert set(word) == {"1"}
    assert 300_000 < len(word) < 400_000
    assert network.forward_margins([word])[0] < 0
    assert check.longest_tested == len(word)
    assert f"the network rejects 1^{len(word)} " in str(check)
    assert json.loads(check.to_json())["counterexample"] == f"1^{len(word)}"
    assert max(len(repr(check)), len(check.to_json()), len(pickle.dumps(check))) < 2000
    assert pickle.loads(pickle.dumps(check)) == check


def test_only_a_long_word_is_held_in_its_short_form():
    alphabet = Alphabet(["a b", 7])
    assert type(found_word(np.ones(99_999, int), alphabet)) is tuple
    word = found_word(np.append(0, np.ones(100_000, int)), alphabet)
    assert word == ("a b",) + (7,) * 100_000 == alphabet.parse(word.to_dict())
    assert repr(word) == "<word of 100,001 symbols: 'a b' 7^100000>"
    assert Alphabet([7, "a b", "c"]).show(word, short=True) == "'a b' 7^100000"


def test_a_fault_near_ten_million_is_only_a_note_when_the_effort_is_short():
    word, (note,) = search(network_of(drifting("relu", 8e6)), effort=1e6)
    found = re.fullmatch(r"jumps .* suggest a fault on 1\^(\d+), but .* an effort of about \d+", note)
    assert word is None
    assert 8e6 < int(found[1]) < 9.5e6


def test_no_pass_is_started_that_time_or_memory_cannot_hold(monkeypatch):
    word, (note,) = search(network_of(drifting("gru", 8e6)), time_limit=20)
    assert word is None
    assert note.endswith("s, so raise the time limit")
    monkeypatch.setattr(long_words, "_MOST_BYTES", 2**20)
    word, (note,) = search(network_of(drifting("lstm", 1e5)))
    assert word is None
    assert "GiB" in note


class Forgetful(Counter):
    def forward(self, ids):
        return super().forward(ids[:, -20_000:])


class Fragile(Counter):
    def forward(self, ids):
        if ids.shape[1] > 20_000:
            raise KeyError("too long")
        return super().forward(ids)


@pytest.mark.parametrize(("module", "reason"), [(Forgetful, "is right on it"), (Fragile, "too long")])
def test_a_suggestion_that_the_forward_pass_does_not_share_is_no_verdict(module, reason):
    word, (note,) = search(neural.wrap(module(40_000, [-2.0], [1.0]), "01"))
    assert word is None
    assert reason in note


def test_drift_is_found_for_classes_and_for_next_symbols():
    classifier = neural.wrap(Counter(40_000, [0.0, 0.0, 2.0], [-5.0, 1.0, 0.0]), "01", task="classes")
    word, _ = search(classifier, Moore([[0, 0]], [1], "01"))
    assert 40_000 < word.count("1") < 50_000
    # The probability of a 0 falls to 0.01 when the unit reaches 0.5.
    model = neural.wrap(Counter(40_000, [-2 * math.log(99), 0.0], [0.0, 0.0]), "01", task="next_symbol")
    word, _ = search(model)
    assert 40_000 < word.count("1") < 50_000


def test_drift_keeps_to_the_domain():
    network = network_of(drifting("lstm", 40_000))
    word, _ = search(network, within=DFA.from_regex("(00101)*11"), min_length=3000)
    assert re.fullmatch("(00101)*11", word)
    assert 40_000 < word.count("1") < 50_000
    assert search(network, max_length=39_000, work=1e5) == (None, [])
    assert 40_000 < len(search(network, max_length=41_000)[0]) <= 41_000


def test_drift_is_followed_through_two_loops():
    """One unit counts 0s and one counts 1s. Only the two together outweigh the bias."""
    tensors = {"weight_ih": np.zeros((8, 2)), "weight_hh": np.zeros((8, 2)), "bias_hh": np.zeros(8)}
    tensors["weight_ih"][4:6], tensors["bias_ih"] = np.eye(2) / 10_000, np.repeat([30.0, 30, 0, 30], 2)
    layer = Layer("lstm", tensors, np.zeros(2), np.zeros(2))
    network = network_of(Weights(Alphabet("01"), np.eye(2), (layer,), -np.ones((1, 2)), np.array([1.8])))
    word, _ = search(network, within=DFA.from_regex("0*1*"))
    assert re.fullmatch("0+1+", word)
    assert sum(math.tanh(word.count(bit) / 10_000) for bit in "01") > 1.8


class Stacked(nn.Module):
    def __init__(self, layer, packs):
        super().__init__()
        self.embedding, self.packs = nn.Embedding(2, 3), packs
        self.layers, self.head = layer(3, 5, num_layers=2), nn.Linear(5, 1)

    def forward(self, ids):
        x = self.embedding(ids).transpose(0, 1)
        if self.packs:
            packed = self.layers(nn.utils.rnn.pack_padded_sequence(x, [len(x)] * len(ids)))[0]
            return self.head(nn.utils.rnn.pad_packed_sequence(packed)[0][-1])
        outputs, last = self.layers(x)
        return self.head(outputs[-1] + (last[1] if isinstance(last, tuple) else last)[0])


@pytest.mark.parametrize("packs", [False, True])
@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.LSTM])
def test_a_layer_that_runs_in_pieces_computes_the_same(layer, packs, monkeypatch):
    torch.manual_seed(0)
    module, ids = Stacked(layer, packs), torch.randint(2, (1, 50))
    network = neural.wrap(lambda ids: module(ids), "01")
    monkeypatch.setattr("neural._running.long_words._LONG", 20)
    monkeypatch.setattr("neural._running.long_words._PIECE", 7)
    assert network.forward_margins(ids.tolist())[0] == pytest.approx(module(ids).item(), abs=1e-6)


def test_the_memory_of_a_pass_is_what_it_keeps():
    layer, cell = nn.GRU(1, 100), nn.GRUCell(1, 100)

    def looped(length, keeps):
        states = [torch.zeros(1, 100)]
        for _ in range(length):
            states[-1:] = [*states[-1:] * keeps, cell(torch.zeros(1, 1), states[-1])]

    with torch.no_grad():
        assert 400 < bytes_a_symbol(lambda length: layer(torch.zeros(length, 1, 1))) < 500
        assert bytes_a_symbol(lambda length: looped(length, True)) > 900
        assert bytes_a_symbol(lambda length: looped(length, False)) < 100


class Tiring:
    """A bare source that is wrong when a 1 ends 600 symbols or more, of which ``needs`` are 1s."""

    alphabet = ("0", "1")

    def __init__(self, needs):
        self.needs = needs

    def start(self, n):
        return np.zeros((n, 4))

    def step(self, state, symbols):
        return np.column_stack([state[:, 0] + 1, state[:, 1] + symbols, state[:, 2] + 1 - symbols, symbols])

    def select(self, state, rows):
        return state[rows]

    def features(self, state):
        return state

    def margin(self, state):
        is_wrong = (state[:, 0] >= 600) & (state[:, 1:3].min(axis=1) >= self.needs) & (state[:, 3] == 1)
        return np.where(is_wrong, -1.0, 1.0)


@pytest.mark.parametrize(
    ("needs", "word", "spelling"),
    [
        (0, None, r"0\^599 1|1\^600"),
        (0, [0, 1, 1] * 200, r"0\^599 1|1\^600"),
        (0, [1] * 400 + [0] * 47 + [1] * 153, r"0\^599 1|1\^600"),
        (200, None, r"[01]{0,8} ?\((01|10)\)\^\d+ ?[01]{0,8}"),
    ],
)
def test_a_wrong_word_is_spelled_with_the_shortest_period(needs, word, spelling):
    network, rng = as_oracle(Tiring(needs)), np.random.default_rng(0)
    claim = Claim.of(statement_about(network, EVERYTHING))
    word = np.array(word or [*rng.integers(2, size=599), 1], np.int32)
    found = respell(ClaimTester(network, claim), word, LassoSampler(claim, rng), Budget(Deadline()))
    assert re.fullmatch(spelling, network.alphabet.show(network.alphabet.decode(found), short=True))
    assert len(found) == 600
