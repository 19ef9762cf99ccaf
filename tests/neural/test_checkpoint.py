import json

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from automata.errors import FormatError, InputError
from automata.languages import tomita
from automata.words import Words
from neural import Classifier, cells, load_network, o2rnn_from_dfa, register_cell, save_network, wrap
from tests.conftest import SAMPLES

SAMPLE = SAMPLES / "network-v1.safetensors"


@pytest.mark.parametrize("cell", ["elman", "lstm", "gru", "o2rnn", "mirnn"])
@pytest.mark.parametrize("inputs", [{}, {"input_size": 5}, {"embedding_size": 2}])
def test_a_checkpoint_loads_with_no_further_arguments(tmp_path, cell, inputs):
    model = Classifier([7, "é", 'a "b"'], cell, 3, **inputs)
    network, words = wrap(model, model.alphabet), Words.up_to(3, model.alphabet)
    save_network(network, tmp_path / "a")
    loaded = load_network(tmp_path / "a")
    assert loaded.alphabet == (7, "é", 'a "b"')
    assert np.array_equal(loaded.margins(words), network.margins(words))
    save_network(loaded, str(tmp_path / "b"))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_the_sample_of_version_1_still_loads():
    words = Words.up_to(8, "01")
    assert np.array_equal(load_network(SAMPLE).query(words), tomita(4).query(words))


def test_precision_and_the_global_generator_are_kept(tmp_path):
    save_network(Classifier("ab", "lstm", 2).double(), tmp_path / "a")
    before = torch.get_rng_state()
    assert load_network(tmp_path / "a").weights().precision == "float64"
    assert torch.equal(before, torch.get_rng_state())


def test_a_registered_cell_must_be_registered_again(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_registered", {})
    register_cell("pair", nn.LSTMCell, state_parts=2)
    model = Classifier("ab", "pair", 3)
    save_network(model, tmp_path / "a")
    assert load_network(tmp_path / "a").margins(["ab"])[0] == pytest.approx(
        model(torch.tensor([[0, 1]])).item()
    )
    cells._registered.clear()
    with pytest.raises(FormatError, match=r"no cell called 'pair'.*register_cell"):
        load_network(tmp_path / "a")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda header, tensors: header.update(version=3), "version 3.*upgrade"),
        (lambda header, tensors: header.update(version="1"), "damaged"),
        (lambda header, tensors: header.pop("alphabet"), "damaged"),
        (lambda header, tensors: header.update(alphabet=["0", "0"]), "twice"),
        (lambda header, tensors: header["architecture"].update(layers=2), "damaged"),
        (lambda header, tensors: header["architecture"].update(hidden_size=10**9), "hidden units"),
        (lambda header, tensors: header["architecture"].update(hidden_size=4), "has shape"),
        (lambda header, tensors: tensors.pop("head.bias"), "'head.bias' is missing"),
        (lambda header, tensors: tensors.update(more=torch.zeros(1)), "'more' is no part"),
        (lambda header, tensors: tensors["head.bias"].fill_(torch.nan), "NaN"),
        (lambda header, tensors: tensors.update({"head.bias": torch.ones(1).long()}), "int64"),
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


def test_a_cut_off_checkpoint_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes(SAMPLE.read_bytes()[:-9])
    with pytest.raises(FormatError, match="cut"):
        load_network(tmp_path / "cut")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        save_network(o2rnn_from_dfa(tomita(1)), tmp_path / "a")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_bare_module_is_not_saved(tmp_path):
    with pytest.raises(InputError, match="that Nerode made"):
        save_network(nn.GRU(2, 2), tmp_path / "a")
