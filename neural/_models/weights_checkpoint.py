"""``Weights`` as named tensors, for a checkpoint of a network that is not one ``Classifier``.

The names are ``inputs``, ``head_weight`` and ``head_bias``; ``begin``, ``empty`` and ``end`` where there are
such tokens; and ``layers.N.`` before ``h0``, an LSTM's ``c0``, and each of a layer's tensors. All have the
type in which the network computes.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor

from automata._shared.arrays import FloatArray
from automata.alphabet import Alphabet
from automata.errors import InputError
from neural._graph import GATES, checked_weights
from neural._running.devices import precision_of
from neural._running.outputs import to_numpy
from neural.weights import Layer, Weights

_PARTS = ("inputs", "head_weight", "head_bias", "begin", "empty", "end")
_TYPES = {name: getattr(torch, name) for name in ("float16", "bfloat16", "float32", "float64")}


def tensors_of(weights: Weights[FloatArray]) -> dict[str, Tensor]:
    """Refuses weights that their own precision cannot hold exactly."""
    _check_kinds([layer.kind for layer in weights.layers])
    # TF32 is a setting of the process, under which a float32 network runs.
    precision = "float32" if weights.precision == "tf32" else weights.precision
    if precision not in _TYPES:
        raise InputError(f"a checkpoint holds one of {', '.join(_TYPES)}, and not {precision!r}")
    arrays = {name: getattr(weights, name) for name in _PARTS}
    for depth, layer in enumerate(weights.layers):
        own = {**layer.tensors, "h0": layer.h0, "c0": layer.c0}
        arrays |= {f"layers.{depth}.{name}": array for name, array in own.items()}
    tensors = {}
    for name, array in arrays.items():
        if array is not None:
            tensors[name] = torch.from_numpy(np.array(array, order="C")).to(_TYPES[precision])
            if not (np.isfinite(array).all() and np.array_equal(to_numpy(tensors[name]), array)):
                raise InputError(f"in the network's weights, {name} is not exact and finite in {precision}")
    return tensors


def weights_from(tensors: dict[str, Tensor], kinds: list[Any], alphabet: Alphabet) -> Weights[FloatArray]:
    """The weights that a file holds, once every name, shape and value has been checked."""
    _check_kinds(kinds)
    for name in ("inputs", "head_weight", "head_bias", *(f"layers.{at}.h0" for at in range(len(kinds)))):
        if name not in tensors:
            raise InputError(f"the tensor {name!r} is missing")
    for name, tensor in tensors.items():
        if tensor.dtype != tensors["inputs"].dtype or tensor.dtype not in _TYPES.values():
            raise InputError(f"the tensor {name!r} holds {tensor.dtype}, and all must have one type of float")
        if not (tensor.numel() and tensor.isfinite().all()):
            raise InputError(f"the tensor {name!r} is empty, or holds NaN or infinity")
    left = {name: to_numpy(tensor) for name, tensor in tensors.items()}
    layers = []
    for depth, kind in enumerate(kinds):
        prefix = f"layers.{depth}."
        own = {name.removeprefix(prefix): left.pop(name) for name in list(left) if name.startswith(prefix)}
        h0, c0 = own.pop("h0"), own.pop("c0", None)
        layers.append(Layer(kind, own, h0, c0))
    if unknown := sorted(left.keys() - set(_PARTS)):
        raise InputError(f"the tensor {unknown[0]!r} is no part of the network")
    parts: dict[str, Any] = left | {"precision": precision_of(tensors["inputs"])}
    return checked_weights(Weights(alphabet, layers=tuple(layers), **parts))


def _check_kinds(kinds: list[Any]) -> None:
    if not kinds or not all(isinstance(kind, str) and kind in GATES for kind in kinds):
        raise InputError(f"a checkpoint holds layers of the kinds {', '.join(GATES)}, and not {kinds}")
