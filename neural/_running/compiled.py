"""Running a small graph on the CPU, where torch would spend its time between operations.

One kernel interprets any graph, so nothing is compiled for a network. A block of words has a row of
registers each, and the vector lanes lie along the row.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel, subroutine
from automata.words import Words
from neural._graph import Instruction, Program, StepGraph
from neural._running.outputs import standardized
from neural._running.prefixes import PrefixTree, prefix_trees
from neural._simd.products import FORWARDS, add_product
from neural._simd.vectors import (
    LANES,
    Matrix,
    Vector,
    aligned_zeros,
    at_least,
    exp_parts,
    inlined,
    load,
    maximum,
    padded,
    part,
    store,
)

_OPERATIONS = ("linear", "sum", "add", "mul", "mix", "neg", "maximum", "tanh", "sigmoid")
_LINEAR, _SUM, _ADD, _MUL, _MIX, _NEG, _MAXIMUM, _TANH, _SIGMOID, _COPY, _BIAS = range(len(_OPERATIONS) + 2)

_MOST_WEIGHTS = 2**17  # Beyond the cache, torch's products are faster.
_ROWS = 16
_SHORTEST_COPY = 4  # Shorter stretches are gathered a number at a time.
_NEAR_ONE = 2.0**-7  # Times the parts of an exponential, so that their product overflows no sooner.
_SYMBOLS_A_THREAD = 2**14
_BLOCK_SYMBOLS, _BLOCK_STATE_NUMBERS = 2**21, 2**17  # The states of a block stay in the cache.


def is_compilable(graph: StepGraph) -> bool:
    programs = [program.split(graph.width)[1] for program in (graph.step, graph.output.whole())]
    operations = {instruction.operation for program in programs for instruction in program.instructions}
    is_small = sum(program.n_weights for program in programs) <= _MOST_WEIGHTS
    return graph.precision == "float32" and is_small and operations <= {*_OPERATIONS}


class _Code(NamedTuple):
    """A program whose results each start at a multiple of ``LANES``.

    A line is an operation, its result's column and width, and its operands' columns. A bias has its row in
    ``weights``, and the column of an addend or -1. A linear line then adds a product to that result: it has
    its operand's column and width, and the first row of the transposed matrix. A sum has its first place in
    ``terms``, and the number of terms in each.
    """

    lines: IntArray
    weights: Matrix
    terms: IntArray
    output: int
    n_columns: int


class _Assembled(NamedTuple):
    step: _Code
    output: _Code
    start: Matrix
    table: Matrix
    constants: Matrix
    n_logits: int


def _aligned(rows: Sequence[FloatArray] | FloatArray) -> Matrix:
    """The rows in float32, each padded to whole vectors."""
    matrix = aligned_zeros(len(rows), padded(max(map(len, rows), default=0)))
    for row, values in zip(matrix, rows, strict=True):
        row[: len(values)] = values
    return matrix


class _Assembler:
    """The state starts at column 0, and the rest of the input after it."""

    def __init__(self, program: Program, width: int) -> None:
        self._columns = np.arange(program.n_registers)
        self._columns[width:] += padded(width) - width
        self._n_columns = padded(width) + padded(program.n_inputs - width)
        self._lines: list[list[int]] = []
        self._weights: list[FloatArray] = []
        self._terms: list[int] = []
        reads = [operand.ravel() for instruction in program.instructions for operand in instruction.operands]
        self._is_read_once = (
            np.bincount(np.concatenate([program.outputs, *reads]), minlength=program.n_registers) == 1
        )
        for instruction, filled in program:
            operation, operands = _OPERATIONS.index(instruction.operation), instruction.operands
            if operation == _SUM:
                first = self._sum(operands[0])
            elif operation == _LINEAR:
                first = self._linear(instruction)
            elif operation == _ADD and (addend := self._addend(*operands)) is not None:
                first, self._lines[-2][4] = self._lines[-2][1], addend
            else:
                first = self._emit(operation, instruction.width, *map(self._adjacent, operands))
            self._columns[filled] = first + np.arange(instruction.width)
        self._output = self._adjacent(program.outputs)

    def _emit(self, operation: int, width: int, *operands: int) -> int:
        self._lines.append([operation, self._n_columns, width, *operands, 0, 0][:6])
        self._n_columns += padded(width)
        return self._lines[-1][1]

    def _linear(self, instruction: Instruction) -> int:
        source, row = self._adjacent(instruction.operands[0]), len(self._weights)
        first = self._emit(_BIAS, instruction.width, row, -1)
        self._lines.append([_LINEAR, first, instruction.width, source, len(instruction.operands[0]), row + 1])
        self._weights += [instruction.values, *instruction.matrix.T]
        return first

    def _addend(self, left: IntArray, right: IntArray) -> int | None:
        """The column of one operand, if it can join the bias of the other: the product that was just made."""
        if not self._lines or self._lines[-1][0] != _LINEAR or self._lines[-2][4] >= 0:
            return None
        _, first, width, *_ = self._lines[-1]
        for product, other in (left, right), (right, left):
            columns = self._columns[other]
            is_whole = np.array_equal(self._columns[product], first + np.arange(width))
            if is_whole and self._is_read_once[product].all() and (np.diff(columns) == 1).all():
                return int(columns[0])
        return None

    def _sum(self, registers: IntArray) -> int:
        first = self._emit(_SUM, len(registers), len(self._terms), registers.shape[1])
        self._terms += self._columns[registers].ravel().tolist()
        return first

    def _adjacent(self, registers: IntArray) -> int:
        """Where these registers lie side by side, after a copy if need be."""
        columns = self._columns[registers]
        starts = np.flatnonzero(np.diff(columns, prepend=-2) != 1).tolist()
        if len(starts) == 1:
            return int(columns[0])
        if len(starts) * _SHORTEST_COPY > len(columns):
            return self._sum(registers[:, None])
        # A copy of whole vectors runs over its end, into columns that are written later.
        first = self._n_columns
        for start, stop in pairwise([*starts, len(columns)]):
            self._lines.append([_COPY, first + start, stop - start, int(columns[start]), 0, 0])
        self._n_columns += padded(len(columns))
        return first

    def code(self) -> _Code:
        lines, terms = np.array(self._lines, np.int64).reshape(-1, 6), np.array(self._terms, np.uint32)
        return _Code(lines, _aligned(self._weights), terms, self._output, self._n_columns + LANES)


class CompiledGraph:
    """``table`` and ``constants`` are what the step and the output compute without the state."""

    def __init__(
        self, graph: StepGraph, start: FloatArray, table: FloatArray, constants: FloatArray, empty: FloatArray
    ) -> None:
        self._task, self._empty = graph.task, empty
        self._block_words = _BLOCK_STATE_NUMBERS // padded(graph.width)
        programs = (program.split(graph.width)[1] for program in (graph.step, graph.output.whole()))
        step, output = (_Assembler(program, graph.width).code() for program in programs)
        self._assembled = _Assembled(
            step, output, _aligned(start), _aligned(table), _aligned(constants), len(graph.output.bias)
        )

    def logits(self, words: Words) -> FloatArray:
        """The logits at the end of each word, of which there is at least one. It keeps to torch's threads."""
        threads = min(torch.get_num_threads(), len(words), len(words.symbols) // _SYMBOLS_A_THREAD)
        if threads < 2:
            return self._logits(words)
        # The first word goes alone, so that any compilation stops the clock of the caller.
        cuts = np.linspace(1, len(words), threads + 1).astype(int)
        parts = [words[first:last] for first, last in pairwise(cuts) if first < last]
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate([self._logits(words[:1]), *pool.map(self._logits, parts)])

    def _logits(self, words: Words) -> FloatArray:
        trees = prefix_trees(words, _BLOCK_SYMBOLS, self._block_words)
        return np.concatenate([self._logits_at_ends(tree) for tree in trees], dtype=np.float64)

    def _logits_at_ends(self, tree: PrefixTree) -> FloatArray:
        outputs = _outputs(self._assembled, tree.parent, tree.symbol, tree.first_child, tree.ends)
        logits = standardized(outputs, self._task)
        logits[tree.ends == 0] = self._empty
        return logits


@kernel(error_model="numpy")
def _outputs(
    graph: _Assembled, parents: IntArray, symbols: IntArray, first_child: IntArray, ends: IntArray
) -> Matrix:
    """The output at each of a tree's ``ends``. A ring holds the other states while a child may need them."""
    step, output, start, table, constants, n_logits = graph
    width, size = start.shape[1], _ROWS
    while size <= 2 * len(ends) + _ROWS:
        size *= 2  # A mask is quicker than a remainder.
    ring, found = aligned_zeros(size, width), aligned_zeros(len(ends), width)
    registers = aligned_zeros(_ROWS, max(step.n_columns, output.n_columns))
    word_at = np.empty(len(parents), np.int32)  # One of the words that end at each node, or -1.
    for node in range(len(parents)):
        word_at[node] = -1
    for word in range(len(ends)):
        word_at[ends[word]] = word

    _copy(ring, 0, 0, start, 0, 0, width)
    first = 1
    while first < len(parents):
        rows = min(_ROWS, first_child[first] - first)  # None of these is another one's parent.
        for row in range(rows):
            _copy(registers, row, 0, ring, parents[first + row] & (size - 1), 0, width)
            _copy(registers, row, width, table, symbols[first + row], 0, table.shape[1])
        _run(step, registers, rows)
        for row in range(rows):
            _copy(ring, (first + row) & (size - 1), 0, registers, row, step.output, width)
            if word_at[first + row] >= 0:
                _copy(found, word_at[first + row], 0, registers, row, step.output, width)
        first += rows

    logits = np.empty((len(ends), n_logits), np.float32)
    for first in range(0, len(ends), _ROWS):
        rows = min(_ROWS, len(ends) - first)
        for row in range(rows):
            _copy(registers, row, 0, found, word_at[ends[first + row]], 0, width)
            _copy(registers, row, width, constants, 0, 0, constants.shape[1])
        _run(output, registers, rows)
        for row in range(rows):
            for logit in range(n_logits):
                logits[first + row, logit] = registers[row, output.output + logit]
    return logits


@subroutine
def _copy(
    target: Matrix, row: int, column: int, source: Matrix, from_row: int, from_column: int, n: int
) -> None:
    for j in range(0, n, LANES):
        store(target, row, column + j, load(source, from_row, from_column + j))


@part
def _run(code: _Code, registers: Matrix, rows: int) -> None:
    for line in code.lines:
        operation, out, width, a, b, c = line[0], line[1], line[2], line[3], line[4], line[5]
        if operation == _BIAS:
            for j in range(0, width, LANES):
                bias = load(code.weights, a, j)
                for row in range(rows):
                    store(registers, row, out + j, bias if b < 0 else bias + load(registers, row, b + j))
        elif operation == _LINEAR:
            results = registers[:rows, out : out + (width + LANES - 1) // LANES * LANES]
            add_product(results, registers[:rows, a : a + b], code.weights[c : c + b], b, FORWARDS)
        elif operation == _SUM:
            for row in range(rows):
                for j in range(width):
                    total = np.float32(0)
                    for term in range(a + j * b, a + (j + 1) * b):
                        total += registers[row, code.terms[term]]
                    registers[row, out + j] = total
        else:
            for j in range(0, width, LANES):
                _elementwise(operation, registers, rows, out + j, a + j, b + j, c + j)


@inlined
def _elementwise(operation: int, r: Matrix, rows: int, out: int, a: int, b: int, c: int) -> None:
    """One vector of each row. With a loop for each operation, no branch lies between the vectors."""
    if operation == _SIGMOID:
        for i in range(rows):
            store(r, i, out, _sigmoid(load(r, i, a)))
    elif operation == _TANH:
        for i in range(rows):
            store(r, i, out, _tanh(load(r, i, a)))
    elif operation == _ADD:
        for i in range(rows):
            store(r, i, out, load(r, i, a) + load(r, i, b))
    elif operation == _MUL:
        for i in range(rows):
            store(r, i, out, load(r, i, a) * load(r, i, b))
    elif operation == _MIX:
        for i in range(rows):
            store(r, i, out, load(r, i, b) + load(r, i, a) * (load(r, i, c) - load(r, i, b)))
    elif operation == _COPY:
        for i in range(rows):
            store(r, i, out, load(r, i, a))
    elif operation == _NEG:
        for i in range(rows):
            store(r, i, out, 0.0 - load(r, i, a))
    else:
        for i in range(rows):
            store(r, i, out, maximum(load(r, i, a), load(r, i, b)))


# Unlike training's, these two keep their relative precision near 0, where slow drift is made.
@inlined
def _sigmoid(x: Vector) -> Vector:
    """Below about -88 the exponential overflows, as torch's does, and the result is exactly 0."""
    power, even, odd = exp_parts(at_least(0.0 - x, -20.0), 89.0)
    above, beneath = (even + odd) * _NEAR_ONE, (even - odd) * _NEAR_ONE
    return beneath / (beneath + power * above)


@inlined
def _tanh(x: Vector) -> Vector:
    power, even, odd = exp_parts(x + x, 20.0)
    return ((power - 1.0) * even + (power + 1.0) * odd) / ((power + 1.0) * even + (power - 1.0) * odd)
