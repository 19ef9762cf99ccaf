"""The distance between any mixtures, by following all words one symbol at a time.

A prefix matters only through its state and its mass under each chain, a vector. The distance still to
come is convex in that vector and proportional to it. So merging prefixes can only lower the total,
by no more than their directions differ, and splitting one among grid directions can only raise it.

Merging equal directions alone is exact, and quick where many words share a ratio, as with round
probabilities. On a grid, both errors fall with the square of the step.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from automata._algorithms.hashing import MIX
from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.jit import kernel
from automata.distance._path_sums import row_error
from automata.distance._terms import Method, Progress, Term, Ties
from automata.markov._joint import joint_rows
from automata.markov._rows import EPS

_EXACT = 2.0**36 * math.pi  # A grid so fine that only rounding is merged, with no edge at a round ratio.
_LEVEL_WORK = 1e5  # Nanoseconds of NumPy calls for each length,
_CHILD_WORK = 30.0  # and for each mass of each extended prefix.
_MAX_CHILDREN = 2**24  # In one call of the kernel.


class _Prefixes(NamedTuple):
    """For each prefix, its state and its mass under each chain."""

    states: IntArray
    mass: FloatArray


class _Frontier:
    def __init__(self, terms: list[Term], memory: int, ties: Ties | None = None) -> None:
        table, rows, _ = joint_rows([term.chain for term in terms])
        self._table, self._rows = np.array(table), np.stack(rows, axis=2)
        self._weights = np.array([term.weight for term in terms])
        self._lengths = [term.chain.length for term in terms]
        m, k = len(terms), max(table.shape[1], 1)
        self._capacity = max(min(memory // (40 * m + 80), _MAX_CHILDREN // k), 2 * k * m)
        self._ties = ties
        self.crowded = False
        self.widest = 0

    def run(self, resolution: float, split: bool, allowance: float) -> Generator[Progress, None, float]:
        """One pass, which gives up light prefixes worth about ``allowance``. Returns its rounding error."""
        k, m = self._table.shape[1], len(self._weights)
        signs, unit = np.sign(self._weights), row_error(k) + (4 * m + 64) * EPS
        states, mass = _Prefixes(np.zeros(1, np.int32), np.abs(self._weights)[None])
        settled = doubt = merged = rounding = tied = untied = 0.0
        step = 0
        while True:
            total, lean = mass.sum(axis=1), np.abs(mass @ signs)
            gaps = total - lean
            rounding += unit * total.sum() + EPS * (settled + doubt)
            lower = settled + lean.sum() - rounding
            upper = settled + doubt + total.sum() + merged + rounding
            if self._ties and tied > self._ties.mass:
                self._ties.mass, self._ties.error = tied, untied + merged + rounding + step * EPS
            work = _LEVEL_WORK + _CHILD_WORK * len(mass) * k * m * (m if split else 1)
            yield Progress(0.0 if split else lower, upper, work)
            if gaps.sum() <= allowance / 4:
                return float(rounding + merged)

            light = gaps <= allowance / (4 * (step + 10) * len(gaps))
            settled, doubt = settled + lean[light].sum(), doubt + gaps[light].sum()
            states, mass = states[~light], mass[~light]
            last = np.array([length == step for length in self._lengths])
            room = min(len(mass) * k * m + k * m, self._capacity)
            now, onward = _Prefixes(states, mass), _Prefixes(np.empty(room, np.int32), np.empty((room, m)))
            used, count, lost, added = _advance(self._table, self._rows, last, now, onward, resolution, split)
            ending = mass[:used] * np.where(last, 1.0, self._rows[states[:used], -1])
            apart, left = np.abs(ending @ signs), np.abs(mass[used:] @ signs).sum()
            level = apart <= 1e-13 * ending[:, 0]
            tied, untied = tied + ending[level].sum() / 2, untied + apart[level].sum()
            settled, doubt = settled + apart.sum() + left, doubt + mass[used:].sum() - left
            self.crowded, self.widest = self.crowded or used < len(mass), max(self.widest, count)
            merged, rounding = merged + lost * (1 + 1e-6), rounding + EPS * added
            states, mass, step = onward.states[:count], onward.mass[:count], step + 1


def enumerated(terms: list[Term], tol: float, memory: int, ties: Ties | None = None) -> Method:
    """Merge only equal ratios, and give up ever less of the light prefixes. It records ``ties``."""
    frontier, allowance = _Frontier(terms, memory, ties), 0.01
    while not frontier.crowded:
        if (yield from frontier.run(_EXACT, False, allowance)) > allowance:
            return "rounding"
        following = allowance / (1e6 if frontier.widest < 1000 else 30)
        allowance = tol / 2 if following < tol / 2 < allowance else following
    return "memory_limit"


def gridded(terms: list[Term], memory: int) -> Method:
    """Merge for a lower bound and split for an upper one, on ever finer grids."""
    frontier, resolution = _Frontier(terms, memory), 8
    while not frontier.crowded and resolution < 2**24:
        for split in (False, True):
            yield from frontier.run(float(resolution), split, 0.3 / resolution**2)
        resolution = resolution * 2 if len(terms) == 2 else resolution * 3 // 2
    return "memory_limit" if frontier.crowded else "rounding"


@kernel(error_model="numpy")
def _advance(
    table: IntArray,
    rows: FloatArray,
    last: BoolArray,
    now: _Prefixes,
    onward: _Prefixes,
    resolution: float,
    split: bool,
) -> tuple[int, int, float, float]:
    """Extend prefixes by a symbol while there is room. Returns the prefixes used, the cells filled, the
    most that merging can have hidden, and the sum of all partial sums, which bounds their rounding.

    A direction's coordinates are the square roots of its masses over the largest, in grid steps.
    """
    states, mass = now
    new_states, new_mass = onward
    k, m = table.shape[1], mass.shape[1]
    size = 2
    while size < 2 * len(new_states):
        size *= 2
    slots, keys = np.zeros(size, np.int32), np.empty(len(new_states), np.int64)
    child, share, grid = np.empty(m), np.empty(m), np.empty(m)
    count, lost, added = 0, 0.0, 0.0
    for parent in range(len(states)):
        if count + k * m > len(new_states):
            return parent, count, lost, added
        for column in range(k):
            state, top = table[states[parent], column], 0.0
            for i in range(m):
                child[i] = 0.0 if last[i] else mass[parent, i] * rows[states[parent], column, i]
                top = max(top, child[i])
            if top < 1e-290:
                continue
            for i in range(m):
                place = np.sqrt(child[i] / top) * resolution
                grid[i] = np.floor(place if split else place + 0.5)
                share[i] = min(max((place * place - grid[i] * grid[i]) / (2 * grid[i] + 1), 0.0), 1.0)
            # The corners of the simplex around the child: raise each coordinate whose share reaches a level.
            level = 0.0
            while level < 1:
                following = 1.0
                for i in range(m):
                    if split and level < share[i] < following:
                        following = share[i]
                key, weight = np.int64(state), 0.0
                for i in range(m):
                    corner = grid[i] + (1.0 if split and share[i] > level else 0.0)
                    if split:
                        child[i] = (following - level) * top * (corner / resolution) ** 2
                    key = (key ^ (key >> 29)) * MIX + np.int64(corner)
                    weight += child[i]
                level = following
                slot = ((key * MIX) >> 32) & (size - 1)
                while slots[slot] and (keys[slots[slot] - 1] != key or new_states[slots[slot] - 1] != state):
                    slot = (slot + 1) & (size - 1)
                if slots[slot] == 0:
                    keys[count], new_states[count] = key, state
                    for i in range(m):
                        new_mass[count, i] = child[i]
                    count += 1
                    slots[slot] = count
                    continue
                cell, held, apart = slots[slot] - 1, 0.0, 0.0
                for i in range(m):
                    held += new_mass[cell, i]
                for i in range(m):
                    apart += abs(new_mass[cell, i] / held - child[i] / weight) if held * weight > 0 else 2.0
                    new_mass[cell, i] += child[i]
                lost += 2 * min(held, weight) * (apart + (m + 2) * EPS)
                added += held + weight
    return len(states), count, lost, added
