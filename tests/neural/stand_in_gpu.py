"""A device with a GPU's rules and the CPU's arithmetic, so that device code runs on any machine.

A tensor is "on" it if its storage carries a mark. This shows misplaced tensors, and nothing of real kernels.
``python -m tests.neural.stand_in_gpu --batches`` runs the benchmark ``gpu`` on it.
"""

import sys

import torch
from torch import Tensor
from torch._C import _functorch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("mps:0")

# Indices may come from the CPU, and the lengths of a packed sequence must.
_INDEXING = ("__getitem__", "__setitem__")
_PACKED = ("_pack_padded_sequence", "_pad_packed_sequence", "lstm", "gru", "rnn_tanh")
_ANYWHERE = ("_has_compatible_shallow_copy_type", "__deepcopy__")


class DeviceAssertion(BaseException):
    """What no program recovers from."""


def _storage(tensor):
    while _functorch.is_functorch_wrapped_tensor(tensor):
        tensor = _functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def _on_gpu(tensor):
    return hasattr(_storage(tensor), "on_gpu")


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _marked(result):
    for tensor in _tensors(result):
        _storage(tensor).on_gpu = True
    return result


def _moved(tensor, device, dtype=None):
    to_gpu = _on_gpu(tensor) if device is None else device.type == GPU.type
    result = tensor.to(dtype or tensor.dtype, copy=to_gpu != _on_gpu(tensor))
    return _marked(result) if to_gpu else result


class StandInGPU(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if function == Tensor.device.__get__:
            return GPU if _on_gpu(args[0]) else function(*args)
        if name in ("to", "cpu"):
            target = torch._C._nn._parse_to(*args[1:] or ["cpu"] * (name == "cpu"), **kwargs)
            return _moved(args[0], *target[:2])
        if name == "_parse_to":
            return function(*args, **kwargs)
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type == GPU.type:
            return _marked(function(*args, **kwargs | {"device": "cpu"}).clone())

        given = _tensors((args, kwargs))
        if not any(map(_on_gpu, given)) or name in ("copy_", "__set__"):
            return function(*args, **kwargs)
        if name == "__array__" or (name == "numpy" and not kwargs.get("force")):
            raise TypeError("can't convert a tensor on the GPU to NumPy")
        readable = name == "embedding" and not _functorch.is_functorch_wrapped_tensor(args[0])
        if readable and (args[0] >= len(args[1])).any():
            raise DeviceAssertion
        if name in _INDEXING:
            given = [args[0]]
        elif name in _PACKED and isinstance(args[1], Tensor) and args[1].dtype == torch.int64:
            if _on_gpu(args[1]):
                raise RuntimeError("the lengths must be on the CPU")
            given = [tensor for tensor in given if tensor is not args[1]]
        if name not in _ANYWHERE and any(tensor.ndim and not _on_gpu(tensor) for tensor in given):
            raise RuntimeError(f"{name} expected all tensors to be on the same device")
        result = function(*args, **kwargs)
        _marked(result[0] if name.endswith("_sequence") else result)
        return result


if __name__ == "__main__":
    from benchmarks import gpu

    with StandInGPU():
        gpu.main(["--device", str(GPU), *sys.argv[1:]])
