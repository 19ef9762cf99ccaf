"""Whether a forward pass does any arithmetic on hidden states beside its layers' and its head's.

A clamp, a mask or an added term may change nothing on the words that were tried, so values cannot tell.
The operations that torch is asked for can. A Python branch that was not taken stays unseen.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode

from neural._wrapping.call_forward import Forward

_LAYERS = frozenset(name + end for name in ("lstm", "gru", "rnn_tanh", "rnn_relu") for end in ("", "_cell"))
_HEADS = frozenset(("linear", "sigmoid", "sigmoid_", "special_expit", "softmax", "log_softmax"))
_COPIES = frozenset(
    ("__getitem__", "__setitem__", "gather", "index_select", "take_along_dim", "cat", "concat", "stack")
) | {"as_tensor", "clone", "contiguous", "copy_", "cpu", "cuda", "flatten", "reshape", "to"}
_PACKING = frozenset(("_pack_padded_sequence", "_pad_packed_sequence"))
_BRANCHES = frozenset(("__bool__", "__float__", "item", "numpy", "tolist"))


def is_plain(forward: Forward) -> bool:
    """Whether the outputs come from the layers through copies, a linear layer and a squash alone."""
    with _Follower() as follower:
        outputs = forward.outputs(np.zeros((3, 5), np.int32))
    return follower.plain.get(_place(outputs), False) and not follower.branched


class _Follower(TorchFunctionMode):
    """Marks the memory of all that derives from a hidden state, so views and writes in place are covered."""

    def __init__(self) -> None:
        super().__init__()
        self.plain: dict[int, bool] = {}
        self.branched = False
        self._alive: list[Tensor] = []  # Freed memory would pass its mark on to the next tensor.

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, given = getattr(func, "__name__", ""), list(_tensors((args, list((kwargs or {}).values()))))
        marks = [self.plain[place] for place in map(_place, given) if place in self.plain]
        result = func(*args, **(kwargs or {}))
        self.branched |= bool(marks) and name in _BRANCHES
        if (marks or name in _LAYERS) and not name.startswith("new_") and not name.endswith("_like"):
            harmless = name in _LAYERS | _HEADS | _COPIES | _PACKING
            writes = (
                name == "__setitem__" or name.startswith("__i") or name.endswith("_") != name.endswith("__")
            )
            made = list(_tensors(result))[: 1 if name in _PACKING else None]  # The rest are lengths.
            for tensor in given[:1] if writes else made:
                if writes or _place(tensor) not in map(_place, given):
                    same_type = all(t.dtype == tensor.dtype for t in given if t.is_floating_point())
                    self.plain[_place(tensor)] = harmless and same_type and all(marks)
                    self._alive.append(tensor)
        return result


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _tensors(part)


def _place(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()
