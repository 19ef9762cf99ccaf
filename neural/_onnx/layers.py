"""ONNX's RNN, GRU and LSTM operators.

Where their options allow, torch's own kernels compute them. Otherwise they are stepped by their equations.
Either way the weights have torch's order of gates, which ``reorder_gates`` gives them.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from neural._onnx.arithmetic import ACTIVATIONS, Activation
from neural._onnx.limits import StepCount, check_size
from neural._onnx.shapes import Rule, integers, reverse_sequences

GATE_ORDERS = {"RNN": (0,), "GRU": (1, 0, 2), "LSTM": (0, 2, 3, 1)}
"""Where ONNX has each of torch's gates: z, r, h become r, z, n, and i, o, f, c become i, f, g, o."""

_USUAL_ACTIVATIONS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}
_KERNELS = {
    ("Tanh",): "rnn_tanh",
    ("Relu",): "rnn_relu",
    ("Sigmoid", "Tanh"): "gru",
    ("Sigmoid", "Tanh", "Tanh"): "lstm",
}
_ACTIVATIONS: dict[str, Activation] = {
    **ACTIVATIONS,
    "Affine": lambda x, alpha=1.0, beta=0.0: alpha * x + beta,
    "ScaledTanh": lambda x, alpha=1.0, beta=1.0: alpha * torch.tanh(beta * x),
}


def reorder_gates(weights: Tensor, order: Sequence[int]) -> Tensor:
    blocks = weights.chunk(len(order), 1)
    return torch.cat([blocks[place] for place in order], 1)


@dataclass(frozen=True)
class _Direction:
    """One direction of a layer. ``weights`` are those of the input and the state, and then their biases."""

    kind: str
    weights: list[Tensor]
    peepholes: Tensor | None
    activations: list[Activation]
    clip: float | None
    linear_before_reset: bool
    input_forget: bool

    def run(self, x: Tensor, state: list[Tensor], lengths: Tensor | None) -> list[Tensor]:
        """The output at every step, and then each part of the last state."""
        outputs = [x.new_zeros(0, *state[0].shape)]
        for time, fed in enumerate(functional.linear(x, self.weights[0], self.weights[2])):
            stepped = self._step(fed, *state)
            if lengths is None:
                state, output = stepped, stepped[0]
            else:
                inside = (time < lengths)[:, None]
                state = [torch.where(inside, new, old) for new, old in zip(stepped, state, strict=True)]
                output = torch.where(inside, stepped[0], 0)
            outputs.append(output[None])
        return [torch.cat(outputs), *state]

    def _gate(self, which: int, x: Tensor) -> Tensor:
        return self.activations[which](x if self.clip is None else x.clamp(-self.clip, self.clip))

    def _step(self, fed: Tensor, h: Tensor, c: Tensor | None = None) -> list[Tensor]:
        recurrent = functional.linear(h, self.weights[1], self.weights[3])
        if c is not None:
            return self._lstm_step(fed + recurrent, c)
        return [self._gru_step(fed, recurrent, h) if self.kind == "GRU" else self._gate(0, fed + recurrent)]

    def _gru_step(self, fed: Tensor, recurrent: Tensor, h: Tensor) -> Tensor:
        n = 2 * h.shape[1]
        reset, update = self._gate(0, fed[:, :n] + recurrent[:, :n]).chunk(2, 1)
        if self.linear_before_reset:
            remembered = reset * recurrent[:, n:]
        else:
            remembered = functional.linear(reset * h, self.weights[1][n:], self.weights[3][n:])
        return (1 - update) * self._gate(1, fed[:, n:] + remembered) + update * h

    def _lstm_step(self, sums: Tensor, c: Tensor) -> list[Tensor]:
        i, f, g, o = sums.chunk(4, 1)
        if self.peepholes is not None:
            into_i, into_o, into_f = self.peepholes.chunk(3)
            i, f = i + into_i * c, f + into_f * c
        write = self._gate(0, i)
        keep = 1 - write if self.input_forget else self._gate(0, f)
        c = keep * c + write * self._gate(1, g)
        if self.peepholes is not None:
            o = o + into_o * c
        return [self._gate(0, o) * self.activations[2](c), c]


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> list[Activation]:
    """Each function that has an alpha or a beta takes the next one."""
    unused, functions = {"alpha": list(alphas), "beta": list(betas)}, []
    for name in names:
        if name not in _ACTIVATIONS:
            raise ValueError(f"there is no rule for the activation {name}")
        wanted = inspect.signature(_ACTIVATIONS[name]).parameters
        options = {key: values.pop(0) for key, values in unused.items() if key in wanted and values}
        functions.append(partial(_ACTIVATIONS[name], **options))
    return list(functions)


def _by_kernel(name: str, x: Tensor, starts: list[Tensor], weights: list[list[Tensor]]) -> list[Tensor]:
    state: Any = tuple(start.contiguous() for start in starts) if name == "lstm" else starts[0].contiguous()
    flat = [tensor for direction in weights for tensor in direction]
    has_biases, depth, dropout, training, both_ways, batch_first = (
        True,
        1,
        0.0,
        False,
        len(weights) == 2,
        False,
    )
    options = has_biases, depth, dropout, training, both_ways, batch_first
    outputs, *finals = getattr(torch, name)(x, state, flat, *options)
    return [outputs.unflatten(2, (len(weights), -1)).transpose(1, 2), *finals]


def _check_shapes(kind: str, ways: int, x: Tensor, weights: list[Tensor], starts: list[Tensor]) -> None:
    """torch's kernels check no shapes, and a wrong one can end the process."""
    (_, batch, inputs), width = x.shape, weights[1].shape[2]
    gates = len(GATE_ORDERS[kind]) * width
    shapes = [(ways, gates, inputs), (ways, gates, width), (ways, 2 * gates)]
    for tensor, shape in zip(weights + starts, shapes + [(ways, batch, width)] * len(starts), strict=True):
        if tensor.shape != shape or not tensor.numel():
            raise ValueError(f"an input has the shape {list(tensor.shape)} in place of {list(shape)}")


def _layer(
    kind: str,
    steps: StepCount,
    x: Tensor,
    input_weights: Tensor,
    state_weights: Tensor,
    biases: Tensor | None = None,
    lengths: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> tuple[Tensor, ...]:
    backward = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[direction]
    x = x.transpose(0, 1) if layout else x
    (time, batch, _), (_, gates, width) = x.shape, state_weights.shape
    steps.take(time)
    check_size([time, batch, gates])
    starts = [
        x.new_zeros(len(backward), batch, width) if start is None else start.transpose(0, layout)
        for start in ([initial_h, initial_c] if kind == "LSTM" else [initial_h])
    ]
    biases = x.new_zeros(len(backward), 2 * gates) if biases is None else biases
    _check_shapes(kind, len(backward), x, [input_weights, state_weights, biases], starts)
    weights = [
        [input_weights[way], state_weights[way], *biases[way].chunk(2)] for way in range(len(backward))
    ]
    if lengths is not None and set(integers(lengths)) <= {time}:
        lengths = None

    each = len(_USUAL_ACTIVATIONS[kind])
    names = tuple(activations or _USUAL_ACTIVATIONS[kind] * len(backward))[: each * len(backward)]
    kernel = _KERNELS.get(names[:each]) if names[:each] == names[-each:] and len(names) >= each else None
    unusual = clip is not None or input_forget or peepholes is not None or direction == "reverse"
    if kernel and time and lengths is None and not unusual and (kind != "GRU" or linear_before_reset):
        outputs, *finals = _by_kernel(kernel, x, starts, weights)
    else:
        functions, results = _activations(names, activation_alpha, activation_beta), []
        flip = (
            partial(torch.flip, dims=[0]) if lengths is None else partial(reverse_sequences, lengths=lengths)
        )
        for way, is_backward in enumerate(backward):
            cell = _Direction(
                kind,
                weights[way],
                None if peepholes is None else peepholes[way],
                functions[way * each : (way + 1) * each],
                clip,
                bool(linear_before_reset),
                bool(input_forget),
            )
            states, *last = cell.run(flip(x) if is_backward else x, [start[way] for start in starts], lengths)
            results.append([flip(states) if is_backward else states, *last])
        outputs, *finals = (torch.stack(parts, -3) for parts in zip(*results, strict=True))
    return outputs.movedim(2, 0) if layout else outputs, *(final.transpose(0, layout) for final in finals)


RULES: dict[str, Rule] = {kind: partial(_layer, kind) for kind in GATE_ORDERS}
"""These take the count of steps before the node's inputs."""
