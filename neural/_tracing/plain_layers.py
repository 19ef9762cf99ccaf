"""Recognizing a stack of torch's own layers under a linear head, which can be stated as ``Weights``."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from neural._tracing.expressions import TABLE, Expressions
from neural._tracing.passes import Pass, Tracer
from neural._tracing.recurrence import are_one_function
from neural.weights import Weights

_MOST_SYMBOLS = 2048  # Input vectors that are computed are read from a pass over the whole alphabet.


class _LinearHead(NamedTuple):
    reads: IntArray
    weight: FloatArray
    bias: FloatArray


def plain_weights(tracer: Tracer, passes: Mapping[int, Pass], precision: str) -> Weights[FloatArray] | None:
    """The weights, if every pass is the same stack. The head is as traced, whichever class accepts."""
    e, length = tracer.expressions, max(passes)
    longest, head = passes[length], _head(e, passes[length].logits)
    if (
        head is None
        or not longest.layers
        or not all(_is_like(e, each, longest, head) for each in passes.values())
    ):
        return None
    first = longest.layers[0]
    lead = int(e.are_fixed(first.inputs[0]))
    before, after, symbols = first.inputs[:lead], first.inputs[lead + length :], []
    empty = None
    for size, each in passes.items():
        inputs = each.layers[0].inputs if each.layers else []
        middle = inputs[lead : len(inputs) - len(after)]
        if not _equal([*before, *middle, *after], inputs):
            return None
        if size == 0 and len(middle) == 1:
            empty = each.layers[0].fed[lead]
        elif len(middle) == size:
            symbols.append(middle)
        else:
            return None
    if len(after) > 1 or not all(map(e.are_fixed, after)) or not are_one_function(e, symbols):
        return None
    vectors = _input_vectors(tracer, first.inputs[lead], lead)
    if vectors is None:
        return None
    return Weights(
        alphabet=tracer.forward.alphabet,
        inputs=vectors,
        layers=tuple(run.layer for run in longest.layers),
        head_weight=head.weight,
        head_bias=head.bias,
        begin=first.fed[0] if lead else None,
        empty=empty,
        end=first.fed[-1] if after else None,
        precision=precision,
    )


def _equal(left: list[IntArray], right: list[IntArray]) -> bool:
    return len(left) == len(right) and all(map(np.array_equal, left, right))


def _is_like(e: Expressions, one: Pass, longest: Pass, head: _LinearHead) -> bool:
    """Whether a pass has the longest one's layers, each reading the one below, and the same head on top."""
    if one.layers and [run.identity for run in one.layers] != [run.identity for run in longest.layers]:
        return False
    for run, model in zip(one.layers, longest.layers, strict=False):
        if run.interrupted or not (
            e.are_fixed(run.states[0]) and np.array_equal(run.states[0], model.states[0])
        ):
            return False
    for below, above in pairwise(one.layers):
        if not _equal([state[: len(below.layer.h0)] for state in below.states[1:]], above.inputs):
            return False
    top = longest.layers[-1]
    last = (one.layers[-1].states[-1] if one.layers else top.states[0])[: len(top.layer.h0)]
    found = _head(e, one.logits)
    return found is not None and all(map(np.array_equal, found, head._replace(reads=last)))


def _head(e: Expressions, logits: IntArray) -> _LinearHead | None:
    """The linear layer that gives these nodes."""
    bias = np.zeros(len(logits))
    if e.is_a("add", logits).all():
        logits, added, _ = e.operands(logits).T
        if not e.are_fixed(added):
            return None
        bias = e.values[added]
    if not (e.is_a("dot", logits).all() or e.is_a("mul", logits).all()):
        return None
    reads, weights, _ = e.operands(logits).T
    if len(set(reads)) > 1 or not e.are_fixed(weights):
        return None
    return _LinearHead(e.elements(reads[0]), np.array([e.values[e.elements(row)] for row in weights]), bias)


def _input_vectors(tracer: Tracer, nodes: IntArray, lead: int) -> FloatArray | None:
    """What the first layer reads for each symbol."""
    e, k = tracer.expressions, len(tracer.forward.alphabet)
    if ((e.kinds(nodes) == TABLE) | (e.ages[nodes] == 0)).all():
        return e.by_symbol(nodes)
    return np.array(tracer.trace(k).layers[0].fed[lead : lead + k]) if k <= _MOST_SYMBOLS else None
