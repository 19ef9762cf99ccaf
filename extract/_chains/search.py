"""The search for the best table of each size, and the choice among the sizes."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from automata._shared.clock import Deadline
from extract._chains.clusters import HiddenStates
from extract._chains.fit import FittedTable, fitted
from extract._chains.merging import merged
from extract._chains.moves import grown, redirected, shrunk
from extract._chains.prefixes import PrefixForest
from extract._extraction.clustering import LADDER, OutOfTime

MAX_STATES = 1024
NEGLIGIBLE = 1e-10
"""A divergence that rounding in float32 explains."""

_SUDDEN = 1000
"""A drop is sudden if every chain of half the size has this many times the divergence."""

_THRESHOLDS = (0.3, 0.1, 0.05, 0.025, 0.012, 0.006, 0.003, 0.001, 1e-4, 1e-5, 1e-7)
_STEP = 0.15  # The share of the states that one move adds or removes.
# The search looks this far past its choice: a factor, and states.
_REACH_FACTOR, _REACH_STATES = 2, 24
_SWEEPS = 4
_WORTHWHILE = 0.02  # The share of the loss that a sweep must save for another to follow.


class Rated(NamedTuple):
    """``loss`` is the greater of those on the training and the validation words."""

    table: FittedTable
    loss: float


class ChainSearch:
    """Keeps the best table of each size, whichever method it came from.

    Attributes:
        flawless: The smallest table that is exact on the training words, if there is one.
    """

    def __init__(
        self, training: PrefixForest, validation: PrefixForest, max_states: int, tolerance: float
    ) -> None:
        self.training, self._validation = training, validation
        self._max_states, self._tolerance = max_states, tolerance
        self._best: dict[int, Rated] = {}
        self.flawless: FittedTable | None = None
        self._add(fitted(training, np.zeros(training.n_symbols + 1, np.int64)))

    def choice(self, within_limit: bool = True) -> FittedTable:
        """Each doubling of the states must divide the divergence by ten, or lower it by the tolerance.

        A network's fading memory gives such tenfold gains without end. So below a hundredth of the
        tolerance only a sudden drop counts, such as that to a chain which the model computes exactly.
        """

        def price(rated: Rated) -> tuple[float, int]:
            loss, n = max(rated.loss, NEGLIGIBLE), rated.table.n_states
            if any(2 * size <= n and other.loss < _SUDDEN * rated.loss for size, other in self._best.items()):
                loss = max(loss, self._tolerance / 100)
            return loss + self._tolerance * (math.log10(loss) + math.log2(n)), n

        allowed = [rated for n, rated in self._best.items() if n <= self._max_states or not within_limit]
        return min(allowed, key=price).table

    def front(self) -> list[FittedTable]:
        """By size, the tables that beat all smaller ones."""
        kept: list[Rated] = []
        for _, rated in sorted(self._best.items()):
            if not kept or max(rated.loss, NEGLIGIBLE) < kept[-1].loss:
                kept.append(rated)
        return [rated.table for rated in kept]

    @property
    def is_exact(self) -> bool:
        return any(rated.loss <= NEGLIGIBLE for rated in self._best.values())

    def learn_from(self, more: PrefixForest, deadline: Deadline) -> None:
        """Add training words. If the time runs out, the tables that were not fitted again are lost."""
        choice, tables = self.choice(), self.front()
        self.training, self._best, self.flawless = PrefixForest.joined([self.training, more]), {}, None
        for table in tables:
            if table is choice or table.n_states == 1 or not deadline.expired:
                self._add(fitted(self.training, table.targets))

    def merge(self, deadline: Deadline) -> None:
        """Merge only equal futures, and then at ever finer thresholds until the tables are too large."""
        for threshold in (NEGLIGIBLE, *_THRESHOLDS):
            targets = merged(self.training, threshold, MAX_STATES, deadline)
            if targets is not None:
                self._add(table := fitted(self.training, targets))
                if table.loss > NEGLIGIBLE and table.n_states <= 2 * self._reach:
                    self._polish(table, deadline)
            if self.is_exact or (targets is None and threshold != NEGLIGIBLE):
                return

    def cluster(self, rng: np.random.Generator, deadline: Deadline) -> None:
        if len(self.training.features) == 1:  # Only the start's.
            return
        states = HiddenStates(self.training, rng)
        with suppress(OutOfTime):
            for size in LADDER:
                if not self.is_exact:
                    self._polish(fitted(self.training, states.table(size, deadline)), deadline)

    def refine(self, deadline: Deadline) -> None:
        """Go down through the sizes and up again, for as long as that helps the choice."""
        for _ in range(_SWEEPS):
            before = self.choice()
            self._descend(deadline)
            self._ascend(deadline)
            after = self.choice()
            if after.n_states >= before.n_states and after.loss >= (1 - _WORTHWHILE) * before.loss:
                break
        tried = None
        while (choice := self.choice()) is not tried and choice.n_states > 1 and not deadline.expired:
            tried = choice
            self._polish(shrunk(self.training, choice, 1), deadline)

    @property
    def _reach(self) -> int:
        return min(min(_REACH_FACTOR * self.choice().n_states, self._max_states) + _REACH_STATES, MAX_STATES)

    def _descend(self, deadline: Deadline) -> None:
        start = max(self._reach, self.choice(within_limit=False).n_states)
        table = self._best_within(start)
        while table.n_states > 1 and not deadline.expired:
            size = self._next_size(table.n_states, -1)
            self._polish(shrunk(self.training, table, table.n_states - size), deadline)
            table = self._best_within(size)

    def _ascend(self, deadline: Deadline) -> None:
        size = 1
        while size < self._reach and not deadline.expired:
            table, size = self._best_within(size), self._next_size(size, 1)
            if table.loss <= NEGLIGIBLE:
                return
            self._polish(grown(self.training, table, size - table.n_states), deadline)

    def _next_size(self, size: int, direction: int) -> int:
        """One step up or down, which does not pass over ``max_states``."""
        following = size + direction * max(int(_STEP * size), 1)
        return (
            self._max_states if min(size, following) < self._max_states < max(size, following) else following
        )

    def _best_within(self, size: int) -> FittedTable:
        return [table for table in self.front() if table.n_states <= size][-1]

    def _polish(self, table: FittedTable, deadline: Deadline) -> None:
        self._add(redirected(self.training, table, deadline))

    def _add(self, table: FittedTable) -> None:
        n, loss = table.n_states, max(table.loss, table.loss_on(self._validation))
        if n not in self._best or loss < self._best[n].loss:
            self._best[n] = Rated(table, loss)
        if table.loss <= NEGLIGIBLE and (self.flawless is None or n < self.flawless.n_states):
            self.flawless = table
