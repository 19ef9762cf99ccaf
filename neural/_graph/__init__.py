"""A network's arithmetic as plain data, which stepping, the prover and the checker all read. NumPy only."""

from neural._graph.cells import GATES, graph_of, layer_program
from neural._graph.graph import HasGraph, Link, Output, StepGraph, Task
from neural._graph.program import Builder, Instruction, Program
from neural._graph.shapes import checked_weights, weights_of

__all__ = [
    "GATES",
    "Builder",
    "HasGraph",
    "Instruction",
    "Link",
    "Output",
    "Program",
    "StepGraph",
    "Task",
    "checked_weights",
    "graph_of",
    "layer_program",
    "weights_of",
]
