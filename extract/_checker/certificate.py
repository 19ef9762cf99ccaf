"""Certificates, and their file. Making or reading one checks its shape, and nothing that it claims."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from automata._shared.arrays import FloatArray, IntArray, frozen
from automata._shared.files import PathLike, write_atomically
from automata.dfa import DFA
from automata.errors import FormatError, InputError, LimitError
from automata.formats._internal import dfa_from_dict, member, moore_from_dict, read_document
from automata.moore import Moore
from extract._checker.claim import Relation
from neural._graph import StepGraph

FORMAT = "nerode-certificate"
VERSION = 2
"""Version 2 added ``scope`` and Moore machines. A certificate that needs neither is written as version 1."""

FREE = -1
"""The edge to a DFA state from which nothing is demanded any more."""

BLOCKS = 3
"""A set of states keeps this many noise terms for each hidden unit. The format's version fixes it."""

MAX_DEPTH = 256

_ARRAYS = ("states", "lower", "upper", "halves", "edges")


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
        if not len(array):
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
        """The certificate in the versioned JSON format that ``write_certificate`` saves."""
        head = {"format": FORMAT, "version": 1, "network": self.network, "relation": self.relation}
        if self.scope or isinstance(self.dfa, Moore):
            head |= {"version": VERSION, "scope": self.scope}
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return {**head, "dfa": self.dfa.to_dict(), **arrays}

    def __repr__(self) -> str:
        return f"<Certificate ({self.relation}): {self.n_boxes:,} boxes, {self.edges.size:,} images>"


def write_certificate(certificate: Certificate, path: PathLike) -> None:
    """Save a certificate as JSON, which holds every bound exactly."""
    if not isinstance(certificate, Certificate):
        raise InputError(f"{certificate!r} is not a certificate; only the verdict 'proved' comes with one")
    members = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in certificate.to_dict().items())
    write_atomically(path, "{\n  " + ",\n  ".join(members) + "\n}\n")


def read_certificate(path: PathLike) -> Certificate:
    """Open a saved certificate. It proves nothing until ``check_certificate`` has accepted it."""
    document, place = read_document(path, FORMAT, VERSION), str(path)
    network, relation = (member(document, key, str, place) for key in ("network", "relation"))
    machine = member(document, "dfa", dict, place)
    dfa = moore_from_dict(machine, place) if "outputs" in machine else dfa_from_dict(machine, place)
    scope = member(document, "scope", str, place) if document["version"] > 1 else ""
    arrays = {name: member(document, name, list, place) for name in _ARRAYS}
    try:
        return Certificate(network, dfa, relation, scope=scope, **arrays)
    except InputError as error:
        raise FormatError(f"{place}: {error}; run verify again for a new certificate") from None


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
