"""The equivalence oracle of Weiss, Goldberg and Yahav (ICML 2018).

It searches the hypothesis and a partition of the hidden states side by side, expanding only a region's first
visitor. A region that is reached with two hypothesis states either yields a counterexample or is split. An
empty queue proves nothing, so this oracle is always backed by tests.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from automata._shared.arrays import FloatArray, IntArray
from automata._shared.clock import Deadline
from automata._shared.extras import require
from automata.alphabet import Word
from automata.equivalence import Evidence
from automata.oracles import MembershipOracle, ask
from automata.oracles._internal import declared_outputs
from automata.words import Words
from extract._extraction.machines import Machine, outputs_of, shortest_error
from extract._network import Labelled, answers_at, finite
from neural.protocols import RecurrentSource

_FIRST_SPLIT_COORDINATES = 10
_SVM_COST = 10_000
# The partition is kept from one check to the next, so these bound a single check, not the whole run.
_MAX_SEARCHES = 8
_MAX_SPLITS_A_SEARCH = 8
_MAX_VISITS = 20_000
_MAX_LEVEL = 2**16
_VISITORS_KEPT = 32
_ROWS_A_LOOK = 256  # At the clock.


@dataclass(eq=False)
class _Region:
    """A region of hidden states. Once split, ``rule`` names the part in which each of its points lies."""

    rule: Callable[[FloatArray], IntArray] | None = None
    parts: dict[int, _Region] = field(default_factory=dict)

    def locate(self, points: FloatArray) -> list[_Region]:
        found = [self] * len(points)
        pending = [(self, np.arange(len(points)))]
        while pending:
            region, rows = pending.pop()
            if region.rule is None:
                for row in rows.tolist():
                    found[row] = region
            else:
                sides = region.rule(points[rows])
                for side in set(sides.tolist()):
                    pending.append((region.parts.setdefault(side, _Region()), rows[sides == side]))
        return found


@dataclass(frozen=True)
class _Visit:
    columns: tuple[int, ...]
    state: int
    point: FloatArray


class RefinementEquivalence:
    """An ``EquivalenceOracle`` for a ``RecurrentSource``."""

    def __init__(self, source: RecurrentSource) -> None:
        self._source, self._root = source, _Region()

    def check(self, hypothesis: Machine, oracle: MembershipOracle, deadline: Deadline) -> Word | Evidence:
        for _ in range(_MAX_SEARCHES):
            word, conflicts = self._search(hypothesis, oracle, deadline)
            if word is not None:
                return word
            if not conflicts or deadline.expired:
                break
            for region, visits in list(conflicts.items())[:_MAX_SPLITS_A_SEARCH]:
                self._split(region, visits)
        return Evidence(complete=not deadline.expired)

    def _search(
        self, hypothesis: Machine, oracle: MembershipOracle, deadline: Deadline
    ) -> tuple[Word | None, dict[_Region, list[_Visit]]]:
        """A counterexample, or else the regions in conflict on the first level that has any."""
        source, k, outputs = self._source, len(hypothesis.alphabet), declared_outputs(oracle)
        hidden, states = source.start(1), np.array([hypothesis.start])
        words: list[tuple[int, ...]] = [()]
        visitors: dict[_Region, list[_Visit]] = {}
        visits = 0
        while visits < _MAX_VISITS and not deadline.expired:
            visits += len(words)
            differs = answers_at(source, hidden) != outputs_of(hypothesis)[states]
            suspects = [words[row] for row in np.flatnonzero(differs)]
            points = finite(source.features(hidden))
            firsts, conflicts = [], {}
            for row, region in enumerate(self._root.locate(points)):
                if row % _ROWS_A_LOOK == 0 and deadline.expired:
                    return None, {}
                visit = _Visit(words[row], int(states[row]), points[row])
                before = visitors.setdefault(region, [])
                if not before:
                    firsts.append(row)
                elif before[0].state != visit.state:
                    if region not in conflicts:
                        conflicts[region] = [*before, visit]
                        suspects += _separated(hypothesis, conflicts[region])
                    continue
                if len(before) < _VISITORS_KEPT:
                    before.append(visit)
            batch = Words._from_columns(suspects, hypothesis.alphabet)
            word = (
                shortest_error(hypothesis, Labelled(batch, ask(oracle, batch, outputs))) if suspects else None
            )
            if word is not None or conflicts or not firsts:
                return word, conflicts
            firsts = firsts[: max(_MAX_LEVEL // k, 1)]
            rows, symbols = np.repeat(firsts, k), np.tile(np.arange(k), len(firsts))
            hidden = source.step(source.select(hidden, rows), symbols)
            states = hypothesis.transitions[states[rows], symbols]
            words = [(*words[row], symbol) for row in firsts for symbol in range(k)]
        return None, {}

    def _split(self, region: _Region, visits: list[_Visit]) -> None:
        """Separate a region's last visitor from the others."""
        points = np.array([visit.point for visit in visits], dtype=np.float64)
        if region is self._root:
            mean = points[:-1].mean(0)
            widest = np.argsort(-np.abs(mean - points[-1]), kind="stable")[:_FIRST_SPLIT_COORDINATES]
            middles = ((mean + points[-1]) / 2)[widest]
            region.rule = lambda new: (new[:, widest] > middles) @ (1 << np.arange(len(widest)))
            return
        # The solver expands squared distances, so points that all but coincide must be centred for it.
        gamma, centre = 1 / (points.var(0).sum() or 1), points.mean(0)
        machine = require("sklearn.svm").SVC(C=_SVM_COST, gamma=gamma, random_state=0, max_iter=100_000)
        with require("sklearn").config_context(assume_finite=True, skip_parameter_validation=True):
            machine.fit(points - centre, np.arange(len(points)) == len(points) - 1)
        vectors, weights, bias = machine.support_vectors_, machine.dual_coef_[0], machine.intercept_[0]

        # The machine's own predict spends ten times as long on validating a few rows.
        def side(new: FloatArray) -> IntArray:
            distances = (((new - centre)[:, None] - vectors) ** 2).sum(2)
            return np.asarray(np.exp(-gamma * distances) @ weights + bias > 0, np.int64)

        region.rule = side


def _separated(hypothesis: Machine, visits: list[_Visit]) -> list[tuple[int, ...]]:
    """Each visitor's word, followed by a suffix on which the two hypothesis states differ."""
    suffix = hypothesis.with_start(visits[0].state).counterexample(hypothesis.with_start(visits[-1].state))
    columns = hypothesis.alphabet.encode(suffix or ())
    return [(*visit.columns, *columns) for visit in visits]
