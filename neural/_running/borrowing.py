"""Using a user's module without changing it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from neural._running.devices import placement

MODULE_LOCK = threading.RLock()
"""Held while any module is borrowed. It is one for all, since two modules may share a part."""


@contextmanager
def borrowed(module: nn.Module | None) -> Iterator[None]:
    """Use a module as it is after ``eval()``, at its own precision, and then put everything back.

    That covers each part's own mode, and a hidden state that the forward pass keeps on ``self``.
    """
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(without_autocast(placement(module)[0]))
        if module is not None:
            stack.enter_context(MODULE_LOCK)
            stack.enter_context(_evaluating(module))
        yield


@contextmanager
def without_autocast(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        yield


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    parts = list(module.modules())
    tables: list[Any] = [table for part in parts for table in (vars(part), part._parameters, part._buffers)]
    contents = [(table, dict(table)) for table in tables if isinstance(table, dict)]  # TorchScript's are not.
    # A ``train`` of the module's own may do anything, such as merging weights.
    own_switch = any(_overrides(part, "train") or _overrides(part, "eval") for part in parts)
    at_risk = [*module.buffers(), *(module.parameters() if own_switch else ())]
    values, was_training = [tensor.clone() for tensor in at_risk], module.training
    try:
        if own_switch:
            module.eval()
        else:
            for part in parts:
                part.training = False
        yield
    finally:
        if own_switch:
            module.train(was_training)
        for table, content in contents:
            for name in table.keys() - content.keys():
                del table[name]
            table.update(content)
        for tensor, value in zip(at_risk, values, strict=True):
            if not same_tensor(tensor, value):
                tensor.copy_(value)


def _overrides(part: nn.Module, method: str) -> bool:
    return method in vars(part) or getattr(type(part), method) is not getattr(nn.Module, method)


def same_tensor(left: Tensor, right: Tensor) -> bool:
    if (left.device, left.dtype, left.shape) != (right.device, right.dtype, right.shape):
        return False
    return torch.equal(left, right) or bool(((left == right) | (left.isnan() & right.isnan())).all())
