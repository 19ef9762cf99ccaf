import numpy as np
import pytest
import torch
from torch import nn

from automata.datasets import Bin, make_splits
from automata.errors import InputError, WordLengthError
from automata.languages import parity
from automata.words import Words
from neural import Recipe, load_network, o2rnn_from_dfa, save_network, train, train_many, wrap
from neural.protocols import RecurrentSource
from tests.neural.stand_in_gpu import GPU, StandInGPU
from tests.neural.user_models import Cells, Classifier, Packed, Transformer, seeded

WORDS = Words.up_to(4, "01", min_length=1)
BRIEF = Recipe(max_steps=2, batch_size=4, optimizer="sgd")


class Gathers(Classifier):
    def forward(self, tokens, lengths):
        states = self.rnn(self.embedding(tokens))[0]
        return self.fc(states.gather(1, (lengths - 1).view(-1, 1, 1).expand(-1, 1, 5))[:, 0])


class Remembers(Classifier):
    """It has a start state that is no buffer, and keeps its last state, which is part of a graph."""

    def __init__(self):
        super().__init__()
        self.start = torch.ones(1, 1, 5)
        self(torch.zeros(1, 1, dtype=torch.long))

    def forward(self, tokens):
        self.last = self.rnn(self.embedding(tokens), self.start.repeat(1, len(tokens), 1))[1]
        return self.fc(self.last[0])


@pytest.fixture(scope="module")
def data():
    return make_splits(parity(), Bin(12, 1, 4), Bin(6, 1, 4), tests=())


@pytest.fixture
def checkpoints(tmp_path):
    save_network(o2rnn_from_dfa(parity()), tmp_path / "ours.safetensors")
    torch.save(seeded(Classifier, nn.LSTM, 3, embed=False, learned=True).state_dict(), tmp_path / "theirs.pt")
    return [(tmp_path / "ours.safetensors", {}), (tmp_path / "theirs.pt", {"empty_token": 0})]


def assert_same_on_the_gpu(make):
    expected = make(None)
    with StandInGPU():
        network = make(GPU)
        assert network.device == GPU
        for margins in network.margins(WORDS), network.forward_margins(WORDS):
            np.testing.assert_allclose(margins, expected.margins(WORDS), atol=1e-4)
        assert type(network) is type(expected)
        if isinstance(network, RecurrentSource):
            assert len(network.features(network.start(3))) == 3


@pytest.mark.parametrize(
    "make",
    [
        Classifier,
        Cells,
        Packed,
        lambda: Packed(nn.Sequential(nn.Tanh(), nn.Linear(5, 2))),
        Gathers,
        Remembers,
    ],
)
def test_a_wrapped_copy(make):
    module = seeded(make)
    assert_same_on_the_gpu(lambda device: wrap(module, "01", device=device))


def test_a_checkpoint(checkpoints):
    for path, options in checkpoints:
        assert_same_on_the_gpu(lambda device: load_network(path, "01", device=device, **options))  # noqa: B023
        with pytest.raises(InputError, match="'cuda:99' cannot be used"):
            load_network(path, "01", device="cuda:99")


@pytest.mark.parametrize(("cell", "seeds"), [("gru", [0]), ("lstm", [0, 1]), ("o2rnn", [0, 1])])
def test_training(data, cell, seeds):
    options = {"recipe": BRIEF, "supervision": "prefix+ssas", "tighten": 0.1 * (cell != "gru")}
    assert_same_on_the_gpu(
        lambda device: train_many(data, cell, 3, seeds, backend="torch", device=device, **options)[-1].network
    )


def test_running_out_of_positions_leaves_the_gpu_usable():
    with StandInGPU():
        network = wrap(seeded(Transformer), "01", device=GPU)
        with pytest.raises(WordLengthError, match="65 symbols"):
            network.query(["0" * 65])


def test_a_batch_that_does_not_fit_is_halved():
    def forward(tokens):
        if tokens.numel() > 50:
            raise torch.OutOfMemoryError
        return tokens.sum(1) - 2.5

    network, words = wrap(None, "01", forward=forward), Words.random([20] * 9, "01")
    assert network.margins(words).tolist() == [word.count("1") - 2.5 for word in words]
    with pytest.raises(WordLengthError, match="51 symbols"):
        network.query(["0" * 51])


def test_torchs_default_device_plays_no_part(data, checkpoints):
    module = seeded(Gathers)

    def margins():
        networks = [load_network(path, "01", **options) for path, options in checkpoints]
        networks += [wrap(module, "01"), o2rnn_from_dfa(parity())]
        networks += [train(data, recipe=BRIEF, backend=b, tighten=0.1).network for b in ("fused", "torch")]
        return [network.margins(WORDS).tolist() for network in networks]

    expected = margins()
    with torch.device("meta"):
        assert margins() == expected
