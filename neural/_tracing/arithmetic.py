"""What torch's arithmetic operators compute, as nodes. Each rule takes the operator's own arguments.

A rule mirrors the operator's roundings one for one, or marks its result as ``fused``, which no proof covers.
It returns None for arguments that it does not cover. Operators with no rule are taken apart by torch's own
decompositions, so these are only the primitives and those that proofs cover.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from automata._shared.arrays import IntArray
from neural._running.outputs import to_numpy
from neural._tracing.expressions import Expressions
from neural._tracing.memory import Memory

_FUNCTIONS = (
    *("neg", "reciprocal", "maximum", "tanh", "sigmoid", "exp", "expm1", "log", "log1p", "logaddexp", "sqrt"),
    *("rsqrt", "erf", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "asinh", "atanh"),
    *("exp2", "log2", "log10", "erfc", "sign", "remainder", "fmod", "lt", "eq"),
)
"""The operators that are instructions of a program under their own names."""

_AGES_OF_A_WINDOW = 4  # A sum whose terms have more ages than this runs over the whole word.


class Arithmetic:
    """``rule(name)`` is the rule of an operator."""

    def __init__(self, expressions: Expressions, memory: Memory) -> None:
        self._e, self._memory = expressions, memory
        self._time_axes: set[tuple[object, ...]] = set()
        self.length = 0
        """The length of the words of the current pass."""
        self.dtype = torch.float32
        """The type in which the current operator computes. It rounds plain numbers to that first."""

    def rule(self, name: str) -> Callable[..., IntArray | None] | None:
        if name in _FUNCTIONS:
            return partial(self._apply, name)
        if name in ("floor", "ceil", "trunc"):
            return partial(self.to_whole, name)
        return getattr(self, f"on_{name.lstrip('_')}", None)

    def _nodes(self, value: Any) -> IntArray:
        if isinstance(value, np.ndarray):
            return value
        if isinstance(value, Tensor) and not self._is_scalar(value):
            return self._memory.read(value)
        narrow = self.dtype == torch.float32
        with np.errstate(over="ignore"):
            return self._e.constant(np.float32(float(value)) if narrow else float(value))

    def _is_scalar(self, tensor: Tensor) -> bool:
        """Whether a tensor is rounded to the operator's type, like a Python number."""
        is_plain = self._memory.is_concrete if tensor.dtype == self.dtype else self._memory.is_fixed
        return not tensor.ndim and is_plain(tensor)

    def _apply(self, operation: str, *operands: Any) -> IntArray:
        return np.asarray(self._e.apply(operation, *map(self._nodes, operands)))

    def to_whole(self, operation: str, x: Any) -> IntArray:
        """A quotient is divided here, since ``41 * (1 / 41)`` falls short of 1 and would be rounded down."""
        e, nodes = self._e, np.array(self._nodes(x), ndmin=1)
        quotients = e.is_a("mul", nodes)
        quotients[quotients] = e.is_a("reciprocal", e.operands(nodes[quotients])[:, 1])
        dividends, inverses, _ = e.operands(nodes[quotients]).T
        nodes[quotients] = e.apply("div", dividends, e.operands(inverses)[:, 0])
        return self._apply(operation, nodes)

    def _scaled(self, x: Any, factor: Any) -> IntArray:
        return self._nodes(x) if factor == 1 else self._apply("mul", factor, x)

    # Sums and products

    def on_add(self, x: Any, y: Any, alpha: Any = 1) -> IntArray:
        return self._apply("add", x, self._scaled(y, alpha))

    def on_sub(self, x: Any, y: Any, alpha: Any = 1) -> IntArray:
        return self._apply("add", x, self._apply("neg", self._scaled(y, alpha)))

    def on_rsub(self, x: Any, y: Any, alpha: Any = 1) -> IntArray:
        return self.on_sub(y, x, alpha)

    def on_mul(self, x: Any, y: Any) -> IntArray:
        return self._apply("mul", x, y)

    def on_div(self, x: Any, y: Any, rounding_mode: str | None = None) -> IntArray:
        quotient = self._apply("mul", x, self._apply("reciprocal", y))
        return quotient if rounding_mode is None else self.to_whole(rounding_mode, quotient)

    def on_floor_divide(self, x: Any, y: Any) -> IntArray:
        return self.on_div(x, y, "floor")

    def on_addcmul(self, x: Any, y: Any, z: Any, value: Any = 1) -> IntArray:
        return self.on_add(x, self.on_mul(self._scaled(y, value), z))

    def on_lerp(self, start: Any, end: Any, weight: Any) -> IntArray:
        return self._apply("mix", weight, start, end)

    def on_pow(self, x: Any, exponent: Any) -> IntArray:
        if not isinstance(exponent, Tensor) and exponent in (1, 2, 3):
            return reduce(self.on_mul, [self._nodes(x)] * int(exponent))
        return self._apply("pow", x, exponent)

    def on_silu(self, x: Any) -> IntArray:
        return self._e.fused(self.on_mul(x, self._apply("sigmoid", x)), "silu")

    def on_round(self, x: Any, decimals: int = 0) -> IntArray | None:
        return None if decimals else self.to_whole("round", x)

    # Choices

    def on_minimum(self, x: Any, y: Any) -> IntArray:
        return self._apply("neg", self._apply("maximum", self._apply("neg", x), self._apply("neg", y)))

    def on_clamp(self, x: Any, min: Any = None, max: Any = None) -> IntArray:
        raised = self._nodes(x) if min is None else self._apply("maximum", x, min)
        return raised if max is None else self.on_minimum(raised, max)

    on_clamp_min = on_clamp
    on_clamp_max = on_minimum

    def on_relu(self, x: Any) -> IntArray:
        return self.on_clamp(x, 0)

    def on_hardtanh(self, x: Any, min_val: Any = -1, max_val: Any = 1) -> IntArray:
        return self.on_clamp(x, min_val, max_val)

    def on_leaky_relu(self, x: Any, negative_slope: Any = 0.01) -> IntArray | None:
        return self._apply("maximum", x, self.on_mul(x, negative_slope)) if negative_slope <= 1 else None

    def on_abs(self, x: Any) -> IntArray:
        return self._apply("maximum", x, self._apply("neg", x))

    def on_where(self, condition: Any, x: Any, y: Any) -> IntArray:
        return self._apply("where", condition, x, y)

    def on_masked_fill(self, x: Any, mask: Any, value: Any) -> IntArray:
        return self.on_where(mask, value, x)

    def on_gt(self, x: Any, y: Any) -> IntArray:
        return self._apply("lt", y, x)

    def on_ge(self, x: Any, y: Any) -> IntArray:
        return self.on_logical_not(self._apply("lt", x, y))

    def on_le(self, x: Any, y: Any) -> IntArray:
        return self.on_ge(y, x)

    def on_ne(self, x: Any, y: Any) -> IntArray:
        return self.on_logical_not(self._apply("eq", x, y))

    def on_logical_not(self, x: Any) -> IntArray:
        return self._apply("eq", x, 0)

    def on_logical_and(self, x: Any, y: Any) -> IntArray:
        return self.on_where(x, self.on_ne(y, 0), 0)

    def on_logical_or(self, x: Any, y: Any) -> IntArray:
        return self.on_where(x, 1, self.on_ne(y, 0))

    def on_bitwise_not(self, x: Tensor) -> IntArray | None:
        return self.on_logical_not(x) if x.dtype == torch.bool else None

    def on_bitwise_and(self, x: Tensor, y: Any) -> IntArray | None:
        return self.on_logical_and(x, y) if self.dtype == torch.bool else None

    def on_bitwise_or(self, x: Tensor, y: Any) -> IntArray | None:
        return self.on_logical_or(x, y) if self.dtype == torch.bool else None

    # Matrix products

    def _vectors(self, matrix: Tensor, other: Tensor) -> IntArray:
        """The rows of a factor. Weights that were computed, as by pruning, count as the numbers they are."""
        memory = self._memory
        if memory.is_concrete(matrix) or (memory.is_fixed(matrix) and not memory.is_fixed(other)):
            rows: IntArray = memory.derived(matrix, "rows", lambda: self._e.weight_vectors(to_numpy(matrix)))
            return rows
        return self._e.vectors(memory.read(matrix))

    def on_mm(self, x: Tensor, y: Tensor) -> IntArray:
        if x.shape[-1] == 1:
            return self.on_mul(x, y)
        return self._apply("dot", self._vectors(x, y)[..., None], self._vectors(y.mT, x)[..., None, :])

    on_bmm = on_mm

    def on_mv(self, matrix: Tensor, x: Tensor) -> IntArray:
        return self.on_mm(x[None], matrix.mT).ravel()

    def on_dot(self, x: Tensor, y: Tensor) -> IntArray:
        return self.on_mv(y[None], x)

    def on_addmm(self, bias: Tensor, x: Tensor, y: Tensor, beta: Any = 1, alpha: Any = 1) -> IntArray | None:
        return self.on_add(self.on_mm(x, y), bias) if beta == alpha == 1 else None

    on_baddbmm = on_addmm

    def on_trilinear(self, x: Tensor, weight: Tensor, y: Tensor, *axes: Any) -> IntArray | None:
        """``nn.Bilinear``, whose weight is ``[output, x, y]``."""
        if list(axes[:4]) != [[1, 3], [0], [1, 2], [2, 3]]:
            return None
        pairs = self.on_mul(self._nodes(x)[:, :, None], self._nodes(y)[:, None, :]).reshape(len(x), -1)
        rows = self._vectors(weight.flatten(1), x if self._memory.is_fixed(y) else y)
        return self._e.fused(self._apply("dot", self._e.vectors(pairs)[:, None], rows), "bilinear")

    def on_convolution(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        stride: list[int],
        padding: list[int],
        dilation: list[int],
        transposed: bool,
        output_padding: list[int],
        groups: int,
    ) -> IntArray | None:
        if x.ndim != 3 or transposed or not self._memory.is_fixed(weight):
            return None
        margins = [(0, 0), (0, 0), (padding[0], padding[0])]
        padded = np.pad(self._nodes(x), margins, constant_values=self._nodes(0))
        span = (weight.shape[2] - 1) * dilation[0] + 1
        windows = np.lib.stride_tricks.sliding_window_view(padded, span, 2)[
            :, :, :: stride[0], :: dilation[0]
        ]
        batch, _, time, _ = windows.shape
        by_group = windows.transpose(0, 2, 1, 3).reshape(batch, time, groups, -1)
        filters = self._e.weight_vectors(to_numpy(weight).reshape(len(weight), -1))
        total = self._apply("dot", np.repeat(self._e.vectors(by_group), len(weight) // groups, 2), filters)
        total = total if bias is None else self.on_add(total, bias)
        return np.asarray(self._e.fused(total, "convolution").transpose(0, 2, 1))

    # Reductions

    def _runs_over_time(self, operation: str, nodes: IntArray, axis: int) -> bool:
        """Whether an axis is the word's. A short word cannot show it, so the longest is traced first."""
        place = operation, nodes.ndim, axis, nodes.shape[axis] - self.length
        ages = np.moveaxis(self._e.ages[nodes], axis, 0).reshape(nodes.shape[axis], -1).max(axis=1)
        if len(np.unique(ages)) > _AGES_OF_A_WINDOW:
            self._time_axes.add(place)
        return place in self._time_axes

    def _scan(self, operation: str, nodes: IntArray, axis: int) -> IntArray:
        """Every partial result from left to right, so that each word's builds on its prefix's."""
        if not nodes.size:
            return nodes
        terms = [np.asarray(term) for term in np.moveaxis(nodes, axis, 0)]
        return np.stack(list(accumulate(terms, partial(self._apply, operation))), axis)

    def _reduce(self, operation: str, x: Any, dim: int | Sequence[int] | None) -> IntArray:
        """The reduced axes are kept, with the size 1."""
        nodes = np.atleast_1d(self._nodes(x))
        axes = range(nodes.ndim) if dim is None or dim == [] else np.atleast_1d(dim) % nodes.ndim
        for axis in map(int, axes):
            if not nodes.shape[axis]:
                nothing = {"add": 0.0, "mul": 1.0}.get(operation, -math.inf)
                nodes = self._e.constant(nodes.sum(axis, keepdims=True) + nothing)
            elif self._runs_over_time(operation, nodes, axis):
                nodes = self._scan(operation, nodes, axis).take([-1], axis)
                if operation != "maximum":
                    nodes = self._e.fused(nodes, "a sum or product over the whole word")
            else:
                nodes = np.expand_dims(self._reduce_last(operation, np.moveaxis(nodes, axis, -1)), axis)
        return nodes

    def _reduce_last(self, operation: str, nodes: IntArray) -> IntArray:
        if operation == "add" and nodes.shape[-1] > 1:
            ones = self._e.constant(np.ones(nodes.shape[-1]))
            return self._apply("dot", *(np.asarray(self._e.vectors(side)) for side in (nodes, ones)))
        while (half := nodes.shape[-1] // 2) > 0:
            merged = self._apply(operation, nodes[..., :half], nodes[..., half : 2 * half])
            nodes = np.concatenate([merged, nodes[..., 2 * half :]], -1)
        return nodes[..., 0]

    def on_sum(self, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> IntArray:
        return self._reduce("add", x, dim)

    def on_mean(self, x: Any, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> IntArray:
        nodes = self._nodes(x)
        total = self._reduce("add", nodes, dim)
        return self.on_mul(total, self._apply("reciprocal", nodes.size // total.size))

    def on_var(self, x: Tensor, dim: Any = None, correction: Any = None, keepdim: bool = False) -> IntArray:
        total = self._reduce("add", self.on_pow(self.on_sub(x, self.on_mean(x, dim)), 2), dim)
        count = x.numel() // total.size - (1 if correction is None else correction)
        return self._e.fused(self.on_mul(total, self._apply("reciprocal", count)), "var")

    def on_prod(self, x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> IntArray:
        return self._e.fused(self._reduce("mul", x, dim), "prod")

    def on_amax(self, x: Any, dim: Any = None, keepdim: bool = False) -> IntArray:
        return self._reduce("maximum", x, dim)

    def on_amin(self, x: Tensor, dim: Any = None, keepdim: bool = False) -> IntArray:
        return self._apply("neg", self.on_amax(self._apply("neg", x), dim))

    on_max, on_min = on_amax, on_amin

    def on_argmax(self, x: Tensor, dim: int | None = None, keepdim: bool = False) -> IntArray | None:
        if dim is None:
            return None
        (best, *others), place = np.moveaxis(self._nodes(x), dim, 0)[..., None], self._nodes(0)
        for number, value in enumerate(others, 1):
            place = self.on_where(self._apply("lt", best, value), number, place)
            best = self._apply("maximum", best, value)
        return place

    def on_max_pool2d_with_indices(self, x: Tensor, kernel_size: list[int], *options: Any) -> IntArray | None:
        covers_all = list(x.shape[-2:]) == kernel_size and not any(options[1] if options[1:] else ())
        return self.on_amax(x, [-2, -1]) if covers_all else None

    def on_adaptive_max_pool2d(self, x: Tensor, output_size: list[int]) -> IntArray | None:
        return self.on_amax(x, [-2, -1]) if output_size == [1, 1] else None

    def on_avg_pool2d(self, x: Tensor, kernel_size: list[int], *options: Any) -> IntArray | None:
        covers_all = list(x.shape[-2:]) == kernel_size and not any(options[1] if options[1:] else ())
        return self.on_mean(x, [-2, -1]) if covers_all and not any(options[4:]) else None

    def on_logsumexp(self, x: Tensor, dim: Any, keepdim: bool = False) -> IntArray:
        return self._e.fused(self._reduce("logaddexp", x, dim), "logsumexp")

    def _log_shares(self, x: Tensor, dim: int) -> IntArray:
        return self.on_sub(x, self._reduce("logaddexp", x, dim))

    def on_log_softmax(self, x: Tensor, dim: int, half_to_float: bool = False) -> IntArray:
        return self._e.fused(self._log_shares(x, dim), "log_softmax")

    def on_softmax(self, x: Tensor, dim: int, half_to_float: bool = False) -> IntArray:
        return self._e.fused(self._apply("exp", self._log_shares(x, dim)), "softmax")

    def on_log_sigmoid_forward(self, x: Tensor) -> IntArray:
        return self._e.fused(self._apply("logsigmoid", x), "logsigmoid")

    def on_cumsum(self, x: Tensor, dim: int, dtype: Any = None) -> IntArray:
        return self._e.fused(self._scan("add", self._nodes(x), dim), "cumsum")

    def on_cumprod(self, x: Tensor, dim: int, dtype: Any = None) -> IntArray:
        return self._e.fused(self._scan("mul", self._nodes(x), dim), "cumprod")

    def on_cummax(self, x: Tensor, dim: int) -> IntArray:
        return self._scan("maximum", self._nodes(x), dim)

    def on_logcumsumexp(self, x: Tensor, dim: int) -> IntArray:
        return self._e.fused(self._scan("logaddexp", self._nodes(x), dim), "logcumsumexp")
