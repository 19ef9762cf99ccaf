"""A claim for the kernels: whether the circuit's last rows give the outputs that a state demands."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.jit import subroutine
from extract._checker.claim import Claim
from extract._checker.rounding import LEAST_MARGIN
from extract._prover.enclose import CENTRE, ERROR, HIGH, LOW, SQUASH_BOUND

_MARGIN, _TOP_CLASS, _PROBABILITY = range(3)


class Goal(NamedTuple):
    """The arrays of a ``Claim``, and how it scores an output."""

    table: IntArray
    demand: IntArray
    free: BoolArray
    scoring: int
    log_threshold: float

    @classmethod
    def of(cls, claim: Claim) -> Goal:
        scoring = {"accept": _MARGIN, "classes": _TOP_CLASS, "next_symbol": _PROBABILITY}[
            claim.statement.task
        ]
        return cls(claim.table, claim.demand, claim.free, scoring, math.log(claim.statement.threshold or 1))


@subroutine
def holds_on_set(
    goal: Goal, tag: int, forms: FloatArray, generators: FloatArray, n_terms: int, ball: int
) -> bool:
    """Whether the outputs are as demanded over a whole image, with room for the checker to agree."""
    first = len(forms) - goal.demand.shape[1]
    for own in range(first, len(forms)):
        sign = goal.demand[tag, own - first]
        if sign == 0:
            continue
        if goal.scoring == _MARGIN:
            worst = forms[own, LOW] if sign > 0 else -forms[own, HIGH]
        else:
            most, total = -np.inf, 1.0
            for rival in range(first, len(forms)):
                if rival != own:
                    lead = _worst_lead(forms, generators[:, :n_terms], ball, rival, own, sign)
                    most, total = max(most, lead), total + math.exp(lead)
            worst = -most if goal.scoring == _TOP_CLASS else -sign * (math.log(total) + goal.log_threshold)
        if not worst > LEAST_MARGIN + SQUASH_BOUND:
            return False
    return True


@subroutine
def _worst_lead(
    forms: FloatArray, generators: FloatArray, ball: int, rival: int, own: int, sign: int
) -> float:
    """The most that one row is above another, or for a ``sign`` of -1 the least."""
    centre, spread, squares = (
        forms[rival, CENTRE] - forms[own, CENTRE],
        forms[rival, ERROR] + forms[own, ERROR],
        0.0,
    )
    for term in range(generators.shape[1]):
        difference = generators[rival, term] - generators[own, term]
        if term < ball:
            squares += difference * difference
        else:
            spread += abs(difference)
    spread += math.sqrt(squares)
    if sign > 0:
        return float(min(centre + spread, forms[rival, HIGH] - forms[own, LOW]))
    return float(max(centre - spread, forms[rival, LOW] - forms[own, HIGH]))


@subroutine
def safety_of_lane(goal: Goal, tag: int, rows: FloatArray, lane: int) -> float:
    """``Claim.safety`` for one state. It is below 0 if an output is wrong."""
    first = len(rows) - goal.demand.shape[1]
    top, second, total = -np.inf, -np.inf, 0.0
    for row in range(first, len(rows)):
        top, second = max(top, rows[row, lane]), max(second, min(top, rows[row, lane]))
    if goal.scoring == _PROBABILITY:
        for row in range(first, len(rows)):
            total += math.exp(rows[row, lane] - top)
    safety = np.inf
    for row in range(first, len(rows)):
        sign, score = goal.demand[tag, row - first], float(rows[row, lane])
        if sign == 0:
            continue
        if goal.scoring == _TOP_CLASS:
            score -= second if score == top else top
        elif goal.scoring == _PROBABILITY:
            score -= top + math.log(total) + goal.log_threshold
        elif score == 0:  # A margin of 0 rejects.
            score = -1e-30
        safety = min(safety, sign * score)
    return safety
