"""No proof for a network that is not what its weights say."""

import dataclasses

import numpy as np
import pytest
import torch
from torch import nn

import neural
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import InputError
from automata.languages import tomita
from automata.oracles import FunctionOracle
from extract import Certificate, check_certificate, verify
from extract._checker.certificate import digest
from extract._checker.images import Images
from neural._graph import graph_of
from neural.weights import Layer, Weights
from tests.extract.proof_networks import KINDS, network_of, random_weights, second_order

EVERYTHING = DFA([[0, 0]], [True], "01")


def settle(network, dfa=EVERYTHING):
    return verify(network, dfa, None, effort=0.01)


class Clipped(nn.LSTM):
    """Keeps ``c`` within ±8, in a branch that short words do not take."""

    def forward(self, x):
        if x.shape[1] <= 8:
            return super().forward(x)
        state, outputs = None, []
        for fed in x.split(1, 1):
            output, (h, c) = super().forward(fed, state)
            state = h, c.clamp(-8, 8)
            outputs.append(output)
        return torch.cat(outputs, 1), state


class Counter(nn.Module):
    """``c`` counts the 1s less the 0s. Every margin is at least 1, until ``after`` changes it."""

    def __init__(self, after=lambda ids, logits: logits, layer=nn.LSTM):
        super().__init__()
        self.after, self.embedding = after, nn.Embedding.from_pretrained(torch.tensor([[-9.0], [9.0]]))
        self.lstm, self.head = layer(1, 1, batch_first=True), nn.Linear(1, 1)
        values = [0, 0, 1, 0], [0] * 4, [30, 30, 0, 30], [0] * 4, [1], [2]
        for tensor, value in zip((*self.lstm.parameters(), *self.head.parameters()), values, strict=True):
            tensor.data = torch.tensor(value, dtype=torch.float32).view_as(tensor)

    def forward(self, ids):
        return self.after(ids, self.head(self.lstm(self.embedding(ids))[0][:, -1]))


class Reported:
    """An oracle with some weights, which need not be its own."""

    def __init__(self, oracle, weights):
        self.alphabet, self.query, self.weights = oracle.alphabet, oracle.query, lambda: weights


def test_a_forward_pass_that_gives_up_is_not_proved_at_every_length():
    def after(ids, logits):
        assert ids.shape[1] <= 100
        return logits

    assert settle(neural.wrap(Counter(), "01")).verdict == "proved"
    check = settle(neural.wrap(Counter(after), "01"))
    assert check.verdict == "unknown"
    assert "no more than 100" in str(check)


@pytest.mark.parametrize("linear", [True, False])
def test_a_rule_beside_the_recurrence_is_refuted(linear):
    def after(ids, logits):
        if ids.shape[1] == 48:
            logits = torch.where(ids.all(1, keepdim=True), -logits, logits)
        return logits if linear else 2 * logits

    check = verify(neural.wrap(Counter(after), "01"), EVERYTHING, None, effort=0.3)
    assert check.counterexample == ("1",) * 48


def test_a_clipped_cell_gets_no_proof_though_its_answers_are_right():
    check = settle(neural.wrap(Counter(layer=Clipped), "01", accepts_empty=True))
    assert check.verdict == "unknown"
    assert "can only be refuted" in str(check)


def test_an_oracle_has_the_last_word_over_its_weights():
    tired = FunctionOracle(lambda word: "0" not in word and len(word) < 60, "01")
    assert len(settle(Reported(tired, second_order(tomita(1))), tomita(1)).counterexample) >= 60


@pytest.mark.parametrize("kind", KINDS)
def test_the_bounds_on_a_words_margin_hold_it_closely(kind):
    network = network_of(random_weights([kind], 0.5, 2, tokens=True, logits=2))
    images = Images(network._graph())
    low, high = images.logits(images.after([0, 1, 1] * 4)).leads(0)
    assert low <= -network.forward_margins(["011" * 4])[0] <= high < low + 1e-3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": np.eye(2)[:1]}, r"inputs has the shape \(1, 2\), not \(2, 2\)"),
        ({"alphabet": Alphabet("10")}, "one order"),
        ({"head_weight": np.ones((3, 2)), "head_bias": np.ones(3)}, "head_weight"),
        ({"begin": np.ones(3)}, "begin"),
        ({"layers": (Layer("gru", {}, np.zeros(2)),)}, "weight_ih of layer 0"),
        ({"layers": ()}, "at least one layer"),
    ],
)
def test_weights_that_do_not_fit_together_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        settle(Reported(tomita(1), dataclasses.replace(second_order(tomita(1)), **changes)), tomita(1))


def test_an_overflow_that_is_multiplied_by_zero_is_not_overlooked():
    def layer(kind, weight, *vectors):
        tensors = {"weight_ih": np.array([weight]), "weight_hh": np.zeros((1, 1))}
        return Layer(kind, tensors | dict.fromkeys(vectors, np.zeros(1)), np.zeros(1))

    relus = [layer("relu", weight, "bias_ih", "bias_hh") for weight in ([0, 2.0**39], [2.0**15])]
    top = layer("mirnn", [2.0**39], "alpha", "beta1", "beta2", "bias")
    weights = Weights(Alphabet("01"), np.eye(2) * 2**39, (*relus, top), np.ones((1, 1)), np.ones(1))
    network, box = network_of(weights), ([[0, 0, -1]], [[2.0**79, 2.0**94, 1]])
    assert network.module(torch.tensor([[1]])).isnan().all()
    certificate = Certificate(
        digest(graph_of(weights)), EVERYTHING, "equal", [0], *box, [[-1, -1]], [[0, 0]] * 2
    )
    assert "margin" in check_certificate(certificate, network, EVERYTHING).reason
