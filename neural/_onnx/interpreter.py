"""An ONNX graph as plain data, and running it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import torch
from torch import Tensor

from automata.errors import InputError
from neural._onnx import arithmetic, layers, shapes
from neural._onnx.limits import StepCount
from neural._running.failures import summary

Values: TypeAlias = dict[str, Any]
"""The tensors and sequences in scope. The name of an input that is left out is empty, and its value None."""


@dataclass(frozen=True)
class OnnxNode:
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]

    @property
    def bodies(self) -> list[OnnxGraph]:
        return [value for value in self.attributes.values() if isinstance(value, OnnxGraph)]


@dataclass(frozen=True)
class OnnxGraph:
    """Nodes in an order in which they can run. Its constants are kept outside, and found by name."""

    inputs: tuple[str, ...]
    nodes: tuple[OnnxNode, ...]
    outputs: tuple[str, ...]

    def walk(self) -> Iterator[OnnxNode]:
        """Every node, with those in the bodies of loops and branches."""
        for node in self.nodes:
            yield node
            for body in node.bodies:
                yield from body.walk()


class NodeFailure(RuntimeError):
    """A node cannot compute on what it was given."""


class OnnxPass(StepCount):
    """One run of a file's graph."""

    def ran(self, node: OnnxNode, arguments: Sequence[Any], results: Sequence[Any], steps: int) -> None:
        """Called after each node, with the steps that it took."""


def run(graph: OnnxGraph, inputs: Sequence[Any], values: Values, steps: OnnxPass) -> list[Any]:
    """The graph's outputs. All that it computes on the way is added to ``values``."""
    values.update(zip(graph.inputs, inputs, strict=True))
    for node in graph.nodes:
        run_node(node, values, steps)
    return [values[name] for name in graph.outputs]


def run_node(node: OnnxNode, values: Values, steps: OnnxPass) -> None:
    arguments = [values[name] if name else None for name in node.inputs]
    taken = steps.taken
    try:
        results = RULES[node.operator](*context(node, values, steps), *arguments, **node.attributes)
    except (InputError, NodeFailure, torch.OutOfMemoryError):
        raise
    except (RuntimeError, ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise NodeFailure(f"its {node.operator} node fails with {summary(error)}") from error
    results = results if isinstance(results, tuple) else (results,)
    if any(node.outputs[len(results) :]):
        raise NodeFailure(f"its {node.operator} node gives {len(results)} of its {len(node.outputs)} outputs")
    values.update(zip(node.outputs, results, strict=False))
    steps.ran(node, arguments, results, steps.taken - taken)


def context(node: OnnxNode, values: Values, steps: OnnxPass) -> tuple[Any, ...]:
    """What a node's rule takes before the node's inputs."""
    if node.operator in _CONTROL:
        return dict(values), steps
    return (steps,) if node.operator in layers.RULES else ()


def _if(
    values: Values, steps: OnnxPass, condition: Tensor, *, then_branch: OnnxGraph, else_branch: OnnxGraph
) -> tuple[Any, ...]:
    return tuple(run(then_branch if condition else else_branch, [], values, steps))


def _loop(
    values: Values, steps: OnnxPass, trips: Tensor | None, more: Tensor | None, *state: Any, body: OnnxGraph
) -> tuple[Any, ...]:
    device = next(value.device for value in values.values() if isinstance(value, Tensor))
    can_stop, carried, rows = more is not None, list(state), []
    more = torch.tensor(True, device=device) if more is None else more
    for trip in count() if trips is None else range(int(trips)):
        if can_stop and not more:
            break
        steps.take(1)
        more, *results = run(body, [torch.tensor(trip, device=device), more, *carried], values, steps)
        carried, row = results[: len(state)], results[len(state) :]
        rows.append(row)
    return *carried, *(shapes.join(column, 0, new_axis=True) for column in zip(*rows, strict=True))


def _scan(
    values: Values,
    steps: OnnxPass,
    *inputs: Tensor,
    body: OnnxGraph,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Any, ...]:
    def option(listed: Sequence[int], place: int) -> int:
        return listed[place] if listed else 0

    kept = len(inputs) - num_scan_inputs
    carried, scanned, rows, stacked = list(inputs[:kept]), [], [], []
    for place, x in enumerate(inputs[kept:]):
        x = x.movedim(option(scan_input_axes, place), 0)
        scanned.append(x.flip(0) if option(scan_input_directions, place) else x)
    steps.take(len(scanned[0]))
    for fed in zip(*scanned, strict=True):
        results = run(body, [*carried, *fed], values, steps)
        carried = results[:kept]
        rows.append(results[kept:])
    for place, column in enumerate(zip(*rows, strict=True)):
        ordered = column[::-1] if option(scan_output_directions, place) else column
        stacked.append(shapes.join(ordered, option(scan_output_axes, place), new_axis=True))
    return *carried, *stacked


_CONTROL: dict[str, shapes.Rule] = {"If": _if, "Loop": _loop, "Scan": _scan}

REORDER_GATES = "gates of a recurrent"
"""An operator of our own. No operator of ONNX has such a name."""

RULES: dict[str, shapes.Rule] = {
    **arithmetic.RULES,
    **shapes.RULES,
    **layers.RULES,
    **_CONTROL,
    REORDER_GATES: layers.reorder_gates,
}
