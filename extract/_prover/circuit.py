"""One step of a network as a straight-line program over scalars, for the prover's kernels.

Values live in numbered rows: first the hidden state, then the input vector, then the constant 1, and then
one row for each instruction. With so few instructions, one small kernel serves every kind of cell.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from extract._checker.rounding import CELL_LIMIT, allowance, roundings
from extract._checker.weights import start_state
from neural.weights import Layer, Weights

SUM, PRODUCT, SIGMOID, TANH, RELU, MIX = range(6)


class Circuit(NamedTuple):
    """Instruction ``i`` is ``code[i] = (operation, a, b, c)``.

    ``SUM`` adds ``factors[t, 0] * row[sources[t]]`` for ``t`` from ``a`` to ``b``, and ``factors[t, 1]`` is
    the magnitude that counts towards rounding. ``MIX`` is ``(1 - a) * b + a * c``. After the instruction the
    network may be off by ``errors[i]`` times the terms' magnitudes, and is known to lie within
    ``±limits[i]``. The last row is the margin, and ``outputs`` names the rows of the next state.
    """

    code: IntArray
    errors: FloatArray
    limits: FloatArray
    sources: IntArray
    factors: FloatArray
    outputs: IntArray


def compile_step(weights: Weights[FloatArray]) -> Circuit:
    """The program that reads one input vector, and scores the state that it reaches."""
    width, n_inputs = len(start_state(weights)), weights.inputs.shape[1]
    program = _Program(width + n_inputs)
    below, taken, outputs = np.arange(width, width + n_inputs), 0, []
    for layer in weights.layers:
        h = np.arange(taken, taken + layer.h0.size)
        c = np.arange(h[-1] + 1, h[-1] + 1 + (0 if layer.c0 is None else layer.c0.size))
        taken += len(h) + len(c)
        below, c = _layer(program, layer, below, h, c, CELL_LIMIT[weights.precision])
        outputs += [below, c]
    head = np.column_stack([weights.head_weight, weights.head_bias])
    margin = head[1] - head[0] if len(head) == 2 else head[0]
    program.sum(np.append(below, program.one), margin, allowance(len(below) + 8), np.abs(head).sum(axis=0))
    return program.finish(np.concatenate(outputs))


class _Program:
    def __init__(self, one: int) -> None:
        self.one = one
        self._code: list[tuple[int, ...]] = []
        self._errors: list[float] = []
        self._limits: list[float] = []
        self._sources: list[IntArray] = []
        self._factors: list[FloatArray] = []
        self._terms = 0

    def _emit(self, operation: int, operands: Iterable[int], error: float, limit: float) -> int:
        self._code.append((operation, *operands, 0, 0)[:4])
        self._errors.append(error)
        self._limits.append(limit)
        return self.one + len(self._code)

    def sum(
        self,
        rows: IntArray,
        factors: FloatArray,
        error: float,
        sizes: FloatArray | None = None,
        limit: float = np.inf,
    ) -> int:
        sizes = np.abs(factors) if sizes is None else sizes
        used = sizes != 0
        self._sources.append(rows[used])
        self._factors.append(np.column_stack([factors[used], sizes[used]]))
        first, self._terms = self._terms, self._terms + int(used.sum())
        return self._emit(SUM, (first, self._terms), error, limit)

    def affine(self, matrix: FloatArray, rows: IntArray, bias: FloatArray, error: float = 0.0) -> IntArray:
        rows = np.append(rows, self.one)
        return np.array([self.sum(rows, factors, error) for factors in np.column_stack([matrix, bias])])

    def add(self, left: IntArray, right: IntArray, error: float, limit: float = np.inf) -> IntArray:
        pairs = np.column_stack([left, right])
        return np.array([self.sum(pair, np.ones(2), error, limit=limit) for pair in pairs])

    def each(
        self, operation: int, *operands: IntArray, error: float = 0.0, limits: FloatArray | float = np.inf
    ) -> IntArray:
        rows = zip(np.column_stack(operands).tolist(), np.broadcast_to(limits, len(operands[0])), strict=True)
        return np.array([self._emit(operation, row, error, limit) for row, limit in rows])

    def finish(self, outputs: IntArray) -> Circuit:
        return Circuit(
            np.array(self._code, np.int32),
            np.array(self._errors),
            np.array(self._limits),
            np.concatenate(self._sources).astype(np.int32),
            np.concatenate(self._factors).astype(np.float64),
            outputs.astype(np.int32),
        )


def _layer(
    program: _Program, layer: Layer[FloatArray], x: IntArray, h: IntArray, c: IntArray, cell_limit: float
) -> tuple[IntArray, IntArray]:
    """The rows of the layer's next ``h`` and ``c``."""
    given, n, error = layer.tensors, len(h), allowance(roundings(layer))
    affine, each = program.affine, program.each
    if layer.kind == "o2rnn":
        pairs = each(PRODUCT, np.repeat(x, n), np.tile(h, len(x)))
        return each(SIGMOID, affine(given["weight"].reshape(n, -1), pairs, given["bias"], error)), c
    if layer.kind == "mirnn":
        gain = affine(given["alpha"][:, None] * given["weight_ih"], x, given["beta2"])
        shift = affine(given["beta1"][:, None] * given["weight_ih"], x, given["bias"])
        v = affine(given["weight_hh"], h, np.zeros(n))
        return each(TANH, program.add(each(PRODUCT, gain, v), shift, error)), c

    def both(block: slice) -> IntArray:
        matrix = np.column_stack([given[name][block] for name in ("weight_ih", "weight_hh", "bias_ih")])
        return affine(matrix, np.concatenate([x, h, [program.one]]), given["bias_hh"][block], error)

    if layer.kind == "gru":
        r, z = np.split(each(SIGMOID, both(slice(2 * n))), 2)
        u = affine(given["weight_ih"][2 * n :], x, given["bias_ih"][2 * n :])
        v = affine(given["weight_hh"][2 * n :], h, given["bias_hh"][2 * n :])
        fresh = each(TANH, program.add(u, each(PRODUCT, r, v), error))
        limits = np.where(np.abs(layer.h0) <= 1, 1.0, np.inf)
        return each(MIX, z, fresh, h, error=allowance(4), limits=limits), c
    if layer.kind == "lstm":
        i, f, g, o = np.split(both(slice(None)), 4)
        kept, added = each(PRODUCT, each(SIGMOID, f), c), each(PRODUCT, each(SIGMOID, i), each(TANH, g))
        c = program.add(kept, added, allowance(4), cell_limit)
        out = each(PRODUCT, each(SIGMOID, o), each(TANH, c), error=allowance(4), limits=1.0)
        return (affine(given["weight_hr"], out, np.zeros(n), error) if "weight_hr" in given else out), c
    return each(RELU if layer.kind == "relu" else TANH, both(slice(None))), c
