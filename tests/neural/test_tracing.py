"""The recurrence that is recovered from a forward pass, held against that pass."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from automata.words import Words
from neural import wrap
from neural.protocols import RecurrentSource
from tests.neural import recurrent_styles as styles
from tests.neural.recurrent_styles import Elman, N, Pooled, RandomCell, formulas
from tests.neural.user_models import Classifier, seeded

WORDS = Words.random([1, 2, 3, 5, 13, 150], "01", seed=1)

ACTIVATIONS = [F.gelu, F.silu, F.mish, F.elu, F.softplus, F.softsign, F.hardsigmoid, F.leaky_relu, torch.sin]
NORMS = [
    nn.LayerNorm(N),
    nn.RMSNorm(N),
    nn.GroupNorm(2, N),
    nn.BatchNorm1d(N).eval(),
    F.normalize,
    nn.Softmax(-1),
]
POOLS = [
    lambda states: states.mean(1),
    lambda states: states.max(1).values + states[:, -1],
    lambda states: F.adaptive_max_pool1d(states.mT, 1)[..., 0],
]


class SecondOrder(styles.Loop):
    def __init__(self):
        super().__init__()
        self.pairs = nn.Bilinear(N, N, N)

    def cell(self, x, h):
        return [F.one_hot(self.pairs(x, h).argmax(1), N) + h / 2]


def assert_steps_like_its_forward_pass(module):
    network = wrap(module, "01")
    assert isinstance(network, RecurrentSource), network.assumptions
    assert not any("hidden states" in sentence for sentence in network.assumptions)
    np.testing.assert_allclose(network.margins(WORDS), network.forward_margins(WORDS), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        styles.Gru,
        partial(styles.Lstm, nn.LayerNorm(4 * N)),
        styles.StabilizedLstm,
        styles.MinGru,
        styles.Rwkv,
        styles.MatrixMemory,
        styles.Rotation,
        styles.ResidualStack,
        styles.Bits,
        styles.OneStep,
        styles.WeightDropped,
        SecondOrder,
        *(partial(Pooled, pool) for pool in POOLS),
    ],
)
def test_each_style_gives_hidden_states(make):
    assert_steps_like_its_forward_pass(seeded(make))


@pytest.mark.parametrize("functions", [ACTIVATIONS, NORMS])
def test_torchs_activations_and_norms(functions):
    module = seeded(Elman, lambda x: sum(function(x) for function in functions).tanh())
    assert_steps_like_its_forward_pass(module)


@settings(max_examples=6)
@given(formulas(), st.integers(0, 1000))
def test_the_graph_of_a_random_cell_is_its_forward_pass(formula, seed):
    module = seeded(RandomCell, formula, seed=seed).double()
    network, words = wrap(module, "01", probabilities=False), WORDS[:5]
    assert isinstance(network, RecurrentSource), network.assumptions
    np.testing.assert_allclose(network.margins(words), network.forward_margins(words), rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (partial(Elman, lambda x: x.sort().values), "no rule for sort"),
        (
            partial(Pooled, lambda states: (states @ states.mT).softmax(-1)[:, -1:].matmul(states)[:, 0]),
            "each position",
        ),
        (partial(Classifier, bidirectional=True), "bidirectional"),
    ],
)
def test_what_is_no_recurrence_answers_queries_and_says_why(make, reason):
    network = wrap(seeded(make), "01")
    assert not isinstance(network, RecurrentSource)
    assert reason in network.assumptions[-1]
    assert network.query(WORDS).shape == (len(WORDS),)


@pytest.mark.parametrize("by_function", [False, True])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda network: pickle.loads(pickle.dumps(network))])
def test_a_copy_has_a_module_of_its_own(duplicate, by_function):
    module = seeded(Elman)
    network = wrap(module, "01", forward=(lambda ids: module(ids)) if by_function else None)
    twin, before = duplicate(network), network.margins(WORDS)
    twin.module.head.bias.data -= 100
    for margins in twin.margins, twin.forward_margins:
        np.testing.assert_allclose(margins(WORDS), before - 100, atol=1e-4)
    assert np.array_equal(network.margins(WORDS), before)


def test_threads_get_the_right_margins_and_leave_the_module_in_training():
    module = seeded(Classifier)
    network = wrap(module, "01")
    expected = network.forward_margins(WORDS)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda score: score(WORDS), [network.margins, network.forward_margins] * 25))
    np.testing.assert_allclose(found, [expected] * 50, atol=1e-5)
    assert module.dropout.training


def test_autocast_plays_no_part():
    module = seeded(Classifier)
    with torch.autocast("cpu"):
        margins = wrap(module, "01").margins(WORDS)
    assert np.array_equal(margins, wrap(module, "01").margins(WORDS))


def test_data_parallel_is_unwrapped():
    module = seeded(Classifier, batch_first=False)
    assert np.array_equal(
        wrap(nn.DataParallel(module), "01").margins(WORDS), wrap(module, "01").margins(WORDS)
    )


class Tutorial(nn.Module):
    """It takes one word, with no axis for the batch."""

    def __init__(self):
        super().__init__()
        self.embedding, self.rnn, self.head = nn.Embedding(2, N), nn.GRU(N, N), nn.Linear(N, 2)

    def forward(self, word):
        states = self.rnn(self.embedding(word).view(len(word), 1, -1))[0]
        return {"tags": self.head(states.view(len(word), -1))}


class OneAtATime(Tutorial):
    """Fed the axes that its layer suggests, it would take a word for a batch of single symbols."""

    def forward(self, words):
        states = self.rnn(self.embedding(words.view(1, -1).T if len(words) == 1 else words[0, 0]))[0]
        return self.head(states[-1])


@pytest.mark.parametrize("make", [Tutorial, OneAtATime])
def test_a_module_that_takes_one_word_at_a_time(make):
    module = seeded(make)
    logits = module.head(module.rnn(module.embedding(torch.tensor([0, 1, 1])))[0][-1])
    network = wrap(module, "01")
    assert isinstance(network, RecurrentSource)
    assert network.margins(["011"])[0] == pytest.approx((logits[1] - logits[0]).item(), abs=1e-6)


class Reservoir(nn.Module):
    """Its weights are sparse, its pass clips others in place, and it keeps a log."""

    def __init__(self):
        super().__init__()
        self.embedding, self.head, self.log = nn.Embedding(2, N, max_norm=0.5), nn.Linear(N, 1), []
        self.register_buffer("links", torch.randn(N, N).relu().to_sparse())

    def forward(self, words):
        self.head.weight.data.clamp_(-0.1, 0.1)
        h = torch.zeros(len(words), N)
        for x in self.embedding(words).unbind(1):
            h = torch.tanh(x + torch.sparse.mm(self.links, h.T).T / N)
            self.log.append(h)
        return self.head(h) - 2


def test_what_a_pass_does_to_its_module_is_undone():
    module = seeded(Reservoir)
    before = copy.deepcopy(module)
    assert_steps_like_its_forward_pass(module)
    assert not module.log
    assert all(map(torch.equal, module.parameters(), before.parameters()))
