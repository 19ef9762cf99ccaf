"""Weights that a checkpoint holds in parts, because the module computes them before each forward pass."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from automata.errors import FormatError


def _weight_norm(length: Tensor, direction: Tensor) -> Tensor:
    axes = [axis for axis in range(direction.ndim) if not length.ndim or length.shape[axis] == 1]
    return direction * (length / (direction.norm(dim=axes, keepdim=True) if axes else direction.abs()))


def _spectral_norm(weight: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return weight / torch.dot(left, torch.mv(weight, right))


class _Scheme(NamedTuple):
    """``parts`` are the stored names, with the weight's own name in place of ``{}``."""

    meaning: str
    parts: tuple[str, ...]
    combine: Callable[..., Tensor]


_SCHEMES = (
    _Scheme("pruning", ("{}_orig", "{}_mask"), torch.mul),
    _Scheme("weight normalization", ("{}_g", "{}_v"), _weight_norm),
    _Scheme(
        "weight normalization",
        ("parametrizations.{}.original0", "parametrizations.{}.original1"),
        _weight_norm,
    ),
    _Scheme("spectral normalization", ("{}_orig", "{}_u", "{}_v"), _spectral_norm),
    _Scheme(
        "spectral normalization",
        ("parametrizations.{}.original", "parametrizations.{}.0._u", "parametrizations.{}.0._v"),
        _spectral_norm,
    ),
    _Scheme("weight dropout, which is off", ("{}_raw",), lambda weight: weight),
)


def effective_weights(stored: dict[str, Tensor], place: str) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors as the forward pass uses them in evaluation mode, and what was assumed for that."""
    tensors, assumed = stored, []
    for scheme in _SCHEMES:
        for name, parts in list(_matches(scheme, tensors)):
            try:
                weight = scheme.combine(*(_widened(tensors[part]) for part in parts))
            except (RuntimeError, IndexError):
                raise FormatError(f"{place}: the shapes of {' and '.join(parts)} do not fit") from None
            # It stands where its parts stood, and replaces any copy from the last forward pass.
            tensors = {
                name if key == parts[0] else key: weight if key == parts[0] else tensor
                for key, tensor in tensors.items()
                if key != name and key not in parts[1:]
            }
            assumed.append(f"{name} comes from {' and '.join(parts)} by {scheme.meaning}")
    if unknown := [name for name in tensors if "parametrizations." in name]:
        raise FormatError(
            f"{place}: the file does not tell which function makes a weight from {unknown[0]}; "
            "build the module yourself and pass it to wrap, or name it as file.py:factory"
        )
    return tensors, assumed


def _matches(scheme: _Scheme, tensors: dict[str, Tensor]) -> Iterator[tuple[str, list[str]]]:
    """Each weight that is stored in this way, with the names of its parts."""
    before, after = map(re.escape, scheme.parts[0].split("{}"))
    for name in tensors:
        if match := re.fullmatch(rf"(.*\.|){before}((?:weight|bias)\w*){after}", name):
            owner, weight = match.groups()
            parts = [owner + part.format(weight) for part in scheme.parts]
            # A wrapper may keep the raw weight itself, with the layer as its ``module``.
            if any(other.startswith(f"{owner}module.{weight[:6]}") for other in tensors):
                owner += "module."
            if all(part in tensors for part in parts):
                yield owner + weight, parts


def _widened(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor
