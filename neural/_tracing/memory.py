"""A shadow of torch's memory, which holds a node where the memory holds a number.

A shadow has the layout of its storage, so views and writes in place need no rule. A storage with no shadow
is *concrete*: it holds weights or other plain numbers.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from automata._shared.arrays import IntArray
from neural._running.outputs import to_numpy
from neural._tracing.expressions import Expressions


class Memory:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        # Each entry holds its tensor, or torch would give the address to another one.
        self._shadows: dict[int, tuple[Tensor, IntArray]] = {}
        self._derived: dict[int, dict[object, tuple[Tensor, Any]]] = {}

    def forget(self) -> None:
        """Let go of a finished pass."""
        self._shadows.clear()

    def is_concrete(self, tensor: Tensor) -> bool:
        return address_of(tensor) not in self._shadows

    def is_fixed(self, tensor: Tensor) -> bool:
        """Whether the tensor is the same for every word of this length."""
        return self.is_concrete(tensor) or self._expressions.are_fixed(self._shadow(_as_real(tensor)))

    def read(self, tensor: Tensor) -> IntArray:
        """The node of each number. A complex tensor gains a last axis for its two parts."""
        e = self._expressions
        if tensor.is_conj():
            real, imaginary = np.moveaxis(self.read(tensor.conj()), -1, 0)
            return np.stack([real, e.apply("neg", imaginary)], -1)
        if tensor.is_neg():
            return e.apply("neg", self.read(torch._neg_view(tensor)))
        if self.is_concrete(tensor):
            return e.constant(to_numpy(_as_real(tensor)))
        return self._shadow(_as_real(tensor)).copy()

    def write(self, tensor: Tensor, nodes: IntArray | None) -> None:
        """Record what torch has just put in a tensor. None stands for plain numbers."""
        e, address, tensor = self._expressions, address_of(tensor), _as_real(tensor)
        self._derived.pop(address, None)
        if not tensor.numel() or (nodes is None and self.is_concrete(tensor)):
            return
        if self.is_concrete(tensor):
            size = tensor.untyped_storage().nbytes() // tensor.element_size()
            whole: IntArray = np.zeros(size, np.int32)
            if size != tensor.numel() or not tensor.is_contiguous():
                whole = e.constant(to_numpy(tensor.as_strided((size,), (1,), 0)))
            self._shadows[address] = tensor.detach(), whole
        shadow = self._shadow(tensor)
        if nodes is None:
            shadow[...] = e.constant(to_numpy(tensor))
            return
        shadow[...] = nodes.reshape(shadow.shape) if nodes.size == shadow.size else nodes
        if (computed := (e.ages[shadow] == 0) & ~e.is_leaf(shadow)).any():
            e.values[shadow[computed]] = to_numpy(tensor)[computed]

    def flatten(self, tensor: Tensor) -> None:
        """Take a fixed tensor for the numbers that it holds, however they were computed."""
        if not self.is_concrete(tensor) and self.is_fixed(tensor):
            self.write(tensor, None)

    def derived(self, tensor: Tensor, purpose: object, derive: Callable[[], Any]) -> Any:
        """Something that is computed from a fixed tensor, once for as long as it stays the same."""
        known = self._derived.setdefault(address_of(tensor), {})
        key = purpose, tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.is_neg()
        if key not in known:
            known[key] = tensor.detach(), derive()
        return known[key][1]

    def _shadow(self, tensor: Tensor) -> IntArray:
        if not tensor.numel():
            return np.zeros(tensor.shape, np.int32)
        nodes = self._shadows[address_of(tensor)][1]
        strides = [nodes.itemsize * stride for stride in tensor.stride()]
        return np.ndarray(tensor.shape, nodes.dtype, nodes, nodes.itemsize * tensor.storage_offset(), strides)


def address_of(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _as_real(tensor: Tensor) -> Tensor:
    if not tensor.is_complex():
        return tensor
    return torch.view_as_real(tensor.conj() if tensor.is_conj() else tensor)
