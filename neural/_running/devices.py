"""Where tensors live. No tensor's place is left to torch's default device, which the user may have set."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from automata._shared.arrays import IntArray
from automata.errors import InputError
from neural._running.failures import summary

CPU = torch.device("cpu")


def resolve_device(device: str | torch.device | None) -> torch.device:
    """A device that can be used here. None is the CPU."""
    try:
        probe = torch.zeros(1, device=CPU if device is None else device)
        probe.tolist()  # The meta device makes tensors, but holds no values.
        return probe.device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"the device {str(device)!r} cannot be used here ({summary(error)})") from None


def placement(
    module: nn.Module | None, device: torch.device | None = None
) -> tuple[torch.device, torch.dtype]:
    """The device and the floating-point type of a module's inputs."""
    for tensor in () if module is None else (*module.parameters(), *module.buffers()):
        if tensor.is_floating_point():
            return tensor.device, tensor.dtype
    return device or CPU, torch.get_default_dtype()


def on_device(module: nn.Module, device: torch.device | None) -> nn.Module:
    """The module itself, or a copy of it if it is on another device."""
    if device in (None, placement(module, device)[0]):
        return module
    # ``to`` misses plain attributes, such as the last batch's hidden state, and ``deepcopy`` may refuse them.
    loose = {
        id(item): item.detach().to(device)
        for part in module.modules()
        for value in vars(part).values()
        for item in (value if isinstance(value, tuple | list) else [value])
        if isinstance(item, Tensor) and not isinstance(item, nn.Parameter)
    }
    return copy.deepcopy(module, loose).to(device)


def indices(array: IntArray, device: torch.device) -> Tensor:
    return torch.from_numpy(array.astype(np.int64)).to(device)


@contextmanager
def checked_lookups(module: nn.Module | None, device: torch.device) -> Iterator[None]:
    """Raise, as the CPU does, when a word runs past a table of positions.

    On a GPU such a lookup trips an assertion, after which the process cannot use that GPU again.
    """
    with ExitStack() as hooks:
        for part in () if module is None or device == CPU else module.modules():
            if isinstance(part, nn.Embedding):
                hooks.enter_context(part.register_forward_pre_hook(_check_lookup))
        yield


def _check_lookup(table: nn.Embedding, arguments: tuple[Any, ...]) -> None:
    if any(((ids < 0) | (ids >= table.num_embeddings)).any() for ids in arguments[:1]):
        raise IndexError(f"an index is out of range for an embedding of {table.num_embeddings:,} rows")
