"""Training a copy of a user's own module, through its step graph.

The graph shows the hidden state after every symbol, which the forward pass does not. It holds the module's
parameters as plain numbers. So they are first nudged until no two have the same magnitude, and then each
number in the graph tells which parameter it is.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata.alphabet import Word
from automata.datasets import make_splits
from automata.dfa import DFA
from automata.words import Words
from neural._graph import Output, StepGraph
from neural._running.devices import CPU
from neural._running.graph_source import Place, TorchProgram
from neural._training.loss import padded_tokens

_STEPS, _LEARNING_RATE = 300, 0.02
_BATCH, _HARD_ROWS = 64, 4
RETRAINED_LENGTH = 24  # Longer words are cut.
_NUDGE = 1e-5
_SHUT = -30.0  # A gate with this bias gets too little gradient to open again.
_NOISE = 0.1
"""Added to the state at each step. A gate that holds the state still holds the noise too, and so opens."""


def retrained(
    network: Any,
    dfa: DFA,
    hard_words: Sequence[Word],
    tighten: float,
    seed: int,
    deadline: Deadline,
    drifts: bool = False,
) -> Any:
    """A copy of a wrapped module that is nearer to the DFA, with tighter clusters of hidden states.

    A module that ``drifts`` is right on short words, and cannot be trained out of its faults on long ones.
    """
    twin, rng = copy.deepcopy(network), np.random.default_rng(seed)
    with torch.inference_mode(False), torch.enable_grad(), CPU:
        if drifts:
            _shut_memory_gates(twin.module)
        parameters = _Parameters(twin.module, rng)
        graph = twin._graph()
        common, hard = make_splits(dfa, tests=(), seed=seed).train.words, Words.of(hard_words, dfa.alphabet)
        words, optimizer = Words.stack([common, hard]), torch.optim.Adam([parameters.values], _LEARNING_RATE)
        for step in range(_STEPS):
            if deadline.expired:
                break
            rows = rng.integers(len(common), size=_BATCH)
            if len(hard):
                rows[:_HARD_ROWS] = rng.integers(len(common), len(words), size=_HARD_ROWS)
            optimizer.zero_grad()
            _loss(graph, parameters, dfa, words[rows], tighten, rng).backward()
            nn.utils.clip_grad_norm_(parameters.values, 1.0)
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(1.0, 3 * (1 - step / _STEPS))
            optimizer.step()
        parameters.store()
    return twin


def _shut_memory_gates(module: nn.Module) -> None:
    """In torch's GRUs and LSTMs, the second gate keeps the old state. Frozen biases stay as they are."""
    for part in module.modules():
        if isinstance(part, nn.GRU | nn.GRUCell | nn.LSTM | nn.LSTMCell):
            for name, bias in part.named_parameters(recurse=False):
                if name.startswith("bias_ih") and bias.requires_grad:
                    bias.data[part.hidden_size : 2 * part.hidden_size] = _SHUT


class _Parameters(Place):
    """The module's trainable numbers as one vector, on which the graph's tensors depend."""

    def __init__(self, module: nn.Module, rng: np.random.Generator) -> None:
        everything = [tensor for tensor in module.parameters() if tensor.is_floating_point()]
        self._tensors = [tensor for tensor in everything if tensor.requires_grad] or everything
        super().__init__(CPU, self._tensors[0].dtype)
        values = nn.utils.parameters_to_vector(self._tensors).detach().cpu().numpy()
        values = values + (_NUDGE * rng.standard_normal(len(values))).astype(values.dtype)
        self._order = np.argsort(abs(values))
        # Consecutive floats have consecutive bit patterns, so this makes the magnitudes rise strictly.
        bits = abs(values)[self._order].view(f"i{values.itemsize}")
        ranks = np.arange(len(bits), dtype=bits.dtype)
        self._magnitudes = (np.maximum.accumulate(bits - ranks) + ranks).view(values.dtype)
        values[self._order] = np.copysign(self._magnitudes, values[self._order])
        self._signs = np.sign(values)
        self.values = torch.tensor(values, requires_grad=True)
        self.store()

    def store(self) -> None:
        """Put the values into the module."""
        parts = self.values.detach().split([tensor.numel() for tensor in self._tensors])
        for tensor, part in zip(self._tensors, parts, strict=True):
            tensor.data.copy_(part.view_as(tensor))

    def tensor(self, array: FloatArray) -> Tensor:
        ranks = np.searchsorted(self._magnitudes, abs(array)).clip(max=len(self._order) - 1)
        is_parameter, places = self._magnitudes[ranks] == abs(array), self._order[ranks]
        signs = super().tensor(np.sign(array) * self._signs[places] * is_parameter)
        return signs * self.values[torch.from_numpy(places)] + super().tensor(
            np.where(is_parameter, 0, array)
        )


def _loss(
    graph: StepGraph, place: Place, dfa: DFA, words: Words, tighten: float, rng: np.random.Generator
) -> Tensor:
    """The cross-entropy of every prefix, and the spread of the hidden states of each DFA state."""
    tokens = padded_tokens(words, np.arange(len(words)), int(words.lengths.max()))[:, :RETRAINED_LENGTH]
    step = TorchProgram(graph.step, [graph.width, graph.inputs.shape[1]], [graph.width], place)
    (start,) = TorchProgram(graph.start, [0], [graph.width], place)(place.tensor(np.empty((1, 0))))
    inputs, state, states, tags = place.tensor(graph.inputs), start.expand(len(words), -1), [], [dfa.start]
    for symbols in tokens.unbind(1):
        noise = torch.from_numpy(_NOISE * rng.standard_normal(state.shape)).to(state.dtype)
        (state,) = step(state + noise, inputs[symbols])
        states.append(state)
        tags.append(dfa.transitions[tags[-1], symbols.numpy()])
    live = np.arange(len(states))[:, None] < words.lengths
    reached, dfa_states = torch.stack(states)[torch.from_numpy(live)], np.array(tags[1:])[live]
    margins = torch.cat([_margins(graph.empty, start, place), _margins(graph.output, reached, place)])
    labels = torch.from_numpy(dfa.accepting[np.append(dfa.start, dfa_states)]).to(margins.dtype)
    errors = binary_cross_entropy_with_logits(margins, labels, reduction="none")
    return errors[0] / RETRAINED_LENGTH + errors[1:].mean() + tighten * _spread(reached, dfa_states)


def _margins(output: Output, states: Tensor, place: Place) -> Tensor:
    (logits,) = TorchProgram(output.whole(), [states.shape[1]], [len(output.bias)], place)(states)
    return logits[:, 0] if len(output.bias) == 1 else logits[:, 1] - logits[:, 0]


def _spread(states: Tensor, tags: IntArray) -> Tensor:
    """The mean squared distance of a hidden state from the centre of those with its tag."""
    members = one_hot(torch.from_numpy(np.unique(tags, return_inverse=True)[1])).to(states.dtype)
    centres = (members / members.sum(0)).T @ states
    return (states - members @ centres).square().sum(1).mean()
