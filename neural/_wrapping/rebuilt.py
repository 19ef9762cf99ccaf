"""A torch module and a network from bare weights.

Elman, GRU and LSTM layers are torch's own, so the module's forward pass is a check on ours.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from neural._graph import Task
from neural._running.devices import precision_of, resolve_device
from neural._wrapping.from_forward import described_network
from neural._wrapping.module_source import is_unaltered
from neural.network import RecurrentNetwork
from neural.weights import Layer, Weights


class _TorchLayer(nn.Module):
    def __init__(self, layer: Layer[Tensor]) -> None:
        super().__init__()
        self.kind, self.names = layer.kind, list(layer.tensors)
        self.register_buffer("h0", layer.h0)
        self.register_buffer("c0", layer.c0)
        if self.kind in ("o2rnn", "mirnn"):
            self.suffix = ""
            self.cell: nn.Module = nn.ParameterDict(dict(layer.tensors))
            return
        self.suffix = "_l0"
        # On the meta device nothing is initialized, so the global random state stays as it is.
        options: dict[str, Any] = {"batch_first": True, "device": "meta"}
        width = layer.tensors["weight_ih"].shape[1]
        if layer.c0 is not None:
            projected = len(layer.h0) if "weight_hr" in layer.tensors else 0
            self.cell = nn.LSTM(width, len(layer.c0), proj_size=projected, **options)
        elif self.kind == "gru":
            self.cell = nn.GRU(width, len(layer.h0), **options)
        else:
            self.cell = nn.RNN(width, len(layer.h0), nonlinearity=self.kind, **options)
        self.cell.load_state_dict(
            {name + "_l0": tensor for name, tensor in layer.tensors.items()}, assign=True
        )

    h0: Tensor
    c0: Tensor | None

    def describe(self) -> Layer[Tensor]:
        tensors = {name: getattr(self.cell, name + self.suffix) for name in self.names}
        return Layer(self.kind, tensors, self.h0, self.c0)

    def forward(self, x: Tensor) -> Tensor:
        """The state after each step of ``x``, which is [batch, time, width]."""
        h = self.h0.repeat(1, len(x), 1)
        if self.suffix:
            states: Tensor = self.cell(x, h if self.c0 is None else (h, self.c0.repeat(1, len(x), 1)))[0]
            return states
        w, steps = self.describe().tensors, [h[0]]
        for fed in x.unbind(1):
            if self.kind == "o2rnn":
                steps.append(
                    torch.sigmoid(torch.einsum("ijk,bj,bk->bi", w["weight"], fed, steps[-1]) + w["bias"])
                )
            else:
                u, v = fed @ w["weight_ih"].T, steps[-1] @ w["weight_hh"].T
                steps.append(torch.tanh(w["alpha"] * u * v + w["beta1"] * u + w["beta2"] * v + w["bias"]))
        return torch.stack(steps[1:], 1)


class Rebuilt(nn.Module):
    """The classifier that some weights describe. It reads columns of its alphabet."""

    inputs: Tensor
    begin: Tensor | None
    empty: Tensor | None
    end: Tensor | None

    def __init__(self, weights: Weights[Tensor]) -> None:
        super().__init__()
        self.alphabet = weights.alphabet
        for name in ("inputs", "begin", "empty", "end"):
            self.register_buffer(name, getattr(weights, name))
        self._layers = [_TorchLayer(layer) for layer in weights.layers]
        self.layers = nn.ModuleList(self._layers)
        self.head_weight, self.head_bias = nn.Parameter(weights.head_weight), nn.Parameter(weights.head_bias)

    def describe(self) -> Weights[Tensor]:
        layers = tuple(layer.describe() for layer in self._layers)
        head = (self.head_weight, self.head_bias)
        return Weights(
            self.alphabet,
            self.inputs,
            layers,
            *head,
            self.begin,
            self.empty,
            precision_of(self.inputs),
            self.end,
        )

    def _is_as_described(self) -> bool:
        return is_unaltered(self)

    def forward(self, columns: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The logits of each word of a padded table [batch, time]."""
        batch, time = columns.shape
        ends = columns.new_full((batch,), time) if lengths is None else lengths.to(columns.device)
        x = self.inputs[columns] if time else self.inputs.new_zeros(batch, 1, self.inputs.shape[1])
        if self.empty is not None:
            x[ends == 0, 0] = self.empty
            ends = ends.clamp(min=1)
        if self.begin is not None:
            x, ends = torch.cat([self.begin.expand(batch, 1, -1), x], 1), ends + 1
        if self.end is not None:
            x = torch.cat([x, x[:, :1]], 1)
            x[torch.arange(batch, device=ends.device), ends], ends = self.end, ends + 1
        for layer in self._layers:
            x = layer(x)
        states = torch.cat([self._layers[-1].h0.expand(batch, 1, -1), x], 1)
        last = states[torch.arange(batch, device=ends.device), ends]
        return nn.functional.linear(last, self.head_weight, self.head_bias)


def from_weights(
    weights: Weights[Any],
    device: Any = None,
    assumptions: tuple[str, ...] = (),
    subject: str | None = None,
    task: Task = "accept",
) -> RecurrentNetwork:
    """The network with a copy of these weights, which are torch or NumPy arrays.

    ``subject`` says what a proof is about, if that is not simply the network.
    """
    where, dtype = resolve_device(device), getattr(torch, weights.precision)
    copied = weights.map(
        lambda array: torch.asarray(array, dtype=dtype, device=where, copy=True, requires_grad=False)
    )
    return described_network(Rebuilt(copied).eval(), weights.alphabet, assumptions, subject, task)
