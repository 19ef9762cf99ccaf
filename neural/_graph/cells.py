"""The equations of ``neural.weights`` as programs. This is the one place that tells the cells apart.

A library may add up a layer's terms in any order, or in one product of joined matrices. So each matrix
product is allowed a rounding for every term of the whole sum. The allowances may never grow: stored
certificates were accepted under them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from neural._graph.graph import Output, StepGraph, Task
from neural._graph.program import Builder, Program
from neural.weights import Layer, Weights

GATES = {"tanh": 1, "relu": 1, "gru": 3, "lstm": 4, "o2rnn": 1, "mirnn": 1}
"""The kinds of layer, each with its blocks of rows."""

_Tensors = Mapping[str, FloatArray]


def graph_of(weights: Weights[FloatArray], task: Task = "accept") -> StepGraph:
    """The state is each layer's ``h`` and then its ``c``, from the bottom up."""
    starts = [_start_of(layer) for layer in weights.layers]
    width, top_width = sum(map(len, starts)), len(weights.layers[-1].h0)
    inputs, step = _by_matrices(weights) or (weights.inputs, _stack(weights, width))

    def fed(builder: Builder, state: IntArray, *tokens: FloatArray | None) -> IntArray:
        for token in tokens:
            if token is not None:
                state = builder.inline(step, state, builder.constant(token))
        return state

    def output(*tokens: FloatArray | None) -> Output:
        builder = Builder(width)
        top = fed(builder, builder.inputs, *tokens)[width - len(starts[-1]) :][:top_width]
        return Output(builder.finish(top), weights.head_weight, weights.head_bias)

    start = Builder(0)
    return StepGraph(
        alphabet=weights.alphabet,
        inputs=inputs,
        start=start.finish(fed(start, start.constant(np.concatenate(starts)), weights.begin)),
        step=step,
        output=output(weights.end),
        empty=output(weights.empty, weights.end),
        precision=weights.precision,
        weights=weights,
        task=task,
    )


def _start_of(layer: Layer[FloatArray]) -> FloatArray:
    return layer.h0 if layer.c0 is None else np.concatenate([layer.h0, layer.c0])


def _stack(weights: Weights[FloatArray], width: int) -> Program:
    builder = Builder(width + weights.inputs.shape[1])
    states: list[IntArray] = []
    unread, below = np.split(builder.inputs, [width])
    for layer in weights.layers:
        old, unread = np.split(unread, [len(_start_of(layer))])
        states.append(builder.inline(layer_program(layer, len(below)), old, below))
        below = states[-1][: len(layer.h0)]
    return builder.finish(np.concatenate(states))


def _by_matrices(weights: Weights[FloatArray]) -> tuple[FloatArray, Program] | None:
    """For an O2RNN on one-hot vectors of many symbols: each symbol's matrix, and a step that is fed it."""
    (layer, *others), k = weights.layers, len(weights.inputs)
    n, has_tokens = (
        len(layer.h0),
        any(token is not None for token in (weights.begin, weights.empty, weights.end)),
    )
    if (
        layer.kind != "o2rnn"
        or others
        or has_tokens
        or k <= n
        or not np.array_equal(weights.inputs, np.eye(k))
    ):
        return None
    if not np.isfinite(layer.tensors["weight"]).all():  # Then another symbol's weight times 0 is NaN.
        return None
    b = Builder(n + n * n)
    h, matrix = np.split(b.inputs, [n])
    terms = np.column_stack(
        [b.apply("mul", matrix, np.tile(h, n)).reshape(n, n), b.constant(layer.tensors["bias"])]
    )
    step = b.finish(b.apply("sigmoid", b.apply("sum", terms, roundings=k * n + 2)))
    return layer.tensors["weight"].transpose(1, 0, 2).reshape(k, -1), step


def layer_program(layer: Layer[FloatArray], input_width: int) -> Program:
    """One layer's step, from its ``h``, its ``c`` and its input to the next ``h`` and ``c``."""
    n, width = len(layer.h0), len(_start_of(layer))
    builder = Builder(width + input_width)
    h, c, x = np.split(builder.inputs, [n, width])
    if layer.kind == "lstm":
        return builder.finish(_lstm(builder, layer.tensors, x, h, c))
    return builder.finish(_WITHOUT_C[layer.kind](builder, layer.tensors, x, h))


def _products(b: Builder, w: _Tensors, x: IntArray, h: IntArray) -> tuple[IntArray, IntArray]:
    terms = len(x) + len(h) + 2
    return b.linear(x, w["weight_ih"], w["bias_ih"], terms), b.linear(h, w["weight_hh"], w["bias_hh"], terms)


def _tanh(b: Builder, w: _Tensors, x: IntArray, h: IntArray) -> IntArray:
    return b.apply("tanh", b.apply("add", *_products(b, w, x, h)))


def _relu(b: Builder, w: _Tensors, x: IntArray, h: IntArray) -> IntArray:
    return b.apply("maximum", b.apply("add", *_products(b, w, x, h)), b.constant(np.zeros(len(h))))


def _gru(b: Builder, w: _Tensors, x: IntArray, h: IntArray) -> IntArray:
    u, v = _products(b, w, x, h)
    gates, new = slice(2 * len(h)), slice(2 * len(h), None)
    reset, keep = np.split(b.apply("sigmoid", b.apply("add", u[gates], v[gates])), 2)
    candidate = b.apply("tanh", b.apply("add", u[new], b.apply("mul", reset, v[new])))
    return b.apply("mix", keep, candidate, h)


def _lstm(b: Builder, w: _Tensors, x: IntArray, h: IntArray, c: IntArray) -> IntArray:
    total = b.apply("add", *_products(b, w, x, h))
    write, forget = np.split(b.apply("sigmoid", total[: 2 * len(c)]), 2)
    candidate = b.apply("tanh", total[2 * len(c) : 3 * len(c)])
    show = b.apply("sigmoid", total[3 * len(c) :])
    c = b.apply("add", b.apply("mul", forget, c), b.apply("mul", write, candidate))
    h = b.apply("mul", show, b.apply("tanh", c))
    if "weight_hr" in w:
        h = b.linear(h, w["weight_hr"], None, len(c))
    return np.concatenate([h, c])


def _o2rnn(b: Builder, w: _Tensors, x: IntArray, h: IntArray) -> IntArray:
    pairs = b.apply("mul", np.repeat(x, len(h)), np.tile(h, len(x)))
    return b.apply("sigmoid", b.linear(pairs, w["weight"].reshape(len(h), -1), w["bias"], len(pairs) + 3))


def _mirnn(b: Builder, w: _Tensors, x: IntArray, h: IntArray) -> IntArray:
    # The extra roundings cover the four terms multiplied out, and added in any order.
    u, v = b.linear(x, w["weight_ih"], None, len(x)), b.linear(h, w["weight_hh"], None, len(h))
    gain = b.apply("add", b.apply("mul", b.constant(w["alpha"]), u), b.constant(w["beta2"]), roundings=4)
    shift = b.apply("add", b.apply("mul", b.constant(w["beta1"]), u), b.constant(w["bias"]), roundings=4)
    return b.apply("tanh", b.apply("add", shift, b.apply("mul", gain, v), roundings=2))


_WITHOUT_C: dict[str, Callable[[Builder, _Tensors, IntArray, IntArray], IntArray]] = {
    "tanh": _tanh,
    "relu": _relu,
    "gru": _gru,
    "o2rnn": _o2rnn,
    "mirnn": _mirnn,
}
