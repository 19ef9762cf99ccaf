"""What a proof assumes of the network's floating-point arithmetic. docs/verification.md gives the reasons."""

import numpy as np

from automata._shared.arrays import FloatArray
from extract._checker.weights import GATES
from neural.weights import Layer, Weights

UNIT = 2.0**-24
"""The relative error of one float32 operation. Networks in float64 get the same allowance."""

SQUASH_ERROR = 2.0**-19
"""How far a library's sigmoid or tanh may lie from the true value: 32 times float32's spacing below 1."""

LEAST_MARGIN = 5 * SQUASH_ERROR
"""A margin must clear 0 by this much, so that a sigmoid after the head, of slope 1/4, keeps to its side."""

TINY = 2.0**-100
"""Added to every magnitude, to cover numbers that underflow or are flushed to zero."""

HUGE = 2.0**100
"""No sum of magnitudes may pass this, so nothing overflows."""

LARGEST_PRODUCT = 2.0**80
"""Nor may any part of a second-order cell's terms pass this, so an underflow costs less than 2^-44."""

CELL_LIMIT = {"float32": 2.0**25, "float64": 2.0**54}
"""An LSTM's ``c`` cannot grow past this: what a step adds is at most 1, and is rounded away there."""

_MAX_ROUNDINGS = 2**20


def roundings(layer: Layer[FloatArray]) -> int:
    """At most this many roundings touch any one term of a layer's sums, in whatever order they are added."""
    if layer.kind == "o2rnn":
        return int(layer.tensors["weight"][0].size) + 8
    widths = (layer.tensors[name].shape[1] for name in layer.tensors if name.startswith("weight_"))
    return int(sum(widths)) + 8


def allowance(n: int) -> float:
    """The error of ``n`` roundings, as a share of the sum of the terms' magnitudes (Higham's γ_n)."""
    return n * UNIT / (1 - n * UNIT)


def obstacle(weights: Weights[FloatArray]) -> str | None:
    """Why nothing can be proved of this network, if that is so."""
    if weights.precision not in CELL_LIMIT:
        return f"proofs cover float32 and float64, and this network computes in {weights.precision}"
    arrays: list[FloatArray] = []
    weights.map(arrays.append)
    if not all((np.abs(array) < 2.0**40).all() for array in arrays):
        return "a weight is NaN, infinite or above 2^40"
    for layer in weights.layers:
        if layer.kind not in GATES:
            return f"proofs do not cover layers of the kind {layer.kind!r}"
        if layer.c0 is not None and (np.abs(layer.c0) > CELL_LIMIT[weights.precision]).any():
            return "the start state is too large"
        if roundings(layer) > _MAX_ROUNDINGS:
            return "a layer is too wide for its rounding error to be bounded"
    return None
