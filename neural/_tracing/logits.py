"""From the nodes of a model's outputs to those of its logits.

A final sigmoid or softmax keeps the answer, and loses the digits of a large margin, so it is taken off.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import IntArray
from neural._running.outputs import LEAST_PROBABILITY, Readout
from neural._tracing.expressions import Expressions


class _SoftmaxResult(NamedTuple):
    """A softmax's result for one logit, with the node that sums over all of them."""

    logit: int
    total: int


def logits_of(e: Expressions, outputs: IntArray, readout: Readout) -> IntArray:
    """Logits that differ from each other as ``readout`` makes these outputs differ."""
    logarithms = readout.scale != "probabilities"
    shares = [_share(e, node, logarithms) for node in outputs]
    logits = [share.logit for share in shares if share]
    totals = {share.total for share in shares if share}
    if len(logits) == len(outputs) > 1 and len(totals) == 1 and _summands(e, totals.pop()) == set(logits):
        return readout.chosen(np.array(logits))
    outputs = readout.chosen(outputs)
    if readout.scale == "logits" or (logarithms and len(outputs) > 1):
        return outputs
    if len(outputs) == 1:
        if logit := _before_sigmoid(e, int(outputs[0]), logarithms):
            return np.array(logit)
        if shares[0] and shares[0].logit in (both := _operands(e, "logaddexp", shares[0].total)):
            return np.array(both if both[1] == shares[0].logit else both[::-1])
        accepting = e.apply("exp", outputs) if logarithms else outputs
        outputs = np.append(e.apply("add", e.constant(1), e.apply("neg", accepting)), accepting)
    return e.apply("log", e.apply("maximum", outputs, e.constant(LEAST_PROBABILITY)))


def _operands(e: Expressions, operation: str, node: int) -> list[int]:
    """A node's operands, or none if it is another operation."""
    nodes = np.array(node)
    return [operand for operand in e.operands(nodes).tolist() if operand] if e.is_a(operation, nodes) else []


def _summands(e: Expressions, total: int) -> set[int]:
    """The logits whose exponentials a node sums."""
    found, waiting = set(), [total]
    while waiting:
        if operands := _operands(e, "logaddexp", node := waiting.pop()):
            waiting += operands
        else:
            found.add(node)
    return found


def _inside(e: Expressions, name: str, node: int) -> int:
    """What a fused operator of this name computes, or the node that stands for nothing."""
    operands = _operands(e, "fused", node)
    return operands[0] if operands and e.texts[e.operands(np.array(operands[1]))[0]] == name else 0


def _first(e: Expressions, operation: str, node: int) -> int:
    return next(iter(_operands(e, operation, node)), 0)


def _share(e: Expressions, node: int, logarithm: bool) -> _SoftmaxResult | None:
    probability = _first(e, "log", node) if logarithm else node
    difference = _first(e, "exp", _inside(e, "softmax", probability))
    if logarithm and not difference:
        difference = _inside(e, "log_softmax", node)
    terms = _operands(e, "add", difference)
    return _SoftmaxResult(terms[0], _first(e, "neg", terms[1])) if terms else None


def _before_sigmoid(e: Expressions, node: int, logarithm: bool) -> list[int]:
    if not logarithm:
        return _operands(e, "sigmoid", node)
    direct = _operands(e, "logsigmoid", _inside(e, "logsigmoid", node))
    return direct or _operands(e, "sigmoid", _first(e, "log", node))
