"""Chains for those who have only a language."""

import math

import numpy as np

from automata._algorithms.search import on_cycles, steps_to
from automata._shared.arrays import BoolArray, IntArray
from automata._shared.checks import real_number
from automata._shared.extras import require
from automata.dfa import DFA
from automata.errors import InputError
from automata.markov._chain import EdgeMarkovChain, checked_dfa
from automata.markov._mixture import Mixture

_MAX_TILT = 30.0


def default_chain(dfa: DFA, mean_length: float = 20.0) -> EdgeMarkovChain:
    """A chain whose possible words are exactly those that ``dfa`` accepts.

    Each state picks evenly among the symbols that can still lead to acceptance, and the weight of
    ending is tuned to give ``mean_length``. If such a walk takes too long to be accepted at all,
    its detours are made rarer. A mean that does not exceed the shortest word's length is raised to
    that length plus 1, and a finite language is not tuned at all: see the result's ``mean_length``.

    >>> from automata.languages import tomita
    >>> round(default_chain(tomita(4), mean_length=12).mean_length, 6)
    12.0
    """
    table = checked_dfa("dfa", dfa).transitions
    mean_length = real_number("mean_length", mean_length, 0, 1e9)
    distance = steps_to(table, np.ones(table.shape, np.bool_), dfa.accepting)
    if distance[dfa.start] < 0:
        raise InputError("the language is empty, so no chain can draw its words")
    live = distance[table] >= 0
    allowed = np.column_stack([live, dfa.accepting | (distance < 0)])
    endless = _endless(table, live)
    ending = np.column_stack([endless[:, None] & ~endless[table], endless])
    detour = np.pad(distance[table] >= distance[:, None], ((0, 0), (0, 1)))

    def tilted(tilt: float) -> EdgeMarkovChain:
        weights = np.where(ending if tilt > 0 else detour, math.exp(-abs(tilt)), 1.0) * allowed
        weights /= weights.sum(axis=1, keepdims=True)
        return EdgeMarkovChain(dfa, weights[:, :-1], weights[:, -1])

    def excess(tilt: float) -> float:
        return math.log1p(tilted(tilt).mean_length) - math.log1p(mean_length)

    if not endless[dfa.start]:
        return tilted(0.0)
    if distance[dfa.start] >= mean_length:  # Aim just above the shortest word, to keep some variety.
        mean_length = distance[dfa.start] + 1.0
    # Rising from short words to long ones never meets a walk of astronomical length.
    low = -_MAX_TILT
    for high in (-10.0, -3.0, -1.0, 0.0, 3.0, 10.0, _MAX_TILT):
        if excess(high) >= 0:
            break
        low = high
    if low == high or excess(low) >= 0:
        return tilted(low)
    return tilted(require("scipy.optimize").brentq(excess, low, high, xtol=1e-10))


def _endless(table: IntArray, live: BoolArray) -> BoolArray:
    """The states from which live edges lead to a cycle."""
    return steps_to(table, live, np.asarray(on_cycles(table, live).any(axis=1))) >= 0


def default_mixture(dfa: DFA, mean_length: float = 20.0) -> Mixture:
    """The even mixture of the default chains of a language and of its complement, in that order.

    If one of the two has no words, the mixture holds the other alone.
    """
    complement = checked_dfa("dfa", dfa).complement()
    return Mixture(default_chain(side, mean_length) for side in (dfa, complement) if not side.is_empty())
