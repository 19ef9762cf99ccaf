"""A step graph on batches of single states, in float64, where a drift of 10⁻⁷ a step still shows.

This is not the network's own arithmetic, so it only suggests words. It needs no torch.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from automata._shared.arrays import FloatArray, IntArray
from neural._graph import Instruction, Program, StepGraph
from neural._running import standardized

# The operations that NumPy does not have under torch's names.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda terms: terms.sum(axis=1),
    "mix": lambda gate, fresh, kept: fresh + gate * (kept - fresh),
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "mul": np.multiply,
    "neg": np.negative,
    "lt": np.less,
    "eq": np.equal,
    "logsigmoid": special.log_expit,
    "erf": special.erf,
    "erfc": special.erfc,
}

# Estimated microseconds: an instruction at all, and in each row a register and a weight.
_INSTRUCTION_COST, _REGISTER_COST, _WEIGHT_COST = 3.0, 2e-3, 5e-5


class _NumpyProgram:
    """Its registers are rows, and its batch runs along the columns."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._steps = [
            (_function(instruction), [_view(operand) for operand in instruction.operands], filled)
            for instruction, filled in program
        ]

    def __call__(self, *inputs: FloatArray) -> FloatArray:
        registers = np.empty((self._program.n_registers, len(inputs[0])))
        registers[: self._program.n_inputs] = np.hstack(inputs).T
        with np.errstate(all="ignore"):
            for function, operands, filled in self._steps:
                registers[filled] = function(*[registers[operand] for operand in operands])
        return registers[self._program.outputs].T

    def cost(self, rows: int) -> float:
        row_cost = _REGISTER_COST * self._program.n_registers + _WEIGHT_COST * self._program.n_weights
        return _INSTRUCTION_COST * (len(self._steps) + 4) + rows * row_cost


def _function(instruction: Instruction) -> Callable[..., Any]:
    matrix, values = instruction.matrix.astype(np.float64), instruction.values.astype(np.float64)[:, None]
    if instruction.operation == "constant":
        return lambda: values
    if instruction.operation == "linear":
        return lambda x: matrix @ x + values
    return _FUNCTIONS.get(instruction.operation) or getattr(np, instruction.operation)


def _view(registers: IntArray) -> IntArray | slice:
    """Registers that lie side by side are read without a copy."""
    if registers.ndim == 1 and len(registers) and (np.diff(registers) == 1).all():
        return slice(int(registers[0]), int(registers[-1]) + 1)
    return registers


class Simulation:
    """States have one row a word. ``start`` is the one state before the first symbol."""

    def __init__(self, graph: StepGraph) -> None:
        encode, step = graph.step.split(graph.width)
        self._symbols = _NumpyProgram(encode)(graph.inputs)
        self._step, self._output = _NumpyProgram(step), _NumpyProgram(graph.output.whole())
        self._task = graph.task
        self.start = _NumpyProgram(graph.start)(np.empty((1, 0)))[0]

    def step(self, states: FloatArray, symbols: IntArray) -> FloatArray:
        return self._step(states, self._symbols[symbols])

    def logits(self, states: FloatArray) -> FloatArray:
        """As ``Network.logits``, for states that have read at least one symbol."""
        return standardized(self._output(states), self._task)

    def step_cost(self, rows: int) -> float:
        return self._step.cost(rows)
