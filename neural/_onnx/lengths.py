"""Whether a file that is a recurrence on short words may be something else on long ones.

Tracing follows what depends on the symbols. What is left are counts: sizes, counters and sums of masks, which
change with a word's length and not with its symbols. A few short runs show them. Each node that is handed
a count must be of a kind that treats every length alike, and no fixed bound may lie ahead of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from neural._onnx.interpreter import OnnxNode, OnnxPass
from neural._onnx.shapes import integers

WATCHED_LENGTHS = (7, 8)  # Shorter than the traced words, so that no bound falls between the two tests.

NO_BOUND = 2**31 - 1  # Exporters write this, or more, for "to the end".
_COMPARISONS = frozenset({"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min"})
_LINEAR = frozenset({"Add", "Sub", "Mul", "Neg", "Sum", "CumSum", "ReduceSum"})
_RANKINGS = frozenset({"ReduceMax", "ReduceMin", "TopK"})
_PLUMBING = frozenset(
    {
        *("Identity", "Shape", "Size", "Where", "ReduceProd", "Loop", "Scan"),
        *("Concat", "Split", "Slice", "Squeeze", "Unsqueeze", "Reshape", "Flatten", "Transpose"),
        *("ConstantOfShape", "Expand", "Tile", "Range", "Pad", "ReverseSequence", "RNN", "GRU", "LSTM"),
        *("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"),
        *("SequenceAt", "SequenceInsert"),
    }
)

_Pair: TypeAlias = tuple[Any, Any]
"""A value for the shorter word and for the longer one."""


@dataclass(frozen=True)
class _NodeRun:
    node: OnnxNode
    arguments: Sequence[Any]
    results: Sequence[Any]
    steps: int


class WatchedPass(OnnxPass):
    """It keeps what each node was given the last time that it ran."""

    def __init__(self, length: int) -> None:
        super().__init__(length)
        self.visits: dict[int, _NodeRun] = {}

    def ran(self, node: OnnxNode, arguments: Sequence[Any], results: Sequence[Any], steps: int) -> None:
        self.visits[id(node)] = _NodeRun(node, arguments, results, steps)


def length_doubt(shorter: WatchedPass, longer: WatchedPass, others: Sequence[WatchedPass]) -> str | None:
    """The first sign that long words are treated otherwise.

    Two passes repeat one symbol, and ``others`` read other words of the longer length, if there are any. It
    takes several to tell a count from rounding noise, such as the mean of a centred vector.
    """
    if shorter.visits.keys() != longer.visits.keys():
        return "the file takes a branch that depends on the length"
    for key, before in shorter.visits.items():
        after = longer.visits[key]
        pairs = list(zip(before.arguments, after.arguments, strict=True))
        runs = [other.visits.get(key, after).arguments for other in others]
        ignores_symbols = [
            all(_are_equal(value, run[at]) for run in runs) if runs else _is_whole(value)
            for at, value in enumerate(after.arguments)
        ]
        counts = {at: pair for at, pair in enumerate(pairs) if ignores_symbols[at] and _grows(*pair)}
        if sign := _bound_ahead(before, after, counts) or _use_of_counts(before, after, counts):
            return f"its {after.node.operator} node {sign}"
    return None


def _holds_numbers(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype != torch.bool and value.numel() > 0


def _is_whole(value: Any) -> bool:
    return _holds_numbers(value) and bool((value % 1 == 0).all())


def _are_equal(one: Any, another: Any) -> bool:
    return _holds_numbers(one) and torch.equal(one, another)


def _aligned(before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """Numbers that correspond. Of a tensor that has an axis for time, those are its extremes."""
    before, after = before.double(), after.double()
    if before.shape == after.shape:
        return before, after
    return torch.stack(before.aminmax()), torch.stack(after.aminmax())


def _grows(before: Any, after: Tensor) -> bool:
    return _holds_numbers(before) and not torch.equal(*_aligned(before, after))


def _is_settled(before: Tensor, after: Tensor) -> bool:
    """Whether no number is on its way through zero."""
    before, after = _aligned(before, after)
    return bool(((before == after) | ((before * after > 0) & (after.abs() > before.abs()))).all())


def _use_of_counts(before: _NodeRun, after: _NodeRun, counts: dict[int, _Pair]) -> str | None:
    operator, arguments = after.node.operator, after.arguments
    if not counts:
        return None
    if operator in _COMPARISONS and len(arguments) == 2:
        gaps = (a.double() - b.double() for a, b in (before.arguments, arguments))
        return None if _is_settled(*gaps) else "has a comparison that will change with the length"
    if not all(_is_settled(*pair) for pair in counts.values()):
        return "is given a number that runs out as words grow"
    if operator in _LINEAR:
        is_harmless = all(map(_is_whole, arguments)) and (operator != "Mul" or len(counts) == 1)
    elif operator in _RANKINGS:  # Numbers that grow alike keep their order.
        is_harmless = all(len(torch.sub(*_aligned(*pair)).unique()) == 1 for pair in counts.values())
    elif operator.startswith("Cast"):
        dtype = after.results[0].dtype
        is_harmless = _is_whole(arguments[0]) and (dtype.itemsize >= 4 or dtype == torch.bool)
    else:
        is_harmless = operator in _PLUMBING and (operator != "Range" or abs(arguments[2]) == 1)
    return None if is_harmless else "computes with the length"


def _bound_ahead(before: _NodeRun, after: _NodeRun, counts: dict[int, _Pair]) -> str | None:
    operator, first = after.node.operator, after.arguments[0] if after.arguments else None
    if operator == "Loop" and first is not None and 0 not in counts:
        is_limit = before.steps < after.steps and first < NO_BOUND
        return f"takes at most {int(first):,} steps" if is_limit else None
    if operator.startswith(("Gather", "Scatter")) and 1 in counts:
        axes = slice(None) if operator.endswith("ND") else after.node.attributes.get("axis", 0)
        is_fixed = before.arguments[0].shape[axes] == after.arguments[0].shape[axes]
        return "indexes a tensor of fixed size by the length" if is_fixed else None
    if operator == "SplitToSequence" and after.arguments[1:]:
        axis = after.node.attributes.get("axis", 0)
        is_filling = before.results[0][-1].shape[axis] != after.results[0][-1].shape[axis]
        return "cuts into chunks of a fixed size, whatever the length" if is_filling else None
    if operator == "Slice":
        for (size, bound), (later_size, later_bound) in zip(_bounds(before), _bounds(after), strict=True):
            gaps = torch.tensor([size - bound, later_size - later_bound], dtype=torch.float64, device="cpu")
            if later_bound < NO_BOUND and not _is_settled(*gaps):
                return f"keeps at most {max(later_size, later_bound):,} positions, whatever the length"
    return None


def _bounds(visit: _NodeRun) -> list[tuple[int, int]]:
    """How far each start, end and step of a slice reaches, with the size of its axis."""
    x, *inputs = visit.arguments
    given = {**visit.node.attributes, **dict(zip(("starts", "ends", "axes", "steps"), inputs, strict=False))}
    lists = {name: integers(value) for name, value in given.items() if value is not None}
    axes = lists.pop("axes", range(len(lists["starts"])))
    return [
        (x.shape[axis], abs(n)) for bounds in lists.values() for axis, n in zip(axes, bounds, strict=True)
    ]
