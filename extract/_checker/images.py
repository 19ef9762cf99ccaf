"""A step graph on sets of states: the start, the image under a symbol, and bounds on the logits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from extract._checker.affine import Affine
from extract._checker.certificate import BLOCKS
from extract._checker.operations import RULES, run
from extract._checker.rounding import HUGE, LARGEST_WEIGHT, PRECISIONS, TINY, allowance
from neural._graph import Output, StepGraph, Task

_FULL_PRECISION = (
    "; leave torch.autocast, call torch.set_float32_matmul_precision('highest'), "
    "and on a GPU also set torch.backends.cudnn.allow_tf32 = False"
)


def obstacle(graph: StepGraph) -> str | None:
    """Why nothing can be proved of this graph, if that is so."""
    if graph.precision not in PRECISIONS:
        cure = _FULL_PRECISION if graph.precision == "tf32" else "; convert the module with module.float()"
        return f"proofs cover float32 and float64, and this network computes in {graph.precision}{cure}"
    instructions = [instruction for program in graph.programs for instruction in program.instructions]
    unknown = {instruction.operation for instruction in instructions} - {"constant", *RULES}
    if graph.inexact or unknown:
        return f"proofs have no rule for {', '.join(graph.inexact or sorted(unknown))}"
    matrices = [
        graph.output.weight,
        graph.empty.weight,
        *(instruction.matrix for instruction in instructions),
    ]
    if not all((np.abs(matrix) < LARGEST_WEIGHT).all() for matrix in matrices):
        return "a weight is NaN, infinite or above 2^40"
    return None


def block_at(depth: int) -> int:
    """Where a set at this depth of a tree puts its new noise terms. Those of the root are kept."""
    return 1 + (depth - 1) % (BLOCKS - 1) if depth else 0


class Images:
    """The graph must have no ``obstacle``. ``start`` holds the state before the first symbol."""

    def __init__(self, graph: StepGraph) -> None:
        self.graph = graph
        self.start = run(graph.start, Affine.box(*np.empty((2, 1, 0))), graph.precision)
        encode, self._step = graph.step.split(graph.width)
        inputs = graph.inputs.astype(np.float64)
        self._symbols = run(encode, Affine.box(inputs, inputs), graph.precision)

    def step(self, states: Affine, symbols: IntArray | int) -> Affine:
        """Enclose the states that the network can compute from these, on one symbol or on one a row."""
        chosen = np.broadcast_to(symbols, len(states.low))
        low, high = self._symbols.low[chosen], self._symbols.high[chosen]
        return run(self._step, Affine.join([states, Affine.box(low, high, states)], 1), self.graph.precision)

    def after(self, word: Iterable[int]) -> Affine:
        """Enclose the state after one word, given as columns."""
        state = self.start
        for depth, symbol in enumerate(word):
            state = self.step(state.with_errors_as_noise(block_at(depth)), symbol)
        return state

    def logits(self, states: Affine) -> Logits:
        """The logits that the network can compute in these states, after a word's last symbol."""
        return self._logits(self.graph.output, states)

    def empty_logits(self) -> Logits:
        return self._logits(self.graph.empty, self.start)

    def _logits(self, output: Output, states: Affine) -> Logits:
        weight, bias = output.weight.astype(np.float64), output.bias.astype(np.float64)
        return Logits(run(output.program, states, self.graph.precision), weight, bias, self.graph.task)


@dataclass(frozen=True)
class Logits:
    """A last linear layer, and a set of its inputs in each row."""

    inputs: Affine
    weight: FloatArray
    bias: FloatArray
    task: Task

    @np.errstate(all="ignore")
    def leads(self, output: int, rows: BoolArray | slice = slice(None)) -> tuple[FloatArray, FloatArray]:
        """Bounds on how far each rival of an output is ahead of it. A margin's one rival is 0.

        Two logits are rounded apart, but their exact difference is one sum, in which much cancels.
        """
        identity = np.eye(len(self.bias))
        own = len(identity) - 1 if self.task == "accept" else output
        signs = np.delete(identity, own, axis=0) - identity[own] if len(identity) > 1 else -identity
        inputs = self.inputs[rows]
        lead = inputs.linear(signs @ self.weight, signs @ self.bias)
        size = (inputs.size @ (abs(self.weight) + TINY).T + abs(self.bias)) @ abs(signs).T
        off = np.where(size < HUGE, allowance(self.weight.shape[1] + 8) * size, np.nan)
        return lead.low - off, lead.high + off
