"""The fused kernel against torch: autograd for the gradients, and torch.optim for the steps."""

import math

import numba
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from automata.datasets import Dataset
from automata.dfa import DFA
from automata.moore import Moore
from automata.words import Words
from neural import Auxiliary, Recipe
from neural._models.classifier import Architecture
from neural._simd import vectors
from neural._training.fused import engine as engine_module
from neural._training.fused.engine import FusedEngine
from neural._training.loss import TrainingLoss, padded_batch
from neural._training.supervision import make_task
from neural._training.torch_engine import TorchEngine

CELLS = ["elman", "lstm", "gru", "o2rnn", "mirnn"]
OWN_CLASSES = Auxiliary(
    lambda word: [None if at % 3 == 1 else at % 19 for at in range(len(word))] or 0, 19, 0.7
)
OWN_VALUE = Auxiliary(lambda word: len(word) / 4 - 1, weight=0.3)
HEADS = {
    "end": (["end"], 0),
    "prefix": (["prefix"], 0),
    "ssas": (["ssas"], 0),
    "count": (["count"], 0),
    "own classes": ([OWN_CLASSES], 0),
    "own value": ([OWN_VALUE], 0),
    "tighten": (["end"], 0.5),
    "classes": (["prefix", "ssas"], 0.5),
    "all": (["prefix", "ssas", OWN_VALUE, "count", OWN_CLASSES], 0.5),
}


def problem(cell, heads, lengths, hidden=5, inputs=None, k=2, seed=0):
    symbols = "abcde"[:k]
    dfa = Moore.random(6, symbols, 19, seed) if heads == "classes" else DFA.random(4, symbols, seed=seed)
    data = Dataset.labelled(Words.random(lengths, dfa.alphabet, seed=seed), dfa)
    task = make_task(data, dfa.alphabet, *HEADS[heads])
    model = Architecture(cell, hidden, classes=data.n_classes, **(inputs or {})).build(dfa.alphabet, seed)
    generator = torch.Generator().manual_seed(seed)
    learner = TrainingLoss(model, task, generator)
    with torch.no_grad():
        # Nothing may be left at a special value such as 0 or 1, the start state included.
        for tensor in (*learner.parameters(), *model.cell.buffers()):
            tensor += torch.randn(tensor.shape, generator=generator) * (0.5 / math.sqrt(hidden))
    return learner, task


def longest_first(task):
    return np.argsort(-task.words.lengths)


def assert_same_gradients(learner, task):
    order, longest = longest_first(task), int(task.words.lengths.max())
    engine = FusedEngine(learner, task, Recipe(), longest)
    loss = engine.advance([order], np.array([0, len(order)]), np.zeros(1))[0, 0]
    gradients = engine._name(engine._gradient)

    tokens, targets, weights = padded_batch(task, order, longest)
    expected = learner.double()(tokens, targets.double(), weights.double())
    expected.backward()
    assert loss == pytest.approx(expected.item(), rel=1e-4, abs=1e-6)
    for name, tensor in learner.named_parameters():
        wanted = np.zeros(tensor.shape) if tensor.grad is None else tensor.grad.numpy()
        slack = 1e-4 * np.abs(wanted).max(initial=0) + 1e-6
        np.testing.assert_allclose(gradients[name].reshape(wanted.shape), wanted, atol=slack, err_msg=name)
        gradients[name][...] = 0
    assert not engine._gradient.flat.any(), "the padding has a gradient"


@pytest.mark.parametrize("heads", HEADS)
@pytest.mark.parametrize("cell", CELLS)
@settings(max_examples=10)
@given(
    lengths=st.lists(st.integers(0, 14), max_size=21),
    hidden=st.sampled_from([1, 2, 7, 16, 17, 33, 70]),
    inputs=st.sampled_from([None, {"input_size": 6}, {"embedding_size": 3}, {"embedding_size": 18}]),
    k=st.integers(1, 5),
    seed=st.integers(0, 2**16),
)
def test_loss_and_gradients_are_those_of_autograd(cell, heads, lengths, hidden, inputs, k, seed):
    assert_same_gradients(*problem(cell, heads, [*lengths, 0], hidden, inputs, k, seed))


@pytest.mark.parametrize("cell", CELLS)
def test_a_batch_of_one_word(cell):
    assert_same_gradients(*problem(cell, "all", [23], hidden=50, inputs={"embedding_size": 50}))


def test_groups_narrow_when_words_are_too_long_for_the_tape(monkeypatch):
    monkeypatch.setattr(engine_module, "_TAPE_FLOATS", 1)
    assert_same_gradients(*problem("lstm", "all", [40, 40, 21, 13, 13, 9, 3, 3, 2, 0]))


@pytest.mark.parametrize(("cell", "heads"), [*((cell, "end") for cell in CELLS), ("gru", "classes")])
def test_logits_are_those_of_the_module(cell, heads):
    learner, task = problem(cell, heads, [3, 0, 12, 1, 7, 7, 0, 2, 9, 4])
    prefixes = Words.of([word[:n] for word in task.words for n in range(len(word) + 1)], task.words.alphabet)
    expected = [
        learner.model(torch.tensor(prefixes[i : i + 1].symbols).long()[None]).flatten().tolist()
        for i in range(len(prefixes))
    ]
    for engine in FusedEngine(learner, task, Recipe(), 12), TorchEngine([learner], [task], Recipe(), "cpu"):
        np.testing.assert_allclose(engine.logits(0, task.words), expected, atol=1e-5)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize(
    "recipe",
    [Recipe(), Recipe(clip=0.05), Recipe(optimizer="sgd", clip=0.1), Recipe.named("robustness")],
    ids=["adam", "clipped adam", "clipped sgd with momentum", "sgd"],
)
def test_steps_are_those_of_torch_optim(cell, recipe):
    learner, task = problem(cell, "all", [9, 8, 8, 7, 6, 5, 5, 4, 3, 2, 1, 0], inputs={"embedding_size": 3})
    engines = FusedEngine(learner, task, recipe, 9), TorchEngine([learner], [task], recipe, "cpu")
    for _ in range(2):
        arguments = [np.arange(12)], np.array([0, 5, 6, 12]), np.array([0.02, 0.01, 0.03])
        np.testing.assert_allclose(*(engine.advance(*arguments) for engine in engines), rtol=1e-4)
    torch.testing.assert_close(*(engine.state(0) for engine in engines), atol=2e-5, rtol=1e-4)


def test_elementary_functions_have_float32_precision():
    @numba.njit
    def apply(x, out):
        for j in range(0, x.shape[1], vectors.LANES):
            lanes = vectors.load(x, 0, j)
            vectors.store(out, 0, j, vectors.sigmoid(lanes))
            vectors.store(out, 1, j, vectors.tanh(lanes))
            vectors.store(out, 2, j, vectors.exp(0.0 - vectors.absolute(lanes)))
            vectors.store(out, 3, j, vectors.log(1.0 + vectors.absolute(lanes)))

    x = np.concatenate([np.linspace(-30, 30, 4090), [0, 1e-6, -1e30, 1e30, 1e4, np.nan]]).astype(np.float32)
    out = np.empty((4, len(x)), np.float32)
    apply(x[None], out)
    exact = x.astype(float)
    expected = [(1 + np.tanh(exact / 2)) / 2, np.tanh(exact), np.exp(-abs(exact)), np.log1p(abs(exact))]
    np.testing.assert_allclose(out, expected, atol=2e-7, rtol=2e-7)
