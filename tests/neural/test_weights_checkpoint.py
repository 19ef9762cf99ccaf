"""Checkpoints of any network with ``weights()``, which must load as the very same network."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from automata.dfa import DFA
from automata.errors import FormatError, InputError
from automata.words import Words
from extract import check_certificate, verify
from extract._checker.certificate import digest
from extract._checker.network import graph_of_network
from neural import Classifier, load_network, save_network, wrap
from tests.extract.proof_networks import KINDS, network_of, random_weights

SAMPLE = Path(__file__).parents[1] / "samples" / "network-v2-layers.safetensors"
WORDS = Words.up_to(4, "01")

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")


class Model(nn.Module):
    def __init__(self, window=None):
        super().__init__()
        self.embedding, self.window = nn.Embedding(4, 3), window
        self.gru, self.head = nn.GRU(3, 4, batch_first=True), nn.Linear(4, 2)

    def forward(self, ids):
        ids = ids if self.window is None else ids[:, -self.window :]
        return self.head(self.gru(self.embedding(ids))[0][:, -1])


def reloaded(network, folder):
    save_network(network, folder / "a")
    loaded = load_network(folder / "a")
    assert digest(graph_of_network(loaded)) == digest(graph_of_network(network))
    return loaded


def reporting(weights):
    return SimpleNamespace(weights=lambda: weights)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_layer_comes_back_exactly(kind, tmp_path):
    network = network_of(random_weights([kind, "lstm"], 1.0, seed=1, tokens=True, logits=2))
    loaded = reloaded(network, tmp_path)
    assert np.array_equal(loaded.forward_margins(WORDS), network.forward_margins(WORDS))
    save_network(loaded, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_wrapped_module_keeps_its_tokens_class_and_precision(dtype, tmp_path):
    torch.manual_seed(0)
    network = wrap(Model().to(dtype), "01", token_ids=[3, 1], bos=0, eos=2, accept_class=0)
    loaded = reloaded(network, tmp_path)
    assert loaded.forward_margins(WORDS) == pytest.approx(network.forward_margins(WORDS), abs=0.02)
    assert load_network(tmp_path / "a", "10").margins(["001"]) == loaded.margins(["001"])


def test_a_classifier_that_is_wrapped_otherwise_is_saved_as_it_is_wrapped(tmp_path):
    network = wrap(Classifier("10", "gru", 2), "01")
    assert reloaded(network, tmp_path).margins(WORDS) == pytest.approx(network.margins(WORDS))


def test_the_certificate_of_a_users_module_holds_of_its_checkpoint(tmp_path):
    torch.manual_seed(0)
    model, everything = Model(), DFA.from_regex("[01]*")
    model.head.bias.data[1] = 10
    network = wrap(model, "01", token_ids=[0, 1], bos=2)
    certificate = verify(network, everything).certificate
    assert check_certificate(certificate, reloaded(network, tmp_path), everything)


def test_weights_that_a_file_would_change_are_refused(tmp_path):
    weights = random_weights(["gru"], 1.0, seed=0)
    reloaded(reporting(replace(weights, precision="float64")), tmp_path)
    for changed, message in [
        (replace(weights, inputs=weights.inputs + 1e-12), "inputs is not exact and finite in float32"),
        (replace(weights, precision="int8"), "not 'int8'"),
        (replace(weights, layers=(replace(weights.layers[0], kind="mamba"),)), "mamba"),
    ]:
        with pytest.raises(InputError, match=message):
            save_network(reporting(changed), tmp_path / "b")
    with pytest.raises(InputError, match="may not be all that the module computes"):
        save_network(wrap(Model(window=500), "01", token_ids=[0, 1]), tmp_path / "b")
    assert not (tmp_path / "b").exists()


def test_the_sample_still_loads():
    network = load_network(SAMPLE)
    assert digest(graph_of_network(network)).startswith("96fdc3d488510b1920682943")
    assert network.forward_margins(["", "0110"]) == pytest.approx([0.294169, 0.511262], abs=1e-5)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda header, tensors: header.update(layers=3), "damaged"),
        (lambda header, tensors: header.update(layers=[]), "layers of the kinds"),
        (lambda header, tensors: header.update(layers=[["gru"]]), "layers of the kinds"),
        (lambda header, tensors: header["layers"].reverse(), "has the shape"),
        (lambda header, tensors: header["layers"].pop(), "'layers.1.* is no part"),
        (lambda header, tensors: header["layers"].append("gru"), "'layers.2.h0' is missing"),
        (lambda header, tensors: header["alphabet"].pop(), "inputs has the shape"),
        (lambda header, tensors: tensors.pop("layers.0.bias_hh"), "bias_hh of layer 0"),
        (lambda header, tensors: tensors["end"].fill_(torch.inf), "infinity"),
        (lambda header, tensors: tensors.update(end=tensors["end"].double()), "one type"),
    ],
)
def test_a_spoiled_checkpoint_is_refused(tmp_path, spoil, message):
    with safetensors.safe_open(SAMPLE, "pt") as file:
        header = json.loads(file.metadata()["nerode"])
    tensors = safetensors.torch.load(SAMPLE.read_bytes())
    spoil(header, tensors)
    safetensors.torch.save_file(tensors, tmp_path / "bad", {"nerode": json.dumps(header)})
    with pytest.raises(FormatError, match=f"bad.*{message}"):
        load_network(tmp_path / "bad")
