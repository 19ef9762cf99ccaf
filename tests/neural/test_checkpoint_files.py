"""The forms in which people's checkpoints arrive."""

import datetime
import json
import pathlib
import struct
import zipfile

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

from automata.errors import FormatError
from neural import load_network
from tests.neural.matching import assert_matches
from tests.neural.test_loading import Bomb
from tests.neural.user_models import Classifier, seeded


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt"


@pytest.fixture
def module():
    return seeded(Classifier, nn.LSTM, num_layers=2)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8"])
def test_npz(tmp_path, module, save, dtype):
    arrays = {name: np.asfortranarray(tensor.numpy(), dtype) for name, tensor in module.state_dict().items()}
    save(tmp_path / "model.npz", **arrays, epoch=3, alphabet=["a", "b"])
    assert_matches(load_network(tmp_path / "model.npz", "ab"), module)


def test_an_npz_file_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "model.npz", weights=np.array([Bomb(tmp_path / "ran")]))
    with pytest.raises(FormatError, match="weights is a pickled Python object"):
        load_network(tmp_path / "model.npz", "ab")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_plain_data_beside_the_weights_in_every_protocol(path, module, protocol, zipped):
    beside = [np.dtype(code).type(1) for code in "?bBhHiIlLefdFD"]
    beside += [np.str_("best"), np.arange(3, dtype=np.float16), np.datetime64("2024"), b"bytes", "é" * 300]
    beside += [
        pathlib.PureWindowsPath("C:/runs"),
        path,
        datetime.datetime(2024, 1, 2),
        {1, 2},
        frozenset("a"),
    ]
    content = {"beside": beside, "again": beside, "torch": "torch", "model": module.state_dict()}
    torch.save(content, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    assert_matches(load_network(path, "ab"), module)


@pytest.mark.parametrize("protocol", [2, 4])
def test_other_objects_beside_the_weights_are_never_built(path, module, tmp_path, protocol):
    torch.save({"model": module.state_dict(), "hook": Bomb(tmp_path / "ran")}, path, pickle_protocol=protocol)
    with pytest.raises(FormatError, match=r"pickled Python object \(_?io.open\)"):
        load_network(path, "ab")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [b"pathlib\nWindowsPath", b"pathlib._local\nPosixPath"])
def test_a_path_from_another_system(path, module, name):
    content = {"model": module.state_dict(), "folder": pathlib.PurePosixPath("runs")}
    torch.save(content, path, _use_new_zipfile_serialization=False)
    ours = f"{pathlib.PurePosixPath.__module__}\nPurePosixPath".encode()
    assert ours in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(ours, name))
    assert_matches(load_network(path, "ab"), module)


def test_a_checkpoint_without_checksums(path, module):
    torch.serialization.set_crc32_options(False)
    try:
        torch.save(module.state_dict(), path)
    finally:
        torch.serialization.set_crc32_options(True)
    assert_matches(load_network(path, "ab"), module)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("part", "name"), [("rnn", "weight_hh_l1"), ("fc", "weight")])
@pytest.mark.parametrize(
    "change",
    [
        lambda part, name: prune.l1_unstructured(part, name, 0.4),
        nn.utils.weight_norm,
        lambda part, name: nn.utils.weight_norm(part, name, dim=None),
        lambda part, name: parametrizations.weight_norm(part, name, dim=1),
        nn.utils.spectral_norm,
        parametrizations.spectral_norm,
    ],
)
def test_weights_that_are_stored_in_parts(path, module, change, part, name):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        change(getattr(module, part), name)
        for parameter in module.parameters():
            parameter.data *= 0.5 + torch.rand_like(parameter)
    torch.save(module.eval().state_dict(), path)
    network = load_network(path, "ab")
    assert_matches(network, module, atol=1e-4)
    assert any(sentence.startswith(f"{part}.{name} comes from") for sentence in network.assumptions)


def test_an_unknown_parametrization_is_refused(path, module):
    nn.utils.parametrize.register_parametrization(module.rnn, "weight_hh_l0", nn.Tanh())
    torch.save(module.state_dict(), path)
    with pytest.raises(FormatError, match=r"which function makes a weight from rnn\.parametrizations"):
        load_network(path, "ab")


@pytest.mark.parametrize("keeps_dropped_copy", [False, True])
@pytest.mark.parametrize(("layer", "raw"), [("rnn.", "rnn."), ("rnn.module.",) * 2, ("rnn.module.", "rnn.")])
def test_weight_dropout(path, module, layer, raw, keeps_dropped_copy):
    tensors = {name.replace("rnn.", layer): tensor for name, tensor in module.state_dict().items()}
    for name in ("weight_hh_l0", "weight_hh_l1"):
        weight = tensors[f"{raw}{name}_raw"] = tensors.pop(layer + name)
        if keeps_dropped_copy:
            tensors[layer + name] = 2 * weight * (weight > 0)
    torch.save(tensors, path)
    assert_matches(load_network(path, "ab"), module)


def test_bits_fed_as_one_number(path):
    class Bits(nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn, self.fc = nn.LSTM(1, 4, batch_first=True), nn.Linear(4, 1)

        def forward(self, ids):
            return self.fc(self.rnn(ids[..., None].float())[0][:, -1])

    module = seeded(Bits)
    torch.save(module.state_dict(), path)
    assert_matches(network := load_network(path, "ab"), module)
    assert "each symbol is fed as one number, its token id" in network.assumptions
    assert_matches(load_network(path, "ab", [3, 1]), module, (3, 1))


@pytest.mark.parametrize("shape", [[0, 2**63], [2**63, 0], [0, 2**62, 4], [2**40]])
def test_an_impossible_safetensors_shape(path, shape):
    header = json.dumps({"x": {"dtype": "F32", "shape": shape, "data_offsets": [0, 0]}}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header)
    with pytest.raises(FormatError):
        load_network(path, "ab")


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (torch.zeros(1).expand(300_000, 100_000), "claims the shape"),
        (torch.zeros(400_000).as_strided((300_000, 100_000), (1, 1)), "claims the shape"),
        (torch.zeros(20, 5, device="meta"), "holds no values"),
    ],
)
def test_a_tensor_that_the_file_does_not_hold(path, module, tensor, cause):
    torch.save(module.state_dict() | {"rnn.weight_hh_l0": tensor}, path)
    with pytest.raises(FormatError, match=f"rnn.weight_hh_l0 .*{cause}"):
        load_network(path, "ab")


def test_an_array_that_the_file_does_not_hold(path):
    with zipfile.ZipFile(path, "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f4", "fortran_order": False, "shape": (2**45,)}
        )
    with pytest.raises(FormatError, match="truncated or damaged"):
        load_network(path, "ab")


@pytest.mark.parametrize("name", ["model.keras", "model.h5", "model.weights.h5"])
def test_a_keras_file_gets_the_line_that_exports_it(tmp_path, name):
    if name.endswith(".h5"):
        (tmp_path / name).write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(100))
    else:
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("config.json", "{}")
            archive.writestr("model.weights.h5", "")
    with pytest.raises(FormatError, match="Keras file") as caught:
        load_network(tmp_path / name, "ab")
    line = str(caught.value).partition(" run ")[2]
    assert "format='onnx'" in line
    compile(line, "the line", "exec")
