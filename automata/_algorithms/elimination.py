"""From a DFA to a regular expression, by eliminating states (Brzozowski and McCluskey, 1963).

The state that adds the least text goes first (Delgado and Morais, 2004). The same is tried on the DFA that
reads words from the right, which is the simpler one for a language such as ``[ab]*abb``.
"""

import heapq
import math
from contextlib import suppress
from itertools import pairwise

import numpy as np

from automata._algorithms import operations
from automata._algorithms.determinize import determinize
from automata._algorithms.expressions import (
    EMPTY_WORD,
    Expression,
    choice,
    concatenation,
    named,
    one_of,
    repeat,
    union,
)
from automata._algorithms.minimize import minimal
from automata._algorithms.regex import MAX_NESTING
from automata._algorithms.search import live_states
from automata._algorithms.tables import HasTables, Tables
from automata.alphabet import Alphabet
from automata.errors import InputError, LimitError

NO_WORD = ".^"  # A symbol, and then the start of the word.
_BEGIN, _END = -1, -2
_SLACK = 10  # Merging shortens labels, so together they may be this many times as long as the result.


def to_pattern(dfa: HasTables, max_length: int) -> str:
    """A pattern for a minimal DFA that starts in 0."""
    _check_spellings(dfa.alphabet)
    if not dfa.accepting.any():
        return NO_WORD
    n, attempts, patterns = len(dfa.accepting), [(dfa, False)], []
    if n > max_length + 1:
        raise LimitError(f"the minimal DFA has {n:,} states, which is more than max_length; raise that")
    with suppress(LimitError):  # From the right it needs more states, so it is unlikely to be simpler.
        subsets = determinize(operations.reverse(dfa), n + 1)
        attempts.append((Tables(*minimal(subsets.transitions, subsets.accepting, 0), dfa.alphabet), True))
    for tables, backwards in attempts:
        if (found := _Elimination(tables, backwards, max_length).result()) is not None:
            patterns.append(found.text or "()")
    if not patterns:
        raise LimitError(
            f"found no pattern of at most {max_length:,} characters and {MAX_NESTING} nested groups for "
            f"these {n:,} states; raise max_length, or draw the DFA"
        )
    return min(patterns, key=lambda pattern: len(pattern) + pattern.count("("))


def _check_spellings(alphabet: Alphabet) -> None:
    spellings = sorted(f"<{symbol}>" for symbol in alphabet)
    for first, second in pairwise(spellings):
        if second.startswith(first) and (len(first) != len("<a>") or first == second):
            raise InputError(
                f"a pattern cannot tell apart the symbols {first[1:-1]!r} and {second[1:-1]!r}; "
                "rename them with image"
            )


def _label(symbols: list[str]) -> Expression:
    characters = [symbol for symbol in symbols if len(symbol) == 1]
    branches = [named(symbol) for symbol in symbols if len(symbol) != 1]
    return choice([one_of(characters), *branches] if characters else branches)


class _Elimination:
    """A DFA's live states between a begin and an end, with an expression on each edge."""

    def __init__(self, dfa: HasTables, backwards: bool, max_length: int) -> None:
        self._dfa, self._backwards, self._max_length = dfa, backwards, max_length
        self._live = live_states(dfa.transitions, dfa.accepting)
        states = [_BEGIN, _END, *np.flatnonzero(self._live).tolist()]
        self._leaving: dict[int, dict[int, Expression]] = {state: {} for state in states}
        self._entering: dict[int, dict[int, Expression]] = {state: {} for state in states}
        self._total_length = 0

    def result(self) -> Expression | None:
        """The expression from begin to end, or ``None`` if it grows past the limits."""
        if not self._lay_edges():
            return None
        queue = [self._priority(state) for state in self._leaving if state >= 0]
        heapq.heapify(queue)
        while queue:
            *_, state = entry = heapq.heappop(queue)
            if state in self._leaving and entry == self._priority(state):  # Else a later entry stands for it.
                neighbours = {*self._entering[state], *self._leaving[state]} - {state, _BEGIN, _END}
                if not self._eliminate(state):
                    return None
                for neighbour in neighbours:
                    heapq.heappush(queue, self._priority(neighbour))
        found = self._leaving[_END][_BEGIN] if self._backwards else self._leaving[_BEGIN][_END]
        return found if len(found.text) <= self._max_length else None

    def _lay_edges(self) -> bool:
        texts = [str(symbol) for symbol in self._dfa.alphabet]
        for state in np.flatnonzero(self._live).tolist():
            symbols: dict[int, list[str]] = {}
            row = self._dfa.transitions[state]
            for column in np.flatnonzero(self._live[row]).tolist():
                symbols.setdefault(row.item(column), []).append(texts[column])
            edges = [(state, target, _label(listed)) for target, listed in symbols.items()]
            if state == 0:
                edges.append((_BEGIN, state, EMPTY_WORD))
            if self._dfa.accepting[state]:
                edges.append((state, _END, EMPTY_WORD))
            for source, target, label in edges:
                if not self._add(*((target, source) if self._backwards else (source, target)), label):
                    return False
        return True

    def _add(self, source: int, target: int, label: Expression) -> bool:
        """Add words to an edge, and say whether the limits still hold."""
        if target in self._leaving[source]:
            label = union(self._remove(source, target), label)
        self._leaving[source][target] = self._entering[target][source] = label
        self._total_length += len(label.text)
        return self._total_length <= _SLACK * self._max_length and label.depth <= MAX_NESTING

    def _remove(self, source: int, target: int) -> Expression:
        del self._entering[target][source]
        label = self._leaving[source].pop(target)
        self._total_length -= len(label.text)
        return label

    def _priority(self, state: int) -> tuple[int, int, int]:
        """The text that eliminating the state adds, then the text that it moves, then the state."""
        ins = [len(label.text) for source, label in self._entering[state].items() if source != state]
        outs = [len(label.text) for target, label in self._leaving[state].items() if target != state]
        loop = len(self._leaving[state].get(state, EMPTY_WORD).text)
        added = sum(ins) * (len(outs) - 1) + sum(outs) * (len(ins) - 1) + loop * (len(ins) * len(outs) - 1)
        return added, sum(ins) + sum(outs) + loop, state

    def _eliminate(self, state: int) -> bool:
        """Replace each path through the state by an edge, and say whether the limits still hold."""
        loop = (
            repeat(self._remove(state, state), 0, math.inf) if state in self._leaving[state] else EMPTY_WORD
        )
        ins = {source: self._remove(source, state) for source in list(self._entering[state])}
        outs = {target: self._remove(state, target) for target in list(self._leaving[state])}
        del self._entering[state], self._leaving[state]
        return all(
            self._add(source, target, concatenation(concatenation(first, loop), last))
            for source, first in ins.items()
            for target, last in outs.items()
        )
