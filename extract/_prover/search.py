"""The search for a certificate.

States that the network really reaches are sorted into clusters, and each cluster's hull is a first guess at
a box. Each box is followed until its images fit into boxes, which grow a little to take them; an image that
fits nowhere becomes a new box, and a box that is too wide to follow is followed in halves. If a box fails
all the same, its cluster and the one that made it grow are split and may grow less, and all starts again.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata.words import offsets_of
from extract._budget import Budget
from extract._checker.certificate import BLOCKS, FREE, Certificate, digest
from extract._checker.check import opening
from extract._checker.claim import Claim
from extract._checker.rounding import CELL_LIMIT
from extract._prover.circuit import Circuit
from extract._prover.clusters import Clusters
from extract._prover.unroll import DEEPEST, Boxes, Rules, Scratch, absorb, unroll
from neural.weights import Weights

_START = -1
_MOST_HALVINGS = 8
_MOST_PASSES = 60
_PASSES_AFTER_FAILURE = 3
_WORK_AT_ONCE = 5e4


@dataclass
class _Piece:
    """A box or a part of one, with its closed tree or with its two halves."""

    bounds: FloatArray
    edges: IntArray | None = None
    halves: tuple[_Piece, _Piece] | None = None


class Prover:
    """Keeps its clusters between attempts, so that each attempt refines the last one's."""

    def __init__(self, weights: Weights[FloatArray], circuit: Circuit, claim: Claim) -> None:
        self._weights, self._circuit, self._claim = weights, circuit, claim
        start, k = opening(weights), len(weights.alphabet)
        self._start = np.column_stack([start.low[0], start.high[0]])
        self._rules = Rules(np.array(weights.inputs), claim.table, claim.demand, claim.free, *_units(weights))
        width = len(self._start)
        self.image_cost = (
            2 + 0.05 * len(circuit.code) + len(circuit.sources) * (0.005 + 4e-4 * BLOCKS * width)
        )
        tree_rows = int(np.clip(_WORK_AT_ONCE / (k * self.image_cost), 2, 256))
        self._scratch = Scratch.of(circuit, weights.inputs.shape[1], k, tree_rows)
        self._deepest = max(2, round(DEEPEST / math.log2(max(k, 2))))
        self._failures = 0
        self.clusters = Clusters(width)
        self.suspects: IntArray = np.empty(0, np.int64)
        """The rows of some observed states that lie in the boxes that failed last."""

    def attempt(self, budget: Budget) -> Certificate | None:
        """Grow and refine the boxes until they close or the budget is spent."""
        while not budget.spent and budget.left > len(self._rules.inputs) * self.image_cost:
            boxes, homes = self._first_guess()
            budget.charge(300 + len(boxes.tags))
            closed, failed = self._grow(boxes, budget)
            if closed is not None:
                return self._certificate(closed, boxes)
            if not failed:
                break
            self._failures += 1
            self._refine(boxes, homes, failed, budget)
        return None

    def _first_guess(self) -> tuple[Boxes, IntArray]:
        """The clusters' hulls with spare slots among them, and each cluster's slot."""
        tags, hulls, tolerances = self.clusters.hulls()
        counts = np.bincount(tags, minlength=self._claim.dfa.n_states)
        spare = min(16 * self._failures, 2**14 // len(counts))
        first = offsets_of((8 * counts + spare) * (counts > 0))
        homes, n = first[tags] + np.arange(len(tags)) - offsets_of(counts)[tags], first[-1]
        boxes = Boxes(
            bounds=np.zeros((n, *self._start.shape)),
            tags=np.repeat(np.arange(len(counts)), np.diff(first)),
            first=first,
            last=first[:-1] + counts,
            stale=np.zeros(n, np.bool_),
            moves=np.zeros((n, *self._start.shape), np.int64),
            grower=np.arange(n),
            cluster=np.zeros(n, np.int64),
            tolerance=np.ones(n),
            grown=np.zeros((n, 2)),
        )
        boxes.bounds[homes] = np.clip(hulls, self._rules.floor[:, None], self._rules.ceiling[:, None])
        boxes.stale[homes], boxes.cluster[homes] = True, np.arange(len(homes))
        boxes.tolerance[homes] = tolerances
        return boxes, homes

    def _grow(self, boxes: Boxes, budget: Budget) -> tuple[dict[int, _Piece] | None, dict[int, FloatArray]]:
        """The closed trees of the start and of every box; or each failed box, with its units' influence."""
        start = self._close(boxes, _START, self._start, 0, budget)
        if start is None:
            return None, {}
        closed, failed, grace = {_START: start}, dict[int, FloatArray](), _PASSES_AFTER_FAILURE
        # Halving is dear, so the clusters get their chance first.
        halvings = min(self._failures, _MOST_HALVINGS)
        for _ in range(_MOST_PASSES):
            waiting = [box for box in np.flatnonzero(boxes.stale).tolist() if box not in failed]
            grace -= bool(failed)
            if not waiting or grace < 0:
                return None if failed else closed, failed
            for box in waiting:
                boxes.stale[box] = False
                piece = self._close(boxes, box, boxes.bounds[box].copy(), halvings, budget)
                if budget.spent:
                    return None, failed
                if piece is None:
                    failed[box] = self._scratch.influence.copy()
                else:
                    closed[box] = piece
        return None, dict.fromkeys(waiting, self._rules.weights) | failed

    def _close(
        self, boxes: Boxes, box: int, bounds: FloatArray, halvings: int, budget: Budget
    ) -> _Piece | None:
        scratch, tag = self._scratch, self._claim.dfa.start if box == _START else int(boxes.tags[box])
        rows, leaves, images = unroll(
            self._circuit, self._rules, boxes, scratch, bounds, tag, self._deepest, halvings == 0
        )
        budget.charge(20 + images * (self.image_cost + 0.002 * len(boxes.tags)))
        if rows:
            if leaves:
                absorb(self._rules, boxes, scratch, leaves, box)
            return _Piece(bounds, scratch.edges[:rows].copy())
        if not halvings or budget.spent:
            return None
        unit = int(scratch.influence.argmax())
        low, high = bounds[unit]
        lower, upper = bounds.copy(), bounds.copy()
        middle = math.sinh((math.asinh(low) + math.asinh(high)) / 2)
        lower[unit, 1] = upper[unit, 0] = min(max(middle, low), high)
        first = self._close(boxes, box, lower, halvings - 1, budget)
        second = first and self._close(boxes, box, upper, halvings - 1, budget)
        return _Piece(bounds, halves=(first, second)) if first and second else None

    def _refine(self, boxes: Boxes, homes: IntArray, failed: dict[int, FloatArray], budget: Budget) -> None:
        """Split the clusters that failed and those that made them grow, and let the grown ones grow less."""
        growers = [box for box in boxes.grower[list(failed)].tolist() if box != _START]
        widths = np.diff(np.arctan(boxes.bounds[growers]))[..., 0] * self._rules.weights
        influences = dict(zip(growers, widths, strict=True)) | failed
        chosen = {int(boxes.cluster[box]): influence for box, influence in influences.items()}
        self.suspects = self.clusters.members(list(chosen))
        self.clusters.tighten({int(boxes.cluster[box]) for box in influences if boxes.grown[box, 1] > 0})
        self.clusters.split(chosen, boxes.bounds[homes])
        budget.charge(100 * len(chosen))

    def _certificate(self, closed: dict[int, _Piece], boxes: Boxes) -> Certificate:
        start, slots = closed.pop(_START), np.array(sorted(closed), np.int64)
        pieces, states, halves = [closed[slot] for slot in slots.tolist()], boxes.tags[slots].tolist(), []
        for box, piece in enumerate(pieces):  # The halves join the list as it is read.
            halves.append([len(pieces), len(pieces) + 1] if piece.halves else [-1, -1])
            pieces += piece.halves or ()
            states += [states[box]] * len(piece.halves or ())
        roots, inner, used = [], [], len(pieces) + 1
        for piece in (*pieces, start):
            edges = np.full((1, len(self._rules.inputs)), FREE) if piece.edges is None else piece.edges
            edges = np.select(
                [edges < FREE, edges > FREE], [used - 3 - edges, slots.searchsorted(edges)], FREE
            )
            roots.append(edges[:1])
            inner.append(edges[1:])
            used += len(edges) - 1
        bounds = np.reshape([piece.bounds for piece in pieces], (len(pieces), len(self._start), 2))
        claim, edges = self._claim, np.concatenate(roots + inner)
        arrays = np.array(states, np.int64), bounds[..., 0], bounds[..., 1], np.array(halves), edges
        return Certificate(digest(self._weights), claim.dfa, claim.relation, *arrays)


def _units(weights: Weights[FloatArray]) -> tuple[FloatArray, BoolArray, FloatArray, FloatArray]:
    """How strongly each unit of the state is read, whether it is an ``h``, and the limits of its values."""
    strengths, visible, floors, ceilings = [], [], [], []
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
        visible += [True] * n
        ceilings.append(ceiling)
        floors.append(np.zeros(n) if layer.kind in ("relu", "o2rnn") else -ceiling)
        if layer.c0 is not None:
            strengths.append(strength @ np.abs(w["weight_hr"]) + 1e-3 if open_ended else strength)
            ceilings.append(np.full(layer.c0.size, CELL_LIMIT[weights.precision]))
            floors.append(-ceilings[-1])
            visible += [False] * layer.c0.size
    return np.concatenate(strengths), np.array(visible), np.concatenate(floors), np.concatenate(ceilings)
