"""A step graph on sets of states: the start, the image under a symbol, and bounds on the margin."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from automata._shared.arrays import FloatArray
from extract._checker.affine import Affine
from extract._checker.certificate import BLOCKS
from extract._checker.operations import RULES, run
from extract._checker.rounding import HUGE, LARGEST_WEIGHT, PRECISIONS, TINY, allowance
from neural._graph import Output, StepGraph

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

    def step(self, states: Affine, symbol: int) -> Affine:
        """Enclose the states that the network can compute from these on one symbol."""
        rows, _, m = states.generators.shape
        low, high = (np.tile(side[symbol], (rows, 1)) for side in (self._symbols.low, self._symbols.high))
        return run(self._step, Affine.join([states, Affine.box(low, high, m)], 1), self.graph.precision)

    def margins(self, states: Affine) -> tuple[FloatArray, FloatArray]:
        """Bounds on the margins that the network can compute in these states, after a word's last symbol."""
        return self._margins(self.graph.output, states)

    def empty_margins(self) -> tuple[FloatArray, FloatArray]:
        return self._margins(self.graph.empty, self.start)

    def word_margins(self, word: Iterable[int]) -> tuple[FloatArray, FloatArray]:
        """Enclose the margin of one word that is not empty, given as columns."""
        state = self.start
        for depth, symbol in enumerate(word):
            state = self.step(state.with_errors_as_noise(block_at(depth)), symbol)
        return self.margins(state)

    @np.errstate(all="ignore")
    def _margins(self, output: Output, states: Affine) -> tuple[FloatArray, FloatArray]:
        """Two logits are rounded apart, but their exact difference is one sum, in which much cancels."""
        read = run(output.program, states, self.graph.precision)
        weight, bias = output.weight.astype(np.float64), output.bias.astype(np.float64)
        signs = np.array([[-1.0, 1.0]] if len(bias) == 2 else [[1.0]])
        margin = read.linear(signs @ weight, signs @ bias)
        size = (read.size @ (abs(weight) + TINY).T + abs(bias)).sum(axis=1)
        off = np.where(size < HUGE, allowance(weight.shape[1] + 8) * size, np.nan)
        return margin.low[:, 0] - off, margin.high[:, 0] + off
