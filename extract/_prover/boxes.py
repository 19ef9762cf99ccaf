"""The candidate boxes: how far a set sticks out of one, and how they grow to take it in.

Bounds are arrays ``[unit, side]``, and a *tag* is the state of the DFA that goes with a set of hidden states.
"""

import math
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray, RecordArray
from automata._shared.jit import kernel, subroutine
from extract._checker.certificate import FREE
from extract._prover.circuit import Circuit, reading_strengths

LOWER, UPPER = 0, 1
FIRST_ROW = FREE - 1

_SATURATED = 3  # Beyond this a unit's tanh hardly changes, so its bound may double at once.
_OVERSHOOT_SHARE = 0.1  # The most that any other overshoot uses of its box's tolerance.
_OVERSHOOT_RATE = 0.7  # About log 2: each move of a bound overshoots twice as far as the last.
_LEAST_GAP = 1e-5


class Units(NamedTuple):
    """What is known of each number in the hidden state."""

    strength: FloatArray  # How strongly the network reads it.
    visible: BoolArray  # A matrix reads it, as with an LSTM's ``h`` and not its ``c``.
    floor: FloatArray
    ceiling: FloatArray

    @classmethod
    def of(cls, circuit: Circuit) -> "Units":
        direct, passed = reading_strengths(circuit)
        floor, ceiling = circuit.limits[: len(direct)].T.copy()
        visible = direct > 0 if direct.any() else passed > 0
        return cls(np.where(direct > 0, direct, passed) + 1e-3, visible, floor, ceiling)


class Boxes(NamedTuple):
    """Tag ``q`` has slots ``first[q]`` to ``first[q + 1]``, used up to ``last[q]``."""

    bounds: FloatArray
    tags: IntArray
    first: IntArray
    last: IntArray
    stale: BoolArray  # The box has grown since it was last followed.
    moves: IntArray  # How often each bound has moved.
    cluster: IntArray  # The cluster that the box came from, or was made next to.
    tolerance: FloatArray  # How much the box may grow in all.
    growth: FloatArray  # How much it has grown.
    worst_excess: FloatArray  # The most that one image stuck out of it,
    grower: IntArray  # and the box whose image that was.


class Tree(NamedTuple):
    """The words along which one box was followed.

    Row 0 of ``edges`` is the root. An entry is a box, ``FREE``, or ``FIRST_ROW - r`` to go on at row ``r``.
    """

    edges: IntArray
    leaves: RecordArray  # The ``row`` and ``symbol`` of each edge whose image sticks out of its box,
    images: FloatArray  # and the bounds of that image.


@subroutine
def is_carried(bound: float, origin: tuple[float, float]) -> bool:
    """Whether an image's bound is its box's own, as after a sign flip or a maximum.

    Such a bound comes back unchanged for ever, so any room that is added to it would add up.
    """
    return bound != 0 and (abs(bound) == abs(origin[0]) or abs(bound) == abs(origin[1]))


@subroutine
def _excess(image: FloatArray, boxes: Boxes, box: int, units: Units, enough: float) -> float:
    """How far an image sticks out of a box, or ``enough``. Far from 0, a gap counts by its ratio."""
    excess = 0.0
    for unit in range(len(image)):
        for side in range(2):
            needed, bound = image[unit, side], boxes.bounds[box, unit, side]
            gap = needed - bound if side == UPPER else bound - needed
            if gap > 0:
                excess += units.strength[unit] * gap / (1 + max(needed * bound, 0.0))
        if excess >= enough:
            break
    return excess


@subroutine
def nearest_box(image: FloatArray, tag: int, boxes: Boxes, units: Units) -> tuple[int, float]:
    """The box with this tag that an image sticks out of least, and by what share of its tolerance."""
    nearest, least = -1, np.inf
    for box in range(boxes.first[tag], boxes.last[tag]):
        excess = _excess(image, boxes, box, units, least)
        if excess < least:
            nearest, least = box, excess
            if excess == 0:
                break
    return nearest, (least / boxes.tolerance[nearest] if nearest >= 0 else np.inf)


@kernel(error_model="numpy")
def absorb(tree: Tree, n_leaves: int, source: int, boxes: Boxes, units: Units) -> None:
    """Grow the boxes to hold the leaves of ``source``. Past its tolerance, a box gets a new neighbour."""
    for index in range(n_leaves):
        leaf, image = tree.leaves[index], tree.images[index]
        box = tree.edges[leaf.row, leaf.symbol]
        tag = boxes.tags[box]
        excess = _excess(image, boxes, box, units, np.inf)
        has_spare_slot = boxes.last[tag] < boxes.first[tag + 1]
        is_new = has_spare_slot and boxes.growth[box] + excess > boxes.tolerance[box]
        if is_new:
            neighbour, box = box, boxes.last[tag]
            boxes.last[tag] += 1
            boxes.cluster[box], boxes.tolerance[box] = boxes.cluster[neighbour], boxes.tolerance[neighbour]
            tree.edges[leaf.row, leaf.symbol] = box
        else:
            boxes.growth[box] += excess
        if excess > boxes.worst_excess[box]:
            boxes.grower[box], boxes.worst_excess[box] = source, excess
        _stretch(image, source, boxes, box, units, is_new)


@subroutine
def _stretch(image: FloatArray, source: int, boxes: Boxes, box: int, units: Units, is_new: bool) -> None:
    """Move a box's bounds past the image's. Overshooting, by more each time, ends a slow drift."""
    for unit in range(len(image)):
        origin = boxes.bounds[source, unit, LOWER], boxes.bounds[source, unit, UPPER]
        for side in range(2):
            outward = 1 if side == UPPER else -1
            needed = outward * image[unit, side]
            gap = 0.0 if is_new else needed - outward * boxes.bounds[box, unit, side]
            if is_new or gap > 0:
                factor = math.exp(_OVERSHOOT_RATE * min(boxes.moves[box, unit, side] - 2, 50))
                affordable = _OVERSHOOT_SHARE * boxes.tolerance[box] / units.strength[unit]
                overshoot = min((gap + _LEAST_GAP) * factor, needed if needed > _SATURATED else affordable)
                if source >= 0 and is_carried(needed, origin):
                    overshoot = 0.0
                bound = outward * (needed + overshoot)
                boxes.bounds[box, unit, side] = min(max(bound, units.floor[unit]), units.ceiling[unit])
                boxes.moves[box, unit, side] += 1
                boxes.stale[box] = True
