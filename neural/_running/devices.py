"""Where tensors live. No tensor's place is left to torch's default device, which the user may have set."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from automata._shared.arrays import IntArray
from automata.errors import InputError
from neural._running.failures import summary
from neural._running.module_copy import copy_on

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
    if device is None or device == placement(module, device)[0]:
        return module
    try:
        return copy_on(module, device)
    except (TypeError, RuntimeError) as error:
        cure = "for a device without float64, convert the module with module.float()"
        raise InputError(f"the module cannot be copied to {device} ({summary(error)}); {cure}") from error


def indices(array: IntArray, device: torch.device) -> Tensor:
    return torch.from_numpy(array.astype(np.int64)).to(device)


def precision_of(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def reduced_precision(device: torch.device) -> bool:
    """Whether torch's settings let this device multiply float32 numbers in a narrower type."""
    if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
        return True
    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):  # Before torch 2.9.
        narrow_products = torch.get_float32_matmul_precision() != "highest"
        return narrow_products or (device.type == "cuda" and backends.cudnn.allow_tf32)
    kinds = {
        "cuda": (backends.cuda.matmul, backends.cudnn.rnn),
        "cpu": (backends.mkldnn.matmul, backends.mkldnn.rnn),
    }
    # A CPU multiplies in TF32 only if it has Intel's AMX for half precision.
    has_tf32 = device.type != "cpu" or getattr(torch.cpu, "_is_amx_fp16_supported", lambda: True)()
    narrow = ("bf16", "tf32") if has_tf32 else ("bf16",)
    return any(kind.fp32_precision in narrow for kind in kinds.get(device.type, ()))


def checked_lookups(device: torch.device) -> AbstractContextManager[object]:
    """Raise, as the CPU does, when an index runs past a table, such as one of positions.

    On a GPU such a lookup trips an assertion, after which the process cannot use that GPU again.
    """
    return nullcontext() if device == CPU else _CheckedLookups()


class _CheckedLookups(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        named = dict(zip(("input", "dim", "index"), args, strict=False)) | (kwargs or {})
        name = getattr(func, "__name__", "")
        if name == "embedding" and len(args) > 1:
            ids, table = args[:2] if args[1].is_floating_point() else args[1::-1]
            _check_lookup(ids, 0, len(table))
        elif name in ("gather", "index_select"):
            _check_lookup(named["index"], 0, named["input"].shape[named["dim"]])
        elif name in ("__getitem__", "__setitem__"):
            for index, size in axes_of_index(*args[:2]):
                if isinstance(index, Tensor) and index.dtype != torch.bool:
                    _check_lookup(index, -size, size)
        return func(*args, **(kwargs or {}))


def _check_lookup(ids: Tensor, least: int, size: int) -> None:
    # The check is no part of the model, so no tracer should see it.
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        if ((ids < least) | (ids >= size)).any():
            raise IndexError(f"an index is out of range for a table of {size:,} rows")


def axes_of_index(tensor: Tensor, index: Any) -> Iterator[tuple[Any, int]]:
    """Each entry of an index, with the size of the axis that it picks from."""
    entries = [entry for entry in (index if isinstance(index, tuple) else (index,)) if entry is not None]
    widths = [entry.ndim if getattr(entry, "dtype", None) == torch.bool else 1 for entry in entries]
    axis = 0
    for entry, width in zip(entries, widths, strict=True):
        if entry is Ellipsis:
            width = tensor.ndim - sum(widths) + 1
        elif axis < tensor.ndim:
            yield entry, tensor.shape[axis]
        axis += width
