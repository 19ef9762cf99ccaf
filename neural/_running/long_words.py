"""A forward pass on a word of millions of symbols: keeping its memory low, and knowing it beforehand.

On a CPU, torch's recurrent layers keep every step's gates until the word ends, which takes 2 kB a symbol at
50 units. Run on one piece after another, with the state handed on, they compute the same and keep only their
outputs. The rest of the forward pass runs as it is written.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_LAYERS = (torch.rnn_tanh, torch.rnn_relu, torch.gru, torch.lstm)
_LONG, _PIECE = 2**15, 2**12

_TRIAL_LENGTHS, _TRIAL_PIECE = (64, 192), 2
_TENSOR_BYTES = 512  # What a tensor takes beside its numbers.
_TOKEN_BYTES = 32  # The copies of a symbol on its way to the forward pass.


def in_pieces_if_long(length: int) -> AbstractContextManager[object]:
    return _InPieces(_PIECE) if length > _LONG else nullcontext()


class _InPieces(TorchFunctionMode):
    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _LAYERS and not kwargs:
            is_packed = isinstance(args[3], list | tuple)
            if not is_packed and not args[7]:  # The layer runs in one direction.
                inputs, state, *rest = args
                return self._unroll(lambda piece, old: func(piece, old, *rest), inputs, state, int(args[8]))
            if is_packed and not args[8] and len(args[0]) == len(args[1]):  # It is one word, too.
                inputs, ones, state, *rest = args
                return self._unroll(
                    lambda piece, old: func(piece, ones[: len(piece)], old, *rest), inputs, state, 0
                )
        return func(*args, **(kwargs or {}))

    def _unroll(self, layer: Callable[..., Any], inputs: Tensor, state: Any, axis: int) -> tuple[Any, ...]:
        length, outputs = inputs.shape[axis], None
        for first in range(0, length, self._size):
            size = min(self._size, length - first)
            piece, *parts = layer(inputs.narrow(axis, first, size), state)
            state = parts if len(parts) > 1 else parts[0]
            if outputs is None:
                outputs = piece.new_empty([*piece.shape[:axis], length, *piece.shape[axis + 1 :]])
            outputs.narrow(axis, first, size).copy_(piece)
        return outputs, *parts


def bytes_a_symbol(forward: Callable[[int], object]) -> float:
    """How the most memory that tensors take at once grows with the length that ``forward`` is given."""
    peaks = []
    for length in _TRIAL_LENGTHS:
        with _InPieces(_TRIAL_PIECE), _Footprint() as footprint:
            forward(length)
        peaks.append(footprint.peak)
    return _TOKEN_BYTES + max(peaks[1] - peaks[0], 0) / (_TRIAL_LENGTHS[1] - _TRIAL_LENGTHS[0])


class _Footprint(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._held = self.peak = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or torch would import its compiler, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for tensor in tree_leaves(result) if not func._schema.is_mutable else ():
            if isinstance(tensor, Tensor):
                size = _TENSOR_BYTES + (0 if func.is_view else tensor.nbytes)
                self._hold(size)
                weakref.finalize(tensor, self._hold, -size)
        return result

    def _hold(self, size: int) -> None:
        self._held += size
        self.peak = max(self.peak, self._held)
