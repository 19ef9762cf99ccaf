"""Certificates. Making one checks its shape, and nothing that it claims."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from automata._shared.arrays import FloatArray, IntArray, frozen
from automata._shared.results import counted
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.moore import Moore
from extract._checker.claim import Relation
from extract._checker.ellipsoids import Ellipsoids
from neural._graph import StepGraph

FORMAT = "nerode-certificate"
VERSION = 2
"""Version 2 added ``scope``, Moore machines and ellipsoids. A certificate without them is version 1."""

FREE = -1
"""The edge to a DFA state from which nothing is demanded any more."""

OPEN = -2
"""An edge that is not followed. The certificate then covers the words that are too short to take one."""

BLOCKS = 3
"""A set of states keeps this many noise terms for each hidden unit. The format's version fixes it."""

MAX_DEPTH = 256

ARRAYS = ("states", "lower", "upper", "halves", "edges")


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """An induction over hidden states, which ``check_certificate`` confirms from the network's arithmetic.

    Attributes:
        network: A SHA-256 digest of that arithmetic.
        dfa: The minimal DFA or Moore machine, with the network's columns.
        relation: What is claimed of the network's language: ``"equal"``, ``"subset"`` or ``"superset"``.
        states: The state in each of ``n`` boxes, of the minimal machine that follows the DFA and the domain.
        lower, upper: The corners of each box.
        halves: For each box, two later boxes that cover it and are followed in its place, or -1 twice.
        edges: A forest with one column a symbol. Rows 0 to ``n - 1`` are the boxes, and row ``n`` is the
            start. An entry below ``n`` names a box that holds the image; one above ``n`` names the row that
            follows the image further; -1 means that nothing more is demanded.
        scope: The domain and the threshold in words, if there are any. It explains a mismatch.
        ellipsoids: If given, each box is cut by an ellipsoid. Then there are no halves and no inner rows,
            and an edge of -2 is not followed.
    """

    network: str
    dfa: DFA | Moore
    relation: Relation
    states: IntArray
    lower: FloatArray
    upper: FloatArray
    halves: IntArray
    edges: IntArray
    scope: str = ""
    ellipsoids: Ellipsoids | None = None

    def __post_init__(self) -> None:
        if self.relation not in get_args(Relation):
            raise InputError(f"the relation must be 'equal', 'subset' or 'superset', not {self.relation!r}")
        states, edges = self._array("states", 1, np.int64), self._array("edges", 2, np.int64)
        lower, upper = self._array("lower", 2, np.float64), self._array("upper", 2, np.float64)
        n = len(states)
        if lower.shape != upper.shape or len(lower) != n:
            raise InputError(f"lower and upper must each hold one corner for each of the {n} boxes")
        if not (np.isfinite(lower) & np.isfinite(upper) & (lower <= upper)).all():
            raise InputError("a box is empty, or has a side that is NaN or infinite")
        if (states < 0).any() or (not self.scope and (states >= self.dfa.n_states).any()):
            raise InputError(f"a box names a state outside 0 to {self.dfa.n_states - 1}")
        halves = self._array("halves", 2, np.int64)
        if len(halves) != n or halves.size != 2 * n:
            raise InputError("halves must hold two numbers for each box")
        later = (halves > np.arange(n)[:, None]) & (halves < n)
        if not (later.all(axis=1) | (halves == -1).all(axis=1)).all():
            raise InputError("the halves of a box must be two later boxes, or -1 twice")
        if len(edges) <= n or edges.shape[1] != len(self.dfa.alphabet):
            raise InputError("edges must have a row for each box and for the start, and a column a symbol")
        if self.ellipsoids is not None:
            if (halves >= 0).any() or len(edges) != n + 1 or ((edges < OPEN) | (edges >= n)).any():
                raise InputError("with ellipsoids, each edge names a box, and no box has halves")
            self.ellipsoids.check_sizes(n, edges.shape[1], lower.shape[1])
        else:
            self._check_forest()

    def _check_forest(self) -> None:
        n, edges = self.n_boxes, self.edges
        parents, columns = np.nonzero(edges >= n)
        children = edges[parents, columns]
        once = np.array_equal(np.sort(children), np.arange(n + 1, len(edges)))
        if (edges < FREE).any() or not once or (children <= parents).any():
            raise InputError(
                "the edges are not a forest: each inner row must be named once, by an earlier row"
            )
        for _ in range(MAX_DEPTH):
            inner = np.isin(parents, children)
            parents, children = parents[inner], children[inner]
            if not len(children):
                return
        raise LimitError(f"a tree is more than {MAX_DEPTH} symbols deep")

    def _array(self, name: str, ndim: int, dtype: Any) -> Any:
        """Replace a field by a read-only copy, so that what was checked cannot change."""
        try:
            array = np.array(getattr(self, name))
        except ValueError:
            raise InputError(f"the rows of {name} differ in length") from None
        if array.shape == (0,):  # JSON has one spelling for an empty list and an empty table.
            array = np.empty((0,) * ndim, dtype)
        if array.ndim != ndim or (array.size and array.dtype.kind not in "i" + np.dtype(dtype).kind):
            kind = "whole numbers" if dtype == np.int64 else "numbers"
            raise InputError(f"{name} must be a {'list' if ndim == 1 else 'table'} of {kind}")
        object.__setattr__(self, name, frozen(array.astype(dtype)))
        return getattr(self, name)

    @property
    def n_boxes(self) -> int:
        return len(self.states)

    def to_dict(self) -> dict[str, Any]:
        """The members of the file that ``write_certificate`` saves, as JSON values."""
        return self._head() | {name: array.tolist() for name, array in self._arrays().items()}

    def _head(self) -> dict[str, Any]:
        head = {"format": FORMAT, "version": 1, "network": self.network, "relation": self.relation}
        if self.scope or isinstance(self.dfa, Moore) or self.ellipsoids:
            head |= {"version": VERSION, "scope": self.scope}
        return head | {"dfa": self.dfa.to_dict()}

    def _arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ARRAYS} | (
            vars(self.ellipsoids) if self.ellipsoids else {}
        )

    def __repr__(self) -> str:
        return f"<Certificate ({self.relation}): {counted(self.n_boxes, 'box')}, {self.edges.size:,} images>"


def digest(graph: StepGraph) -> str:
    """A name for the network's arithmetic. It explains a mismatch; no proof rests on it."""
    arrays: list[Any]
    if (weights := graph.weights) is not None:
        names = [layer.kind for layer in weights.layers]
        arrays = [weights.inputs, weights.head_weight, weights.head_bias, weights.begin, weights.empty]
        for layer in weights.layers:
            arrays += [layer.h0, layer.c0, *(layer.tensors[name] for name in sorted(layer.tensors))]
        if weights.end is not None:
            arrays.append(weights.end)
    else:
        instructions = [instruction for program in graph.programs for instruction in program.instructions]
        names = [instruction.operation for instruction in instructions]  # type: ignore[misc]
        arrays = [graph.inputs, graph.output.weight, graph.output.bias]
        arrays += [array for each in instructions for array in (each.matrix, each.values, *each.operands)]
    shapes = [None if array is None else array.shape for array in arrays]
    hashed = hashlib.sha256(json.dumps([graph.precision, names, shapes]).encode())
    for array in arrays:
        if array is not None:
            hashed.update((np.ascontiguousarray(array, "<f8")).tobytes())
    return hashed.hexdigest()
