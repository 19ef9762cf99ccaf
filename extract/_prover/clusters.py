"""Reachable hidden states, sorted into the cells of one k-d tree for each DFA state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray

_PADDING, _LEAST_PADDING = 0.02, 1e-4  # Around a hull: a share of its width, and a constant.
_FIRST_TOLERANCE, _TIGHTENING, _LEAST_TOLERANCE = 2.0, 0.6, 1e-3


class _Cluster(NamedTuple):
    tag: int
    rows: IntArray
    hull: FloatArray


class Clusters:
    """States are kept as their arcsinh, so that a counter is split and padded by ratios.

    Box ``i`` is the ``i``-th cluster in the order of the DFA's states.
    """

    def __init__(self, width: int) -> None:
        self._points = np.empty((0, width))
        self._roots: dict[int, int] = {}
        self._cuts: dict[int, tuple[int, float, int, int]] = {}  # A unit, a threshold, and two cells.
        self._leaves: dict[int, _Cluster] = {}
        self._order: list[int] = []
        self._tolerances: list[float] = []

    def __len__(self) -> int:
        return len(self._leaves)

    def observe(self, points: FloatArray, tags: IntArray) -> int:
        """Take in the states that were appended since the last call, but not the start. Count them."""
        new = np.arange(max(len(self._points), 1), len(points))
        self._points = np.arcsinh(points.astype(np.float64))
        new = new[np.argsort(tags[new], kind="stable")]
        present, firsts = np.unique(tags[new], return_index=True)
        for tag, rows in zip(present.tolist(), np.split(new, firsts)[1:], strict=True):
            if tag not in self._roots:
                self._roots[tag] = self._new_cell()
            waiting = [(self._roots[tag], rows)]
            while waiting:
                cell, rows = waiting.pop()
                if cell in self._cuts:
                    unit, threshold, below, above = self._cuts[cell]
                    high = self._points[rows, unit] > threshold
                    waiting += [pair for pair in ((below, rows[~high]), (above, rows[high])) if len(pair[1])]
                else:
                    if cell in self._leaves:
                        rows = np.append(self._leaves[cell].rows, rows)
                    self._fill(cell, tag, rows)
        return len(new)

    def _new_cell(self, tolerance: float = _FIRST_TOLERANCE) -> int:
        self._tolerances.append(tolerance)
        return len(self._tolerances) - 1

    def tighten(self, boxes: set[int]) -> None:
        """Let these boxes grow less from now on."""
        for box in boxes:
            cell = self._order[box]
            self._tolerances[cell] = max(_TIGHTENING * self._tolerances[cell], _LEAST_TOLERANCE)

    def _fill(self, cell: int, tag: int, rows: IntArray) -> None:
        points = self._points[rows]
        self._leaves[cell] = _Cluster(tag, rows, np.column_stack([points.min(axis=0), points.max(axis=0)]))

    def hulls(self) -> tuple[IntArray, FloatArray, FloatArray]:
        """Each box's DFA state, its padded bounds ``[box, unit, side]``, and how far it may grow."""
        self._order = sorted(self._leaves, key=lambda cell: self._leaves[cell].tag)
        tags = np.array([self._leaves[cell].tag for cell in self._order], np.int64)
        hulls = np.reshape(
            [self._leaves[cell].hull for cell in self._order], (len(tags), self._points.shape[1], 2)
        )
        padding = np.array([-1, 1]) * (_PADDING * np.minimum(np.diff(hulls), 1) + _LEAST_PADDING)
        return tags, np.sinh(hulls + padding), np.array(self._tolerances)[self._order]

    def members(self, boxes: list[int]) -> IntArray:
        """Up to 16 rows from each of these boxes."""
        rows = [self._leaves[self._order[box]].rows for box in boxes]
        return np.concatenate([np.empty(0, np.int64), *(some[:: 1 + len(some) // 16] for some in rows)])

    def split(self, influences: Mapping[int, FloatArray], grown: FloatArray) -> None:
        """Halve each box's cluster along its most influential unit.

        An influence was measured on the ``grown`` box, and counts by the share of it that the cluster spans.
        """
        for box, influence in influences.items():
            tag, rows, hull = self._leaves[cell := self._order[box]]
            share = np.diff(hull)[:, 0] / (np.diff(np.arcsinh(grown[box]))[:, 0] + 1e-6)
            unit = int(np.argmax((np.nan_to_num(influence, posinf=1e30) + 1e-9) * share))
            threshold = float(hull[unit].mean())
            high = self._points[rows, unit] > threshold
            if high.any() and not high.all():
                below, above = (self._new_cell(self._tolerances[cell]) for _ in range(2))
                self._cuts[cell] = unit, threshold, below, above
                del self._leaves[cell]
                self._fill(below, tag, rows[~high])
                self._fill(above, tag, rows[high])
