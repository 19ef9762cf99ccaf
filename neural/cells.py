"""The five built-in recurrent cells, and the registry to which users add their own.

A cell is a torch module: ``cell(x, state)`` gives the next state. A state is one tensor of shape
``[batch, hidden_size]``, or a tuple of tensors whose first is the cell's output. ``neural.weights`` gives
each built-in cell's equations and the names of its tensors.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from automata._shared.checks import whole_number
from automata.errors import InputError
from neural.weights import Kind, Layer

__all__ = ["GRU", "LSTM", "MIRNN", "O2RNN", "Elman", "register_cell"]


class _Cell(nn.Module):
    """What the built-in cells share. The start state ``h0`` is a buffer, so it is not learned."""

    _kind: ClassVar[Kind]
    h0: Tensor

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.input_size = whole_number("input_size", input_size, 1)
        self.hidden_size = whole_number("hidden_size", hidden_size, 1)
        self.register_buffer("h0", torch.zeros(hidden_size))
        for name, shape in self._shapes().items():
            self.register_parameter(name, nn.Parameter(torch.empty(shape)))
        self.reset_parameters()

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        raise NotImplementedError

    def reset_parameters(self) -> None:
        """Draw the weights as torch's own cells do. MIRNN's gains start at 1."""
        bound = 1 / math.sqrt(self.hidden_size)
        for name, tensor in self.named_parameters():
            if name.startswith(("weight", "bias")):
                nn.init.uniform_(tensor, -bound, bound)
            else:
                nn.init.ones_(tensor)

    def start(self, n: int) -> Any:
        """``n`` copies of the state before the first symbol."""
        return self.h0.repeat(n, 1)

    def _layer(self) -> Layer[Tensor]:
        return Layer(self._kind, dict(self.named_parameters()), self.h0, getattr(self, "c0", None))

    def extra_repr(self) -> str:
        """The sizes, which torch shows when the module is printed."""
        return f"{self.input_size}, {self.hidden_size}"


class _FirstOrder(_Cell):
    """A cell that torch also has, with the same tensors in the same order."""

    _blocks: ClassVar[int]
    _operator: ClassVar[str]
    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor
    bias_hh: Tensor

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        rows = self._blocks * self.hidden_size
        return {
            "weight_ih": (rows, self.input_size),
            "weight_hh": (rows, self.hidden_size),
            "bias_ih": (rows,),
            "bias_hh": (rows,),
        }

    def _terms(self, x: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        return linear(x, self.weight_ih, self.bias_ih), linear(h, self.weight_hh, self.bias_hh)

    def _outputs(self, inputs: Tensor) -> Tensor:
        """The output after each input of ``[batch, time, input_size]``, by the operator behind nn.LSTM."""
        start = self.start(len(inputs))
        stacked = [part[None] for part in start] if isinstance(start, tuple) else start[None]
        tensors = [self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh]
        with warnings.catch_warnings():
            # cuDNN would like the four tensors in one block of memory; copying them costs little.
            warnings.filterwarnings("ignore", "RNN module weights")
            outputs: Tensor = getattr(torch, self._operator)(
                inputs, stacked, tensors, True, 1, 0.0, torch.is_grad_enabled(), False, True
            )[0]
        return outputs


class Elman(_FirstOrder):
    """The plain tanh cell, with ``h (h + I + 2)`` parameters for ``h`` units and ``I`` inputs."""

    _kind, _blocks, _operator = "tanh", 1, "rnn_tanh"

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        """The state after the inputs ``x``, of shape ``[batch, input_size]``."""
        u, v = self._terms(x, state)
        return torch.tanh(u + v)


class LSTM(_FirstOrder):
    """Long short-term memory, with ``4 h (h + I + 2)`` parameters. Its state is the pair ``(h, c)``."""

    _kind, _blocks, _operator = "lstm", 4, "lstm"
    c0: Tensor

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)
        self.register_buffer("c0", torch.zeros(hidden_size))

    def start(self, n: int) -> tuple[Tensor, Tensor]:
        """``n`` copies of the state before the first symbol."""
        return self.h0.repeat(n, 1), self.c0.repeat(n, 1)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """The state after the inputs ``x``, of shape ``[batch, input_size]``."""
        u, v = self._terms(x, state[0])
        i, f, g, o = (u + v).chunk(4, -1)
        c = torch.sigmoid(f) * state[1] + torch.sigmoid(i) * torch.tanh(g)
        return torch.sigmoid(o) * torch.tanh(c), c


class GRU(_FirstOrder):
    """The gated recurrent unit, with ``3 h (h + I + 2)`` parameters."""

    _kind, _blocks, _operator = "gru", 3, "gru"

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        """The state after the inputs ``x``, of shape ``[batch, input_size]``."""
        (u_r, u_z, u_n), (v_r, v_z, v_n) = (term.chunk(3, -1) for term in self._terms(x, state))
        n = torch.tanh(u_n + torch.sigmoid(u_r + v_r) * v_n)
        return n + torch.sigmoid(u_z + v_z) * (state - n)


class O2RNN(_Cell):
    """The second-order cell, with ``I h² + h`` parameters.

    It starts at ``(1, 0, ..., 0)``, because from 0 it could not see the first symbol.
    """

    _kind = "o2rnn"
    weight: Tensor
    bias: Tensor

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__(input_size, hidden_size)
        self.h0[0] = 1.0

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return {"weight": (self.hidden_size, self.input_size, self.hidden_size), "bias": (self.hidden_size,)}

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        """The state after the inputs ``x``, of shape ``[batch, input_size]``."""
        pairs = (x.unsqueeze(-1) * state.unsqueeze(-2)).flatten(-2)
        return torch.sigmoid(linear(pairs, self.weight.flatten(1), self.bias))


class MIRNN(_Cell):
    """The multiplicative-integration cell, with ``h² + I h + 4 h`` parameters."""

    _kind = "mirnn"
    weight_ih: Tensor
    weight_hh: Tensor
    alpha: Tensor
    beta1: Tensor
    beta2: Tensor
    bias: Tensor

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        h = self.hidden_size
        vectors = dict.fromkeys(("alpha", "beta1", "beta2", "bias"), (h,))
        return {"weight_ih": (h, self.input_size), "weight_hh": (h, h), **vectors}

    def forward(self, x: Tensor, state: Tensor) -> Tensor:
        """The state after the inputs ``x``, of shape ``[batch, input_size]``."""
        u, v = linear(x, self.weight_ih), linear(state, self.weight_hh)
        return torch.tanh((self.alpha * u + self.beta2) * v + self.beta1 * u + self.bias)


@dataclass(frozen=True)
class _Entry:
    factory: Callable[[int, int], nn.Module]
    state_parts: int = 1


_BUILT_IN = {
    "elman": _Entry(Elman),
    "lstm": _Entry(LSTM, 2),
    "gru": _Entry(GRU),
    "o2rnn": _Entry(O2RNN),
    "mirnn": _Entry(MIRNN),
}
_registered: dict[str, _Entry] = {}


def register_cell(name: str, factory: Callable[[int, int], nn.Module], *, state_parts: int = 1) -> None:
    """Let ``train(cell=name)`` and checkpoints use a cell of your own, in this process.

    ``factory(input_size, hidden_size)`` builds the module, and ``module(x, state)`` gives the next state.
    The first state is ``module.start(n)`` if it has that method, and otherwise ``state_parts`` tensors of
    zeros. Registering a name again replaces the cell.

    >>> register_cell("relu", lambda inputs, hidden: nn.RNNCell(inputs, hidden, nonlinearity="relu"))
    """
    if not isinstance(name, str) or not name:
        raise InputError(f"a cell's name is a string, not {name!r}")
    if name.lower() in _BUILT_IN:
        raise InputError(f"{name!r} is a built-in cell; choose another name")
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError(
            f"factory must be a class or function that builds the cell from (input_size, hidden_size), "
            f"not {factory!r}"
        )
    _registered[name.lower()] = _Entry(factory, whole_number("state_parts", state_parts, 1))


def _lookup(name: str) -> _Entry:
    known = _BUILT_IN | _registered
    if not isinstance(name, str) or name.lower() not in known:
        raise InputError(
            f"there is no cell called {name!r}; choose from {', '.join(known)}, "
            "or add it first with neural.register_cell"
        )
    return known[name.lower()]
