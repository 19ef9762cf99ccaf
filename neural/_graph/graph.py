"""The step graph, and what is known of its link to a model's own forward pass."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

from automata._shared.arrays import FloatArray
from automata.alphabet import Alphabet
from neural._graph.program import Builder, Program
from neural.weights import Weights

Task: TypeAlias = Literal["accept", "classes", "next_symbol"]


@dataclass(frozen=True, eq=False)
class Output:
    """A program, and a last linear layer that turns its results into logits.

    The layer stands apart so that a proof can bound the difference of two logits as one sum.
    """

    program: Program
    weight: FloatArray
    bias: FloatArray

    def whole(self) -> Program:
        builder = Builder(self.program.n_inputs)
        return builder.finish(
            builder.linear(builder.inline(self.program, builder.inputs), self.weight, self.bias, 0)
        )


@dataclass(frozen=True, eq=False)
class StepGraph:
    """A recurrent network as four programs.

    Attributes:
        inputs: For each column of the alphabet, the numbers that a step is fed.
        start: Takes nothing, and gives the state before the first symbol.
        step: Takes a state and then a row of ``inputs``, and gives the next state.
        output: Takes the state after a word that is not empty.
        empty: Takes the start state, and gives the empty word's logits.
        precision: The type in which the network computes.
        inexact: What the network does that these programs only approximate, such as a fused kernel that
            sums in an order of its own. No rounding bound covers that.
        weights: The same network as plain layers, if it is that.
        task: What the logits mean, as in ``wrap``.
    """

    alphabet: Alphabet
    inputs: FloatArray
    start: Program
    step: Program
    output: Output
    empty: Output
    precision: str
    inexact: tuple[str, ...] = ()
    weights: Weights[Any] | None = None
    task: Task = "accept"

    @property
    def width(self) -> int:
        """The numbers in a state."""
        return len(self.step.outputs)

    @property
    def programs(self) -> tuple[Program, ...]:
        return self.start, self.step, self.output.program, self.empty.program


@dataclass(frozen=True)
class Link:
    """The evidence that a graph is what a model computes. A proof is a theorem about the graph alone.

    Attributes:
        subject: What a proof of the graph is about, such as "the recurrence traced from Model.forward".
        evidence: How far that was held against the model itself.
        doubt: Why the model may compute something else. It withholds a proof.
        lengths: The lengths at which the model's code may behave otherwise.
    """

    subject: str
    evidence: str = ""
    doubt: str | None = None
    lengths: tuple[int, ...] = ()


@runtime_checkable
class HasGraph(Protocol):
    """A network that can say what it computes now."""

    def _graph(self) -> StepGraph:
        """The graph, read afresh from the model."""

    def _link(self, thorough: bool) -> Link:
        """What is known of the latest graph. ``thorough`` first runs the long tests, which a proof needs."""
