"""Reading a block of symbols millions of times, in a few thousand steps.

A few blocks are read in full. The first lets the fast units settle. The last two give each unit's change in a
block, and the factor by which that change shrinks, so its changes in the next blocks are a geometric series
(Aitken's extrapolation). A jump adds up as many terms as move no unit far, and then all is measured again.
Nothing here looks inside a step, so a slow mode may be one gated unit or a direction across many.

Where a unit takes part in a fast mode and a slow one, the fast change can hide the slow, and the jumps lag.
Careful ones read one more block, and go only as far as a series that allows for both agrees. On trained GRUs
and LSTMs that takes three times the steps, and seldom changes the result.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from extract._refutation.simulation import Simulation

_LARGE = 0.5  # Beyond this size, a unit's move is measured relative to it, as suits a counter.
_NEARLY_ZERO = 1e-10
_TOLERANCE, _NEGLIGIBLE = 0.3, 0.01  # The series may differ by these shares of the jump, and of ``move``.
_FRACTIONS = np.array([1, 1 / 3, 1 / 10, 1 / 40, 0])  # Of a jump, which a careful one tries in turn.


class Stride(NamedTuple):
    """A jump moves no unit by more than ``move``, and adds at most ``growth`` times the blocks read."""

    move: float
    growth: float
    most_jumps: int
    is_careful: bool

    @property
    def blocks(self) -> int:
        """How many are read in full before each jump."""
        return 4 if self.is_careful else 3

    def finer(self) -> "Stride":
        return Stride(self.move / 5, self.growth / 10, 8 * self.most_jumps, self.is_careful)


BOLD, CAREFUL = Stride(0.1, 0.5, 80, False), Stride(0.1, 0.5, 120, True)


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
        going = (counts + stride.blocks <= most[rows]) & np.isfinite(states).all(axis=1)
        rows, counts, states = rows[going], counts[going] + stride.blocks, states[going]
        if not len(rows):
            return
        visited = []
        for _ in range(stride.blocks):
            for symbols in blocks[rows].T:
                states = simulation.step(states, symbols)
            visited.append(states)
        yield Landing(rows, counts, states)
        room = np.clip(most[rows] - counts - stride.blocks, 0, stride.growth * counts)
        states, skipped = _jump(visited, room, stride)
        counts = counts + skipped


@np.errstate(all="ignore")
def _jump(visited: list[FloatArray], room: FloatArray, stride: Stride) -> tuple[FloatArray, IntArray]:
    """The states after some more blocks, and how many those are."""
    states, changes = visited[-1], np.diff(visited, axis=0)
    change, factor = changes[-1], _factor(changes)
    share = stride.move * np.maximum(1, np.abs(states) / _LARGE) / np.abs(change * factor / (1 - factor))
    allowed = np.where(share < 1, np.log1p(-share) / np.log(factor), np.inf)
    skipped = np.floor(np.minimum(allowed.min(axis=1, initial=np.inf), room))
    if stride.is_careful:
        skipped = _agreed(changes, skipped, _NEGLIGIBLE * stride.move)
    return states + change * _series(factor, skipped[:, None]), skipped.astype(np.int64)


def _agreed(changes: FloatArray, skipped: FloatArray, negligible: float) -> FloatArray:
    """Shorten each jump until a steady change beside a fading one would end near it too."""
    counts = np.floor(_FRACTIONS[:, None] * skipped)[..., None]
    shifts = changes[-1] * _series(_factor(changes), counts)
    bends = np.diff(changes, axis=0)
    fading = _factor(bends)
    other = counts * changes[-1] + bends[-1] * fading / (1 - fading) * (counts - _series(fading, counts))
    misses, sizes = (np.abs(part).max(axis=2, initial=0) for part in (shifts - other, shifts))
    agrees = misses <= _TOLERANCE * sizes + negligible
    return np.asarray(counts[agrees.argmax(axis=0), np.arange(len(skipped)), 0])


def _factor(terms: FloatArray) -> FloatArray:
    """The ratio of the last two terms, within the range in which a series converges without swinging."""
    ratio = np.nan_to_num(terms[-1] / terms[-2], posinf=0)
    return np.asarray(np.clip(ratio, _NEARLY_ZERO, 1 - _NEARLY_ZERO))


def _series(factor: FloatArray, n: FloatArray) -> FloatArray:
    """``factor + factor² + ... + factorⁿ``."""
    return np.asarray(-np.expm1(n * np.log(factor)) * factor / (1 - factor))
