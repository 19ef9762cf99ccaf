"""The search for slow drift: words such as ``000 1^700000``, far longer than any that can be stepped.

Many lassos are followed at once, by jumps on the step graph. At each landing the shortest endings are tried,
and a state that has drifted far becomes a start for later lassos. One that goes wrong is followed again in
finer jumps. That gives a suggestion, which only the network's own forward pass can confirm.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import cycle
from typing import NamedTuple, TypeAlias

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.notation import Power
from automata.alphabet import show_powers
from extract._budget import Budget
from extract._checker.claim import Claim
from extract._refutation.jumps import BOLD, CAREFUL, Landing, Stride, follow
from extract._refutation.lassos import Columns
from extract._refutation.long_words import LongWordTester
from extract._refutation.routes import Factors, Route, RouteSampler, Waypoint, length_of
from extract._refutation.simulation import Simulation
from extract._refutation.tester import ClaimTester
from neural._graph import StepGraph

_SHORTEST, _LONGEST = 1000, 10_000_000  # The other searches reach the lengths below these.
_ENDING_LENGTH, _ENDINGS_A_LENGTH = 3, 8
_FAR = 0.2  # A route leaves a waypoint whenever some unit has moved this far.
_OVERSHOOT = 1.1  # A suggestion goes this far past the first wrong answer, so that rounding cannot undo it.
_SHORTER = 0.7  # After a suggestion, only a word of at most this share of its length is sought.
_PATIENCE = 0.1  # Before a confirmation, that search gets this share of its cost.
_SURCHARGE = 0.3  # Among faults, each symbol of the short form counts as this share of the length.

# Estimated microseconds: a landing beside its steps, and what a round may overdraw to follow up a fault.
_LANDING_COST, _FOLLOW_UP = 400, 1e6

_Work: TypeAlias = float


class _Fault(NamedTuple):
    """The simulation is wrong after so many blocks of a route, and then the ending."""

    route: Route
    blocks: int
    ending: Columns

    @property
    def word(self) -> Factors:
        return (*self.route.word(self.blocks), (self.ending, 1))

    def clumsiness(self) -> float:
        return length_of(self.word) * (1 + _SURCHARGE * sum(len(stretch) for stretch, _ in self.word))


class DriftSearch:
    """Each call of ``search`` goes on where the last one stopped."""

    def __init__(self, graph: StepGraph, claim: Claim, rng: np.random.Generator) -> None:
        self._graph, self._claim, self._rng = graph, claim, rng
        self._long_words = LongWordTester(graph)
        limit = claim.statement.domain.max_length
        self._longest = _LONGEST if limit is None else min(limit, _LONGEST)
        self._has_lead = False
        self._suggestion: Factors | None = None
        self._objections: dict[Factors, str] = {}
        self._exploration = self._explore()

    @cached_property
    def _simulation(self) -> Simulation:
        return Simulation(self._graph)

    @property
    def notes(self) -> list[str]:
        """On the shortest suggestion that was not confirmed."""
        if not self._objections:
            return []
        word = min(self._objections, key=length_of)
        powers = [Power(np.array(stretch), repeats) for stretch, repeats in word if stretch and repeats]
        shown = show_powers(powers, self._claim.machine.alphabet)
        return [f"jumps along a loop suggest a fault on {shown}, but {self._objections[word]}"]

    def search(self, tester: ClaimTester, budget: Budget) -> IntArray | None:
        """A confirmed wrong word. A confirmation is too much for one round, and draws on the whole budget."""
        if "length" in tester.notes:
            self._longest = min(self._longest, tester.max_length)
        self._go_on(budget, lambda: self._suggestion is None)
        self._go_on(budget.whole.part(_FOLLOW_UP), lambda: self._suggestion is None and self._has_lead)
        if self._suggestion is None:
            return None
        work = min(_PATIENCE * self._long_words.cost(length_of(self._suggestion)), budget.whole.left)
        self._go_on(Budget(budget.deadline.share(_PATIENCE), work, budget.whole), lambda: True)
        suggestion, self._suggestion = self._suggestion, None
        word = np.concatenate([np.tile(np.array(stretch, np.int32), n) for stretch, n in suggestion])
        if objection := self._long_words.objection(tester, word, budget.whole):
            self._objections[suggestion] = objection
            return None
        return word

    def _go_on(self, budget: Budget, is_needed: Callable[[], bool]) -> None:
        while is_needed() and self._longest >= _SHORTEST and not budget.spent:
            budget.charge(next(self._exploration))

    def _explore(self) -> Iterator[_Work]:
        sampler = RouteSampler(self._claim, self._simulation.start, self._rng)
        for stride in cycle([BOLD, BOLD, BOLD, CAREFUL]):
            routes, work = sampler.batch(self._longest)
            yield work
            if routes:
                yield from self._survey(routes, stride, sampler.waypoints)

    def _survey(self, routes: list[Route], stride: Stride, waypoints: list[Waypoint]) -> Iterator[_Work]:
        """Follow the routes in coarse jumps, leave waypoints along them, and refine the best fault."""
        faults: dict[int, _Fault] = {}
        marked = np.full((len(routes), self._graph.width), np.inf)
        most = self._room(routes, self._longest)
        for landing, found, work in self._follow(routes, most, stride):
            if found:  # These routes end here, and the others soon.
                faults, self._has_lead = faults | found, True
                least = min(length_of(fault.word) for fault in found.values())
                np.minimum(most, self._room(routes, int(least / _SHORTER)), out=most)
                most[list(found)] = 0
            squashed = np.arcsinh(landing.states)
            for at in np.flatnonzero((np.abs(squashed - marked[landing.rows]) > _FAR).any(axis=1)):
                row, blocks = landing.rows[at], int(landing.counts[at])
                marked[row] = squashed[at]
                if blocks > stride.blocks:  # The first landing is only what drift is measured from.
                    route, hidden = routes[row], landing.states[at].copy()
                    waypoints.append(Waypoint(route.word(blocks), hidden, route.state(blocks)))
            yield work
        if faults:
            yield from self._refine(min(faults.values(), key=_Fault.clumsiness).route, stride.finer())
        self._has_lead = False

    def _refine(self, route: Route, stride: Stride) -> Iterator[_Work]:
        """Follow one route in fine jumps, to a little past its first fault, and suggest the last one."""
        most, latest = self._room([route], self._longest), None
        for landing, found, work in self._follow([route], most, stride):
            if found and latest is None:
                most[0] = min(most[0], _OVERSHOOT * landing.counts[0] + stride.blocks)
            latest = found.get(0, latest)
            yield work
        if latest is not None:
            self._suggestion, self._longest = latest.word, int(_SHORTER * length_of(latest.word))

    def _room(self, routes: list[Route], longest: int) -> IntArray:
        """How many blocks each route may read."""
        return np.array([(longest - _ENDING_LENGTH - length_of(way.word(0))) // way.block for way in routes])

    def _follow(
        self, routes: list[Route], most: IntArray, stride: Stride
    ) -> Iterator[tuple[Landing, dict[int, _Fault], _Work]]:
        """Each landing, with the faults there by their rows."""
        simulation, block = self._simulation, routes[0].block
        hidden = np.array([route.origin.hidden for route in routes])
        for at in range(max(len(route.lasso.prefix) for route in routes)):
            rows = [row for row, route in enumerate(routes) if at < len(route.lasso.prefix)]
            symbols = np.array([routes[row].lasso.prefix[at] for row in rows])
            hidden[rows] = simulation.step(hidden[rows], symbols)
        blocks = np.array([np.resize(route.lasso.loop, block) for route in routes])
        for landing in follow(simulation, hidden, blocks, most, stride):
            rows, counts = landing.rows.tolist(), landing.counts.tolist()
            states = np.array([routes[row].state(count) for row, count in zip(rows, counts, strict=True)])
            faults = {
                rows[at]: _Fault(routes[rows[at]], counts[at], ending)
                for at, ending in self._wrong_endings(landing.states, states).items()
            }
            work = stride.blocks * block * simulation.step_cost(len(rows))
            work += _ENDING_LENGTH * simulation.step_cost(len(rows) * _ENDINGS_A_LENGTH)
            yield landing, faults, _LANDING_COST + work

    def _wrong_endings(self, hidden: FloatArray, states: IntArray) -> dict[int, Columns]:
        """For each row that has one, a short ending after which the simulation contradicts the claim."""
        n, k = len(hidden), self._claim.table.shape[1]
        found: dict[int, Columns] = {}
        endings: list[Columns] = [()]
        while True:
            logits = self._simulation.logits(hidden)
            with np.errstate(invalid="ignore"):
                wrong = self._claim.broken(states, logits) & ~np.isnan(logits).any(axis=1)
            for row in np.flatnonzero(wrong).tolist():
                found.setdefault(row % n, endings[row // n])
            if len(endings[0]) == _ENDING_LENGTH:
                return found
            parents, symbols = np.divmod(self._rng.permutation(len(endings) * k)[:_ENDINGS_A_LENGTH], k)
            endings = [(*endings[at], int(symbol)) for at, symbol in zip(parents, symbols, strict=True)]
            rows, fed = (parents[:, None] * n + np.arange(n)).ravel(), np.repeat(symbols, n)
            hidden, states = self._simulation.step(hidden[rows], fed), self._claim.table[states[rows], fed]
