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

from automata._shared.arrays import FloatArray, IntArray
from automata.words import offsets_of
from extract._budget import Budget
from extract._checker.certificate import BLOCKS, FREE, Certificate, digest
from extract._checker.claim import Claim
from extract._checker.images import Images
from extract._prover.boxes import FIRST_ROW, LOWER, UPPER, Boxes, Units, absorb
from extract._prover.circuit import Circuit
from extract._prover.clusters import Clusters
from extract._prover.goal import Goal
from extract._prover.unroll import DEEPEST, Problem, Scratch, unroll

_START = -1
_MOST_HALVINGS = 8
_MOST_PASSES = 60
_PASSES_AFTER_FAILURE = 3
_ANY_MISS = 1e9  # A box that may not be halved is allowed leaves that stick out this far.

# Slots for new boxes: a number for each cluster, and more after each failure up to a limit for all tags.
_SLOTS_A_CLUSTER, _SLOTS_A_FAILURE, _MOST_SPARE_SLOTS = 8, 16, 2**14

# Estimated microseconds. An image costs a base, each instruction, each term of a sum, each noise term of
# such a term, and a comparison with each box.
_IMAGE_COST, _INSTRUCTION_COST, _TERM_COST, _NOISE_COST, _COMPARISON_COST = 2, 0.05, 0.005, 4e-4, 0.002
_GUESS_COST, _TREE_COST, _SPLIT_COST = 300, 20, 100
_WORK_AT_ONCE = 5e4  # The most for one tree, so that limits are looked at often.


@dataclass
class _Piece:
    """A box or a part of one, with its closed tree or with its two halves."""

    bounds: FloatArray
    edges: IntArray | None = None
    halves: tuple[_Piece, _Piece] | None = None


class Prover:
    """Keeps its clusters between attempts, so that each attempt refines the last one's."""

    def __init__(self, images: Images, circuit: Circuit, claim: Claim) -> None:
        self._graph, self._claim = images.graph, claim
        self._start = np.column_stack([images.start.low[0], images.start.high[0]])
        width, k = len(self._start), len(circuit.inputs)
        term_cost = _TERM_COST + _NOISE_COST * BLOCKS * width
        self.image_cost = (
            _IMAGE_COST + _INSTRUCTION_COST * len(circuit.code) + len(circuit.sources) * term_cost
        )
        deepest = max(2, round(DEEPEST / math.log2(max(k, 2))))
        self._problem = Problem(circuit, Units.of(circuit), Goal.of(claim), deepest)
        tree_rows = int(np.clip(_WORK_AT_ONCE / (k * self.image_cost), 2, 256))
        self._scratch = Scratch.of(self._problem, tree_rows)
        self._failures = 0
        self.clusters = Clusters(width)
        self.suspects: IntArray = np.empty(0, np.int64)
        """The rows of some observed states that lie in the boxes that failed last."""

    def attempt(self, budget: Budget) -> Certificate | None:
        """Grow and refine the boxes until they close or the budget is spent."""
        while not budget.spent and budget.left > len(self._problem.circuit.inputs) * self.image_cost:
            boxes, homes = self._first_guess()
            budget.charge(_GUESS_COST + len(boxes.tags))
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
        counts = np.bincount(tags, minlength=len(self._claim.table))
        spare = min(_SLOTS_A_FAILURE * self._failures, _MOST_SPARE_SLOTS // len(counts))
        first = offsets_of(np.where(counts > 0, _SLOTS_A_CLUSTER * counts + spare, 0))
        homes = first[tags] + np.arange(len(tags)) - offsets_of(counts)[tags]
        n, units = first[-1], self._problem.units
        boxes = Boxes(
            bounds=np.zeros((n, *self._start.shape)),
            tags=np.repeat(np.arange(len(counts)), np.diff(first)),
            first=first,
            last=first[:-1] + counts,
            stale=np.zeros(n, np.bool_),
            moves=np.zeros((n, *self._start.shape), np.int64),
            cluster=np.zeros(n, np.int64),
            tolerance=np.ones(n),
            growth=np.zeros(n),
            worst_excess=np.zeros(n),
            grower=np.arange(n),
        )
        boxes.bounds[homes] = np.clip(hulls, units.floor[:, None], units.ceiling[:, None])
        boxes.stale[homes], boxes.cluster[homes] = True, np.arange(len(homes))
        boxes.tolerance[homes] = tolerances
        return boxes, homes

    def _grow(self, boxes: Boxes, budget: Budget) -> tuple[dict[int, _Piece] | None, dict[int, FloatArray]]:
        """The closed trees of the start and of every box; or each failed box, with its units' influence."""
        start = self._close(boxes, _START, self._start, 0, budget)
        if start is None:
            return None, {}
        closed, passes_left = {_START: start}, _PASSES_AFTER_FAILURE
        failed: dict[int, FloatArray] = {}
        # Halving is dear, so the clusters get their chance first.
        halvings = min(self._failures, _MOST_HALVINGS)
        for _ in range(_MOST_PASSES):
            waiting = [box for box in np.flatnonzero(boxes.stale).tolist() if box not in failed]
            if failed:
                passes_left -= 1
            if not waiting or passes_left < 0:
                return (None if failed else closed), failed
            for box in waiting:
                boxes.stale[box] = False
                piece = self._close(boxes, box, boxes.bounds[box].copy(), halvings, budget)
                if budget.spent:
                    return None, failed
                if piece is None:
                    failed[box] = self._scratch.influence.copy()
                else:
                    closed[box] = piece
        return None, dict.fromkeys(waiting, self._problem.units.strength) | failed

    def _close(
        self, boxes: Boxes, box: int, bounds: FloatArray, halvings: int, budget: Budget
    ) -> _Piece | None:
        """Follow a box, or else its halves, until every word ends in a box. Those grow to take the images."""
        problem, scratch = self._problem, self._scratch
        tag = self._claim.machine.start if box == _START else int(boxes.tags[box])
        worst_miss = 1.0 if halvings else _ANY_MISS
        n_rows, n_leaves, n_images = unroll(problem, boxes, scratch, bounds, tag, worst_miss)
        budget.charge(_TREE_COST + n_images * (self.image_cost + _COMPARISON_COST * len(boxes.tags)))
        if n_leaves:
            absorb(scratch.tree, n_leaves, box, boxes, problem.units)
        if n_rows:
            return _Piece(bounds, scratch.tree.edges[:n_rows].copy())
        if not halvings or budget.spent:
            return None
        lower, upper = _halve(bounds, int(scratch.influence.argmax()))
        first = self._close(boxes, box, lower, halvings - 1, budget)
        second = first and self._close(boxes, box, upper, halvings - 1, budget)
        return _Piece(bounds, halves=(first, second)) if first and second else None

    def _refine(self, boxes: Boxes, homes: IntArray, failed: dict[int, FloatArray], budget: Budget) -> None:
        """Split the clusters that failed and those that made them grow, and let the grown ones grow less."""
        growers = [box for box in boxes.grower[list(failed)].tolist() if box != _START]
        widths = np.diff(np.arctan(boxes.bounds[growers]))[..., 0] * self._problem.units.strength
        influences = dict(zip(growers, widths, strict=True)) | failed
        chosen = {int(boxes.cluster[box]): influence for box, influence in influences.items()}
        self.suspects = self.clusters.members(list(chosen))
        self.clusters.tighten({int(boxes.cluster[box]) for box in influences if boxes.worst_excess[box] > 0})
        self.clusters.split(chosen, boxes.bounds[homes])
        budget.charge(_SPLIT_COST * len(chosen))

    def _certificate(self, closed: dict[int, _Piece], boxes: Boxes) -> Certificate:
        """Number the closed boxes, then their halves, the start, and the inner rows of all the trees."""
        start, slots = closed.pop(_START), np.array(sorted(closed), np.int64)
        pieces = [closed[slot] for slot in slots.tolist()]
        states, halves = boxes.tags[slots].tolist(), []
        for box, piece in enumerate(pieces):  # The halves join the list as it is read.
            halves.append([len(pieces), len(pieces) + 1] if piece.halves else [-1, -1])
            for half in piece.halves or ():
                pieces.append(half)
                states.append(states[box])
        roots, inner, next_row = [], [], len(pieces) + 1
        for piece in (*pieces, start):
            edges = (
                np.full((1, len(self._problem.circuit.inputs)), FREE) if piece.edges is None else piece.edges
            )
            as_rows, as_boxes = next_row - 1 + (FIRST_ROW - edges), slots.searchsorted(edges)
            edges = np.select([edges < FREE, edges > FREE], [as_rows, as_boxes], FREE)
            roots.append(edges[:1])
            inner.append(edges[1:])
            next_row += len(edges) - 1
        bounds = np.reshape([piece.bounds for piece in pieces], (len(pieces), len(self._start), 2))
        return Certificate(
            network=digest(self._graph),
            dfa=self._claim.statement.specification,
            relation=self._claim.statement.relation,
            scope=self._claim.statement.scope,
            states=np.array(states, np.int64),
            lower=bounds[..., LOWER],
            upper=bounds[..., UPPER],
            halves=np.array(halves),
            edges=np.concatenate(roots + inner),
        )


def _halve(bounds: FloatArray, unit: int) -> tuple[FloatArray, FloatArray]:
    """Cut a box across one unit. Far from 0, the cut is at the geometric mean."""
    low, high = bounds[unit]
    middle = math.sinh((math.asinh(low) + math.asinh(high)) / 2)
    lower, upper = bounds.copy(), bounds.copy()
    lower[unit, UPPER] = upper[unit, LOWER] = min(max(middle, low), high)
    return lower, upper
