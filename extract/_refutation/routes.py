"""The words along which drift is sought: lassos from the start, and from where earlier ones have drifted."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple, TypeAlias

import numpy as np

from automata._shared.arrays import FloatArray
from extract._checker.claim import Claim
from extract._refutation.lassos import Columns, Lasso, LassoSampler

_BLOCK, _LONGEST_BLOCK = 12, 256  # A network may cycle with a period of its own, and most divide 12.
_DRAWN = 64
_MOST_WAYPOINTS = 2048
_CYCLE_CHANCE = 0.4  # That a lasso from a waypoint follows a cycle of the claim, and is not any short word.
_DRAW_COST, _ORBIT_COST = 6000, 0.3  # Estimated microseconds: one draw, and a symbol of an orbit.

Factors: TypeAlias = tuple[tuple[Columns, int], ...]
"""A word as stretches, each with its number of repeats."""


def length_of(word: Factors) -> int:
    return sum(len(stretch) * repeats for stretch, repeats in word)


class Waypoint(NamedTuple):
    """A word, with the hidden state and the claim's state after it."""

    word: Factors
    hidden: FloatArray
    state: int


class Route(NamedTuple):
    """A lasso from a waypoint.

    ``orbit`` holds the claim's state after 0, 1, ... loops, and its last ``cycle`` states then repeat.
    """

    origin: Waypoint
    lasso: Lasso
    orbit: list[int]
    cycle: int

    @classmethod
    def of(cls, claim: Claim, origin: Waypoint, lasso: Lasso) -> Route:
        def after(state: int, word: Columns) -> int:
            for symbol in word:
                state = claim.table.item(state, symbol)
            return state

        state, turns = after(origin.state, lasso.prefix), dict[int, int]()
        while state not in turns:
            turns[state] = len(turns)
            state = after(state, lasso.loop)
        return cls(origin, lasso, list(turns), len(turns) - turns[state])

    @property
    def block(self) -> int:
        """A number of symbols after which the claim is back in its state, as the network should be."""
        period = math.lcm(self.cycle * len(self.lasso.loop), 2)
        return period * math.ceil(_BLOCK / period)

    def word(self, blocks: int) -> Factors:
        return (*self.origin.word, (self.lasso.prefix, 1), (self.lasso.loop, self._loops(blocks)))

    def state(self, blocks: int) -> int:
        loops, entry = self._loops(blocks), len(self.orbit) - self.cycle
        return self.orbit[loops if loops < entry else entry + (loops - entry) % self.cycle]

    def _loops(self, blocks: int) -> int:
        return blocks * self.block // len(self.lasso.loop)


class RouteSampler:
    """The search adds to ``waypoints``."""

    def __init__(self, claim: Claim, start: FloatArray, rng: np.random.Generator) -> None:
        self._claim, self._rng, self._lassos = claim, rng, LassoSampler(claim, rng)
        self._start = Waypoint((), start, 0)
        self._tried: set[Lasso] = set()
        self._waiting: defaultdict[int, list[Route]] = defaultdict(list)
        self.waypoints: list[Waypoint] = []

    def batch(self, longest: int) -> tuple[list[Route], float]:
        """Routes that share their length of block, and the work of drawing them. There may be none."""
        self.waypoints = [at for at in self.waypoints[-_MOST_WAYPOINTS:] if length_of(at.word) < longest]
        routes = self._from_start(_DRAWN // 3 if self.waypoints else _DRAWN)
        routes += self._from_waypoints(_DRAWN - len(routes)) if self.waypoints else []
        for route in routes:
            if route.block <= _LONGEST_BLOCK and not self._claim.free[route.orbit[-1]]:
                self._waiting[route.block].append(route)
        work = _DRAW_COST + _ORBIT_COST * sum(len(route.orbit) * len(route.lasso.loop) for route in routes)
        commonest = max(self._waiting, key=lambda block: len(self._waiting[block]), default=0)
        return self._waiting.pop(commonest, []), work

    def _from_start(self, n: int) -> list[Route]:
        drawn = dict.fromkeys(lasso.simplest() for lasso in self._lassos.pumps(4 * _DRAWN))
        new = [lasso for lasso in drawn if lasso not in self._tried][:n]
        self._tried.update(new)
        return [Route.of(self._claim, self._start, lasso) for lasso in new]

    def _from_waypoints(self, n: int) -> list[Route]:
        """Those with short words and few loops are favoured."""
        weights = np.array([1 / (len(at.word) * math.log(length_of(at.word))) for at in self.waypoints])
        routes = []
        for row in self._rng.choice(len(weights), n, p=weights / weights.sum()).tolist():
            origin = self.waypoints[row]
            if self._rng.random() < _CYCLE_CHANCE:
                lasso = self._lassos.lasso_from(origin.state)
            else:
                lasso = Lasso(self._lassos.random(0.7), self._lassos.random(0.5, least=1))
            routes.append(Route.of(self._claim, origin, lasso.simplest()))
        return routes
