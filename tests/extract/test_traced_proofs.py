"""Proofs and repairs of modules as users write them."""

from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from automata.dfa import DFA
from automata.errors import InputError
from automata.languages import parity, tomita
from automata.words import Words
from extract import check_certificate, repair, verify
from extract._checker.images import Images
from neural import wrap
from tests.extract.test_false_verdicts import filled
from tests.neural import recurrent_styles as styles
from tests.neural.recurrent_styles import BOUNDED, Elman, N, Pooled, RandomCell, formulas
from tests.neural.user_models import seeded

pytestmark = pytest.mark.usefixtures("brief_length_tests")

EVERYTHING = DFA([[0, 0]], [True], "01")


class Masked(styles.Gru):
    """Token 2 pads, and token 3 ends a word."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(4, N, padding_idx=2)

    def forward(self, tokens):
        tokens, h = nn.functional.pad(tokens, (0, 1), value=3), torch.zeros(len(tokens), N)
        for ids in tokens.unbind(1):
            mask = (ids != 2).float().unsqueeze(1)
            h = mask * self.cell(self.embedding(ids), h)[0] + (1 - mask) * h
        return self.head(h)


def two_layers(activation):
    return Pooled(head=nn.Sequential(nn.Linear(N, 8), activation, nn.Linear(8, 1)))


def settle(module, dfa, effort=1.0):
    return verify(wrap(module, "01", token_ids=[0, 1], probabilities=False), dfa, None, effort=effort)


@pytest.mark.parametrize(
    "make",
    [
        Elman,
        styles.Gru,
        styles.Lstm,
        styles.MinGru,
        Masked,
        partial(two_layers, nn.ReLU()),
        partial(two_layers, nn.Tanh()),
        partial(Pooled, lambda states: states.amax(1)),
    ],
)
def test_a_margin_that_just_holds_is_proved_and_one_that_just_fails_is_not(make):
    module = seeded(make, seed=3)
    for tensor in module.parameters():
        tensor.data /= 2
    network = wrap(module, "01", token_ids=[0, 1], probabilities=False)
    margins = network.margins(Words.up_to(12, "01", min_length=network.min_length))
    bias, room = list(module.head.parameters())[-1].data, np.ptp(margins) / 10
    bias += room - margins.min()
    check = verify(network, EVERYTHING, None, effort=1)
    assert check.verdict == "proved"
    bias -= 1.01 * room
    assert verify(network, EVERYTHING, None, effort=1).verdict == "refuted"


class SignFlip(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factors, self.head = filled(nn.Embedding(2, 1), [[factor], [1]]), filled(nn.Linear(1, 1), -1, 0)

    def forward(self, tokens):
        h = torch.ones(len(tokens), 1)
        for factor in self.factors(tokens).unbind(1):
            h = factor * h
        return self.head(h)


def test_only_an_exact_sign_flip_is_proved():
    assert settle(SignFlip(-1.0), parity()).verdict == "proved"
    assert settle(SignFlip(-0.9999), parity(), 0.1).verdict != "proved"


@pytest.mark.parametrize(("activation", "name"), [(nn.LayerNorm(N), "layer_norm"), (torch.sin, "sin")])
def test_an_operation_without_a_rule_is_named(activation, name):
    module = seeded(Elman, activation)
    module.head.bias.data += 100
    check = settle(module, EVERYTHING, 0.01)
    assert check.verdict == "unknown"
    assert check.notes[0].startswith("proofs have no rule for")
    assert name in check.notes[0]


@settings(max_examples=6)
@given(formulas(tuple(BOUNDED)), st.integers(0, 1000))
def test_the_bounds_on_a_random_cell_hold_what_its_forward_pass_computes(formula, seed):
    network = wrap(seeded(RandomCell, formula, seed=seed), "01", probabilities=False)
    images, words = Images(network._source.reading().graph), Words.random([1, 2, 3, 6], "01", seed=seed)
    for word, margin in zip(words, network.forward_margins(words), strict=True):
        low, high = images.logits(images.after(network.alphabet.encode(word))).leads(0)
        assert low <= -margin <= high


def test_repaired_weights_load_into_the_users_module(monkeypatch):
    monkeypatch.setattr("neural._training.retraining._STEPS", 100)
    module = seeded(Elman, seed=1)
    module.embedding.requires_grad_(False)
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    fixed = repair(wrap(module, "01"), tomita(1))
    assert (fixed.verdicts[0], fixed.stop_reason) == ("refuted", "proved")
    assert all(map(torch.equal, module.state_dict().values(), before.values()))
    module.load_state_dict(fixed.network.module.state_dict())
    assert check_certificate(fixed.verification.certificate, wrap(module, "01"), tomita(1))
    assert torch.equal(module.embedding.weight, before["embedding.weight"])


def test_repair_ends_the_drift_of_a_gate_that_nearly_holds_the_state(monkeypatch):
    """With its update gate left open, this GRU loses track of ab over some hundreds of c's."""

    class Plain(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.head = nn.Embedding(3, 4), nn.Linear(8, 1)
            self.gru = nn.GRU(4, 8, batch_first=True)

        def forward(self, tokens):
            return self.head(self.gru(self.embed(tokens))[0][:, -1])

    monkeypatch.setattr("neural._training.retraining._STEPS", 150)
    fixed = repair(wrap(seeded(Plain), "abc"), DFA.from_regex("[abc]*ac*bc*"), max_rounds=4)
    assert fixed.stop_reason == "proved"
    words = torch.tensor([[0, 1] + [2] * 5000, [1, 0] + [2] * 5000])
    assert (fixed.network.module(words)[:, 0] > 0).tolist() == [True, False]


def test_a_repair_that_no_proof_could_end_is_refused():
    with pytest.raises(InputError, match="no rule for sin"):
        repair(wrap(seeded(Elman, torch.sin), "01"), tomita(1))
