"""One rule for each operation of a step graph: a set that holds whatever the network can compute there.

A rule takes the real-valued operation, widens it by the network's rounding, and cuts it by what rounding
cannot break. A bound of NaN means that nothing is known, and fails every test.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray
from extract._checker.affine import Affine
from extract._checker.rounding import (
    FUNCTION_ERROR,
    HUGE,
    LARGEST_FACTOR,
    SQUASH_ERROR,
    TINY,
    UNIT,
    allowance,
    flushed,
    greatest_product,
    greatest_sum,
)
from neural._graph import Instruction, Program


class Context(NamedTuple):
    instruction: Instruction
    precision: str

    def rounded(self, value: Affine, size: FloatArray, least: int = 1) -> Affine:
        """The value as the network computes it from terms whose magnitudes add up to ``size``."""
        n = max(self.instruction.roundings, least)
        return value.widened(np.where(size < HUGE, allowance(n) * size + n * TINY, np.nan))


@np.errstate(all="ignore")
def registers_of(program: Program, inputs: Affine, precision: str) -> Affine:
    """Enclose every register of a program, for each row of inputs."""
    zeros = np.zeros((len(inputs.low), program.n_registers))
    registers = Affine.box(zeros, zeros.copy(), inputs)
    registers[:, : program.n_inputs] = inputs
    for instruction, filled in program:
        operands = [registers[:, operand.ravel()] for operand in instruction.operands]
        if instruction.operation == "constant":
            values = instruction.values.astype(np.float64)[None]
            registers[:, filled] = Affine.box(values, values, inputs)
        else:
            registers[:, filled] = RULES[instruction.operation](Context(instruction, precision), *operands)
    return registers


def run(program: Program, inputs: Affine, precision: str) -> Affine:
    return registers_of(program, inputs, precision)[:, program.outputs]


def _is_zero(value: Affine) -> BoolArray:
    return np.asarray((value.low == 0) & (value.high == 0))


def _cut(value: Affine, low: FloatArray, high: FloatArray) -> Affine:
    return value.within(*flushed(low, high))


def _linear(context: Context, x: Affine) -> Affine:
    used = ~_is_zero(x).all(axis=0)  # A product with exactly 0 adds nothing, in any arithmetic.
    x, matrix = x[:, used], context.instruction.matrix[:, used].astype(np.float64)
    bias = context.instruction.values.astype(np.float64)
    size = x.size @ (abs(matrix) + TINY).T + abs(bias)
    result = context.rounded(x.linear(matrix, bias), size)
    if not (x.low == x.high).all():
        return result
    # Small whole numbers are multiplied and added without error.
    fractions = np.abs(x.low % 1) @ (matrix != 0).T + (x.low != 0) @ np.abs(matrix % 1).T + bias % 1
    is_exact, exact = (fractions == 0) & (size < 1 / UNIT), x.low @ matrix.T + bias
    return result.within(np.where(is_exact, exact, -np.inf), np.where(is_exact, exact, np.inf))


def _sum(context: Context, x: Affine) -> Affine:
    terms = context.instruction.operands[0].shape[1]
    return context.rounded(x.sums(terms), x.size.reshape(len(x.low), -1, terms).sum(2), terms)


def _add(context: Context, a: Affine, b: Affine) -> Affine:
    if context.instruction.roundings > 1:
        return context.rounded(a + b, a.size + b.size)
    is_copy = _is_zero(a) | _is_zero(b)  # Adding exactly 0 rounds nothing.
    result = context.rounded(a + b, (a.size + b.size) * ~is_copy)
    (a_low, a_high), (b_low, b_high) = flushed(a.low, a.high), flushed(b.low, b.high)
    low, high = (
        -greatest_sum(-a_low, -b_low, context.precision),
        greatest_sum(a_high, b_high, context.precision),
    )
    return _cut(result, np.where(is_copy, a_low + b_low, low), np.where(is_copy, a_high + b_high, high))


def _mul(context: Context, a: Affine, b: Affine) -> Affine:
    size = np.where(np.maximum(a.size, b.size) < LARGEST_FACTOR, a.size * b.size, np.nan)
    corners = [(x, y) for x in flushed(a.low, a.high) for y in flushed(b.low, b.high)]
    low = -np.max([greatest_product(-x, y, context.precision) for x, y in corners], axis=0)
    high = np.max([greatest_product(x, y, context.precision) for x, y in corners], axis=0)
    return _cut(context.rounded(a * b, size), low, high)


def _mix(context: Context, gate: Affine, fresh: Affine, kept: Affine) -> Affine:
    """Libraries spell this in three ways, none with more than four roundings, and each keeps within ±1."""
    weight = np.maximum(np.maximum(gate.high, 1 - gate.low), 1)
    result = context.rounded(gate.mix(fresh, kept), weight * (fresh.size + kept.size), 4)
    sizes = abs(np.array([fresh.low, fresh.high, kept.low, kept.high]))
    limit = np.where((gate.low >= 0) & (gate.high <= 1) & (sizes <= 1).all(axis=0), 1.0, np.inf)
    return result.within(-limit, limit)


def _neg(context: Context, x: Affine) -> Affine:
    return -x


def _maximum(context: Context, a: Affine, b: Affine) -> Affine:
    result = ((a + -b).relu() + b).widened(TINY)
    return _cut(result, np.maximum(a.low, b.low), np.maximum(a.high, b.high))


def _tanh(context: Context, x: Affine) -> Affine:
    return x.tanh(1.0).widened(SQUASH_ERROR).within(-1.0, 1.0)


def _sigmoid(context: Context, x: Affine) -> Affine:
    return x.tanh(0.5).widened(SQUASH_ERROR).within(0.0, 1.0)


def _truth(surely: BoolArray, surely_not: BoolArray, like: Affine) -> Affine:
    return Affine.box(np.where(surely, 1.0, 0.0), np.where(surely_not, 0.0, 1.0), like)


def _lt(context: Context, a: Affine, b: Affine) -> Affine:
    (a_low, a_high), (b_low, b_high) = flushed(a.low, a.high), flushed(b.low, b.high)
    return _truth(a_high < b_low, a_low >= b_high, a)


def _eq(context: Context, a: Affine, b: Affine) -> Affine:
    (a_low, a_high), (b_low, b_high) = flushed(a.low, a.high), flushed(b.low, b.high)
    return _truth((a_low == b_high) & (a_high == b_low), (a_high < b_low) | (b_high < a_low), a)


def _where(context: Context, condition: Affine, chosen: Affine, other: Affine) -> Affine:
    low, high = np.minimum(chosen.low, other.low), np.maximum(chosen.high, other.high)
    result = Affine.box(low, high, chosen)
    for applies, value in ((condition.low > TINY, chosen), (_is_zero(condition), other)):
        result[applies] = value[applies]
    return result


def _monotone(function: Callable[[FloatArray], FloatArray]) -> Callable[[Context, Affine], Affine]:
    """The rule of a function that is monotone on each side of 0, and across it unless it has a pole."""

    def rule(context: Context, x: Affine) -> Affine:
        low, high = flushed(x.low, x.high)
        ends = function(np.array([low, high]))
        size = abs(ends).max(axis=0)
        has_pole = ~np.isfinite(function(np.zeros(1))) & (low <= 0) & (high >= 0)
        off = np.where(has_pole | ~(size < HUGE), np.nan, FUNCTION_ERROR * size + TINY)
        return Affine.box(ends.min(axis=0) - off, ends.max(axis=0) + off, x)

    return rule


RULES: dict[str, Callable[..., Affine]] = {
    "linear": _linear,
    "sum": _sum,
    "add": _add,
    "mul": _mul,
    "mix": _mix,
    "neg": _neg,
    "maximum": _maximum,
    "tanh": _tanh,
    "sigmoid": _sigmoid,
    "lt": _lt,
    "eq": _eq,
    "where": _where,
    "exp": _monotone(np.exp),
    "sqrt": _monotone(np.sqrt),
    "reciprocal": _monotone(np.reciprocal),
}
