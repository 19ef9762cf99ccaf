"""Any object may report weights, and any file may hold them, so their shapes are checked before use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from automata._shared.arrays import FloatArray
from automata.alphabet import Alphabet
from automata.errors import InputError
from neural._graph.cells import GATES
from neural.protocols import Inspectable
from neural.weights import Layer, Weights

_Shape = tuple[int, ...] | None


def weights_of(network: Inspectable) -> Weights[FloatArray]:
    """The checked weights, with the network's own alphabet."""
    reported = network.weights()
    if not isinstance(reported, Weights) or not reported.layers:
        raise InputError("weights() must return a neural.weights.Weights with at least one layer")
    alphabet = Alphabet(reported.alphabet)
    if (own := Alphabet(getattr(network, "alphabet", alphabet))) != alphabet:
        raise InputError(f"the network reads {own}, but its weights are for {alphabet}; keep one order")
    return checked_weights(replace(reported, alphabet=alphabet))


def checked_weights(reported: Weights[Any]) -> Weights[FloatArray]:
    """The weights in float64, with shapes that fit together."""
    weights: Weights[FloatArray] = reported.map(lambda array: np.asarray(array, np.float64))
    if all(layer.kind in GATES for layer in weights.layers):
        for name, array, wanted in _shapes(weights):
            if (found := None if array is None else array.shape) != wanted:
                raise InputError(f"in the network's weights, {name} has the shape {found}, not {wanted}")
    return weights


def _shapes(weights: Weights[FloatArray]) -> Iterator[tuple[str, FloatArray | None, _Shape]]:
    """Each array with the shape that it must have. None stands for an array that is absent."""
    below = np.atleast_1d(weights.inputs).shape[-1]
    yield "inputs", weights.inputs, (len(weights.alphabet), below)
    for name, token in (("begin", weights.begin), ("empty", weights.empty), ("end", weights.end)):
        yield name, token, None if token is None else (below,)
    for depth, layer in enumerate(weights.layers):
        arrays, wanted = {**layer.tensors, "h0": layer.h0, "c0": layer.c0}, _layer_shapes(layer, below)
        for name in wanted | arrays:
            yield f"{name} of layer {depth}", arrays.get(name), wanted.get(name)
        below = layer.h0.size
    logits = 2 if weights.head_bias.size == 2 else 1
    yield "head_weight", weights.head_weight, (logits, below)
    yield "head_bias", weights.head_bias, (logits,)


def _layer_shapes(layer: Layer[FloatArray], below: int) -> dict[str, _Shape]:
    n = cells = layer.h0.size
    shapes: dict[str, _Shape] = {"h0": (n,)}
    if layer.kind == "o2rnn":
        return shapes | {"weight": (n, below, n), "bias": (n,)}
    if layer.kind == "lstm":
        if "weight_hr" in layer.tensors and layer.c0 is not None:
            cells = layer.c0.size
            shapes["weight_hr"] = n, cells
        shapes["c0"] = (cells,)
    rows = GATES[layer.kind] * cells
    vectors = ("alpha", "beta1", "beta2", "bias") if layer.kind == "mirnn" else ("bias_ih", "bias_hh")
    return shapes | {"weight_ih": (rows, below), "weight_hh": (rows, n)} | dict.fromkeys(vectors, (rows,))
