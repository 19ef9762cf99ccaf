"""The CPU's kernel for small graphs, held against torch's own layers."""

import numpy as np
import pytest
import torch
from torch import nn

from automata.errors import OracleError
from automata.words import Words
from neural import wrap
from neural._running import compiled
from tests.extract.proof_networks import KINDS, drifting, network_of, random_weights
from tests.neural.user_models import seeded

WORDS = Words.stack([Words.random([0, 30, 1, 0, 7] * 20, "01", seed=0), Words.up_to(7, "01")])


def assert_compiled_and_right(network, words=WORDS):
    assert network._source.machine().compiled is not None
    np.testing.assert_allclose(network.logits(words), network.forward_logits(words), atol=2e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_layer_in_a_stack(kind):
    assert_compiled_and_right(network_of(random_weights([kind, "gru"], 0.4, 0, tokens=True, logits=2)))


class Wide(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.head = nn.LSTM(2, 37, batch_first=True), nn.Linear(37, 19)

    def forward(self, one_hot):
        return self.head(self.rnn(one_hot)[0][:, -1].relu())


def test_widths_that_fill_no_whole_vector_and_words_in_several_blocks(monkeypatch):
    monkeypatch.setattr(compiled, "_BLOCK_SYMBOLS", 500)
    module = seeded(Wide)
    module.rnn.weight_hh_l0.data /= 10
    assert_compiled_and_right(wrap(module, "01", task="classes"), WORDS[WORDS.lengths > 0])


@pytest.mark.parametrize("kind", ["gru", "lstm"])
def test_a_slow_drift_keeps_its_pace(kind):
    network, word = network_of(drifting(kind, 10**6)), "1" * 2000
    with torch.no_grad():
        expected = network.module.double()(torch.ones(1, 2000, dtype=torch.int64)).item() - 1
    network.module.float()
    assert network.margins([word])[0] - 1 == pytest.approx(expected, rel=0.1 if kind == "gru" else 1e-3)


class Growing(nn.Module):
    """Each 1 doubles both units, and ``head`` reads them."""

    def __init__(self, head):
        super().__init__()
        self.factors, self.head = nn.Parameter(torch.tensor([[1.0, 1], [2, 2]])), head

    def forward(self, tokens):
        h = torch.ones(len(tokens), 2)
        for factor in self.factors[tokens].unbind(1):
            h = h * factor
        return self.head(h[:, 0], h[:, 1])


def test_a_maximum_hides_no_nan():
    network = wrap(Growing(lambda a, b: torch.maximum(a, a - b)), "01", probabilities=False)
    assert_compiled_and_right(network, ["1", "011"])
    with pytest.raises(OracleError, match="NaN"):
        network.margins(["1" * 200])


def test_a_sigmoid_keeps_its_precision_until_it_is_zero():
    network = wrap(Growing(lambda a, b: 3 * torch.sigmoid(-5 * a)), "01", probabilities=False)
    words = ["1" * length for length in range(1, 8)]
    assert_compiled_and_right(network, words)
    np.testing.assert_allclose(network.margins(words), network.forward_margins(words), rtol=2e-5)


def test_threads_share_a_large_batch_and_change_no_answer(monkeypatch):
    network = wrap(seeded(Wide), "01", task="classes")
    words = WORDS[WORDS.lengths > 0]
    alone = network.logits(words)
    monkeypatch.setattr(compiled, "_SYMBOLS_A_THREAD", 10)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert np.array_equal(network.logits(words), alone)
    assert np.array_equal(network.logits(words[:2]), alone[:2])


class Summing(nn.Module):
    def __init__(self, combine):
        super().__init__()
        self.embedding, self.combine = nn.Embedding(2, 20), combine
        self.first, self.second, self.head = nn.Linear(20, 20), nn.Linear(20, 20), nn.Linear(20, 1)

    def forward(self, tokens):
        h = torch.zeros(len(tokens), 20)
        for x in self.embedding(tokens).unbind(1):
            h = torch.tanh(self.combine(x, self.first(h), self.second(h.tanh())))
        return self.head(h)


SUMS = {
    "two products and the symbol": lambda x, p, q: (p + q) + x,
    "a product that is read again": lambda x, p, q: (q + x) * q.sigmoid() + p,
    "a product and its mirror": lambda x, p, q: (q + q.flip(1)) * x.tanh(),
    "a product and a mirrored addend": lambda x, p, q: (q + p.flip(1)) + x,
}


@pytest.mark.parametrize("name", SUMS)
def test_sums_with_a_product(name):
    network = wrap(seeded(Summing, SUMS[name]), "01", probabilities=False)
    assert_compiled_and_right(network, Words.up_to(4, "01"))
