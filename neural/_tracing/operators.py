"""Following each operator that a forward pass hands to torch. The pass really runs; this keeps its shadow."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from automata._shared.arrays import IntArray
from neural._running.devices import precision_of
from neural._tracing.arithmetic import Arithmetic
from neural._tracing.blind_spots import BlindSpots
from neural._tracing.call_profile import leaves
from neural._tracing.expressions import Expressions
from neural._tracing.lookups import COPIES, Lookups
from neural._tracing.memory import Memory

_SHAPE_ONLY = frozenset(
    {
        *("zeros_like", "ones_like", "full_like", "empty_like", "zero", "is_same_size"),
        *("new_zeros", "new_ones", "new_full", "new_empty", "new_empty_strided"),
    }
)
_FILLED = _SHAPE_ONLY | {"zeros", "ones", "full", "empty", "empty_strided", "scalar_tensor", "arange"}
_VIEWS = frozenset({"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "unsafe_chunk"})
_CASTS = {"_to_copy": 0, "copy": 1}
"""Each with the place of the argument that it reads."""

_ADDITIVE = COPIES | {*_CASTS, "add", "sub", "rsub", "neg", "sum", "cumsum"}
_COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})
_PRODUCTS = frozenset({"mul", "mm", "bmm"})

_LARGEST_FIXED_TENSOR = 2**15  # Arithmetic on larger plain tensors prepares weights, and is not followed.

_Results = list[IntArray | None]
"""The nodes of each tensor that an operator returns, or None for plain numbers."""


class OperatorTracer(TorchDispatchMode):
    """``precisions`` holds the types in which the pass has computed on the word."""

    def __init__(self, expressions: Expressions) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._e, self.memory = expressions, Memory(expressions)
        self.arithmetic, self._lookups = (
            Arithmetic(expressions, self.memory),
            Lookups(expressions, self.memory),
        )
        self.precisions: set[str] = set()
        self.blind_spots = BlindSpots()
        self._depth = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or torch would import its compiler, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__.removesuffix("_")
        if func.namespace not in ("aten", "prims"):  # A user's own operator may have any name.
            name = f"{func.namespace}.{name}"
        tensors = _tensors((args, {key: value for key, value in kwargs.items() if key != "out"}))
        if func.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd):
            with self:  # Only in inference mode do these arrive whole.
                return func.decompose(*args, **kwargs)
        if (
            name == "lift_fresh"
        ):  # A tensor has been made from a list, or from an array whose memory it keeps.
            self.blind_spots.make(name, args[0])
            if not args[0].untyped_storage().resizable():
                self.blind_spots.share(args[0])
        for tensor in tensors:
            if isinstance(tensor, torch.nn.Parameter):
                self.memory.flatten(tensor)  # A weight that the pass has clipped is still a weight.
        is_view = func.is_view or name in _VIEWS or torch.Tag.inplace_view in func.tags
        if is_view and func._overloadname != "dtype":
            return func(*args, **kwargs)

        fixed = all(map(self.memory.is_fixed, tensors))
        results = self._follow(func, name, args, kwargs, tensors, fixed)
        returned = func(*args, **kwargs)
        outputs = _tensors(returned) or (_tensors(args[:1]) if func._schema.is_mutable else [])
        if is_view or not outputs:
            if not fixed:
                self.blind_spots.escape("a value that depends on the word")
            return returned
        if fixed:
            self._note_fixed(func, name, args, tensors, outputs[0])
        else:
            self._note_varying(func, name, outputs, bool(results))
        unfollowed = None if fixed else self._e.opaque(f"tracing has no rule for {name}")
        for place, tensor in enumerate(outputs):
            nodes = results[place] if place < len(results) else unfollowed
            if fixed and nodes is not None and torch.Tag.nondeterministic_seeded not in func.tags:
                nodes = nodes if self._e.are_fixed(nodes) else None
            self.memory.write(tensor, nodes)
        return returned

    def _note_fixed(self, func: Any, name: str, args: Any, tensors: list[Tensor], result: Tensor) -> None:
        if name in COPIES | _FILLED or not any(tensor.is_floating_point() for tensor in (*tensors, result)):
            return
        if name in _CASTS or torch.Tag.pointwise in func.tags or self.arithmetic.rule(name):
            self.blind_spots.compute(name, args[1:] if name == "copy" else args, result)
        else:
            self.blind_spots.make(name, result)

    def _note_varying(self, func: Any, name: str, outputs: list[Tensor], is_followed: bool) -> None:
        if torch.Tag.dynamic_output_shape in func.tags and not is_followed:
            self.blind_spots.escape(f"a size that depends on the word ({name})")
        for tensor in outputs if func._schema.is_mutable else ():
            self.blind_spots.write(tensor)
            if tensor.is_floating_point() and name not in COPIES | _CASTS.keys():
                self.precisions.add(precision_of(tensor))  # It is rounded to the type that it had before.

    def _follow(
        self, func: Any, name: str, args: Any, kwargs: Any, tensors: list[Tensor], fixed: bool
    ) -> _Results:
        if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in name:
            return [self._e.opaque(f"it draws random numbers ({name})")]
        if name in _SHAPE_ONLY or not tensors:
            return [None]
        if "attention" in name or "transformer" in name:
            return [self._e.opaque("it uses attention, whose state grows with the word")]
        floats = [tensor for tensor in tensors if tensor.is_floating_point()]
        if len({kwargs.get("dtype"), *(tensor.dtype for tensor in floats)} - {None}) > 1:
            # A graph has one type, so what was computed in another enters as the number that it came to.
            for tensor in floats:
                self.memory.flatten(tensor)
        concrete = all(map(self.memory.is_concrete, tensors))
        if concrete and (name in COPIES or name in _CASTS or _counts(name, tensors[0])):
            return []
        if concrete and name not in ("mm", "bmm", "addmm", "mv") and _are_large(tensors):
            return []
        if name == "complex":
            return [np.stack(np.broadcast_arrays(*map(self.memory.read, args)), -1)]
        if any(map(_is_complex, leaves((args, kwargs)))):
            return self._complex(func, name, args, kwargs)
        if name in COPIES:
            nodes = self._lookups.copy(func, _named(func, args, kwargs))
            return [] if nodes is None else [nodes, None]  # Packing also returns the sizes of its batches.
        if name in _CASTS:
            return self._cast(args[_CASTS[name]], kwargs.get("dtype") or args[0].dtype)
        return self._compute(func, name, args, kwargs, tensors, fixed)

    def _compute(
        self, func: Any, name: str, args: Any, kwargs: Any, tensors: list[Tensor], fixed: bool
    ) -> _Results:
        options = {key: value for key, value in kwargs.items() if key != "out"}
        dtype = _working_type(name, args, tensors)
        if fixed and not dtype.is_floating_point:
            return []
        compares_inputs = name in _COMPARISONS and not fixed and all(map(self._lookups.is_unrounded, tensors))
        if torch.Tag.pointwise in func.tags and (compares_inputs or not dtype.is_floating_point):
            nodes = self._lookups.tabulate(partial(getattr(torch.ops.aten, name), **options), args)
            if nodes is not None:
                return [nodes]
        self.arithmetic.dtype = dtype
        rule = self.arithmetic.rule(name)
        nodes = None if rule is None else rule(*args, **options)
        if nodes is None:
            return self._decomposed(func, name, args, options)
        if dtype.is_floating_point and not fixed:
            self.precisions.add(str(options.get("dtype") or dtype).removeprefix("torch."))
        elif not dtype.is_floating_point and dtype != torch.bool:
            nodes = self._e.fused(nodes, "arithmetic on integers")
        elif dtype == torch.bool and name in ("add", "mul"):
            nodes = self.arithmetic.on_ne(nodes, 0)
        return [nodes]

    def _cast(self, source: Tensor, dtype: torch.dtype) -> _Results:
        nodes = self.memory.read(source)
        widens = dtype.is_floating_point and dtype.itemsize > source.dtype.itemsize
        if dtype == source.dtype or source.dtype == torch.bool or (widens and source.is_floating_point()):
            return [nodes]
        if (tables := self._lookups.tabulate(lambda values: values.to(dtype), (source,))) is not None:
            return [tables]
        if dtype == torch.bool:
            return [self.arithmetic.on_ne(nodes, 0)]
        whole = nodes if dtype.is_floating_point else self.arithmetic.to_whole("trunc", nodes)
        return [self._e.fused(whole, f"a cast from {precision_of(source)} to {dtype}".replace("torch.", ""))]

    def _decomposed(self, func: Any, name: str, args: Any, kwargs: Any) -> _Results:
        """An operator as torch itself writes it in simpler ones. Its real kernel rounds in its own way."""
        if func.namespace == "prims":
            decomposition = func.prim_impl
        else:
            packet = getattr(getattr(torch.ops, func.namespace), name, None)
            out_of_place: Any = getattr(packet, func._overloadname, None)
            decomposition = decomposition_table.get(out_of_place)
        if decomposition is None or self._depth > 8:
            return []
        self._depth += 1
        try:
            with self:
                outputs = _tensors(decomposition(*args, **kwargs))
        except (RuntimeError, NotImplementedError):  # The result is then opaque, or the real call fails too.
            return []
        finally:
            self._depth -= 1
        results = [self.memory.read(tensor) for tensor in outputs]
        label = name.strip("_").removeprefix("native_")
        return [nodes if self._depth else self._e.fused(nodes, label) for nodes in results]

    def _complex(self, func: Any, name: str, args: Any, kwargs: Any) -> _Results:
        """An operator on complex numbers, as the same operator on their parts."""
        operator = getattr(torch.ops.aten, name)
        with self:
            if name in _CASTS:
                real, imaginary = _parts(args[_CASTS[name]])
                if not (kwargs.get("dtype") or args[0].dtype).is_complex:
                    return []
            elif name in _PRODUCTS:
                (a, b), (c, d) = _parts(args[0]), _parts(args[1])
                real, imaginary = operator(a, c) - operator(b, d), operator(a, d) + operator(b, c)
            elif name in _ADDITIVE:
                real, imaginary = (operator(*_part_of(name, args, part), **kwargs) for part in range(2))
            elif name == "exp":
                size, angle = args[0].real.exp(), args[0].imag
                real, imaginary = size * angle.cos(), size * angle.sin()
            elif name == "abs":
                size = (args[0].real ** 2 + args[0].imag ** 2).sqrt()
            else:
                return []
        if name == "abs":
            return [self._e.fused(self.memory.read(size), "arithmetic on complex numbers")]
        nodes = np.stack([self.memory.read(real), self.memory.read(imaginary)], -1)
        return [
            nodes if name in COPIES | _CASTS.keys() else self._e.fused(nodes, "arithmetic on complex numbers")
        ]


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def _counts(name: str, tensor: Tensor) -> bool:
    """Whether this adds up a mask, which is exact."""
    return name in ("sum", "cumsum") and bool(((tensor == 0) | (tensor == 1)).all())


def _are_large(tensors: list[Tensor]) -> bool:
    return any(tensor.numel() > _LARGEST_FIXED_TENSOR for tensor in tensors)


def _named(func: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    """An operator's arguments by name, with the defaults."""
    schema = func._schema.arguments
    defaults = {argument.name: argument.default_value for argument in schema if argument.has_default_value()}
    return {
        **defaults,
        **{argument.name: value for argument, value in zip(schema, args, strict=False)},
        **kwargs,
    }


def _working_type(name: str, args: Any, tensors: list[Tensor]) -> torch.dtype:
    """The type that an operator converts its operands to, by torch's rules of promotion."""
    shaped = [tensor.dtype for tensor in tensors if tensor.ndim and tensor.is_floating_point()]
    floats = shaped or [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    if floats:
        return max(floats, key=lambda dtype: dtype.itemsize)
    gives_floats = name in (
        "div",
        "reciprocal",
        "sqrt",
        "rsqrt",
        "log",
        "exp",
        "sin",
        "cos",
        "tanh",
        "sigmoid",
    )
    if gives_floats or any(isinstance(argument, float) for argument in args):
        return torch.get_default_dtype()
    only_masks = all(tensor.dtype == torch.bool for tensor in tensors)
    counts = name in ("sum", "cumsum") or any(type(argument) is int for argument in args)
    return torch.bool if only_masks and not counts else torch.int64


def _is_complex(value: Any) -> bool:
    if isinstance(value, torch.dtype):
        return value.is_complex
    return value.is_complex() if isinstance(value, Tensor) else isinstance(value, complex)


def _parts(value: Any) -> tuple[Any, Any]:
    if isinstance(value, Tensor) and not value.is_complex():
        return value, torch.zeros_like(value)
    return value.real, value.imag


def _part_of(name: str, args: Any, part: int) -> Any:
    """The arguments with the real or the imaginary part in place of each number that is added or copied."""
    if name in ("add", "sub", "rsub"):
        return [_parts(value)[part] for value in args[:2]] + list(args[2:])

    def taken(tensor: Tensor) -> Any:
        return _parts(tensor)[part] if tensor.is_complex() or tensor.is_floating_point() else tensor

    return tree_map_only(Tensor, taken, args)
