"""From the tensors that a checkpoint stores to those that its model uses.

Some are no part of the model. Others are parts of a weight that is computed before each forward pass.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

import torch
from torch import Tensor

from automata.errors import FormatError, InputError
from neural._models.guess_architecture import start_state_name
from neural._models.guess_head import WRAP_IT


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


def model_tensors(
    stored: dict[str, Tensor], ignore: list[str], place: str
) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors that the forward pass uses, and what was assumed about the others."""
    kept, ignored = _without(stored, ignore)
    effective, assumed = _effective_weights(kept, place)
    tensors = _without_bookkeeping(effective)
    if left_out := [*ignored, *(name for name in effective if name not in tensors)]:
        assumed.append(f"{listed(left_out)} {'plays' if len(left_out) == 1 else 'play'} no part")
    return tensors, assumed


def _effective_weights(stored: dict[str, Tensor], place: str) -> tuple[dict[str, Tensor], list[str]]:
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
            f"{place}: the file does not tell which function makes a weight from {unknown[0]}; {WRAP_IT}"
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


def _without(tensors: dict[str, Tensor], ignore: list[str]) -> tuple[dict[str, Tensor], list[str]]:
    """The tensors that are not ignored, and the names of those that are."""
    for pattern in ignore:
        if not any(_is_called(name, pattern) for name in tensors):
            raise InputError(f"no tensor is called {pattern!r}; the names are {listed(tensors)}")
    kept = {name: tensor for name, tensor in tensors.items() if not any(_is_called(name, p) for p in ignore)}
    return kept, [name for name in tensors if name not in kept]


def _without_bookkeeping(kept: dict[str, Tensor]) -> dict[str, Tensor]:
    """The model's tensors, without the counters and scores that were saved beside it."""
    homes = {name.partition(".")[0] for name in kept if "weight_hh" in name}
    whole = sorted(
        home for home in homes if any(n.startswith(f"{home}.") and n.endswith("weight") for n in kept)
    )
    if len(whole) > 1:
        raise FormatError(
            f"the file holds several models ({listed(whole)}); ignore all but one, as in '{whole[-1]}.*'"
        )

    # Only where one key holds every weight is there a "beside the model".
    learned = {name for name, tensor in kept.items() if _is_learned(name, tensor)}
    nested = bool(whole) and all(n.startswith(f"{whole[0]}.") or start_state_name(n) for n in learned)

    def bookkeeping(name: str, tensor: Tensor) -> bool:
        if nested and name not in learned and not name.startswith(f"{whole[0]}."):
            return tensor.ndim < 2
        return tensor.ndim == 0 and not tensor.is_floating_point()

    return {name: tensor for name, tensor in kept.items() if not bookkeeping(name, tensor)}


def _is_learned(name: str, tensor: Tensor) -> bool:
    """A vector such as ``class_weights`` belongs to the loss, but a norm's ``weight`` is the model's."""
    weight = "weight" in name and (tensor.ndim > 1 or name.rpartition(".")[2] == "weight")
    return weight or "bias" in name or start_state_name(name) is not None


def _is_called(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"*.{pattern}")


def listed(names: Iterable[str]) -> str:
    found = list(names)
    return ", ".join(found[:8]) + (f" and {len(found) - 8} more" if len(found) > 8 else "")
