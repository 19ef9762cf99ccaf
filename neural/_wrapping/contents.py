"""What a module holds, in a form that shows any change to it. Every batch of queries takes this look."""

from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

_TORCHS_OWN = frozenset({*vars(nn.Module()), "_flat_weights", "_flat_weight_refs"})
_MOST_SETTINGS = 256  # A larger collection is data, such as a vocabulary.
_DEPTH = 3  # As far down as a field of a configuration object.
_SCALARS = (int, float, str, np.generic)


def contents(module: nn.Module | None) -> tuple[list[Any], list[Tensor]]:
    """Each part's class, children, hooks and own attributes; and all the tensors that it holds."""
    settings: list[Any] = [*_global_forward_hooks, *_global_forward_pre_hooks]
    tensors: list[Tensor | None] = []
    for part in () if module is None else module.modules():
        own = {name: value for name, value in vars(part).items() if name not in _TORCHS_OWN}
        settings += [type(part), *map(id, part._modules.values())]
        settings += [*part._forward_hooks, *part._forward_pre_hooks]
        settings.append({name: _snapshot(value, _DEPTH, tensors) for name, value in own.items()})
        tensors += [tensor for _, tensor in (*part._parameters.items(), *part._buffers.items())]
        # A recurrent layer runs on its own list of weights, in which a user may replace one.
        for weight in vars(part).get("_flat_weights", ()):
            if type(weight) is nn.Parameter:
                settings.append(id(weight))
            else:
                tensors.append(weight)
    return settings, [tensor for tensor in tensors if tensor is not None]


def _snapshot(value: Any, depth: int, tensors: list[Tensor | None]) -> Any:
    """A copy of ``value`` to compare later. The tensors in it are added to ``tensors`` instead."""
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, Tensor):
        tensors.append(value)
        return Tensor
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    if isinstance(value, set) and len(value) <= _MOST_SETTINGS:
        return frozenset(value)
    if depth and isinstance(value, list | tuple):
        if len(value) <= _MOST_SETTINGS:
            return [_snapshot(part, depth - 1, tensors) for part in value]
        tensors += [part for part in value if not isinstance(part, _SCALARS) and isinstance(part, Tensor)]
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    if depth and fields is not None and len(fields) <= _MOST_SETTINGS and not callable(value):
        return {name: _snapshot(part, depth - 1, tensors) for name, part in fields.items()}
    return id(value)
