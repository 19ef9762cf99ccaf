"""Files of many classes, of language models, and of heads with several layers."""

import pickle
import warnings

import numpy as np
import pytest
import torch
from safetensors.torch import save_file, save_model
from torch import nn

from automata.dfa import DFA
from automata.errors import FormatError, InputError, NerodeError
from extract import verify
from neural import load_network, wrap
from neural.protocols import RecurrentSource
from tests.neural.matching import WORDS, assert_matches
from tests.neural.user_models import Classifier, seeded


class Tagger(nn.Module):
    """It gives its last state first, and logits at every position."""

    def __init__(self, rows, logits, width=3, tied=False, bias=True):
        super().__init__()
        self.encoder, self.rnn = nn.Embedding(rows, width), nn.GRU(width, 3, batch_first=True)
        self.decoder = nn.Linear(3, logits, bias=bias)
        if tied:
            self.decoder.weight = self.encoder.weight

    def forward(self, ids):
        states, last = self.rnn(self.encoder(ids))
        return last, self.decoder(states)


def saved(module, path):
    if path.suffix == ".onnx":
        with warnings.catch_warnings(action="ignore"):
            example, free = (torch.ones(1, 6, dtype=torch.long),), {"x": {0: "batch", 1: "time"}}
            torch.onnx.export(module, example, path, dynamo=False, input_names=["x"], dynamic_axes=free)
    elif path.suffix == ".safetensors":
        save_model(module, path)
    else:
        torch.save(module.state_dict(), path)
    return path


def assert_logits(network, module, ids, lead, columns):
    words = [word for word in WORDS if word or lead]
    with torch.no_grad():
        rows = [module(torch.tensor([[*lead, *(ids["ab".index(s)] for s in word)]]))[1] for word in words]
    expected = np.array([row[0, -1, columns].tolist() for row in rows])
    assert isinstance(network, RecurrentSource)
    for logits in (network.logits(words), network.forward_logits(words)):
        np.testing.assert_allclose(logits, expected - expected.max(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("name", ["model.pt", "model.onnx"])
def test_many_classes(tmp_path, name):
    path = saved(module := seeded(Tagger, 2, 5), tmp_path / name)
    network = load_network(path, "ab", task="classes")
    assert network.output_alphabet == range(5)
    assert_logits(network, module, (0, 1), [], slice(None))
    with pytest.raises(FormatError, match=r"5 logits.*task='classes'.*task='next_symbol'"):
        load_network(path, "ab")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("model.pt", {"width": 4}),
        ("model.pt", {"bias": False}),
        ("model.pt", {"tied": True}),
        ("model.safetensors", {"tied": True, "bias": False}),
        ("model.onnx", {}),
    ],
)
def test_a_language_model(tmp_path, name, options):
    path = saved(module := seeded(Tagger, 5, 5, **options), tmp_path / name)
    network = load_network(path, "ab", [4, 3], bos=2, eos=1, task="next_symbol")
    assert_logits(network, module, (4, 3), [2], [4, 3, 1])
    assert any("without the 2 other tokens" in sentence for sentence in network.assumptions)
    assert_logits(load_network(path, "ab", [4, 3], task="next_symbol"), module, (4, 3), [], [4, 3])


@pytest.mark.parametrize("library", ["awd-lstm-lm", "fastai"])
def test_a_weight_dropped_language_model(tmp_path, library):
    """Its LSTMs differ in size, its head is tied, and the file keeps the last dropped copy of a weight."""
    embedding, head = seeded(nn.Embedding, 3, 4), seeded(nn.Linear, 4, 3)
    head.weight, layers = embedding.weight, [seeded(nn.LSTM, 4, 6), seeded(nn.LSTM, 6, 4)]
    body, raw, top = ("", "module.", "") if library == "awd-lstm-lm" else ("0.", "", "1.")
    tensors = embedding.state_dict(prefix=f"{body}encoder.")
    if library == "fastai":
        tensors |= embedding.state_dict(prefix="0.encoder_dp.emb.")
    for depth, layer in enumerate(layers):
        tensors |= layer.state_dict(prefix=f"{body}rnns.{depth}.module.")
        tensors[f"{body}rnns.{depth}.{raw}weight_hh_l0_raw"] = weight = layer.weight_hh_l0.data
        tensors[f"{body}rnns.{depth}.module.weight_hh_l0"] = 2 * weight * (weight > 0)
    torch.save(tensors | head.state_dict(prefix=f"{top}decoder."), tmp_path / "model.pt")

    def module(ids):
        return None, head(layers[1](layers[0](embedding(ids[0]))[0])[0])[None]

    network = load_network(tmp_path / "model.pt", "ab", bos=0, eos=0, task="next_symbol")
    assert_logits(network, module, (1, 2), [0], [1, 2, 0])


def test_an_embedding_alone_is_not_taken_for_the_head(tmp_path):
    tensors = {name: t for name, t in seeded(Tagger, 3, 3).state_dict().items() if "decoder" not in name}
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(FormatError, match="one linear head"):
        load_network(tmp_path / "model.safetensors", "ab", bos=2, task="next_symbol")


@pytest.mark.parametrize("name", ["model.pt", "model.onnx"])
@pytest.mark.parametrize(
    ("logits", "options", "cause"),
    [
        (1, {"task": "classes"}, "one logit a word"),
        (3, {"task": "next_symbol", "bos": 0, "eos": 3}, "none for token 3"),
        (3, {"task": "classes", "accept_class": 0}, "accept_class has no meaning"),
        (3, {"task": "regression"}, "task is 'accept', 'classes' or 'next_symbol'"),
    ],
)
def test_a_task_that_does_not_fit(tmp_path, name, logits, options, cause):
    with pytest.raises(NerodeError, match=cause):
        load_network(saved(seeded(Tagger, 3, logits), tmp_path / name), "ab", **options)


def with_head(*layers):
    def make():
        module = Classifier(nn.LSTM)
        module.fc = nn.Sequential(*(nn.Linear(*part) if type(part) is tuple else part for part in layers))
        return module

    return seeded(make)


@pytest.mark.parametrize(
    ("layers", "activations"),
    [
        ([(5, 4), (4, 2)], []),
        ([(5, 5), nn.ReLU(), nn.Dropout(), (5, 1)], ["relu"]),
        ([(5, 7), nn.Tanh(), (7, 3), nn.GELU(), (3, 2), nn.Sigmoid()], ["tanh", "gelu", "sigmoid"]),
    ],
)
def test_a_head_of_several_layers(tmp_path, layers, activations):
    path = saved(module := with_head(*layers), tmp_path / "model.safetensors")
    state = torch.get_rng_state()
    network = load_network(path, "ab", activations=activations)
    assert torch.equal(state, torch.get_rng_state())
    assert isinstance(network, RecurrentSource)
    assert_matches(pickle.loads(pickle.dumps(network)), module)
    flipped = load_network(path, "ab", activations=activations, accept_class=0)
    np.testing.assert_allclose(flipped.margins(["", "ab"]), -network.margins(["", "ab"]), atol=1e-6)


def test_a_final_sigmoid_on_one_logit_is_a_probability(tmp_path):
    path = saved(module := with_head((5, 1)), tmp_path / "model.pt")
    assert_matches(load_network(path, "ab", activations="sigmoid"), module)


def test_what_lies_between_the_layers_of_a_head_is_never_guessed(tmp_path):
    path = saved(with_head((5, 4), nn.ReLU(), (4, 1)), tmp_path / "model.pt")
    with pytest.raises(FormatError, match=r"fc\.0\.weight and then fc\.2\.weight.*--activations relu"):
        load_network(path, "ab")
    with pytest.raises(InputError, match="has 2 linear layers"):
        load_network(path, "ab", activations=["relu"] * 3)
    with pytest.raises(InputError, match="not 'softmax'"):
        load_network(path, "ab", activations=["relu", "softmax"])


def test_a_proof_and_a_hint_through_a_deep_head(tmp_path):
    """The state is -1 until a b comes, and then 1. The head gives -1 and 1 only with a relu."""
    numbers = {"rnn.weight_ih_l0": [[0, 20]], "rnn.weight_hh_l0": [[4]], "rnn.bias_ih_l0": [-1]}
    numbers |= {"rnn.bias_hh_l0": [0], "fc.0.weight": [[1], [-1]], "fc.0.bias": [0, -2]}
    numbers |= {"fc.1.weight": [[2, 4]], "fc.1.bias": [-1]}
    torch.save({name: torch.tensor(value).float() for name, value in numbers.items()}, tmp_path / "model.pt")
    language = DFA.from_regex("a*b[ab]*")
    misread = verify(load_network(tmp_path / "model.pt", "ab"), language)
    assert "try --activations relu, which gets 100%" in str(misread)
    proof = verify(load_network(tmp_path / "model.pt", "ab", activations=["relu"]), language)
    wiring = "one-hot input, 1 tanh RNN layer, a head [linear, relu, linear] on the last state"
    assert str(proof).startswith(f"proved: the assumed wiring ({wiring})")


def test_a_module_of_many_logits_is_told_the_tasks():
    with pytest.raises(InputError, match=r"task='classes'.*task='next_symbol'"):
        wrap(seeded(Classifier, logits=3), "ab")
