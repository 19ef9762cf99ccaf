import copy
import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from automata.alphabet import Alphabet
from automata.datasets import Bin, Dataset, make_splits
from automata.errors import InputError
from automata.formats import Samples
from automata.languages import Dyck, parity, tomita
from automata.words import Words
from neural import (
    Auxiliary,
    Classifier,
    DivergenceError,
    Recipe,
    cells,
    register_cell,
    train,
    train_many,
    wrap,
)
from neural._training.supervision import make_task
from neural._training.train import TORCH_WINS_FROM
from neural._wrapping.rebuilt import from_weights
from neural.weights import Layer, Weights

CELLS = ["elman", "lstm", "gru", "o2rnn", "mirnn"]
SHORT = Words.up_to(9, "01")


def steps(n, **changes):
    return Recipe(**{"max_steps": n, "margin": None, "patience": None, "batch_size": 16} | changes)


def weights_of(run):
    return run.network.module.state_dict()


@pytest.fixture(scope="module")
def small():
    return make_splits(tomita(4), Bin(200, 0, 12), Bin(60, 0, 12), tests=())


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(cells, "_registered", {})


@pytest.mark.parametrize(
    ("cell", "number"), [("elman", 4), ("lstm", 3), ("gru", 6), ("o2rnn", 5), ("mirnn", 7)]
)
def test_the_defaults_learn_the_language(cell, number):
    run = train(tomita(number), cell)
    assert (run.stop_reason, run.accuracy, run.backend) == ("converged", 1.0, "fused")
    assert run.hidden_size == 2 * tomita(number).n_states
    assert np.array_equal(run.network.query(SHORT), tomita(number).query(SHORT))
    held_out = run.data.validation
    assert (run.network.margins(held_out.words) * np.where(held_out.labels, 1, -1)).min() > run.recipe.margin


def test_one_seed_gives_one_model_and_leaves_global_state_alone(small, monkeypatch):
    def global_state():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()  # noqa: NPY002

    options = {"recipe": steps(30), "supervision": "prefix+ssas", "embedding_size": 3}
    before, first = global_state(), train(small, seed=5, **options)
    assert global_state() == before
    torch.rand(3)
    monkeypatch.setattr("neural._training.fused.engine._WORK_AT_ONCE", 1)
    with torch.no_grad():
        again = train(small, seed=5, **options)
    torch.testing.assert_close(weights_of(first), weights_of(again), atol=0, rtol=0)
    assert first.to_json() == again.to_json()
    assert first.history != train(small, seed=6, **options).history


def test_targets_and_weights_of_each_kind_of_supervision():
    data = Dataset.labelled(["01", "", "0" * 11], parity())
    own = Auxiliary(lambda word: [None, 2.5] if word == "01" else None, weight=3)
    task = make_task(data, data.alphabet, ["ssas", "count", own], tighten=0.5)
    assert task.targets[:, :4].tolist() == [
        [0, 0, 1, 0],
        [0, 1, 1, 0],
        [0, 1, 1, 0],
        [0, 0, 2.5, 0],
        [0, 1, 1, 0],
    ]
    thirds = [1 / 3, 1 / 3, 1 / 3, 1]
    expected = [[0, 0, 1, 1], thirds, thirds, [0, 0, 3, 0], np.multiply(thirds, 0.5)]
    np.testing.assert_allclose(task.weights[:, :4], expected, rtol=1e-6)
    assert task.targets[2, 4:].tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9]

    task = make_task(data, Alphabet("10"), ["prefix"], prefix_decay=1)
    assert (task.words.symbols[:2].tolist(), task.targets[0, :4].tolist()) == ([1, 0], [0, 1, 1, 0])
    np.testing.assert_allclose(task.weights[0, :4], [6 / 11, 3 / 11, 2 / 11, 1], rtol=1e-6)


def test_auxiliary_heads_shape_training_but_are_no_part_of_the_network(small):
    length = Auxiliary(len, weight=0.1)
    plain, helped = (
        train(small, supervision=s, recipe=steps(20)) for s in ("end", ["ssas", "count", length])
    )
    assert helped.n_parameters == plain.n_parameters
    assert weights_of(helped).keys() == weights_of(plain).keys()
    assert not torch.equal(weights_of(helped)["cell.weight_hh"], weights_of(plain)["cell.weight_hh"])


@pytest.mark.parametrize("cell", CELLS)
def test_fused_single_and_stacked_runs_agree(small, cell):
    options = {"supervision": "prefix+ssas", "tighten": 0.1, "recipe": steps(15, validate_every=5, clip=0.1)}
    stacked = train_many(small, cell, 5, [3, 4], backend="torch", **options)
    for together in stacked:
        for backend in ("fused", "torch"):
            alone = train(small, cell, 5, together.seed, backend=backend, **options)
            assert alone.backend == backend
            torch.testing.assert_close(weights_of(together), weights_of(alone), atol=2e-3, rtol=0)
            losses = [[entry.train_loss for entry in run.history] for run in (alone, together)]
            np.testing.assert_allclose(*losses, rtol=1e-3)


def test_stacked_seeds_have_their_own_words_and_stop_on_their_own(small):
    options = {"recipe": steps(200), "stop_accuracy": 0.8}
    stacked = train_many(small.train, "gru", 4, range(3), backend="torch", **options)
    alone = train_many(small.train, "gru", 4, range(3), **options)
    assert [(run.steps, run.accuracy) for run in stacked] == [(run.steps, run.accuracy) for run in alone]
    assert len({run.steps for run in stacked}) > 1
    for one, other in zip(stacked, alone, strict=True):
        np.testing.assert_allclose(one.network.margins(SHORT), other.network.margins(SHORT), atol=1e-2)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("seeds", [[0], [0, 1]])
def test_a_gpu_gives_the_same_networks(small, seeds):
    on_gpu, on_cpu = (
        train_many(small, "lstm", 5, seeds, recipe=steps(10), device=d) for d in ("cuda", "cpu")
    )
    assert on_gpu[-1].network.device.type == "cuda"
    np.testing.assert_allclose(
        on_gpu[-1].network.margins(SHORT), on_cpu[-1].network.margins(SHORT), atol=0.02
    )


def test_the_default_backend_switches_at_the_stated_size(small, monkeypatch):
    monkeypatch.setitem(TORCH_WINS_FROM, "lstm", 6)
    assert [train(small, "lstm", size, recipe=steps(1)).backend for size in (5, 6)] == ["fused", "torch"]


class Noisy(nn.Module):
    """A cell with dropout and a learned start state."""

    def __init__(self, inputs, hidden):
        super().__init__()
        self.linear, self.dropout = nn.Linear(inputs + hidden, hidden), nn.Dropout(0.05)
        self.first = nn.Parameter(torch.zeros(hidden))

    def start(self, n):
        return self.first.expand(n, -1)

    def forward(self, x, state):
        return torch.tanh(self.linear(torch.cat([x, self.dropout(state)], -1)))


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
@pytest.mark.parametrize(("factory", "parts"), [(Noisy, 1), (nn.LSTMCell, 2), (nn.GRUCell, 1)])
@pytest.mark.filterwarnings("error")
def test_a_registered_cell_trains(small, factory, parts, seeds):
    register_cell("mine", factory, state_parts=parts)
    before = torch.get_rng_state()
    runs = [
        train_many(small, "mine", 6, seeds, recipe=steps(12, validate_every=3), tighten=0.01)[-1]
        for _ in "ab"
    ]
    assert torch.equal(before, torch.get_rng_state())
    assert runs[0].history == runs[1].history
    assert runs[0].history[-1].loss < runs[0].history[0].loss
    held_out = small.validation
    assert np.mean(runs[0].network.query(held_out.words) == held_out.labels) == runs[0].accuracy


def test_partial_training_stops_at_the_first_crossing():
    run = train("tomita3", "lstm", stop_accuracy=0.85)
    assert run.stop_reason == "accuracy"
    assert [entry.step for entry in run.history] == list(range(1, run.steps + 1))
    assert max(entry.accuracy for entry in run.history[:-1]) < 0.85 <= run.accuracy < 1
    held_out = run.data.validation
    assert np.mean(run.network.query(held_out.words) == held_out.labels) == run.accuracy


def test_patience_keeps_the_best_weights():
    words = Words.random([12] * 300, "ab")
    run = train(
        (words, np.random.default_rng(0).random(300) < 0.5), recipe=Recipe(patience=50, validate_every=5)
    )
    assert (run.stop_reason, run.accuracy) == ("patience", max(entry.accuracy for entry in run.history))
    assert run.kept_step < run.steps
    held_out = run.data.validation
    assert np.mean(run.network.query(held_out.words) == held_out.labels) == run.accuracy


def test_the_robustness_recipe_records_every_epoch(small):
    heard, shifted = [], Dataset.labelled(Words.random([30] * 50, "01"), tomita(4))
    recipe = Recipe.named("robustness", epochs=3)
    run = train(
        small, "lstm", 50, embedding_size=50, recipe=recipe, watch={"far": shifted}, progress=heard.append
    )
    assert [(entry.step, entry.epoch) for entry in run.history] == [(200, 1), (400, 2), (600, 3)]
    assert (run.stop_reason, tuple(heard)) == ("step_limit", run.history)
    assert run.history[-1].watched == {"far": np.mean(run.network.query(shifted.words) == shifted.labels)}
    assert json.loads(run.to_json())["recipe"]["batch_size"] == 1


def test_the_stability_recipe_has_torchs_cycle_and_biases_of_1(small):
    optimizer, rates = torch.optim.SGD([torch.zeros(1)], 1.0), []
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.25, total_steps=200)
    for _ in range(200):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    np.testing.assert_allclose(Recipe.named("stability")._rates(0, 200, 200), rates, rtol=1e-9)
    untrained = weights_of(
        train(small, "lstm", recipe=Recipe.named("stability", max_steps=1, learning_rate=0))
    )
    assert all((tensor == 1).all() for name, tensor in untrained.items() if "bias" in name)


def test_a_time_limit_says_so(small):
    assert train(small, time_limit=0).stop_reason == "time_limit"


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("rate", [1e12, 1e30])
def test_divergence_is_an_error(small, backend, rate):
    with pytest.raises(DivergenceError, match=r"seed 2 diverged by step \d+.*lower the learning rate"):
        train(
            small, seed=2, backend=backend, recipe=steps(20, optimizer="sgd", learning_rate=rate, clip=None)
        )


def test_progress_is_shown_only_when_asked(small, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    train(small, recipe=steps(5))
    assert capsys.readouterr() == ("", "")
    train(small, recipe=steps(5), progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "step 5" in err


def test_unlabelled_words_are_left_out_with_a_note():
    run = train(Samples(SHORT[:40], [1, 0, -1, 1] * 10), recipe=steps(1))
    assert len(run.data.train) + len(run.data.validation) == 30
    assert "10 of the 40 words have no label, and were left out" in run.notes


@pytest.mark.parametrize("factory", [nn.LSTMCell, lambda i, h: nn.Bilinear(i, h, h + 1), nn.Linear])
def test_a_cell_that_cannot_step_is_refused(small, factory):
    register_cell("mine", factory)
    with pytest.raises(InputError, match=r"'mine' cannot take a step.*state_parts"):
        train(small, "mine")


def test_the_initial_network_keeps_its_cell(small):
    with pytest.raises(InputError, match="its own cell"):
        train(small, "lstm", initial=Classifier("01", "elman", 2))


def test_labelled_words_in_every_form():
    words = ["".join(word) for word in Words.up_to(7, "ab")]
    labels = ["bb" in word for word in words]
    runs = [train(data, hidden_size=4) for data in ((words, labels), dict(zip(words, labels, strict=True)))]
    assert runs[0].history == runs[1].history
    assert runs[0].network.query(words).tolist() == labels
    run = train((words, labels), alphabet="cba", validation={"abc": 0, "cbb": 1}, recipe=steps(1))
    assert (run.network.alphabet, len(run.data.train)) == (("c", "b", "a"), len(words))


def test_dyck_is_learned_beyond_chance():
    data = make_splits(Dyck(2), Bin(1000, 2, 10), Bin(200, 2, 10), tests=())
    assert train(data, "lstm", 12, supervision="prefix+ssas", recipe=steps(600)).accuracy > 0.9


def test_going_on_from_a_network_leaves_it_alone_and_learns_the_extra_words(small):
    first = train(small, "o2rnn", recipe=steps(3))
    before = copy.deepcopy(weights_of(first))
    frozen = train(small, initial=first.network, recipe=steps(2, learning_rate=0))
    torch.testing.assert_close(weights_of(frozen), before, atol=0, rtol=0)

    odd_one = {"1" * 14: False}
    run = train(small, initial=first.network, extra=odd_one, supervision="end", recipe=Recipe(margin=0.0))
    assert (run.cell, run.network.accepts("1" * 14)) == ("o2rnn", False)
    torch.testing.assert_close(weights_of(first), before, atol=0, rtol=0)


@pytest.mark.parametrize("cell", CELLS)
def test_somebody_elses_network_can_be_trained_further(small, cell):
    rng, ours = np.random.default_rng(0), Classifier("01", cell, 3, embedding_size=4)
    layer = wrap(ours, "01").weights().layers[0]
    arrays = (rng.normal(size=shape) for shape in ((2, 4), (2, 3), (2,), (4,)))
    weights = Weights(Alphabet("10"), next(arrays), (layer,), *arrays)
    theirs = from_weights(weights)
    run = train(small, initial=theirs, recipe=steps(1, learning_rate=0))
    np.testing.assert_allclose(run.network.margins(SHORT), theirs.margins(SHORT), atol=1e-5)
    if cell == "elman":
        with pytest.raises(InputError, match="has relu units"):
            train(
                small,
                initial=from_weights(replace(weights, layers=(Layer("relu", layer.tensors, layer.h0),))),
            )


def test_tightening_shrinks_the_clusters(small):
    def spread(network):
        words = Words.up_to(8, "01", min_length=8)
        state = network.start(len(words))
        for column in words.symbols.reshape(-1, 8).T:
            state = network.step(state, column)
        features, reached = network.features(state), tomita(4).run(words)
        return sum(features[reached == q].var(0).sum() for q in range(4))

    first = train(small, "lstm", recipe=steps(200))
    loose, tight = (train(small, initial=first.network, tighten=t, recipe=steps(300)) for t in (0, 0.3))
    assert tight.accuracy == 1
    assert spread(tight.network) < spread(loose.network) / 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "tomita9"}, "1 to 7"),
        ({"language": (["ab", "b"], [1, -1])}, "word 1 has the label -1"),
        ({"language": "(ab)*"}, "DFA.from_regex"),
        ({"language": ["ab", "b"]}, r"pair \(words, labels\)"),
        ({"language": (["a"], [1])}, "more words"),
        ({"language": "tomita1", "validation": {"1": 1}}, "could repeat"),
        ({"language": ({"a" * n for n in range(30)}, [1] * 30), "supervision": "ssas"}, "needs the language"),
        ({"seed": -1}, "seed"),
        ({"hidden_size": 2.5}, "hidden_size"),
        ({"supervision": "states"}, "end, prefix, ssas, count"),
        ({"supervision": "end+prefix"}, "choose one"),
        ({"supervision": Auxiliary(lambda word: 3, classes=3)}, "gave 3, which is not a class from 0 to 2"),
        ({"supervision": Auxiliary(lambda word: [0] * 99)}, "must return one number"),
        ({"supervision": Auxiliary(lambda word: None)}, "no target"),
        ({"recipe": "fast"}, "default, stability, robustness"),
        ({"stop_accuracy": 85}, "from 0 to 1"),
        ({"backend": "numba"}, "auto, fused or torch"),
        ({"device": "nowhere"}, "cannot be used"),
        ({"extra": ["012"]}, "not in the alphabet"),
        ({"watch": {"none": []}}, "no labelled words"),
        ({"initial": Classifier("ab", "gru", 2)}, "alphabets differ"),
        ({"initial": Classifier("01", "gru", 2), "hidden_size": 3}, "its own hidden_size"),
        ({"initial": tomita(1)}, "is not known"),
    ],
)
def test_bad_arguments_are_refused(small, options, message):
    with pytest.raises(InputError, match=message):
        train(**{"language": small} | options)


@pytest.mark.parametrize(
    "changes",
    [
        {"optimizer": "lbfgs"},
        {"learning_rate": float("nan")},
        {"batch_size": 0},
        {"momentum": 1},
        {"clip": 0},
        {"max_steps": None},
    ],
)
def test_bad_recipes_are_refused(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        Recipe(**changes)
