import argparse
import json

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from automata.errors import FormatError, InputError
from neural import load_network
from tests.neural.matching import assert_matches
from tests.neural.user_models import Classifier, own_margin, seeded


@pytest.fixture
def saved(tmp_path):
    def save(content, name="model.pt", **options):
        if name.endswith(".safetensors"):
            save_file(content, tmp_path / name)
        else:
            torch.save(content, tmp_path / name, **options)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", ["model.pt", "model.safetensors"])
@pytest.mark.parametrize("layer", [nn.RNN, nn.GRU, nn.LSTM])
@pytest.mark.parametrize(
    "options", [{"embed": False, "logits": 2}, {"num_layers": 2, "learned": True}, {"bias": False}]
)
def test_architectures(saved, name, layer, options):
    module = seeded(Classifier, layer, **options)
    assert_matches(load_network(saved(module.state_dict(), name), "ab"), module)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_projections(saved):
    module = seeded(Classifier, nn.LSTM, proj_size=2, num_layers=2, learned=True)
    assert_matches(load_network(saved(module.state_dict()), "ab"), module)


def test_cells_with_a_start_state_each(saved):
    module = seeded(Classifier, nn.LSTM, num_layers=2, learned=True)
    tensors = {name: t for name, t in module.state_dict().items() if name.startswith(("fc", "emb"))}
    for depth in range(2):
        for role in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
            tensors[f"cells.{depth}.{role}"] = getattr(module.rnn, f"{role}_l{depth}").data
        tensors[f"init_hidden.{depth}"], tensors[f"init_cell.{depth}"] = module.h0[depth], module.c0[depth]
    assert_matches(load_network(saved(tensors), "ab"), module)


@pytest.mark.parametrize(
    "names",
    [
        "hidden_state_0 hidden_cell_0",
        "init_state_h init_state_c",
        "initial_state.h initial_state.c",
        "init_hidden_h init_hidden_c",
        "learnable_h0 learnable_c0",
        "h0_param c0_param",
        "h0_lstm c0_lstm",
        "h_zero c_zero",
    ],
)
def test_names_of_start_states(saved, names):
    module, renamed = (
        seeded(Classifier, nn.LSTM, learned=True),
        dict(zip(("h0", "c0"), names.split(), strict=True)),
    )
    tensors = {renamed.get(name, name): tensor for name, tensor in module.state_dict().items()}
    assert_matches(load_network(saved(tensors), "ab"), module)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_runs_as_it_would_in_a_fresh_module(saved, dtype):
    module = seeded(Classifier, nn.LSTM, num_layers=2, learned=True)
    tensors = {name: tensor.to(dtype) for name, tensor in module.state_dict().items()}
    module.load_state_dict(tensors)
    network = load_network(saved(tensors), "ab")
    assert_matches(network, module)
    assert any("half precision" in sentence for sentence in network.assumptions)


def test_a_training_checkpoint(saved):
    module = seeded(Classifier, nn.LSTM, rows=3, learned=True)
    optimizer = torch.optim.Adam(module.parameters(), lr=0)
    module(torch.tensor([[1]])).sum().backward()
    optimizer.step()
    content = {
        "epoch": 3,
        "loss": torch.tensor(0.1),
        "version": torch.__version__,
        "losses": np.arange(3.0),
        "best": np.float64(0.9),
        "class_weights": torch.ones(2),
        "arguments": argparse.Namespace(rate=0.1),
        "optimizer_state_dict": optimizer.state_dict(),
        "model_state_dict": {f"module.{name}": tensor for name, tensor in module.state_dict().items()},
    }
    for zipped in (True, False):
        random = torch.get_rng_state()
        network = load_network(str(saved(content, _use_new_zipfile_serialization=zipped)), "ab")
        assert torch.equal(random, torch.get_rng_state())
        assert_matches(network, module, (1, 2))
        assert "loss, class_weights play no part" in network.assumptions
        assert any("a=1, b=2" in sentence for sentence in network.assumptions)


def test_tokens_and_nonlinearity(saved):
    module = seeded(Classifier, nn.RNN, rows=6, logits=2, nonlinearity="relu")
    path = saved(module.state_dict())
    network = load_network(path, "ab", [4, 5], bos=2, nonlinearity="relu")
    assert_matches(network, module, (4, 5), [2], atol=1e-2)
    padded = load_network(path, "ab", [4, 5], empty_token=0, nonlinearity="relu")
    for scores in (padded.margins, padded.forward_margins):
        assert scores([""])[0] == pytest.approx(own_margin(module, [0]), abs=1e-5)
    assert network.margins([""])[0] == pytest.approx(own_margin(module, [2]), abs=1e-5)
    assumed = " ".join(load_network(path, "ab", [4, 5]).assumptions)
    assert "tanh" in assumed
    assert "no symbol or option uses the input rows 0, 1, 2, 3" in assumed
    with pytest.raises(InputError, match="2 symbols, but the model has 6 input rows"):
        load_network(path, "ab")


def test_no_tensor_is_ignored_silently(saved):
    module = seeded(Classifier)
    path = saved({**module.state_dict(), "norm.weight": torch.ones(5), "norm.bias": torch.zeros(5)})
    with pytest.raises(FormatError, match=r"norm\.weight, norm\.bias"):
        load_network(path, "ab")
    network = load_network(path, "ab", ignore=["norm.*"])
    assert_matches(network, module)
    assert "norm.weight, norm.bias play no part" in network.assumptions
    with pytest.raises(FormatError, match="temperature"):
        load_network(saved({**module.state_dict(), "temperature": torch.tensor(-1.0)}), "ab")


@pytest.mark.parametrize("extra", [{"threshold": torch.tensor(0.3)}, {"remap": torch.tensor([1, 0])}])
def test_a_tensor_beside_a_submodule_is_not_bookkeeping(saved, extra):
    tensors = seeded(Classifier).state_dict()
    tensors = {
        name if name.startswith("fc") else f"encoder.{name}": tensor for name, tensor in tensors.items()
    }
    with pytest.raises(FormatError, match=next(iter(extra))):
        load_network(saved(tensors | extra), "ab")


def test_layers_in_separate_modules(saved):
    module = seeded(Classifier, num_layers=2, learned=True)
    module.h0.data[1] = 0

    def renamed(first, second):
        tensors = {name: t for name, t in module.state_dict().items() if name.startswith(("fc", "emb"))}
        for depth, owner in enumerate((first, second)):
            for role in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
                tensors[f"{owner}.{role}_l0"] = getattr(module.rnn, f"{role}_l{depth}").data
        return tensors | {f"{first}.h0": module.h0.data[0]}

    assert_matches(load_network(saved(renamed("rnn1", "rnn2"), "model.safetensors"), "ab"), module)
    with pytest.raises(FormatError, match="does not tell the order"):
        load_network(saved(renamed("encoder", "decoder"), "model.safetensors"), "ab")
    with pytest.raises(FormatError, match="bidirectional"):
        load_network(saved(renamed("fwd", "bwd")), "ab")


def test_a_file_with_two_models(saved):
    models = {"model": seeded(Classifier), "ema": seeded(Classifier, seed=1)}
    path = saved({key: module.state_dict() for key, module in models.items()})
    with pytest.raises(FormatError, match="several models"):
        load_network(path, "ab")
    assert_matches(load_network(path, "ab", ignore="model.*"), models["ema"])


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_objects_are_never_built(saved, tmp_path):
    for content in (Bomb(tmp_path / "ran"), nn.GRU(2, 2)):
        with pytest.raises(FormatError, match="pickle"):
            load_network(saved(content), "ab")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["model.pt", "model.safetensors"])
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.99])
def test_a_truncated_checkpoint(saved, name, kept):
    path = saved(seeded(Classifier).state_dict(), name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(FormatError, match="truncated"):
        load_network(path, "ab")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.pop("rnn.bias_hh_l0"), "bias_hh_l0 is missing"),
        (lambda t: t.pop("fc.weight"), "one linear head"),
        (lambda t: t["fc.bias"].fill_(float("nan")), "fc.bias holds NaN"),
        (lambda t: t.update({"rnn.weight_ih_l0": torch.ones(7, 3)}), "does not fit"),
        (lambda t: t.update({"rnn.weight_hh_l0_reverse": torch.ones(15, 5)}), "bidirectional"),
        (lambda t: t.update({"h0": torch.ones(3, 4)}), "start state h0"),
        (lambda t: t.update({"c0": torch.ones(5)}), "c0"),
        (lambda t: t.clear(), "no weights"),
    ],
)
def test_weights_that_make_no_network(saved, change, cause):
    tensors = seeded(Classifier).state_dict()
    change(tensors)
    with pytest.raises(FormatError, match=cause):
        load_network(saved(tensors), "ab")


def test_published_checkpoints_give_their_published_scores(corpus):
    for model in json.loads((corpus / "models/models.json").read_text()):
        network = load_network(corpus / model["file"], model["alphabet"], empty_token=0)
        words, scores = zip(*[(probe["word"], probe["score"]) for probe in model["probes"]], strict=True)
        np.testing.assert_allclose(network.margins(words), scores, atol=1e-3)
        np.testing.assert_allclose(network.forward_margins(words), scores, atol=1e-3)
