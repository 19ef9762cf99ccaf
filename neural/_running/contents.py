"""What a module holds, to notice a change to it or to undo one. Every batch of queries takes this look."""

from collections import deque
from logging import Logger
from queue import Queue
from threading import Thread
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

MOST_SETTINGS = 256  # A larger collection is data, such as a vocabulary.
_DEPTH = 3  # As far down as a field of a configuration object.
_TORCHS_OWN = frozenset({*vars(nn.Module()), "_flat_weights", "_flat_weight_refs"})
_SCALARS = (int, float, str, np.generic)
_SEQUENCES = (list, tuple, deque)
# These belong to the whole program, and other threads may be changing them.
_SHARED = (type, FunctionType, MethodType, ModuleType, Logger, Queue, Thread)


def contents(module: nn.Module | None) -> tuple[list[Any], list[Tensor]]:
    """Each part's class, children, hooks and own attributes; and all the tensors that it holds."""
    parts = [] if module is None else list(module.modules())
    held = Attributes(parts)
    settings: list[Any] = [*_global_forward_hooks, *_global_forward_pre_hooks, held.settings]
    settings += [hash(array.tobytes()) for array in held.arrays]
    tensors: list[Tensor | None] = [*held.tensors]
    for part in parts:
        settings += [type(part), *map(id, part._modules.values())]
        settings += [*part._forward_hooks, *part._forward_pre_hooks]
        tensors += [tensor for _, tensor in (*part._parameters.items(), *part._buffers.items())]
        # A recurrent layer runs on its own list of weights, in which a user may replace one.
        for weight in vars(part).get("_flat_weights", ()):
            if type(weight) is nn.Parameter:
                settings.append(id(weight))
            else:
                tensors.append(weight)
    return settings, [tensor for tensor in tensors if tensor is not None]


class Attributes:
    """What the parts of a module keep in plain attributes, where torch does not look.

    Attributes:
        tensors, arrays: Those found, in collections and helper objects too.
        holders: The collections that can change, among them each helper object's ``__dict__``.
        settings: A copy of all else, to compare with a later one.
    """

    def __init__(self, parts: list[nn.Module]) -> None:
        self.tensors: list[Tensor] = []
        self.arrays: list[np.ndarray[Any, Any]] = []
        self.holders: list[Any] = []
        self._parts = set(map(id, parts))
        self.settings = [
            {
                name: self._snapshot(value, _DEPTH)
                for name, value in vars(part).items()
                if name not in _TORCHS_OWN
            }
            for part in parts
        ]

    def _snapshot(self, value: Any, depth: int) -> Any:
        if value is None or isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, _SEQUENCES):
            return self._sequence(value, depth) if depth else id(value)
        if isinstance(value, Tensor):
            self.tensors.append(value)
            return Tensor
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return np.ndarray
        if isinstance(value, set) and len(value) <= MOST_SETTINGS:
            self.holders.append(value)
            return frozenset(value)
        if not depth or isinstance(value, _SHARED) or id(value) in self._parts:
            return id(value)
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
        if not isinstance(fields, dict) or len(fields) > MOST_SETTINGS:
            return id(value)
        self.holders.append(fields)
        # What a callable does need not show in its fields.
        kind = id(value) if callable(value) else type(value)
        return kind, {name: self._snapshot(item, depth - 1) for name, item in fields.items()}

    def _sequence(self, items: list[Any] | tuple[Any, ...] | deque[Any], depth: int) -> Any:
        if len(items) > MOST_SETTINGS:
            self.tensors += [
                item for item in items if not isinstance(item, _SCALARS) and isinstance(item, Tensor)
            ]
            return id(items)
        if not isinstance(items, tuple):
            self.holders.append(items)
        return [self._snapshot(item, depth - 1) for item in items]
