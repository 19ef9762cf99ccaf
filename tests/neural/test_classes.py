"""Training, saving and loading networks with many classes."""

import json
from functools import cache

import numpy as np
import pytest
import safetensors
import torch
from torch import nn

from automata.datasets import Bin, Dataset, make_splits, split_words
from automata.errors import FormatError, InputError
from automata.languages import language, tomita
from automata.moore import Moore
from automata.words import Words
from extract import extract_moore, verify
from neural import Recipe, load_network, save_network, train, wrap
from tests.conftest import SAMPLES
from tests.neural.user_models import Tagger, seeded

SUM = language("sum-mod3")
WORDS = Words.up_to(5, "012")


def small(machine):
    return make_splits(machine, Bin(600, 2, 16), Bin(120, 2, 16), tests=[])


@cache
def trained():
    return train(small(SUM), "lstm", 16)


@pytest.mark.parametrize("name", ["s3", "modular-arithmetic", "flip-flop"])
def test_classes_get_equal_shares_of_words_that_no_other_bin_has(name):
    machine = language(name)
    splits = small(machine)
    assert np.array_equal(splits.train.labels, [machine.output(word) for word in splits.train.words])
    assert np.ptp(np.bincount(splits.train.labels)) == 0
    assert not set(splits.train.words) & set(splits.validation.words)


def test_a_class_without_words_leaves_its_share_to_the_others():
    splits = small(Moore([[1, 2], [1, 2], [1, 2]], [0, 1, 2], "ab"))
    assert np.bincount(splits.train.labels).tolist() == [0, 300, 300]
    assert "train is not balanced: there is no class-0 word of length 2 to 16 for it" in splits.notes


def test_a_large_machine_gets_uniform_words():
    splits = small(language("sum-mod200"))
    assert (len(splits.train), "uniform" in splits.notes[0]) == (600, True)


def test_own_words_are_split_by_class():
    splits = split_words(Dataset.labelled(WORDS, SUM), test=0)
    assert np.bincount(splits.validation.labels).tolist() == [12, 12, 12]


def test_the_history_has_the_cross_entropy_and_the_least_lead():
    run = train(small(SUM), supervision="end", recipe=Recipe(max_steps=20))
    data, last = run.data.validation, run.history[-1]
    logits, labels = torch.tensor(run.network.logits(data.words)), torch.tensor(data.labels)
    rivals = logits.scatter(1, labels[:, None], -np.inf).max(1).values
    assert last.loss == pytest.approx(nn.functional.cross_entropy(logits, labels).item(), rel=1e-4)
    assert last.margin == pytest.approx((logits[range(len(data)), labels] - rivals).min().item(), rel=1e-3)
    assert last.accuracy == np.mean(run.network.query(data.words) == data.labels)


def test_a_trained_network_gives_its_machine_back():
    assert trained().stop_reason == "converged"
    assert extract_moore(trained().network, time_limit=None, prove=False).machine == SUM


def test_a_checkpoint_keeps_its_classes(tmp_path):
    save_network(trained().network, path := tmp_path / "sum.safetensors")
    for loaded in (load_network(path), load_network(path, "210", task="classes")):
        assert np.array_equal(loaded.query(WORDS), SUM.query(WORDS))
    with pytest.raises(InputError, match="has the task 'classes'"):
        load_network(path, task="next_symbol")


def test_the_sample_of_version_2_still_loads():
    assert np.array_equal(load_network(SAMPLES / "network-v2.safetensors").query(WORDS), SUM.query(WORDS))


def test_one_logit_is_still_saved_as_version_1(tmp_path):
    save_network(load_network(old := SAMPLES / "network-v1.safetensors"), new := tmp_path / "again")
    headers = [json.loads(safetensors.safe_open(path, "pt").metadata()["nerode"]) for path in (old, new)]
    assert headers[0] == headers[1]


def test_the_state_head_is_a_network_of_its_own():
    dfa = tomita(4)
    run = train(small(dfa), "o2rnn", supervision="prefix+count+ssas")
    assert (run.network.task, run.state_network.task) == ("accept", "classes")
    found = extract_moore(run.state_network, 8, None, prove=False)
    assert found.machine == Moore(dfa.transitions, range(4), dfa.alphabet, dfa.start).minimize()
    swapped = Moore(dfa.transitions, [0, 1, 3, 2], dfa.alphabet, dfa.start)
    assert verify(run.state_network, swapped, None, effort=0.1).counterexample == ("0", "0")


def test_training_goes_on_from_a_network_with_the_same_classes():
    network, recipe = trained().network, Recipe(max_steps=1, learning_rate=0)
    again = train(small(SUM), initial=network, recipe=recipe, extra=(["11"], [2]), backend="torch").network
    np.testing.assert_allclose(again.logits(WORDS), network.logits(WORDS), atol=1e-5)
    with pytest.raises(InputError, match="gives 3 classes, but the labels are 4 classes"):
        train(small(language("cycle-navigation4")), initial=network)


@pytest.mark.parametrize(
    "options", [{"task": "classes", "bos": 0}, {"task": "next_symbol", "bos": 0, "eos": 0}], ids=str
)
@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::UserWarning", "ignore::torch.jit.TracerWarning"
)
def test_other_peoples_files_take_a_task(tmp_path, options):
    module, example = seeded(Tagger).eval(), torch.ones(1, 6, dtype=torch.long)
    torch.save(module.state_dict(), tmp_path / "model.pt")
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch", 1: "time"}}}
    torch.onnx.export(module, (example,), tmp_path / "model.onnx", dynamo=False, **axes)
    expected = wrap(module, "012", token_ids=[3, 1, 2], **options).forward_logits(WORDS)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(
            load_network(path, "012", [3, 1, 2], **options).logits(WORDS), expected, atol=1e-5
        )
        with pytest.raises(FormatError, match="task='classes'"):
            load_network(path, "012", [3, 1, 2], bos=0)


def test_outputs_that_are_no_classes_are_refused():
    with pytest.raises(InputError, match="has the output 'on', but a class is a whole number"):
        train(Moore([[1], [0]], [0, "on"], "a"))
    with pytest.raises(InputError, match="has the label 3; use a class from 0 to 2"):
        Dataset(["0"], [3], SUM)
