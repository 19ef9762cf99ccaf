"""Checking a chain's probabilities, and reading them from a state-to-state matrix."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms.search import reached, steps_to
from automata._shared.arrays import FloatArray
from automata.dfa import DFA
from automata.errors import InputError

EPS = float(np.finfo(np.float64).eps)


def numbers(name: str, values: ArrayLike, *shapes: tuple[int, ...]) -> tuple[FloatArray, float]:
    """An array of one of the given shapes as float64, and how far from 1 its type lets a sum be."""
    try:
        given: Any = np.asarray(values)
        if given.dtype.kind not in "biufO":
            raise ValueError
        array = np.array(given, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must hold numbers only, in rows of one length") from None
    if array.shape not in shapes:
        raise InputError(f"{name} must have the shape {' or '.join(map(str, shapes))}, not {array.shape}")
    return array, 1e-6 if given.dtype == np.float32 else 1e-9


def checked_rows(dfa: DFA, emit: ArrayLike, stop: ArrayLike | None, fixed: bool) -> FloatArray:
    """Each state's probabilities, with that of stopping last, summing to 1 within rounding."""
    n, k = dfa.transitions.shape
    emits, tolerance = numbers("emit", emit, (n, k))
    stops, slack = numbers("stop", np.zeros(n) if stop is None else stop, (n,))
    rows = np.column_stack([emits, stops])
    outcomes = [*(f"emitting {symbol!r}" for symbol in dfa.alphabet), "stopping"]
    _check_entries(rows, outcomes, max(tolerance, slack))
    if fixed and rows[:, -1].any():
        raise InputError(
            f"state {np.flatnonzero(stops)[0]} may stop, but the words have a fixed length; "
            "give stop or length, not both"
        )
    # Rows that are right to the last bits stay as given, so that a saved chain reads back equal.
    sums = rows.sum(axis=1)
    rows /= np.where(np.abs(sums - 1) <= (k + 1) * EPS, 1.0, sums)[:, None]
    if not fixed:
        _check_stops(dfa, rows)
    return rows + 0.0  # Without negative zeros.


def _check_entries(rows: FloatArray, outcomes: list[str], tolerance: float) -> None:
    wrong = ~((rows >= 0) & (rows < np.inf))
    if wrong.any():
        state, column = np.argwhere(wrong)[0]
        raise InputError(
            f"state {state}: the probability of {outcomes[column]} is {rows[state, column]}; "
            "it must be from 0 to 1"
        )
    with np.errstate(over="ignore"):
        sums = rows.sum(axis=1)
    if (off := np.flatnonzero(np.abs(sums - 1) > tolerance)).size:
        raise InputError(
            f"state {off[0]}: the probabilities, with that of stopping, sum to {sums[off[0]]:.12g}; "
            "they must sum to 1"
        )


def _check_stops(dfa: DFA, rows: FloatArray) -> None:
    if rows[:, -1].all():
        return
    live = rows[:, :-1] > 0
    order = reached(dfa.transitions, live, dfa.start)
    trapped = order[steps_to(dfa.transitions, live, rows[:, -1] > 0)[order] < 0]
    if trapped.size:
        raise InputError(
            f"state {trapped[0]}: the chain can get here and then never stop; give this state or a later "
            "one a probability of stopping, or give the words a fixed length"
        )


def rows_of_matrix(dfa: DFA, matrix: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """``emit`` and ``stop``. Symbols that join the same two states share that entry equally."""
    n = dfa.n_states
    entries, tolerance = numbers("the matrix", matrix, (n, n + 1), (n, n))
    _check_entries(entries, [*(f"going to state {s}" for s in range(n)), "stopping"], tolerance)
    if tolerance > 1e-9:
        entries /= entries.sum(axis=1, keepdims=True)
    edges = np.arange(n)[:, None], dfa.transitions
    symbols = np.zeros((n, n))
    np.add.at(symbols, edges, 1)
    if (missing := np.argwhere((entries[:, :n] > 0) & (symbols == 0))).size:
        source, target = missing[0]
        raise InputError(
            f"state {source}: the matrix goes to state {target} with probability "
            f"{entries[source, target]:g}, but no symbol does; its columns are states, not symbols"
        )
    return entries[edges] / symbols[edges], entries[:, n:].sum(axis=1)
