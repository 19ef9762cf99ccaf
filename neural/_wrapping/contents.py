"""What a module holds, in a form that shows any change to it. Every batch of queries takes this look."""

from typing import Any

import numpy as np
from torch import Tensor, nn

_TORCHS_OWN = frozenset({*vars(nn.Module()), "_flat_weights", "_flat_weight_refs"})
_MOST_SETTINGS = 256  # A larger collection is data, such as a vocabulary.
_DEPTH = 3  # As far down as a field of a configuration object.
_SCALARS = (int, float, str, np.generic)


def contents(module: nn.Module | None) -> tuple[list[Any], list[Tensor]]:
    """Each part's class, hooks and own attributes; and its parameters, buffers and loose tensors."""
    settings: list[Any] = []
    tensors: list[Tensor | None] = []
    for part in () if module is None else module.modules():
        own = {name: value for name, value in vars(part).items() if name not in _TORCHS_OWN}
        settings += [type(part), *part._forward_hooks, *part._forward_pre_hooks]
        settings.append({name: _snapshot(value, _DEPTH) for name, value in own.items()})
        tensors += [tensor for _, tensor in (*part._parameters.items(), *part._buffers.items())]
        # A recurrent layer runs on its own list of weights, in which a user may replace one.
        tensors += [w for w in vars(part).get("_flat_weights", ()) if type(w) is not nn.Parameter]
        for value in own.values():
            tensors += filter(_is_tensor, value if isinstance(value, tuple | list) else [value])
    return settings, [tensor for tensor in tensors if tensor is not None]


def _is_tensor(value: Any) -> bool:
    return not isinstance(value, _SCALARS) and isinstance(value, Tensor)  # The first test is the quicker.


def _snapshot(value: Any, depth: int) -> Any:
    if isinstance(value, _SCALARS):
        return repr(value)
    if isinstance(value, np.ndarray):
        return hash(value.tobytes())
    if depth and isinstance(value, list | tuple) and len(value) <= _MOST_SETTINGS:
        return [_snapshot(part, depth - 1) for part in value]
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    if depth and fields is not None and len(fields) <= _MOST_SETTINGS and not callable(value):
        return {name: _snapshot(part, depth - 1) for name, part in fields.items()}
    return id(value)
