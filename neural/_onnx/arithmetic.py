"""ONNX's arithmetic operators.

A rule takes a node's inputs in order, and its attributes by name. What is an attribute in one version of an
operator and an input in a later one has one name, so one rule serves both.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

from neural._onnx.limits import MAX_NUMBERS, check_size
from neural._onnx.shapes import Integers, Rule, integers, pad

Activation: TypeAlias = Callable[..., Tensor]


def _of_one(function: Callable[[Tensor], Tensor]) -> Activation:
    """A rule that has a signature, which torch's own functions lack."""
    return lambda x: function(x)


def _elementwise(function: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    if math.prod(operand.numel() for operand in operands) > MAX_NUMBERS:
        check_size(torch.broadcast_shapes(*(operand.shape for operand in operands)))
    return function(*operands)


def _of_two(function: Callable[[Tensor, Tensor], Tensor]) -> Rule:
    return lambda a, b: _elementwise(function, a, b)


def _of_many(function: Callable[[Tensor, Tensor], Tensor]) -> Rule:
    return lambda *operands: reduce(partial(_elementwise, function), operands)


def _divide(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.is_floating_point() else torch.div(a, b, rounding_mode="trunc")


def _gelu(x: Tensor, approximate: str = "none") -> Tensor:
    return functional.gelu(x, approximate=approximate)


def _selu(x: Tensor, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Tensor:
    return gamma * functional.elu(x, alpha)


def _hard_sigmoid(x: Tensor, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return (alpha * x + beta).clamp(0, 1)


def _clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    raised = x if min is None else x.clamp(min=min)
    return raised if max is None else raised.clamp(max=max)


def _is_infinite(x: Tensor, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    return ((x == -math.inf) & bool(detect_negative)) | ((x == math.inf) & bool(detect_positive))


ACTIVATIONS: dict[str, Activation] = {
    "Elu": lambda x, alpha=1.0: functional.elu(x, alpha),
    "HardSigmoid": _hard_sigmoid,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "Relu": _of_one(torch.relu),
    "Sigmoid": _of_one(torch.sigmoid),
    "Softplus": _of_one(functional.softplus),
    "Softsign": _of_one(functional.softsign),
    "Tanh": _of_one(torch.tanh),
    "ThresholdedRelu": lambda x, alpha=1.0: torch.where(x > alpha, x, 0),
}
"""The operators that a recurrent layer may also name as its activations."""


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.numel() * b.numel() > MAX_NUMBERS:
        batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        check_size([*batch, *a.shape[-2:-1], b.shape[-1] if b.ndim > 1 else 1])
    return a @ b


def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    product = _matmul(a.t() if transA else a, b.t() if transB else b)
    if alpha != 1:
        product = alpha * product
    if c is None:
        return product
    return _elementwise(torch.add, product, c if beta == 1 else beta * c)


def _einsum(*operands: Tensor, equation: str) -> Tensor:
    check_size(torch.einsum(equation, *(torch.empty_like(x, device="meta") for x in operands)).shape)
    return torch.einsum(equation, *operands)


def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    rank = x.ndim - 2
    dilations, strides = list(dilations or [1] * rank), list(strides or [1] * rank)
    if auto_pad.startswith("SAME"):
        totals = [
            max(0, (size - 1) // stride * stride + (width - 1) * dilation + 1 - size)
            for size, width, stride, dilation in zip(
                x.shape[2:], weight.shape[2:], strides, dilations, strict=True
            )
        ]
        less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
        pads = less + more if auto_pad == "SAME_UPPER" else more + less
    if any(pads):
        x = pad(x, pads, axes=range(2, x.ndim))
    check_size([len(x), len(weight), *x.shape[2:]])
    if rank == 2 and x.shape[2] == weight.shape[2] == 1:  # TensorFlow's way to convolve in one dimension.
        return torch.conv1d(x[:, :, 0], weight[:, :, 0], bias, strides[1], 0, dilations[1], group)[:, :, None]
    return torch.convolution(x, weight, bias, strides, [0] * rank, dilations, False, [0] * rank, group)


def _reduction(function: Callable[[Tensor, list[int]], Tensor]) -> Rule:
    """The rule of a function that keeps the axes that it reduces."""

    def rule(
        x: Tensor, axes: Integers | None = None, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        chosen = [] if axes is None else integers(axes)
        if not chosen and noop_with_empty_axes:
            x, chosen, keepdims = x[None], [0], 0
        chosen = chosen or list(range(x.ndim))
        reduced = function(x, chosen).to(x.dtype)
        return reduced if keepdims else reduced.squeeze(chosen)

    return rule


def _product(x: Tensor, axes: list[int]) -> Tensor:
    return reduce(lambda rest, axis: rest.prod(axis, True), axes, x)


def _position_of(function: Callable[[Tensor, int, bool], Tensor]) -> Rule:
    def rule(x: Tensor, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
        if select_last_index:
            return x.shape[axis] - 1 - function(x.flip(axis), axis, bool(keepdims))
        return function(x, axis, bool(keepdims))

    return rule


def _top_k(x: Tensor, k: Integers, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Tensor, ...]:
    ranked = x.sort(dim=axis, descending=bool(largest), stable=True)
    return tuple(part.narrow(axis, 0, integers(k)[0]) for part in ranked)


def _cumulative_sum(x: Tensor, axis: Integers, exclusive: int = 0, reverse: int = 0) -> Tensor:
    (along,) = integers(axis)
    if reverse:
        return _cumulative_sum(x.flip(along), along, exclusive).flip(along)
    sums = x.cumsum(along, dtype=x.dtype)
    return pad(sums, [1, -1], axes=[along]) if exclusive else sums


def _shares(function: Callable[[Tensor, int], Tensor]) -> Rule:
    def rule(x: Tensor, axis: int = -1, with_later_axes: bool = False) -> Tensor:
        return function(x.flatten(axis), -1).reshape(x.shape) if with_later_axes else function(x, axis)

    return rule


def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    scaled = functional.layer_norm(x, x.shape[axis:], eps=epsilon) * scale
    return scaled if bias is None else scaled + bias


def _rms_norm(x: Tensor, scale: Tensor, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1) -> Tensor:
    return functional.rms_norm(x, list(x.shape[axis:]), eps=epsilon) * scale


def _batch_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Tensor:
    _require_inference(training_mode)
    return ((x.movedim(1, -1) - mean) * (scale / (variance + epsilon).sqrt()) + bias).movedim(-1, 1)


def _lp_norm(x: Tensor, axis: int = -1, p: int = 2) -> Tensor:
    return functional.normalize(x, p, axis, eps=torch.finfo(x.dtype).tiny)


def _dropout(x: Tensor, ratio: Any = None, training_mode: Any = None, seed: int = 0) -> tuple[Tensor, Tensor]:
    _require_inference(training_mode)
    return x, torch.ones_like(x, dtype=torch.bool)


def _require_inference(training_mode: Any) -> None:
    if training_mode:
        raise ValueError("it is in training mode; call eval() before you export")


_AS_IN_TORCH = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor IsNaN Log Neg Reciprocal Round Sign "
    "Sin Sinh Sqrt Tan"
)

RULES: dict[str, Rule] = {
    **ACTIVATIONS,
    **{name: _of_one(getattr(torch, name.lower())) for name in _AS_IN_TORCH.split()},
    "Celu": lambda x, alpha=1.0: functional.celu(x, alpha),
    "Clip": _clip,
    "Erfc": lambda x: 1 - x.erf(),  # Not in the standard, but tf2onnx writes it.
    "Gelu": _gelu,
    "HardSwish": _of_one(functional.hardswish),
    "IsInf": _is_infinite,
    "Mish": _of_one(functional.mish),
    "Not": _of_one(torch.logical_not),
    "PRelu": _of_two(lambda x, slope: torch.where(x < 0, slope * x, x)),
    "Selu": _selu,
    "Swish": lambda x, alpha=1.0: x * torch.sigmoid(alpha * x),
    # Of several operands
    "Add": _of_two(torch.add),
    "And": _of_two(torch.logical_and),
    "Div": _of_two(_divide),
    "Equal": _of_two(torch.eq),
    "Greater": _of_two(torch.gt),
    "GreaterOrEqual": _of_two(torch.ge),
    "Less": _of_two(torch.lt),
    "LessOrEqual": _of_two(torch.le),
    "Max": _of_many(torch.maximum),
    "Mean": lambda *operands: _of_many(torch.add)(*operands) / len(operands),
    "Min": _of_many(torch.minimum),
    "Mod": lambda a, b, fmod=0: _elementwise(torch.fmod if fmod else torch.remainder, a, b),
    "Mul": _of_two(torch.mul),
    "Or": _of_two(torch.logical_or),
    "Pow": _of_two(lambda x, exponent: torch.pow(x, exponent).to(x.dtype)),
    "Sub": _of_two(torch.sub),
    "Sum": _of_many(torch.add),
    "Where": lambda condition, a, b: _elementwise(torch.where, condition, a, b),
    "Xor": _of_two(torch.ne),
    # Products
    "Conv": _convolution,
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": _matmul,
    # Reductions
    "ArgMax": _position_of(torch.argmax),
    "ArgMin": _position_of(torch.argmin),
    "CumSum": _cumulative_sum,
    "GlobalAveragePool": lambda x: x.mean(list(range(2, x.ndim)), True),
    "GlobalMaxPool": lambda x: x.amax(list(range(2, x.ndim)), True),
    "ReduceL1": _reduction(lambda x, axes: x.abs().sum(axes, True)),
    "ReduceL2": _reduction(lambda x, axes: (x * x).sum(axes, True).sqrt()),
    "ReduceLogSum": _reduction(lambda x, axes: x.sum(axes, True).log()),
    "ReduceLogSumExp": _reduction(lambda x, axes: x.logsumexp(axes, True)),
    "ReduceMax": _reduction(lambda x, axes: x.amax(axes, True)),
    "ReduceMean": _reduction(lambda x, axes: x.mean(axes, True)),
    "ReduceMin": _reduction(lambda x, axes: x.amin(axes, True)),
    "ReduceProd": _reduction(_product),
    "ReduceSum": _reduction(lambda x, axes: x.sum(axes, True)),
    "ReduceSumSquare": _reduction(lambda x, axes: (x * x).sum(axes, True)),
    "TopK": _top_k,
    # Normalization
    "BatchNormalization": _batch_norm,
    "Dropout": _dropout,
    "LayerNormalization": _layer_norm,
    "LogSoftmax": _shares(torch.log_softmax),
    "LpNormalization": _lp_norm,
    "RMSNormalization": _rms_norm,
    "Softmax": _shares(torch.softmax),
}
