"""Watching a pass from inside torch, for what its result alone cannot tell."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from automata._shared.arrays import FloatArray
from neural._graph import Task
from neural._running.outputs import Scale, are_shares, require_logits, to_numpy

_SQUASHES = ("sigmoid", "sigmoid_", "softmax", "special_expit")
_PRODUCTS = ("linear", "addmm", "matmul", "mm", "mv", "einsum")


class Watcher(TorchFunctionMode):
    """Keeps the last few logits and squashed values of a pass, and notes which tensors it touched."""

    def __init__(self) -> None:
        super().__init__()
        self._logits: deque[Tensor] = deque(maxlen=8)
        self._squashed: deque[Tensor] = deque(maxlen=8)
        self._touched: set[int] = set()
        self._saw_softmax = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, Tensor | tuple):
            for argument in (*args, *(kwargs or {}).values()):
                self._touched.update(map(id, argument if isinstance(argument, list | tuple) else [argument]))
        name = getattr(func, "__name__", "")
        self._saw_softmax |= "softmax" in name
        if name in _SQUASHES:
            self._squashed.append(result.clone())
        elif name in ("log_softmax", "log_sigmoid"):
            self._squashed.append(result.exp())
        elif self._is_last_layer(name, args, result):
            self._logits.append(result.clone())
        return result

    def _is_last_layer(self, name: str, args: Any, result: Any) -> bool:
        """Whether a call is a product with one or two results a word, or adds the bias to one."""
        if name in _PRODUCTS:
            return bool(result.ndim < 2 or result.shape[-1] <= 2)
        if name not in ("add", "__add__") or not self._logits:
            return False
        product = self._logits[-1].flatten()
        terms = [x for x in args if isinstance(x, Tensor) and x.device == product.device]
        return any(x.numel() == len(product) and x.flatten().equal(product) for x in terms)

    def scale_of(self, outputs: Any, probabilities: bool | None, task: Task) -> Scale:
        """What the outputs of the pass are. The user's word settles it, if there is one."""
        if probabilities is not None:
            return "probabilities" if probabilities else "logits"
        if task == "classes" and not self._saw_softmax:
            # The top class is the same on either scale, and a proof has no rule for the logarithm.
            return "logits"
        values = to_numpy(outputs).astype(np.float64)
        if values.size > 2 * len(values):
            return "probabilities" if are_shares(values) else "logits"
        logits = [to_numpy(tensor).astype(np.float64) for tensor in self._logits]
        if _among(values, logits, 0):
            return "logits"
        shares = [to_numpy(tensor).astype(np.float64) for tensor in self._squashed]
        if _among(values, shares, 0):
            return "probabilities"
        margins = [tensor - tensor[..., ::-1] for tensor in logits if tensor.shape[-1:] == (2,)]
        shares += [_sigmoid(tensor) for tensor in logits + margins]  # Of a margin, it is the softmax.
        if _among(values, shares, 1e-5):
            return "probabilities"
        if values.size == len(values):
            if values.max() <= 0 and _among(np.exp(values), shares, 1e-5):
                return "log-probabilities"
            require_logits(values)
        return "logits"

    def untouched(self, module: nn.Module) -> list[str]:
        """The parameters that the pass did not use. A compiled module hides its work, and has none."""
        names = [name for name, parameter in module.named_parameters() if id(parameter) not in self._touched]
        return names if len(names) < len(list(module.parameters())) else []


def _sigmoid(logits: FloatArray) -> Any:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _among(values: FloatArray, tensors: Iterable[Any], slack: float) -> bool:
    def holds(tensor: Any) -> bool:
        close = np.isclose(values.reshape(-1, 1), tensor.reshape(1, -1), rtol=0, atol=slack, equal_nan=True)
        return bool(close.any(1).all())

    return any(map(holds, tensors))
