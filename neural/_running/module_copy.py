"""A deep copy of a user's module, whatever tensors it holds and wherever it holds them."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.overrides import TorchFunctionMode


def copy_of(module: nn.Module, memo: dict[int, Any]) -> nn.Module:
    """``deepcopy`` alone refuses a tensor that was computed from parameters, such as a kept hidden state."""
    with _DetachedCopies():
        return copy.deepcopy(module, memo)


def copy_on(module: nn.Module, device: torch.device) -> nn.Module:
    """``to`` alone moves only parameters and buffers. The memo of a deep copy lists every tensor."""
    memo: dict[int, Any] = {}
    twin = copy_of(module, memo)
    cpu_only = {id(item.batch_sizes) for item in memo.values() if isinstance(item, PackedSequence)}
    for item in memo.values():
        if isinstance(item, Tensor) and id(item) not in cpu_only:
            item.data = item.data.to(device)
    return twin.to(device)  # Recurrent layers then pack their weights for the device.


class _DetachedCopies(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))
