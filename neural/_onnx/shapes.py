"""ONNX's operators that make, cut, join and index tensors, or lists of them.

Only sizes and axes are read into Python. Indices stay in torch, because they may be the word's tokens.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from neural._onnx.limits import check_size

Rule: TypeAlias = Callable[..., Any]
"""It returns the node's output, or a tuple of them. ONNX's sequences are lists."""

Integers: TypeAlias = Tensor | Sequence[int] | int


def integers(value: Integers) -> list[int]:
    """Sizes or axes, from an input or an attribute."""
    if isinstance(value, Tensor):
        return [int(number) for number in value.reshape(-1).tolist()]
    return [value] if isinstance(value, int) else list(value)


def _shape(x: Tensor, start: int = 0, end: int | None = None) -> Tensor:
    return torch.tensor(x.shape[start:end], dtype=torch.int64, device=x.device)


def _filled(shape: Tensor, value: Tensor | None = None) -> Tensor:
    check_size(sizes := integers(shape))
    if value is None:
        return torch.zeros(sizes, dtype=torch.float32, device=shape.device)
    return torch.full(sizes, value.item(), dtype=value.dtype, device=shape.device)


def _range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    first, step = start.item(), delta.item()
    count = max(0, math.ceil((limit.item() - first) / step))
    check_size([count])
    return torch.arange(count, dtype=start.dtype, device=start.device) * step + first


def _reshape(x: Tensor, shape: Tensor, allowzero: int = 0) -> Tensor:
    return x.reshape([size if size or allowzero else x.shape[i] for i, size in enumerate(integers(shape))])


def _flatten(x: Tensor, axis: int = 1) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _squeeze(x: Tensor, axes: Integers = ()) -> Tensor:
    if not (chosen := integers(axes)):
        return x.squeeze()
    if any(x.shape[axis] != 1 for axis in chosen):
        raise ValueError(f"the axes {chosen} of the shape {list(x.shape)} are not all of size 1")
    return x.squeeze(chosen)


def _unsqueeze(x: Tensor, axes: Integers) -> Tensor:
    chosen = integers(axes)
    return reduce(torch.unsqueeze, sorted(axis % (x.ndim + len(chosen)) for axis in chosen), x)


def _transpose(x: Tensor, perm: Sequence[int] = ()) -> Tensor:
    return x.permute(list(perm or reversed(range(x.ndim))))


def _expand(x: Tensor, shape: Tensor) -> Tensor:
    wanted = integers(shape)
    wanted = [1] * (x.ndim - len(wanted)) + wanted
    present = [1] * (len(wanted) - x.ndim) + list(x.shape)
    sizes = [old if new == 1 else new for old, new in zip(present, wanted, strict=True)]
    check_size(sizes)
    return x.expand(sizes)


def _tile(x: Tensor, repeats: Tensor) -> Tensor:
    check_size([*x.shape, *integers(repeats)])
    return x.repeat(integers(repeats))


def join(parts: Sequence[Tensor], axis: int, new_axis: int = 0) -> Tensor:
    check_size([sum(part.numel() for part in parts)])
    return torch.stack(list(parts), axis) if new_axis else torch.cat(list(parts), axis)


def _split(x: Tensor, split: Integers = (), axis: int = 0, num_outputs: int = 1) -> tuple[Tensor, ...]:
    return tuple(x.split(integers(split) or math.ceil(x.shape[axis] / num_outputs), axis))


def _slice(
    x: Tensor, starts: Integers, ends: Integers, axes: Integers | None = None, steps: Integers | None = None
) -> Tensor:
    firsts = integers(starts)
    along = range(len(firsts)) if axes is None else integers(axes)
    strides = [1] * len(firsts) if steps is None else integers(steps)
    for axis, start, end, step in zip(along, firsts, integers(ends), strides, strict=True):
        if step < 0:  # Position p is position -1 - p of the flipped axis, and torch only steps forward.
            x, start, end, step = x.flip(axis), -1 - max(start, -x.shape[axis]), -1 - end, -step
        start, end, _ = slice(start, end).indices(x.shape[axis])
        x = x[(slice(None),) * (axis % x.ndim) + (slice(start, end, step),)]
    return x


def pad(
    x: Tensor, pads: Integers, value: Any = None, axes: Integers | None = None, mode: str = "constant"
) -> Tensor:
    along = range(x.ndim) if axes is None else integers(axes)
    amounts = integers(pads)
    for axis, before, after in zip(along, amounts[: len(along)], amounts[len(along) :], strict=True):
        if not before and not after:
            continue
        rows = x.movedim(axis, -1)
        check_size([*rows.shape[:-1], rows.shape[-1] + before + after])
        if mode == "constant":
            padded = functional.pad(rows, [before, after], value=0 if value is None else float(value))
        else:
            ours = {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}[mode]
            padded = functional.pad(rows.reshape(1, -1, rows.shape[-1]), [before, after], ours)
        x = padded.reshape(*rows.shape[:-1], padded.shape[-1]).movedim(-1, axis)
    return x


def _triangle(x: Tensor, k: Integers = 0, upper: int = 1) -> Tensor:
    return x.triu(*integers(k)) if upper else x.tril(*integers(k))


def reverse_sequences(x: Tensor, lengths: Tensor, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    x = x.movedim((time_axis, batch_axis), (0, 1))
    times = torch.arange(len(x), device=x.device)[:, None]
    sources = torch.where(times < lengths, lengths - 1 - times, times)
    return x[sources, torch.arange(x.shape[1], device=x.device)].movedim((0, 1), (time_axis, batch_axis))


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    axis %= x.ndim
    shape = [*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]]
    check_size(shape)
    # An index without axes would be read into Python.
    return x.movedim(axis, 0)[indices.reshape(-1).long()].movedim(0, axis).reshape(shape)


def _from_the_front(indices: Tensor, size: int) -> Tensor:
    return torch.where(indices < 0, indices + size, indices).long()


def _gather_elements(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    return x.gather(axis, _from_the_front(indices, x.shape[axis]))


def _gather_nd(x: Tensor, indices: Tensor, batch_dims: int = 0) -> Tensor:
    check_size([*indices.shape[:-1], *x.shape[batch_dims + indices.shape[-1] :]])
    batches = [
        torch.arange(size, device=x.device).reshape(-1, *[1] * (indices.ndim - 2 - axis))
        for axis, size in enumerate(x.shape[:batch_dims])
    ]
    return x[(*batches, *indices.long().unbind(-1))]


def _scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0, reduction: str = "none"
) -> Tensor:
    places = _from_the_front(indices, x.shape[axis])
    if reduction == "none":
        return x.scatter(axis, places, updates)
    ours = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin"}[reduction]
    return x.scatter_reduce(axis, places, updates, ours)


def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, reduction: str = "none") -> Tensor:
    if reduction not in ("none", "add"):
        raise ValueError(f"there is no rule for the reduction {reduction!r}")
    return x.clone().index_put_(indices.long().unbind(-1), updates, accumulate=reduction == "add")


def _one_hot(indices: Tensor, depth: Tensor, values: Tensor, axis: int = -1) -> Tensor:
    (width,) = integers(depth)
    check_size([*indices.shape, width])
    hot = _from_the_front(indices.long(), width)[..., None] == torch.arange(width, device=indices.device)
    return torch.where(hot, values[1], values[0]).movedim(-1, axis)


def _split_to_sequence(
    x: Tensor, split: Tensor | None = None, axis: int = 0, keepdims: int = 1
) -> list[Tensor]:
    if split is None:
        return list(x.split(1, axis) if keepdims else x.unbind(axis))
    return list(x.split(split.tolist(), axis))


def _inserted(sequence: list[Tensor], x: Tensor, position: Tensor | None = None) -> list[Tensor]:
    at = len(sequence) if position is None else int(position)
    return [*sequence[:at], x, *sequence[at:]]


RULES: dict[str, Rule] = {
    "Cast": lambda x, to, saturate=1, round_mode="up": x.to(to),
    "CastLike": lambda x, like, saturate=1, round_mode="up": x.to(like.dtype),
    "Concat": lambda *parts, axis: join(parts, axis),
    "ConstantOfShape": _filled,
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "Identity": lambda x: x,
    "OneHot": _one_hot,
    "Pad": pad,
    "Range": _range,
    "Reshape": _reshape,
    "ReverseSequence": reverse_sequences,
    "Scatter": _scatter_elements,
    "ScatterElements": _scatter_elements,
    "ScatterND": _scatter_nd,
    "Shape": _shape,
    "Size": lambda x: torch.tensor(x.numel(), device=x.device),
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Trilu": _triangle,
    "Unsqueeze": _unsqueeze,
    # Sequences
    "ConcatFromSequence": join,
    "SequenceAt": lambda sequence, position: sequence[int(position)],
    "SequenceConstruct": lambda *parts: list(parts),
    "SequenceEmpty": lambda dtype=1: [],
    "SequenceInsert": _inserted,
    "SequenceLength": lambda sequence: torch.tensor(len(sequence), device="cpu"),
    "SplitToSequence": _split_to_sequence,
}
