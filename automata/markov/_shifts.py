"""Families of shifts: each moves probability within every row, from some outcomes to others."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata.errors import InputError

ShiftKind: TypeAlias = Literal["loops", "longer", "shorter", "random"]

# An outcome keeps this share of its probability, so a chain that stopped still stops.
FLOOR = 0.01


def shifted_rows(table: IntArray, rows: FloatArray, epsilon: float, kind: ShiftKind, seed: int) -> FloatArray:
    """Rows at most ``epsilon`` away in L1, with the same zeros. ``rows[t]`` are those of step ``t``."""
    gains, loses = _sides(table, rows, kind, seed)
    gaining, losing = rows * gains, rows * loses
    gained, lost = gaining.sum(axis=2, keepdims=True), losing.sum(axis=2, keepdims=True)
    moved = np.minimum(epsilon / 2, (1 - FLOOR) * lost) * (gained > 0)
    change = gaining / np.where(gained > 0, gained, 1) - losing / np.where(lost > 0, lost, 1)
    result: FloatArray = rows + moved * change
    return result


def _sides(table: IntArray, rows: FloatArray, kind: ShiftKind, seed: int) -> tuple[BoolArray, BoolArray]:
    stops = np.broadcast_to(np.arange(rows.shape[2]) == table.shape[1], rows.shape)
    if kind == "longer":
        return ~stops, stops
    if kind == "shorter":
        return stops, ~stops
    if kind == "loops":
        gains = np.pad(table == np.arange(len(table))[:, None], ((0, 0), (0, 1)))
    elif kind == "random":
        scores = np.random.default_rng(seed).random(rows.shape[1:]) * (rows > 0) * ~stops
        gains = (scores == scores.max(axis=2, keepdims=True)) & (scores > 0)
    else:
        raise InputError(f"kind must be one of {', '.join(get_args(ShiftKind))}, not {kind!r}")
    return gains, ~gains & ~stops
