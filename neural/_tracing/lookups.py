"""What torch's copying operators do, and what depends on one symbol alone, as nodes.

Neither needs a rule for each operator. A copy is the same operator run on node numbers, and a function of
one symbol is the operator run on every symbol's value.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from automata._shared.arrays import IntArray
from neural._running.devices import CPU
from neural._running.outputs import to_numpy
from neural._tracing.expressions import CONSTANT, TABLE, Expressions
from neural._tracing.memory import Memory

COPIES = frozenset(
    {
        *("cat", "stack", "clone", "repeat", "flip", "roll", "constant_pad_nd", "replication_pad1d", "fill"),
        *("index", "index_select", "gather", "embedding", "index_put", "_index_put_impl", "index_copy"),
        *("index_fill", "scatter", "slice_scatter", "select_scatter", "masked_select", "masked_scatter"),
        *("_pack_padded_sequence", "take", "lift_fresh_copy"),
    }
)

_DATA = ("self", "tensors", "weight", "values", "src", "source", "input", "value")
"""The arguments of those operators that are copied. The others choose."""

_MOST_CHOICES = 256


class Lookups:
    def __init__(self, expressions: Expressions, memory: Memory) -> None:
        self._e, self._memory = expressions, memory

    def copy(self, operator: Any, named: dict[str, Any]) -> IntArray | None:
        """The first result of a copying operator, whose arguments are given by name."""
        if named.get("accumulate") or named.get("reduce"):
            return None
        choosers = tree_leaves([value for name, value in named.items() if name not in _DATA])
        varying = [
            index for index in choosers if isinstance(index, Tensor) and not self._memory.is_fixed(index)
        ]
        if not varying:
            return self._run_on_nodes(operator, named)
        nodes = self._memory.read(varying[0])
        if _fills_by_mask(named):
            return self._e.apply("where", nodes, *map(self._memory.read, (named["values"], named["self"])))
        if len(varying) > 1 or varying[0].dtype == torch.bool or not self._are_tables(nodes):
            return None
        return self._choose(operator, named, varying[0], nodes)

    def _run_on_nodes(self, operator: Any, named: dict[str, Any]) -> IntArray:
        dtype = next(tensor.dtype for tensor in tree_leaves(named) if isinstance(tensor, Tensor))

        def numbered(value: Any) -> Any:
            if isinstance(value, Tensor):
                return torch.from_numpy(np.array(self._memory.read(value), np.int64))
            return int(self._e.constant(to_numpy(torch.tensor(value, dtype=dtype, device=CPU))))

        arguments = {
            name: tree_map(numbered, value) if name in _DATA else tree_map_only(Tensor, Tensor.cpu, value)
            for name, value in named.items()
        }
        return to_numpy(tree_leaves(operator(**arguments))[0])

    def _are_tables(self, nodes: IntArray) -> bool:
        return bool(((self._e.kinds(nodes) == TABLE) | (self._e.ages[nodes] == 0)).all())

    def is_unrounded(self, tensor: Tensor) -> bool:
        """Whether a tensor holds only numbers that were given or looked up."""
        return bool(np.isin(self._e.kinds(self._memory.read(tensor)), (CONSTANT, TABLE)).all())

    def _choose(
        self, operator: Any, named: dict[str, Any], index: Tensor, nodes: IntArray
    ) -> IntArray | None:
        """A copy in which the symbols choose what is copied, or where to."""
        name = operator.overloadpacket.__name__.rstrip("_")
        source = named["weight" if name == "embedding" else "self"]
        takes_rows = (
            name == "embedding"
            or (name == "index" and len(named["indices"]) == 1)
            or (name == "index_select" and named["dim"] == 0)
        )
        if takes_rows and self._memory.is_fixed(source):
            return self._rows(source, nodes)
        chooser = _spread(name, named, index, nodes)
        choices = np.unique(self._e.by_symbol(nodes))
        if chooser is None or len(choices) > _MOST_CHOICES:
            return None

        def copied(choice: float) -> IntArray:
            fixed = torch.full_like(index, int(choice))
            return self._run_on_nodes(
                operator, tree_map(lambda leaf: fixed if leaf is index else leaf, named)
            )

        result = copied(choices[0])
        for choice in choices[1:]:
            chosen = self._e.apply("eq", chooser, self._e.constant(choice))
            result = self._e.apply("where", chosen, copied(choice), result)
        return result

    def _rows(self, matrix: Tensor, nodes: IntArray) -> IntArray:
        """An embedding: the rows of a fixed matrix that these indices choose."""
        e, rows = self._e, to_numpy(matrix).reshape(len(matrix), -1)

        def columns(ids: int) -> IntArray:
            return np.array([e.column(values) for values in rows[e.columns[ids].astype(np.int64)].T])

        result = np.empty((nodes.size, rows.shape[1]), np.int32)
        for place, node in enumerate(nodes.ravel().tolist()):
            if e.ages[node] == 0:
                result[place] = e.constant(rows[int(e.values[node])])
            else:
                position, ids, _ = e.operands(node)
                result[place] = e.table(position, self._memory.derived(matrix, ids, lambda: columns(ids)))  # noqa: B023
        return result

    def tabulate(self, function: Callable[..., Tensor], arguments: tuple[Any, ...]) -> IntArray | None:
        """An exact elementwise function, if each number of its result depends on one symbol at most."""
        e = self._e
        tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
        operands = np.broadcast_arrays(*map(self._memory.read, tensors))
        ages = np.array([e.ages[nodes] for nodes in operands])
        if not all(map(self._are_tables, operands)) or ((ages != 0) & (ages != ages.max(0))).any():
            return None
        # Positions differ in nothing but their age, so each distinct case is computed once.
        ageless = [
            np.where(age > 0, e.table(0 * nodes, _column(e, nodes)), nodes)
            for nodes, age in zip(operands, ages, strict=True)
        ]
        cases, places = np.unique(np.reshape(ageless, (len(tensors), -1)), axis=1, return_inverse=True)
        columns = iter(cases)

        def for_every_symbol(tensor: Tensor) -> Tensor:
            values = self._e.by_symbol(next(columns))
            return (
                torch.from_numpy(values).to(tensor.dtype)
                if tensor.ndim or len(tensors) == 1 or not self._memory.is_concrete(tensor)
                else tensor.cpu()
            )

        result = function(*tree_map_only(Tensor, for_every_symbol, arguments))
        values, age = to_numpy(result), ages.max(0).ravel()
        # With one symbol every table is constant, and only a mask should then be taken for one.
        same = (values == values[0]).all(0) & (len(values) > 1 or result.dtype == torch.bool)
        tables = e.table(np.maximum(age - 1, 0), np.array([e.column(column) for column in values.T])[places])
        return np.where(same[places] | (age == 0), e.constant(values[0])[places], tables).reshape(
            ages.shape[1:]
        )


def _fills_by_mask(named: dict[str, Any]) -> bool:
    """Whether these are the arguments of ``x[mask] = number``."""
    if "values" not in named or named["values"].ndim or len(named["indices"]) != 1:
        return False
    mask = named["indices"][0]
    return bool(mask.dtype == torch.bool and mask.shape == named["self"].shape)


def _column(e: Expressions, nodes: IntArray) -> IntArray:
    return np.where(e.kinds(nodes) == TABLE, e.operands(nodes)[..., 1], 0)


def _spread(name: str, named: dict[str, Any], index: Tensor, nodes: IntArray) -> IntArray | None:
    """The index's nodes, shaped to broadcast onto the results that each of them decides."""
    if name == "gather":
        return nodes
    if name == "scatter":
        wanted = list(named["self"].shape)
        wanted[named["dim"]] = 1
        return nodes if list(nodes.shape) == wanted else None
    if name == "index_select":
        return nodes.reshape(-1, *[1] * (named["self"].ndim - 1 - named["dim"] % named["self"].ndim))
    if name == "index" and all(other is not None for other in named["indices"]):
        return nodes.reshape(*nodes.shape, *[1] * (named["self"].ndim - len(named["indices"])))
    return None
