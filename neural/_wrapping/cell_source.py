"""Stepping a network whose weights are known, with as few torch operations as each cell allows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from automata._shared.arrays import FloatArray, IntArray
from automata.alphabet import Alphabet
from neural._running.devices import indices
from neural._running.outputs import to_numpy
from neural.network import RecurrentNetwork
from neural.weights import Layer, Weights

Head: TypeAlias = Callable[[Sequence[Tensor]], Tensor]

# The numbers in one batch's gates. On a CPU they should stay in its cache; a GPU wants them many.
_CPU_BATCH_FLOATS = 2**17
_GPU_BATCH_FLOATS = 2**25


class _Cell:
    """One layer's update, in two halves, so that the input's half is computed once for each symbol."""

    def __init__(self, layer: Layer[Tensor]) -> None:
        self.kind, self.tensors = layer.kind, layer.tensors
        self.start = [layer.h0[None]] if layer.c0 is None else [layer.h0[None], layer.c0[None]]
        if self.kind == "o2rnn":
            self.width = self.tensors["weight"].shape[0]
        else:
            self.recurrent = self.tensors["weight_hh"].T
            self.width = self.recurrent.shape[1]

    def prepare(self, x: Tensor) -> Tensor:
        tensors = self.tensors
        if self.kind == "o2rnn":
            return x
        if self.kind == "mirnn":
            return x @ tensors["weight_ih"].T
        bias = tensors["bias_ih"] if self.kind == "gru" else tensors["bias_ih"] + tensors["bias_hh"]
        return torch.addmm(bias, x, tensors["weight_ih"].T)

    def advance(self, u: Tensor, state: Sequence[Tensor]) -> list[Tensor]:
        """The next state from a prepared input, which is overwritten, and the first parts of ``state``."""
        h, tensors = state[0], self.tensors
        if self.kind == "gru":
            v = torch.addmm(tensors["bias_hh"], h, self.recurrent)
            size = h.shape[1]
            reset, keep = torch.add(u[:, : 2 * size], v[:, : 2 * size]).sigmoid_().chunk(2, 1)
            new = torch.addcmul(u[:, 2 * size :], reset, v[:, 2 * size :]).tanh_()
            return [new.lerp_(h, keep)]
        if self.kind == "lstm":
            gates = u.addmm_(h, self.recurrent)
            size = state[1].shape[1]
            candidate = gates[:, 2 * size : 3 * size].contiguous().tanh()
            write, forget, _, show = gates.sigmoid_().chunk(4, 1)
            c = candidate.mul_(write).addcmul_(forget, state[1])
            h = c.tanh().mul_(show)
            return [h @ tensors["weight_hr"].T if "weight_hr" in tensors else h, c]
        if self.kind == "o2rnn":
            pairs = (u[:, :, None] * h[:, None, :]).flatten(1)
            return [torch.addmm(tensors["bias"], pairs, tensors["weight"].flatten(1).T).sigmoid_()]
        if self.kind == "mirnn":
            gain = torch.addcmul(tensors["beta2"], tensors["alpha"], u)
            shift = torch.addcmul(tensors["bias"], tensors["beta1"], u)
            return [shift.addcmul_(gain, h @ self.recurrent).tanh_()]
        total = u.addmm_(h, self.recurrent)
        return [total.tanh_() if self.kind == "tanh" else total.relu_()]


class _Machine:
    """A network's weights as they stood when a run began."""

    def __init__(self, weights: Weights[Tensor], head: Head | None) -> None:
        self.cells = [_Cell(layer) for layer in weights.layers]
        self.device = weights.inputs.device
        self.table = self.cells[0].prepare(weights.inputs)
        self._weights, self._head = weights, head
        self.start = [part for cell in self.cells for part in cell.start]
        self._top = len(self.start) - len(self.cells[-1].start)
        if weights.begin is not None:
            self.start = self._feed(weights.begin)
        self.after_empty = self.start if weights.empty is None else self._feed(weights.empty)

    def _feed(self, vector: Tensor) -> list[Tensor]:
        return self.advance(self.cells[0].prepare(vector[None]), self.start)

    def advance(self, prepared: Tensor, parts: Sequence[Tensor]) -> list[Tensor]:
        below = self.cells[0].advance(prepared, parts)
        after = list(below)
        for cell in self.cells[1:]:
            below = cell.advance(cell.prepare(below[0]), parts[len(after) :])
            after += below
        return after

    def margin(self, parts: Sequence[Tensor]) -> Tensor:
        if self._head is not None:
            return self._head(parts)
        logits = torch.addmm(self._weights.head_bias, parts[self._top], self._weights.head_weight.T)
        return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]


class _State(NamedTuple):
    machine: _Machine
    parts: list[Tensor]
    fresh: bool
    """No symbol has been read, so the margin is the empty word's."""


class CellSource:
    """The ``RecurrentSource`` of known cells. It reads the weights anew whenever a run starts.

    ``head`` replaces the weights' linear head, for a model that has another kind.
    """

    def __init__(
        self, alphabet: Alphabet, describe: Callable[[], Weights[Tensor]], head: Head | None = None
    ) -> None:
        self.alphabet, self.describe, self._head = alphabet, describe, head
        machine = self._machine()
        floats = _CPU_BATCH_FLOATS if machine.device.type == "cpu" else _GPU_BATCH_FLOATS
        self.batch_rows = min(max(floats // max(cell.width for cell in machine.cells), 512), 2**17)

    def _machine(self) -> _Machine:
        return _Machine(self.describe().map(Tensor.detach), self._head)

    def start(self, n: int) -> _State:
        machine = self._machine()
        return _State(machine, [part.expand(n, -1) for part in machine.start], True)

    def step(self, state: _State, symbols: IntArray) -> _State:
        machine = state.machine
        prepared = machine.table.index_select(0, indices(symbols, machine.device))
        return _State(machine, machine.advance(prepared, state.parts), False)

    def select(self, state: _State, rows: IntArray) -> _State:
        chosen = indices(rows, state.machine.device)
        return _State(state.machine, [part.index_select(0, chosen) for part in state.parts], state.fresh)

    def features(self, state: _State) -> FloatArray:
        return to_numpy(torch.cat(state.parts, 1))

    def margin(self, state: _State) -> FloatArray:
        machine = state.machine
        if state.fresh:
            return np.repeat(to_numpy(machine.margin(machine.after_empty)), len(state.parts[0]))
        return to_numpy(machine.margin(state.parts))


class CellNetwork(RecurrentNetwork):
    """A recurrent network that is also ``Inspectable``."""

    _source: CellSource

    def weights(self) -> Weights[FloatArray]:
        """A float64 copy of the weights, which holds each of them exactly."""
        weights = self._source.describe()
        if weights.precision == "float32" and _may_round_products(weights.inputs.device):
            weights = replace(weights, precision="tf32")
        return weights.map(lambda tensor: np.array(to_numpy(tensor), dtype=np.float64))


def _may_round_products(device: torch.device) -> bool:
    """Whether torch's settings let it multiply float32 numbers in a narrower type."""
    try:
        narrow = torch.get_float32_matmul_precision() != "highest" or torch.is_autocast_enabled(device.type)
        if device.type == "cuda":
            return bool(narrow or torch.backends.cudnn.allow_tf32)
        # Since torch 2.9, each kind of oneDNN's operations has a precision of its own.
        kinds = (getattr(torch.backends.mkldnn, kind, None) for kind in ("matmul", "rnn"))
        return narrow or any(getattr(kind, "fp32_precision", "none") in ("bf16", "tf32") for kind in kinds)
    except RuntimeError:  # These questions fail once the settings were made backend by backend.
        return True


def precision_of(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")
