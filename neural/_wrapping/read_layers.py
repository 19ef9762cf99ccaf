"""Reading a user's recurrent module by watching one forward pass.

Names say little about how a module is wired. What its recurrent layers are handed says all: their order,
the vector for each symbol, a begin token, and the start state, however the module computes them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from automata._shared.arrays import IntArray
from automata.alphabet import Alphabet
from automata.errors import InputError
from neural._running.outputs import margins_of
from neural._wrapping.call_forward import Forward
from neural._wrapping.cell_source import Head, precision_of
from neural.weights import Kind, Layer, Weights

Recurrent: TypeAlias = nn.RNNBase | nn.RNNCellBase

# The first length that the module takes and that is quick to run is traced. The longest is past the
# usual truncation lengths, so that a model that cuts its input is noticed.
_TRACE_LENGTHS = (4100, 1030, 260, 30)
_TRACE_PRODUCTS = 2 * 10**9
_CELL_CALL_PRODUCTS = 10**6
_TRACE_BATCH = 3


def recurrent_parts(module: nn.Module) -> list[Recurrent]:
    return [part for part in module.modules() if isinstance(part, nn.RNNBase | nn.RNNCellBase)]


@contextmanager
def _hooked(parts: Sequence[nn.Module], hook: Callable[..., Any]) -> Iterator[None]:
    with ExitStack() as handles:
        for part in parts:
            handles.enter_context(part.register_forward_hook(hook, with_kwargs=True))
        yield


class Trace:
    """What each recurrent part was handed during one pass, in the order of their first calls."""

    def __init__(self, forward: Forward, columns: IntArray) -> None:
        assert forward.module is not None
        self._inputs: dict[Recurrent, list[Tensor]] = {}
        self._outputs: dict[Recurrent, list[Tensor]] = {}
        self._latest: dict[Recurrent, list[Tensor]] = {}
        self.starts: dict[Recurrent, Any] = {}
        with _hooked(recurrent_parts(forward.module), self._record):
            self.margins = margins_of(forward.outputs(columns), forward.probabilities)
        self.parts = list(self._inputs)

    def _record(self, part: Recurrent, args: Any, kwargs: Any, result: Any) -> None:
        state = args[1] if len(args) > 1 else kwargs.get("hx")
        if part in self._latest and (
            state is None or not all(map(_alike, _pieces(part, state), self._latest[part]))
        ):
            raise InputError("it changes the hidden state between two steps")
        self.starts.setdefault(part, state)
        self._inputs.setdefault(part, []).append(_time_first(part, args[0] if args else kwargs["input"]))
        self._outputs.setdefault(part, []).append(
            _time_first(part, result[0] if isinstance(result, tuple) else result)
        )
        self._latest[part] = _pieces(part, result[1] if isinstance(part, nn.RNNBase) else result)

    def final_state(self) -> list[Tensor]:
        return [piece for part in self.parts for piece in self._latest[part]]

    def inputs(self, depth: int = 0) -> Tensor:
        """What a part read, as [time, batch, width]."""
        return torch.cat(self._inputs[self.parts[depth]])

    def outputs(self, depth: int = -1) -> Tensor:
        return torch.cat(self._outputs[self.parts[depth]])


def _time_first(part: Recurrent, values: Any) -> Tensor:
    if isinstance(values, PackedSequence):
        return pad_packed_sequence(values)[0]
    sequence: Tensor = values.clone()
    if isinstance(part, nn.RNNCellBase):
        return sequence[None]
    return sequence.transpose(0, 1) if part.batch_first else sequence


def _pieces(part: Recurrent, state: Any) -> list[Tensor]:
    """A copy of a part's state, as each layer's ``h`` and then its ``c``."""
    kinds = state if isinstance(state, tuple | list) else [state]
    layers = zip(*kinds, strict=True) if isinstance(part, nn.RNNBase) else [kinds]
    return [piece.clone() for layer in layers for piece in layer]


def _long_trace(forward: Forward, k: int) -> tuple[IntArray, Trace]:
    assert forward.module is not None
    parts = recurrent_parts(forward.module)
    cost = sum(tensor.numel() for part in parts for tensor in part.parameters())
    cost += _CELL_CALL_PRODUCTS * any(isinstance(part, nn.RNNCellBase) for part in parts)
    lengths = [length for length in _TRACE_LENGTHS if length * cost <= _TRACE_PRODUCTS or length <= 260]
    while True:
        columns = np.random.default_rng(0).integers(k, size=(_TRACE_BATCH, max(lengths.pop(0), k)))
        columns[0, :k] = np.arange(k)
        try:
            return columns, Trace(forward, columns)
        except Exception as error:  # A module may refuse long words in any way.
            if isinstance(error, InputError) or not lengths:
                raise


def trace_weights(forward: Forward, alphabet: Alphabet) -> tuple[Weights[Tensor], Trace]:
    """A copy of the module's input vectors, layers and start state, with a head of zeros."""
    k = len(alphabet)
    columns, trace = _long_trace(forward, k)
    length = columns.shape[1]
    if not trace.parts:
        raise InputError("it never calls its recurrent layer")
    fed = trace.inputs()
    lead = len(fed) - length
    if fed.ndim != 3 or fed.shape[1] != _TRACE_BATCH or lead not in (0, 1):
        raise InputError(
            f"for {_TRACE_BATCH} words of {length} symbols its recurrent layer reads {fed.shape[1]} words "
            f"of {len(fed)} steps (does it cut its input, add tokens, or have the wrong batch_first?)"
        )
    vectors = fed[lead : lead + k, 0].clone()
    if not _alike(fed[lead:], vectors[torch.from_numpy(columns.T).to(fed.device)]):
        raise InputError(
            "what its recurrent layer reads for a symbol depends on the position or the other symbols, "
            "or it adds an end token"
        )
    if not all(_alike(trace.inputs(depth), trace.outputs(depth - 1)) for depth in range(1, len(trace.parts))):
        raise InputError("one of its recurrent layers reads something other than the layer below")
    if lead and forward.tokens.assumptions and any(_alike(fed[0, 0], vector) for vector in vectors):
        raise InputError("it begins each word with a token that was taken for a symbol's; give token_ids")
    layers = tuple(layer for part in trace.parts for layer in _layers(part, trace.starts[part]))
    weights = Weights(
        alphabet,
        vectors,
        layers,
        vectors.new_zeros(1, len(layers[-1].h0)),
        vectors.new_zeros(1),
        fed[0, 0].clone() if lead else None,
        _empty_vector(forward, lead),
        precision_of(vectors),
    )
    return weights, trace


def _alike(seen: Tensor, expected: Tensor) -> bool:
    slack = 16 * torch.finfo(seen.dtype).eps
    return seen.shape == expected.shape and torch.allclose(
        seen, expected, rtol=slack, atol=slack, equal_nan=True
    )


def _empty_vector(forward: Forward, lead: int) -> Tensor | None:
    """The vector that is fed in place of the empty word, if there is one."""
    if forward.empty_margin() is None:
        return None
    trace = Trace(forward, np.zeros((_TRACE_BATCH, 0), np.int32))
    return trace.inputs()[-1, 0].clone() if trace.parts and len(trace.inputs()) == lead + 1 else None


def _kind(part: Recurrent) -> Kind:
    if isinstance(part, nn.LSTM | nn.LSTMCell):
        return "lstm"
    if isinstance(part, nn.GRU | nn.GRUCell):
        return "gru"
    return "relu" if part.nonlinearity == "relu" else "tanh"


def _layers(part: Recurrent, start: Any) -> Iterator[Layer[Tensor]]:
    kind, stacked = _kind(part), isinstance(part, nn.RNNBase)
    h, c = start if kind == "lstm" and start is not None else (start, None)
    for depth in range(part.num_layers if isinstance(part, nn.RNNBase) else 1):
        suffix = f"_l{depth}" if stacked else ""
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")
        found = {name: getattr(part, name + suffix, None) for name in names}
        tensors = {name: tensor.detach().clone() for name, tensor in found.items() if tensor is not None}
        zeros = tensors["weight_hh"].new_zeros
        for name in ("bias_ih", "bias_hh"):
            tensors.setdefault(name, zeros(len(tensors["weight_hh"])))
        h0, c0 = zeros(tensors["weight_hh"].shape[1]), zeros(part.hidden_size) if kind == "lstm" else None
        if h is not None:
            h0 = _start_row(h[depth] if stacked else h)
        if c is not None:
            c0 = _start_row(c[depth] if stacked else c)
        yield Layer(kind, tensors, h0, c0)


def _start_row(rows: Tensor) -> Tensor:
    if not _alike(rows, rows[:1].expand_as(rows)):
        raise InputError("its start state differs from word to word (is it random?)")
    return rows[0].detach().clone()


def linear_heads(module: nn.Module, weights: Weights[Tensor]) -> Iterator[Weights[Tensor]]:
    """The weights with each of the module's linear layers that could be its head."""
    for part in module.modules():
        if isinstance(part, nn.Linear) and part.out_features in (1, 2):
            matrix = part.weight.detach().clone()
            bias = matrix.new_zeros(len(matrix)) if part.bias is None else part.bias.detach().clone()
            if part.in_features == weights.head_weight.shape[1]:
                yield replace(weights, head_weight=matrix, head_bias=bias)


def spliced_head(forward: Forward, parts: Sequence[Recurrent]) -> Head:
    """Any head: run the forward pass on one symbol, with the layers' results swapped for a given state."""

    def head(state: Sequence[Tensor]) -> Tensor:
        remaining, of_part = iter(state), {}
        for part in parts:
            depth = part.num_layers if isinstance(part, nn.RNNBase) else 1
            of_part[part] = list(islice(remaining, depth * (2 if _kind(part) == "lstm" else 1)))
        with _hooked(parts, lambda part, args, kwargs, result: _swap(part, of_part[part], result)):
            outputs = forward.outputs(np.zeros((len(state[0]), 1), np.int32))
        return torch.from_numpy(margins_of(outputs, forward.probabilities))

    return head


def _swap(part: Recurrent, state: list[Tensor], result: Any) -> Any:
    lstm = _kind(part) == "lstm"
    if isinstance(part, nn.RNNCellBase):
        return (state[0].clone(), state[1].clone()) if lstm else state[0].clone()
    h = torch.stack(state[::2] if lstm else state)
    top, sequence = h[-1], result[0]
    if isinstance(sequence, PackedSequence):
        top = top if sequence.sorted_indices is None else top[sequence.sorted_indices]
        sequence = sequence._replace(data=top.repeat(len(sequence.batch_sizes), 1))
    else:
        sequence = top.unsqueeze(int(part.batch_first)).expand_as(sequence).clone()
    return sequence, (h, torch.stack(state[1::2])) if lstm else h
