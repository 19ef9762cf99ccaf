"""Using a user's module without changing it."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from operator import is_
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes, _get_current_dispatch_mode

from neural._running.contents import MOST_SETTINGS, Attributes
from neural._running.devices import placement

MODULE_LOCK = threading.RLock()
"""Held while any module is borrowed. It is one for all, since two modules may share a part."""


@contextmanager
def borrowed(module: nn.Module | None, alters_weights: bool = False) -> Iterator[None]:
    """Use a module as it is after ``eval()``, at its own precision, and then put everything back.

    That covers each part's own mode, and a hidden state that the forward pass keeps on ``self`` or in a
    helper object. Weights are large, so they are only copied for a pass that ``alters_weights``.
    """
    with ExitStack() as stack:
        stack.enter_context(torch.no_grad())
        stack.enter_context(without_autocast(placement(module)[0]))
        if module is not None:
            stack.enter_context(MODULE_LOCK)
            stack.enter_context(_evaluating(module, alters_weights))
        yield


@contextmanager
def without_autocast(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
            stack.enter_context(torch.autocast(device.type, enabled=False))
        yield


@contextmanager
def _evaluating(module: nn.Module, alters_weights: bool) -> Iterator[None]:
    parts = list(module.modules())
    held = Attributes(parts)
    # TorchScript's tables are no dicts.
    tables = [
        table for part in parts for table in (part._parameters, part._buffers) if isinstance(table, dict)
    ]
    # A part's own lists and dicts count at any size.
    direct = [value for part in parts for value in vars(part).values() if type(value) in (list, dict)]
    holders = {id(holder): holder for holder in (*map(vars, parts), *tables, *direct, *held.holders)}
    contents = [(holder, _content(holder)) for holder in holders.values()]
    arrays = [(array, array.copy()) for array in held.arrays if array.size <= MOST_SETTINGS]
    # A ``train`` of the module's own may do anything, such as merging weights.
    own_switch = any(_overrides(part, "train") or _overrides(part, "eval") for part in parts)
    weights = {id(weight) for table in tables for weight in table.values()}
    kept = [
        *module.buffers(),
        *(tensor for tensor in held.tensors if id(tensor) not in weights),
        *(module.parameters() if own_switch or alters_weights else ()),
    ]
    at_risk = [tensor for tensor in kept if tensor.layout == torch.strided and not tensor.is_meta]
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
        for holder, content in contents:
            _put_back(holder, content)
        for array, numbers in arrays:
            if array.tobytes() != numbers.tobytes():
                np.copyto(array, numbers)
        for tensor, value in zip(at_risk, values, strict=True):
            if tensor.shape != value.shape:
                tensor.data = value
            elif not same_tensors([tensor], [value]):
                tensor.copy_(value)


def _content(holder: Any) -> Any:
    return dict(holder) if isinstance(holder, dict) else list(holder)


def _put_back(holder: Any, content: Any) -> None:
    """Only what has changed is written, since some holders refuse all writing."""
    has_same_items = len(holder) == len(content) and all(map(is_, holder, content))
    if isinstance(holder, dict):
        if not has_same_items or not all(map(is_, holder.values(), content.values())):
            for name in holder.keys() - content.keys():
                del holder[name]
            for name, value in content.items():
                holder[name] = value
            if not all(map(is_, holder, content)):  # Only the order is left.
                for name in content:
                    holder[name] = holder.pop(name)
    elif not has_same_items and isinstance(holder, bytearray):
        holder[:] = content  # One that has a view cannot be emptied.
    elif not has_same_items:
        holder.clear()
        if isinstance(holder, set):
            holder.update(content)
        else:
            holder.extend(content)


def _overrides(part: nn.Module, method: str) -> bool:
    return method in vars(part) or getattr(type(part), method) is not getattr(nn.Module, method)


def same_tensors(lefts: Sequence[Tensor], rights: Sequence[Tensor]) -> bool:
    # No tracer should take this for the model's own work. Turning them off is dear even if none is on.
    with _disable_current_modes() if _get_current_dispatch_mode() else nullcontext():
        return len(lefts) == len(rights) and all(map(_same_tensor, lefts, rights))


def _same_tensor(left: Tensor, right: Tensor) -> bool:
    if left.dtype != right.dtype or left.device != right.device:
        return False
    if left.layout != torch.strided or right.layout != torch.strided:
        left, right = left.to_dense(), right.to_dense()
    if torch.equal(left, right):
        return True
    return left.shape == right.shape and bool(((left == right) | (left.isnan() & right.isnan())).all())
