"""Giving a walk other lengths, while the words of each length keep their odds.

Each word's probability is multiplied by a factor that depends only on its length and its last state. Let
``h(t, s)`` be the mass so weighted of all endings from ``s`` after ``t`` symbols. Then the walk that takes
an edge to ``s'`` with its old probability times ``h(t + 1, s') / h(t, s)`` has the new distribution: this is
Doob's h-transform. It costs two passes over steps × edges, in logarithms, since a length that the old walk
all but never made may now be the only one.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from automata._shared.arrays import BoolArray, FloatArray, IntArray
from automata._shared.checks import real_number, whole_number
from automata._shared.jit import kernel, subroutine
from automata.dfa import DFA
from automata.errors import InputError
from automata.markov._steps import check_unrolling

Lengths: TypeAlias = int | Iterable[int] | Mapping[int, float]


def length_shares(lengths: Lengths, dfa: DFA) -> FloatArray:
    """The probability of each length from 0 to the longest, for a chain on ``dfa`` to be unrolled to."""
    given: Any = lengths
    if not isinstance(given, Mapping):
        if isinstance(given, range) and given:
            check_unrolling(dfa, max(given[0], given[-1]) + 2)
        listed = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(length, Integral) for length in listed):
            raise InputError("lengths must be whole numbers, such as range(20, 30), or {length: weight}")
        given = Counter(listed)
    weights = {
        whole_number("a length", length): real_number(f"the weight of length {length}", weight, 0, 1e100)
        for length, weight in given.items()
    }
    used = [length for length, weight in weights.items() if weight > 0]
    if not used:
        raise InputError("lengths must hold a length of positive weight")
    check_unrolling(dfa, max(used) + 2)
    shares = np.bincount(used, [weights[length] for length in used])
    return np.asarray(shares / shares.sum())


class Conditioning:
    """A walk on ``dfa`` for up to ``longest`` steps, with its words sorted by length and class.

    ``log_rows[t]`` holds the logarithms of its rows at step ``t``, and the last of them serve from then on.
    A word's class is ``classes[s]`` of its last state, by default 0.

    Attributes:
        log_masses: ``[t, c]``, the log-probability of the words of length ``t`` and class ``c``.
    """

    def __init__(self, dfa: DFA, log_rows: FloatArray, longest: int, classes: IntArray | None = None) -> None:
        self._table = np.array(dfa.transitions)
        self._logs = log_rows[np.minimum(np.arange(longest + 1), len(log_rows) - 1)]
        self._classes = np.zeros(dfa.n_states, np.int64) if classes is None else classes
        self._prefixes = _log_prefixes(self._table, self._logs, dfa.start)
        self.log_masses = _log_sums(self._prefixes + self._logs[:, :, -1], self._classes)

    @property
    def possible(self) -> BoolArray:
        """Which lengths have a word."""
        return np.asarray((self.log_masses > -np.inf).any(axis=1))

    def rows(self, masses: FloatArray) -> FloatArray:
        """``[t, s]``: the rows that give each length and class these masses. An unused row just stops."""
        onward, totals = self._log_onward(masses)
        unused = totals == -np.inf
        rows = np.exp(onward - np.where(unused, 0.0, totals)[:, :, None])
        rows[unused, -1] = 1.0
        return np.asarray(rows / rows.sum(axis=2, keepdims=True))

    def expected_counts(self, masses: FloatArray) -> FloatArray:
        """How often each state draws each outcome, when each length and class has so many words."""
        return np.asarray(np.exp(self._log_onward(masses)[0] + self._prefixes[:, :, None]).sum(axis=0))

    def _log_onward(self, masses: FloatArray) -> tuple[FloatArray, FloatArray]:
        factors, wanted = np.full(masses.shape, -np.inf), masses > 0
        factors[wanted] = np.log(masses[wanted]) - self.log_masses[wanted]
        return _log_endings(self._table, self._logs, np.ascontiguousarray(factors[:, self._classes]))


def logarithms(probabilities: FloatArray) -> FloatArray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def conditioning_for(dfa: DFA, rows: FloatArray, wanted: BoolArray) -> Conditioning:
    """The walk whose words are to fill the ``wanted`` lengths. ``rows[t]`` are a chain's at step ``t``.

    Where its own words do not reach to all of them, the last rows serve from the start.
    """
    if len(rows) > 1:
        own = Conditioning(dfa, logarithms(rows), len(wanted) - 1)
        if own.possible[wanted].all():
            return own
    logs = logarithms(rows[-1:])
    if not rows[-1, :, -1].any():  # The rows of a fixed length may end anywhere.
        logs[:, :, -1] = 0.0
    return Conditioning(dfa, logs, len(wanted) - 1)


def refuse_missing(shares: FloatArray, possible: BoolArray, owner: str) -> None:
    if (missing := np.flatnonzero((shares > 0) & ~possible)).size:
        others = f", nor of {len(missing) - 1:,} more of these lengths" if len(missing) > 1 else ""
        raise InputError(f"the {owner} has no word of length {missing[0]:,}{others}; leave such lengths out")


@subroutine
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low == -np.inf else high + math.log(1.0 + math.exp(low - high))


@kernel
def _log_prefixes(table: IntArray, logs: FloatArray, start: int) -> FloatArray:
    """``[t, s]``: the log-probability of being in ``s`` after ``t`` symbols."""
    n, k = table.shape
    prefixes = np.full((len(logs), n), -np.inf)
    prefixes[0, start] = 0.0
    for step in range(len(logs) - 1):
        for state in range(n):
            for column in range(k):
                target, mass = table[state, column], prefixes[step, state] + logs[step, state, column]
                prefixes[step + 1, target] = _log_add(prefixes[step + 1, target], mass)
    return prefixes


@kernel
def _log_sums(logs: FloatArray, classes: IntArray) -> FloatArray:
    sums = np.full((len(logs), classes.max() + 1), -np.inf)
    for step in range(len(logs)):
        for state in range(len(classes)):
            sums[step, classes[state]] = _log_add(sums[step, classes[state]], logs[step, state])
    return sums


@kernel
def _log_endings(table: IntArray, logs: FloatArray, factors: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The logarithm of ``h(t, s)``: by first outcome, and in all."""
    n, k = table.shape
    onward, totals = np.empty(logs.shape), np.full((len(logs) + 1, n), -np.inf)
    for step in range(len(logs) - 1, -1, -1):
        for state in range(n):
            total = onward[step, state, k] = logs[step, state, k] + factors[step, state]
            for column in range(k):
                mass = logs[step, state, column] + totals[step + 1, table[state, column]]
                onward[step, state, column], total = mass, _log_add(total, mass)
            totals[step, state] = total
    return onward, totals[:-1]
