"""Watching a pass from inside torch, for what its result alone cannot tell."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from automata._shared.arrays import FloatArray
from automata.errors import InputError
from neural._running.outputs import require_logits, to_numpy

_SQUASHES = ("sigmoid", "sigmoid_", "softmax", "special_expit")
_PRODUCTS = ("linear", "addmm", "matmul", "mm", "mv", "einsum")


class Watcher(TorchFunctionMode):
    """Keeps the last few logits and squashed values of a pass, and notes which tensors it touched."""

    def __init__(self) -> None:
        super().__init__()
        self._logits: deque[Tensor] = deque(maxlen=8)
        self._squashed: deque[Tensor] = deque(maxlen=8)
        self._touched: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor | tuple):
            for argument in (*args, *(kwargs or {}).values()):
                self._touched.update(map(id, argument if isinstance(argument, list | tuple) else [argument]))
        name = getattr(func, "__name__", "")
        if name in _SQUASHES:
            self._squashed.append(result.clone())
        elif name in _PRODUCTS and (result.ndim < 2 or result.shape[-1] <= 2):
            self._logits.append(result.clone())
        return result

    def saw_probabilities(self, outputs: Any) -> bool:
        """Whether one output a row is a probability. Two are compared, so for them it hardly matters."""
        values = to_numpy(outputs).astype(np.float64)
        logits = [to_numpy(tensor).astype(np.float64) for tensor in self._logits]
        if _among(values, logits, 0):
            return False
        log_sigmoids = [-np.logaddexp(0, -tensor) for tensor in logits]
        if _among(values, map(to_numpy, self._squashed), 0) or _among(
            values, map(np.exp, log_sigmoids), 1e-5
        ):
            return True
        if values.size == len(values):
            if values.min() < -1e-3 and _among(values, log_sigmoids, 1e-5):
                raise InputError("its one output is a log-probability; return the logit or the probability")
            require_logits(values)
        return False

    def untouched(self, module: nn.Module) -> list[str]:
        """The parameters that the pass did not use. A compiled module hides its work, and has none."""
        names = [name for name, parameter in module.named_parameters() if id(parameter) not in self._touched]
        return names if len(names) < len(list(module.parameters())) else []


def _among(values: FloatArray, tensors: Iterable[Any], slack: float) -> bool:
    def holds(tensor: Any) -> bool:
        close = np.isclose(values.reshape(-1, 1), tensor.reshape(1, -1), rtol=0, atol=slack, equal_nan=True)
        return bool(close.any(1).all())

    return any(map(holds, tensors))
