"""The model that Nerode trains and saves: inputs, one recurrent cell, and a linear head."""

from __future__ import annotations

import copy
import dataclasses
import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from automata._shared.checks import real_number, whole_number
from automata.alphabet import Alphabet, Symbol
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from neural import cells
from neural._running.borrowing import borrowed
from neural._running.devices import CPU, precision_of
from neural._running.failures import summary
from neural._wrapping.module_source import is_unaltered
from neural._wrapping.wrap import wrap
from neural.network import Network
from neural.weights import Weights

MAX_WEIGHTS = 2**28

_ARITHMETIC = ("__call__", "forward", "start", "output", "_unroll", "describe")

_global_generator = threading.RLock()


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generator, which modules draw from, and put it back afterwards."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    with _global_generator, torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


@dataclass(frozen=True)
class Architecture:
    """The arguments that, with an alphabet, rebuild a ``Classifier``."""

    cell: str
    hidden_size: int
    embedding_size: int | None = None
    input_size: int | None = None
    classes: int | None = None

    def build(self, alphabet: Alphabet, seed: int = 0) -> Classifier:
        """A new classifier, on the CPU."""
        with seeded(seed), CPU:
            model = Classifier(alphabet, **dataclasses.asdict(self))
            if not model._built_in:
                _try_a_step(model)
            return model


class Classifier(nn.Module):
    """A one-layer recurrent classifier of words, as an ordinary torch module.

    Symbols enter one-hot, or through a learned embedding of ``embedding_size``. ``input_size`` pads the
    one-hot vectors with inputs that are never on, as the stability paper's parameter counts do. The head has
    one logit, which accepts above 0, or else one for each of ``classes``.

    >>> model = Classifier("01", "o2rnn", 2, input_size=4)
    >>> sum(tensor.numel() for tensor in model.parameters())
    21
    """

    inputs: Tensor

    def __init__(
        self,
        alphabet: Iterable[Symbol],
        cell: str,
        hidden_size: int,
        *,
        embedding_size: int | None = None,
        input_size: int | None = None,
        classes: int | None = None,
    ) -> None:
        super().__init__()
        self.alphabet = Alphabet(alphabet)
        entry, k = cells._lookup(cell), len(self.alphabet)
        if not k:
            raise InputError("a network needs an alphabet of at least one symbol")
        hidden_size = whole_number("hidden_size", hidden_size, 1)
        if embedding_size is None:
            width = input_size = k if input_size is None else whole_number("input_size", input_size, k)
        elif input_size is None:
            width = embedding_size = whole_number("embedding_size", embedding_size, 1)
        else:
            raise InputError("input_size is the width of one-hot inputs; give it or embedding_size, not both")
        classes = None if classes is None else whole_number("classes", classes, 2)
        self._architecture = Architecture(cell.lower(), hidden_size, embedding_size, input_size, classes)
        _check_size(self._architecture, k, width)
        self._state_parts = entry.state_parts
        if embedding_size is None:
            self.register_buffer("inputs", torch.eye(k, width), persistent=False)
        else:
            self.inputs = nn.Parameter(torch.randn(k, width))
        self.cell = entry.factory(width, hidden_size)
        if not isinstance(self.cell, nn.Module):
            raise InputError(f"the factory of the cell {cell!r} must return a torch module")
        self.head = nn.Linear(hidden_size, classes or 1)

    @property
    def _built_in(self) -> bool:
        return self._architecture.cell in cells._BUILT_IN

    def start(self, n: int) -> Any:
        """``n`` copies of the state before the first symbol."""
        own = getattr(self.cell, "start", None)
        if own is not None:
            return own(n)
        zeros = tuple(self.inputs.new_zeros(n, self.head.in_features) for _ in range(self._state_parts))
        return zeros if len(zeros) > 1 else zeros[0]

    def step(self, state: Any, tokens: Tensor) -> Any:
        """The state after row ``i`` reads the alphabet's column ``tokens[i]``."""
        return self.cell(self.inputs[tokens], state)

    def output(self, state: Any) -> Tensor:
        """One logit a row, which accepts above 0, or with ``classes`` a table of them."""
        logits: Tensor = self.head(parts_of(state)[0])
        return logits if self._architecture.classes else logits[:, 0]

    def forward(self, tokens: Tensor, lengths: Tensor | None = None) -> Tensor:
        """The ``output`` for each word of ``tokens[batch, time]``. Row ``i`` holds ``lengths[i]`` columns."""
        hidden = self._unroll(tokens)
        ends = -1 if lengths is None else torch.as_tensor(lengths, device=hidden.device).long()
        return self.output(hidden[torch.arange(len(tokens), device=hidden.device), ends])

    def _unroll(self, tokens: Tensor, *, whole_state: bool = False, stepwise: bool = False) -> Tensor:
        """The cell's output at every prefix, the empty one first: ``[batch, time + 1, hidden_size]``.

        With ``whole_state``, the other parts of the state follow the output along the last axis.
        """
        inputs, state = nn.functional.embedding(tokens, self.inputs), self.start(len(tokens))
        kept = len(parts_of(state)) if whole_state else 1
        native = self._built_in and kept == 1 and not stepwise and tokens.numel() > 0
        if native and isinstance(self.cell, cells._FirstOrder):
            return torch.cat([parts_of(state)[0][:, None], self.cell._outputs(inputs)], 1)
        history = [parts_of(state)[:kept]]
        for x in inputs.unbind(1):
            state = self.cell(x, state)
            history.append(parts_of(state)[:kept])
        return torch.cat([torch.stack(part, 1).flatten(2) for part in zip(*history, strict=True)], 2)

    def _is_as_described(self) -> bool:
        own_methods = all(getattr(type(self), name) is getattr(Classifier, name) for name in _ARITHMETIC)
        own_parts = (
            type(self.cell) is cells._lookup(self._architecture.cell).factory and type(self.head) is nn.Linear
        )
        return self._built_in and own_methods and own_parts and is_unaltered(self)

    def describe(self) -> Weights[Tensor]:
        """The model's arithmetic, with its live tensors. Only a built-in cell has a description."""
        if not (self._built_in and isinstance(self.cell, cells._Cell)):
            raise InputError(
                f"the arithmetic of the cell {self._architecture.cell!r} is not known; wrap the model with "
                "start=model.start, step=model.step and output=model.output"
            )
        return Weights(
            self.alphabet,
            self.inputs,
            (self.cell._layer(),),
            self.head.weight,
            self.head.bias,
            precision=precision_of(self.inputs),
        )


def parts_of(state: Any) -> tuple[Tensor, ...]:
    return (state,) if isinstance(state, Tensor) else tuple(state)


def _try_a_step(model: Classifier) -> None:
    """Refuse a registered cell that does not map an input and a state to a state of the same shapes."""
    try:
        with borrowed(model):
            start = model.start(2)
            states = start, model.step(start, torch.zeros(2, dtype=torch.int64))
        before, after = ([list(part.shape) for part in parts_of(state)] for state in states)
        if before != after or after[0] != [2, model.head.in_features]:
            raise InputError(f"it takes a state of the shapes {before} to one of {after}")
    except Exception as error:  # A user's cell may raise anything.
        raise InputError(
            f"the cell {model._architecture.cell!r} cannot take a step ({summary(error)}); cell(x, state) "
            "must give the next state: a tensor [batch, hidden_size], or a tuple that starts with one, "
            "and then register_cell needs state_parts"
        ) from error


def _check_size(architecture: Architecture, n_symbols: int, width: int) -> None:
    h = architecture.hidden_size
    in_cell = h * h * width if architecture.cell == "o2rnn" else 4 * h * (h + width)
    if in_cell + n_symbols * width + h * (architecture.classes or 0) > MAX_WEIGHTS:
        raise LimitError(
            f"a network with {h:,} hidden units and {width:,} inputs would hold more than {MAX_WEIGHTS:,} "
            "numbers; choose a smaller hidden size, or an embedding for a large alphabet"
        )


def network_of(model: Classifier) -> Network:
    """A finished model as a network."""
    model.eval()
    task = "classes" if model._architecture.classes else "accept"
    if model._built_in:
        return wrap(model, model.alphabet, task=task)
    return wrap(model, model.alphabet, task=task, start=model.start, step=model.step, output=model.output)


def with_head(model: Classifier, weight: Tensor, bias: Tensor) -> Classifier:
    """A copy of a model that has these classes' logits in place of its own."""
    twin = copy.deepcopy(model)
    twin._architecture = dataclasses.replace(model._architecture, classes=len(bias))
    twin.head.weight, twin.head.bias = (nn.Parameter(tensor.detach().clone()) for tensor in (weight, bias))
    twin.head.out_features = len(bias)
    return twin


def o2rnn_from_dfa(dfa: DFA, strength: float | None = None) -> Network:
    """An O2RNN of ``n + 1`` neurons that simulates a DFA of ``n`` states on words of every length.

    Neuron ``q + 1`` is on in state ``q``, and neuron 0 is on in accepting states. Each transition is a
    weight of ``strength`` against a bias of ``-strength / 2``. If every neuron is within ``1 / 4n`` of 0
    or 1, each sum lies at least ``strength / 4`` on the right side of 0, so a strength of ``4 ln(4n)``
    keeps the neurons that close for ever. The default is 8 more than that; a weaker network may drift.
    It has O(k n²) weights for ``k`` symbols.

    >>> from automata.languages import parity
    >>> o2rnn_from_dfa(parity()).query(["", "01", "0" * 1000]).tolist()
    [False, True, False]
    """
    if not isinstance(dfa, DFA):
        raise InputError(f"expected a DFA, not {dfa!r}")
    n, k = dfa.transitions.shape
    on = math.ceil(4 * math.log(4 * n)) + 8 if strength is None else real_number("strength", strength, 0, 1e6)
    model = Architecture("o2rnn", n + 1).build(dfa.alphabet)
    targets, accepting = dfa.transitions, dfa.accepting
    tensors = {name: tensor.zero_().numpy() for name, tensor in model.state_dict().items()}
    tensors["cell.weight"][targets + 1, np.arange(k), np.arange(n)[:, None] + 1] = on
    tensors["cell.weight"][0, :, 1:] = on * accepting[targets].T
    tensors["cell.bias"][:] = -on / 2
    tensors["cell.h0"][dfa.start + 1] = 1.0
    tensors["cell.h0"][0] = float(accepting[dfa.start])
    tensors["head.weight"][0, 0] = on
    tensors["head.bias"][0] = -on / 2
    return network_of(model)
