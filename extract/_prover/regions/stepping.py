"""One step of the circuit, on single states and on regions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.jit import kernel
from extract._checker.claim import Claim
from extract._prover.boxes import Units
from extract._prover.circuit import Circuit, keeping_gates
from extract._prover.enclose import CENTRE, ERROR, HIGH, LOW, enclose, radius_of
from extract._prover.evaluate import LANES, evaluate
from extract._prover.goal import Goal, holds_on_set, safety_of_lane

# Estimated microseconds: for a call, each instruction, each term of a sum, and each noise term of either.
_IMAGE_COST, _INSTRUCTION_COST, _TERM_COST, _ROW_NOISE_COST, _TERM_NOISE_COST = 40, 0.04, 0.003, 1e-3, 5e-5
_POINT_INSTRUCTION_COST, _POINT_TERM_COST = 0.002, 1.5e-4

_SATURATED = 2.0  # A unit that no matrix reads passes through a tanh, which hardly changes beyond this.


class Set(NamedTuple):
    """A set of states: for each unit a row of ``forms``, as in ``enclose``, and one of ``generators``."""

    forms: FloatArray
    generators: FloatArray
    ball: int


class Image(NamedTuple):
    """The image of a set under a symbol.

    Attributes:
        radius: How far the generators and the error reach from the centre, in each unit.
        slopes: For each unit's lower and upper bound, how fast it follows the same bound of the source.
        is_right: Whether the outputs are as demanded all over it.
    """

    forms: FloatArray
    generators: FloatArray
    ball: int
    radius: FloatArray
    slopes: FloatArray
    is_right: bool


class Stepper:
    """``scales`` weighs each unit by how strongly the network reads it."""

    def __init__(self, circuit: Circuit, claim: Claim) -> None:
        self._circuit, self.goal, self.units = circuit, Goal.of(claim), Units.of(circuit)
        self.n_symbols, self.width = len(circuit.inputs), len(circuit.outputs)
        scales = np.where(self.units.visible, 1.0, 0.5) * self.units.strength
        self.scales = scales / scales.mean()
        self._gates = keeping_gates(circuit)
        self._forms, self._generators = (
            np.ones((len(circuit.limits), 4)),
            np.zeros((len(circuit.limits), self.width)),
        )
        self._forms[:, ERROR] = 0
        self._single = circuit.factors.astype(np.float32), circuit.inputs.mean(axis=2).astype(np.float32)
        n_instructions, n_terms = len(circuit.code), len(circuit.sources)
        self.point_cost = _POINT_INSTRUCTION_COST * n_instructions + _POINT_TERM_COST * n_terms
        self.image_cost = (
            _IMAGE_COST
            + n_instructions * (_INSTRUCTION_COST + _ROW_NOISE_COST * self.width)
            + n_terms * (_TERM_COST + _TERM_NOISE_COST * self.width)
        )

    def features(self, states: FloatArray) -> FloatArray:
        """States in coordinates where a distance is about as large as its effect."""
        squashed = np.where(self.units.visible, states, _SATURATED * np.tanh(states / _SATURATED))
        return np.asarray(squashed * self.scales, np.float32)

    def step(self, states: FloatArray, tags: IntArray) -> tuple[FloatArray, FloatArray]:
        """From ``[row, point, unit]``, the next states ``[row, symbol, point, unit]`` and their safety."""
        return _step(self._circuit, *self._single, self.goal, np.ascontiguousarray(states, np.float32), tags)

    def image(self, source: Set, tag: int, symbol: int) -> Image:
        target = self.goal.table[tag, symbol]
        forms, generators, radius, is_right = _image(
            self._circuit, self.goal, self._forms, self._generators, source, symbol, target
        )
        return Image(forms, generators, source.ball, radius, _slopes(self._forms, *self._gates), is_right)


@kernel(error_model="numpy")
def _step(
    circuit: Circuit, factors: FloatArray, inputs: FloatArray, goal: Goal, states: FloatArray, tags: IntArray
) -> tuple[FloatArray, FloatArray]:
    (n, n_points, width), k = states.shape, len(inputs)
    reached, safety = np.empty((n * k * n_points, width), np.float32), np.empty(n * k * n_points)
    rows = np.ones((len(circuit.limits), LANES), np.float32)
    for first in range(0, len(reached), LANES):
        lanes = min(LANES, len(reached) - first)
        for lane in range(lanes):
            edge, point = divmod(first + lane, n_points)
            for unit in range(width):
                rows[unit, lane] = states[edge // k, point, unit]
            for j in range(inputs.shape[1]):
                rows[width + j, lane] = inputs[edge % k, j]
        evaluate(circuit.code, circuit.sources, factors, rows)
        for lane in range(lanes):
            edge = (first + lane) // n_points
            safety[first + lane] = safety_of_lane(goal, goal.table[tags[edge // k], edge % k], rows, lane)
            for unit in range(width):
                reached[first + lane, unit] = rows[circuit.outputs[unit], lane]
    return reached.reshape(n, k, n_points, width), safety.reshape(n, k, n_points)


@kernel(error_model="numpy")
def _image(
    circuit: Circuit,
    goal: Goal,
    forms: FloatArray,
    generators: FloatArray,
    source: Set,
    symbol: int,
    tag: int,
) -> tuple[FloatArray, FloatArray, FloatArray, bool]:
    width = len(circuit.outputs)
    for unit in range(width):
        for column in range(4):
            forms[unit, column] = source.forms[unit, column]
        for term in range(width):
            generators[unit, term] = source.generators[unit, term]
    for j in range(circuit.inputs.shape[1]):
        low, high = circuit.inputs[symbol, j, 0], circuit.inputs[symbol, j, 1]
        forms[width + j, CENTRE], forms[width + j, ERROR] = (low + high) / 2, (high - low) / 2
        forms[width + j, LOW], forms[width + j, HIGH] = low, high
    enclose(circuit, forms, generators, width, source.ball)
    reached, terms, radius = np.empty((width, 4)), np.empty((width, width)), np.empty(width)
    for unit, row in enumerate(circuit.outputs):
        for column in range(4):
            reached[unit, column] = forms[row, column]
        for term in range(width):
            terms[unit, term] = generators[row, term]
        radius[unit] = radius_of(generators[row], source.ball) + forms[row, ERROR]
    is_right = holds_on_set(goal, tag, forms, generators, width, source.ball)
    return reached, terms, radius, is_right and bool(np.isfinite(radius.sum() + reached.sum()))


@kernel
def _slopes(forms: FloatArray, gates: IntArray, rivals: IntArray) -> FloatArray:
    """A bound that lies beyond what the unit is mixed with follows the gate's highest value."""
    slopes = np.zeros((len(gates), 2))
    for unit, gate in enumerate(gates):
        if gate >= 0:
            low, high = (
                (forms[rivals[unit], LOW], forms[rivals[unit], HIGH]) if rivals[unit] >= 0 else (0.0, 0.0)
            )
            slopes[unit, 0] = max(forms[gate, HIGH if forms[unit, LOW] < low else LOW], 0.0)
            slopes[unit, 1] = max(forms[gate, HIGH if forms[unit, HIGH] > high else LOW], 0.0)
    return slopes
