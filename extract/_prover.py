"""The search for a certificate.

States that the network really reaches are sorted into clusters, and each cluster's hull is a first guess at
a box. The boxes then grow until each one's tree closes. A box whose tree cannot close is too coarse, or was
blown up by a coarse one: both clusters are split, and the growth starts again from the hulls.
"""

from __future__ import annotations

import math

import numpy as np

from automata._arrays import FloatArray, IntArray
from extract._arithmetic import CELL_LIMIT
from extract._budget import Budget
from extract._certificate import BLOCKS, Certificate, digest
from extract._checker import opening
from extract._circuit import Circuit
from extract._claim import Claim
from extract._unrolling import CLOSED, FAILED, UNUSED, WAITING, Boxes, Rules, unroll
from neural.weights import Weights

K = dict(deep=4, slack=0.05, reach=2.0, pad=0.02, passes=40, blame=1, verbose=0)


class Prover:
    """Keeps its clusters between calls, so that each call refines the last one's."""

    def __init__(self, weights: Weights[FloatArray], circuit: Circuit, claim: Claim) -> None:
        self._weights, self._circuit, self._claim = weights, circuit, claim
        start = opening(weights)
        self._start = np.stack([start.low, start.high], -1)
        self._rules = Rules(np.array(weights.inputs), claim.table, claim.demand, claim.free, *_units(weights))
        width = len(circuit.outputs)
        self.image_cost = (
            1 + 0.04 * len(circuit.code) + len(circuit.sources) * (0.004 + 0.0003 * BLOCKS * width)
        )
        self._points, self._tags = np.empty((0, width)), np.empty(0, np.int64)
        self._clusters: list[IntArray] = []
        self._hulls: list[FloatArray] = []
        self.suspects: IntArray = np.empty(0, np.int64)

    @property
    def n_boxes(self) -> int:
        return len(self._clusters)

    def observe(self, points: FloatArray, tags: IntArray) -> None:
        self._points, self._tags = points.astype(np.float64), tags.copy()
        rows = np.arange(1, len(points))
        self._clusters = [rows[tags[1:] == tag] for tag in np.unique(tags[1:])]
        self._hulls = [self._hull(rows) for rows in self._clusters]

    def _hull(self, rows: IntArray) -> FloatArray:
        points = self._points[rows]
        low, high = points.min(axis=0), points.max(axis=0)
        pad = K["pad"] * (high - low) + 1e-4
        return np.stack(
            [np.maximum(low - pad, self._rules.floor), np.minimum(high + pad, self._rules.ceiling)], -1
        )

    def attempt(self, budget: Budget) -> Certificate | None:
        while not budget.spent:
            tags = self._tags[[rows[0] for rows in self._clusters]]
            n = len(tags)
            if np.setdiff1d(np.flatnonzero(~self._claim.free), [*tags, 0]).size:
                return None
            boxes = Boxes(
                np.concatenate([np.reshape(self._hulls, (n, *self._start.shape[1:])), self._start]),
                np.append(tags, self._claim.dfa.start),
                np.searchsorted(tags, np.arange(self._claim.dfa.n_states + 1)),
                np.append(np.full(n, WAITING), WAITING),
                np.zeros(n + 1, np.int64),
                np.arange(n + 1),
                np.zeros(n + 1),
            )
            if self._grow(boxes, budget):
                return self._record(boxes, budget)
            if not self._refine(boxes):
                return None
        return None

    def _grow(self, boxes: Boxes, budget: Budget) -> bool:
        n, k = len(boxes.tags), len(self._rules.inputs)
        deep = K["deep"]
        edges = np.empty((n + 4096, k), np.int64)
        leaves = np.empty((4096, *boxes.bounds.shape[1:]))
        for sweep in range(K["passes"]):
            waiting = np.flatnonzero(boxes.status == WAITING)
            if not len(waiting):
                return True
            for box in waiting[::-1]:
                used, work = unroll(
                    self._circuit, self._rules, boxes, box, deep, K["slack"], K["reach"], edges, leaves, n
                )
                budget.charge(10 + work * self.image_cost)
                if used < 0:
                    boxes.status[box] = FAILED
                if budget.spent:
                    return False
            if (boxes.status == FAILED).any():
                if K["verbose"]:
                    print(n, "sweep", sweep, "failed", (boxes.status == FAILED).sum(), int(budget.used))
                return False
        boxes.status[boxes.status == WAITING] = FAILED
        return False

    def _refine(self, boxes: Boxes) -> bool:
        failed = np.flatnonzero(boxes.status == FAILED)
        n = len(self._clusters)
        chosen = np.union1d(failed, boxes.grower[failed])
        if K["blame"]:
            chosen = np.union1d(chosen, np.argsort(-boxes.blame)[: 1 + int(n * 0.1 * K["blame"])])
        changed = False
        for box in chosen[chosen < n][::-1]:
            rows = self._clusters[box]
            points = np.arctan(self._points[rows]) * self._rules.weights
            low, high = points.min(axis=0), points.max(axis=0)
            unit = np.argmax(high - low)
            above = points[:, unit] > (low[unit] + high[unit]) / 2
            if above.any():
                self._clusters[box : box + 1] = halves = [rows[above], rows[~above]]
                self._hulls[box : box + 1] = map(self._hull, halves)
                changed = True
        return changed

    def _record(self, boxes: Boxes, budget: Budget) -> Certificate | None:
        n, k = len(boxes.tags), len(self._rules.inputs)
        edges = np.empty((2**20, k), np.int64)
        leaves = np.empty((4096, *boxes.bounds.shape[1:]))
        used = n
        for box in range(n):
            used, work = unroll(
                self._circuit, self._rules, boxes, box, K["deep"], 0.0, 0.0, edges, leaves, used
            )
            assert used > 0
        low, high = boxes.bounds[:-1].transpose(2, 0, 1)
        claim = self._claim
        return Certificate(
            digest(self._weights), claim.dfa, claim.relation, boxes.tags[:-1], low, high, edges[:used]
        )


def _units(weights: Weights[FloatArray]) -> tuple[FloatArray, FloatArray, FloatArray]:
    """How strongly each unit of the state is read, and the least and greatest values that it can take."""
    strengths, floors, ceilings = [], [], []
    for index, layer in enumerate(weights.layers):
        n, w = layer.h0.size, layer.tensors
        readers = [w["weight"].reshape(-1, n) if layer.kind == "o2rnn" else w["weight_hh"]]
        if index + 1 == len(weights.layers):
            readers.append(weights.head_weight)
        else:
            above = weights.layers[index + 1].tensors
            readers.append(
                above["weight"].swapaxes(1, 2).reshape(-1, n) if "weight" in above else above["weight_ih"]
            )
        strength = np.linalg.norm(np.vstack(readers), axis=0) + 1e-3
        open_ended = layer.kind == "relu" or "weight_hr" in w
        ceiling = np.where(open_ended | ((layer.kind == "gru") & (np.abs(layer.h0) > 1)), math.inf, 1.0)
        strengths.append(strength)
        ceilings.append(ceiling)
        floors.append(np.zeros(n) if layer.kind in ("relu", "o2rnn") else -ceiling)
        if layer.c0 is not None:
            strengths.append(strength @ np.abs(w["weight_hr"]) + 1e-3 if open_ended else strength)
            ceilings.append(np.full(layer.c0.size, CELL_LIMIT[weights.precision]))
            floors.append(-ceilings[-1])
    return np.concatenate(strengths), np.concatenate(floors), np.concatenate(ceilings)
