"""Reading a block of symbols millions of times, in a few thousand steps.

Three blocks are read in full. The first lets the fast units settle. The other two give each unit's change in
a block, and the factor by which that change shrinks, so its changes in the next blocks are a geometric series
(Aitken's extrapolation). A jump adds up as many terms as move no unit far, and then all is measured again.
Nothing here looks inside a step, so a slow mode may be one gated unit or a direction across many.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from extract._refutation.simulation import Simulation

BLOCKS_A_JUMP = 3

_FAST = 0.5  # A unit whose change shrinks faster than this in a block is left to settle.
_NEARLY_ONE = 1 - 1e-12
_LARGE = 0.5  # Beyond this size, a unit's move is measured relative to it, as suits a counter.


class Stride(NamedTuple):
    """A jump moves no unit by more than ``move``, and adds at most ``growth`` times the blocks read."""

    move: float
    growth: float
    most_jumps: int


COARSE, FINE = Stride(0.1, 0.5, 80), Stride(0.02, 0.05, 600)


class Landing(NamedTuple):
    """The rows that are still on their way, with the blocks that each has read and its state after them."""

    rows: IntArray
    counts: IntArray
    states: FloatArray


def follow(
    simulation: Simulation, states: FloatArray, blocks: IntArray, most: IntArray, stride: Stride
) -> Iterator[Landing]:
    """Row ``i`` reads ``blocks[i]`` up to ``most[i]`` times. The caller may lower ``most`` on the way."""
    rows, counts = np.arange(len(states)), np.zeros(len(states), np.int64)
    for _ in range(stride.most_jumps):
        going = (counts + BLOCKS_A_JUMP <= most[rows]) & np.isfinite(states).all(axis=1)
        rows, counts, states = rows[going], counts[going] + BLOCKS_A_JUMP, states[going]
        if not len(rows):
            return
        visited = []
        for _ in range(BLOCKS_A_JUMP):
            for symbols in blocks[rows].T:
                states = simulation.step(states, symbols)
            visited.append(states)
        yield Landing(rows, counts, states)
        room = np.clip(most[rows] - counts - BLOCKS_A_JUMP, 0, stride.growth * counts)
        states, skipped = _jump(visited, room, stride.move)
        counts = counts + skipped


@np.errstate(all="ignore")
def _jump(visited: list[FloatArray], room: FloatArray, move: float) -> tuple[FloatArray, IntArray]:
    """The states after some more blocks, and how many those are."""
    before, change = np.diff(visited, axis=0)
    factor = change / before
    factor = np.where((factor > _FAST) & (before != 0), np.minimum(factor, _NEARLY_ONE), 0)
    whole_way = change * factor / (1 - factor)
    share = move * np.maximum(1, np.abs(visited[-1]) / _LARGE) / np.abs(whole_way)
    allowed = np.where(share < 1, np.log1p(-share) / np.log(factor), np.inf)
    skipped = np.minimum(allowed.min(axis=1, initial=np.inf), room).astype(np.int64)
    return visited[-1] + whole_way * (1 - factor ** skipped[:, None]), skipped
