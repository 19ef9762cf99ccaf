"""A step graph's step and logits as one program over scalars, for the prover's kernels.

Values live in numbered rows: first the hidden state, then what depends on the symbol alone, then the constant
1, and then one row for each instruction.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from extract._checker.affine import Affine
from extract._checker.operations import registers_of, run
from extract._checker.rounding import allowance
from neural._graph import Builder, Instruction, Program, StepGraph

SUM, ADD, PRODUCT, MIX, MAXIMUM, SIGMOID, TANH, LESS, EQUAL, WHERE = range(10)

_ELEMENTWISE = {
    "add": ADD,
    "mul": PRODUCT,
    "mix": MIX,
    "maximum": MAXIMUM,
    "sigmoid": SIGMOID,
    "tanh": TANH,
    "lt": LESS,
    "eq": EQUAL,
    "where": WHERE,
}
_SUMS = ("linear", "sum", "neg")
_SMALL_MATRIX = 512  # Up to this many weights, a loop is faster than the library's product.

_SATURATION = {"float32": 2.0**25, "float64": 2.0**54}
"""Adding at most 1 never takes a number past this."""


class Circuit(NamedTuple):
    """Instruction ``i`` is ``code[i] = (operation, a, b, c)``.

    ``SUM`` adds ``factors[t] * row[sources[t]]`` for ``t`` from ``a`` to ``b``, and ``sizes[t]`` is the
    magnitude that counts towards rounding. If ``c`` is not 0, that many sums from here on read the same
    rows. The others are the graph's. After an instruction the network
    may be off by ``errors[i]`` times the terms' magnitudes. No row leaves its ``limits``. The last rows are
    the logits, or the margin. ``outputs`` names the rows of the next state, and ``inputs`` is
    ``[symbol, row, side]``.
    """

    code: IntArray
    errors: FloatArray
    limits: FloatArray
    sources: IntArray
    factors: FloatArray
    sizes: FloatArray
    outputs: IntArray
    inputs: FloatArray


def _split(graph: StepGraph) -> tuple[Program, Program]:
    """What depends on the symbol alone, and the rest, which gives the next state and the head's input."""
    builder = Builder(graph.step.n_inputs)
    state = builder.inline(graph.step, builder.inputs)
    return builder.finish(np.append(state, builder.inline(graph.output.program, state))).split(graph.width)


def missing_rule(graph: StepGraph) -> str | None:
    """An operation on the hidden state that the prover cannot follow."""
    operations = {instruction.operation for instruction in _split(graph)[1].instructions}
    return min(operations - {*_ELEMENTWISE, *_SUMS}, default=None)


def compile_step(graph: StepGraph, start: Affine) -> Circuit:
    """The program that reads one symbol, and scores the state that it reaches."""
    encode, program = _split(graph)
    inputs = graph.inputs.astype(np.float64)
    symbols = run(encode, Affine.box(inputs, inputs), graph.precision)
    limits = _limits(program, start, symbols, graph.precision)
    writer = _CircuitWriter(limits[: program.n_inputs], program.n_registers)
    for instruction, filled in program:
        writer.rows[filled] = writer.write(instruction, limits[filled])
    state, read = np.split(program.outputs, [graph.width])
    # The kernels overwrite the old state while they read the new one, so a unit that is passed on is copied.
    outputs = [
        row if row > writer.one else writer.sum(np.array([row]), np.ones(1), 0.0, limits[register])
        for register, row in zip(state, writer.rows[state], strict=True)
    ]
    head = np.column_stack([graph.output.weight, graph.output.bias]).astype(np.float64)
    logits, sizes = head, np.abs(head)
    if graph.task == "accept" and len(head) == 2:
        logits, sizes = head[1:] - head[:1], sizes.sum(axis=0, keepdims=True)
    for factors, size in zip(logits, sizes, strict=True):
        writer.sum(
            np.append(writer.rows[read], writer.one), factors, allowance(len(read) + 8), _UNLIMITED, size
        )
    return writer.finish(np.array(outputs), np.stack([symbols.low, symbols.high], axis=2))


_UNLIMITED = np.array([-np.inf, np.inf])


def _limits(program: Program, start: Affine, symbols: Affine, precision: str) -> FloatArray:
    """For each register, the round numbers that it can never pass: 0, ±1, or where sums saturate.

    Each unit's bounds are raised from one such number to the next until the checker finds that they hold.
    """
    largest, width = _SATURATION[precision], start.low.shape[1]
    rungs = np.array([-np.inf, -largest, -1, 0, 1, largest, np.inf])

    def rounded(value: Affine) -> FloatArray:
        low, high = np.nan_to_num(value.low[0], nan=-np.inf), np.nan_to_num(value.high[0], nan=np.inf)
        return np.column_stack(
            [rungs[np.searchsorted(rungs, low, "right") - 1], rungs[np.searchsorted(rungs, high)]]
        )

    any_symbol = Affine.box(symbols.low.min(axis=0)[None], symbols.high.max(axis=0)[None])
    state = rounded(start)
    while True:
        box = Affine.box(*np.clip(state, -largest, largest).T[:, None])
        limits = rounded(registers_of(program, Affine.join([box, any_symbol], 1), precision))
        low, high = limits[program.outputs[:width]].T
        wider = np.column_stack([np.minimum(state[:, 0], low), np.maximum(state[:, 1], high)])
        if np.array_equal(wider, state):
            if np.isinf(state).any():  # What rests on the cut-off of an unbounded unit is no limit.
                limits[:width] = state
                limits[width:] = np.where(np.abs(limits[width:]) == largest, _UNLIMITED, limits[width:])
            return limits
        state = wider


class _CircuitWriter:
    """``rows`` holds the row of each register that has been written."""

    def __init__(self, input_limits: FloatArray, n_registers: int) -> None:
        self.one, self.rows = len(input_limits), np.arange(n_registers)
        self._code: list[tuple[int, ...]] = []
        self._errors: list[float] = []
        self._limits = [*input_limits, np.ones(2)]
        self._sources: list[IntArray] = []
        self._factors: list[FloatArray] = []
        self._terms = 0

    def write(self, instruction: Instruction, limits: FloatArray) -> list[int]:
        operation, operands = instruction.operation, [self.rows[operand] for operand in instruction.operands]
        error = allowance(4 if operation == "mix" else instruction.roundings)
        if operation in _ELEMENTWISE:
            rows = zip(np.column_stack(operands).tolist(), limits, strict=True)
            return [self._emit(_ELEMENTWISE[operation], row, error, limit) for row, limit in rows]
        if operation == "linear":
            factors = np.column_stack([instruction.matrix, instruction.values])
            sources = np.broadcast_to(np.append(operands[0], self.one), factors.shape)
        elif operation == "sum":
            sources, factors = operands[0], np.ones(operands[0].shape)
        else:
            sources, factors, error = operands[0][:, None], -np.ones((instruction.width, 1)), 0.0
        terms = zip(sources, factors, limits, strict=True)
        if operation == "linear" and np.count_nonzero(factors) > max(_SMALL_MATRIX, factors.size // 2):
            written = [self._sum(rows, weights, abs(weights), error, limit) for rows, weights, limit in terms]
            self._code[-len(written)] = (*self._code[-len(written)][:3], len(written))
            return written
        return [self.sum(rows, weights, error, limit) for rows, weights, limit in terms]

    def _emit(self, operation: int, operands: list[int], error: float, limit: FloatArray) -> int:
        self._code.append((operation, *operands, 0, 0)[:4])
        self._errors.append(error)
        self._limits.append(limit)
        return self.one + len(self._code)

    def sum(
        self,
        rows: IntArray,
        factors: FloatArray,
        error: float,
        limit: FloatArray,
        sizes: FloatArray | None = None,
    ) -> int:
        sizes = np.abs(factors) if sizes is None else sizes
        used = sizes != 0
        return self._sum(rows[used], factors[used], sizes[used], error, limit)

    def _sum(
        self, rows: IntArray, factors: FloatArray, sizes: FloatArray, error: float, limit: FloatArray
    ) -> int:
        self._sources.append(rows)
        self._factors.append(np.array([factors, sizes], np.float64))
        first, self._terms = self._terms, self._terms + len(rows)
        return self._emit(SUM, [first, self._terms], error, limit)

    def finish(self, outputs: IntArray, inputs: FloatArray) -> Circuit:
        factors, sizes = np.concatenate(self._factors, axis=1)
        return Circuit(
            code=np.array(self._code, np.int32),
            errors=np.array(self._errors),
            limits=np.array(self._limits),
            sources=np.concatenate(self._sources).astype(np.int32),
            factors=factors,
            sizes=sizes,
            outputs=outputs.astype(np.int32),
            inputs=np.ascontiguousarray(inputs),
        )


def reading_strengths(circuit: Circuit) -> tuple[FloatArray, FloatArray]:
    """How strongly the network's matrices read each unit of the state: directly, and through anything else.

    A unit's direct strength is the norm of the weights on it and on its next value. A unit that no matrix
    reads, such as an LSTM's ``c``, has the strength of the values that are made from it.
    """
    first = len(circuit.limits) - len(circuit.code)
    direct = np.sqrt(np.bincount(circuit.sources, circuit.factors**2, len(circuit.limits)))
    width = len(circuit.outputs)
    direct[circuit.outputs] = direct[:width] = np.hypot(direct[:width], direct[circuit.outputs])
    passed = direct.copy()
    for row, (operation, *operands) in reversed(list(enumerate(circuit.code.tolist(), first))):
        if operation != SUM:
            for operand in operands[: _ARITY[operation]]:
                passed[operand] = max(passed[operand], passed[row])
    return direct[:width], np.maximum(passed[:width], passed[circuit.outputs])


_ARITY = {ADD: 2, PRODUCT: 2, MIX: 3, MAXIMUM: 2, SIGMOID: 1, TANH: 1, LESS: 2, EQUAL: 2, WHERE: 3}


def keeping_gates(circuit: Circuit) -> tuple[IntArray, IntArray]:
    """For each unit whose next value is ``gate * itself + ...``, the gate's row, and otherwise -1.

    The second array has the row that the unit is mixed with, or -1 if the rest is simply added.
    """
    first = len(circuit.limits) - len(circuit.code)
    gates, rivals = np.full((2, len(circuit.outputs)), -1)
    for unit, row in enumerate(circuit.outputs.tolist()):
        operation, a, b, c = circuit.code[row - first].tolist()
        if operation == MIX and c == unit:
            gates[unit], rivals[unit] = a, b
        for term in (a, b) if operation == ADD else ():
            inner, *factors, _ = circuit.code[max(term - first, 0)].tolist()
            if term >= first and inner == PRODUCT and unit in factors:
                gates[unit] = sum(factors) - unit
    return gates, rivals
