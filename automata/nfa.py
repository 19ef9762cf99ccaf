"""Nondeterministic automata with named states, empty moves and any number of starts."""

import warnings
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from automata._algorithms.builders import state_names
from automata._algorithms.determinize import determinize
from automata._algorithms.tables import EMPTY_MOVE, NFATables
from automata.alphabet import Alphabet, Symbol, WordLike, alphabet_of
from automata.dfa import DFA
from automata.errors import InputError, InputWarning

__all__ = ["NFA"]


class NFA:
    """An immutable NFA, which is a way to describe a DFA: ``determinize`` it for everything else.

    Each edge is ``(source, symbol, target)``, and the symbol ``None`` is an empty move. Any hashable value
    names a state. ``start`` and ``accepting`` are each one state or a collection of states. Without an
    ``alphabet``, it is the symbols on the edges, sorted.

    >>> ends_in_ab = NFA([(0, "a", 0), (0, "b", 0), (0, "a", 1), (1, "b", 2)], start=0, accepting=[2])
    >>> ends_in_ab.accepts("bab"), ends_in_ab.determinize().n_states
    (True, 3)
    """

    def __init__(
        self,
        edges: Iterable[tuple[Any, Symbol | None, Any]],
        start: Hashable | Iterable[Hashable],
        accepting: Hashable | Iterable[Hashable],
        alphabet: Iterable[Symbol] | None = None,
    ) -> None:
        number: dict[Hashable, int] = {}
        ends, labels = [], []
        if not isinstance(edges, Iterable):
            raise InputError(f"edges must be a list of (source, symbol, target), not {edges!r}")
        for edge in edges:
            try:
                source, symbol, target = () if isinstance(edge, str) else edge
                ends.append((number.setdefault(source, len(number)), number.setdefault(target, len(number))))
            except (TypeError, ValueError):
                raise InputError(
                    f"an edge is (source, symbol, target), with one hashable state at each end, not {edge!r}"
                ) from None
            labels.append(symbol)
        used = [symbol for symbol in labels if symbol is not None]
        if alphabet is None and "" in used:
            raise InputError("write an empty move as None; if '' is a symbol, list it in alphabet")
        symbols = alphabet_of([used]) if alphabet is None else Alphabet(alphabet)
        table = np.empty((len(ends), 3), np.int32)
        table[:, ::2] = np.array(ends, np.int32).reshape(-1, 2)
        table[:, 1] = [EMPTY_MOVE if symbol is None else symbols.column(symbol) for symbol in labels]
        on_edges = len(number)
        starts, finals = _numbers("start", start, number), _numbers("accepting", accepting, number)
        flags = np.zeros(len(number), np.bool_)
        flags[finals] = True
        self._graph = NFATables(table, np.unique(np.array(starts, np.int32)), flags, symbols)
        self._states = tuple(number)
        slips = [state for state in {*starts} ^ {*finals} if state >= on_edges > 0]
        if slips:
            message = f"the state {self._states[min(slips)]!r} is on no edge; is its name mistyped?"
            warnings.warn(message, InputWarning, stacklevel=2)

    @property
    def alphabet(self) -> Alphabet:
        return self._graph.alphabet

    @property
    def states(self) -> tuple[Hashable, ...]:
        """The names of the states, in the order in which they first appear."""
        return self._states

    @property
    def is_deterministic(self) -> bool:
        """Whether there is one start, no empty move, and at most one target for a state and a symbol."""
        sources, columns, targets = self._graph.edges.T.astype(np.int64)
        if len(self._graph.starts) != 1 or np.any(columns == EMPTY_MOVE):
            return False
        places = sources * len(self.alphabet) + columns
        order = np.argsort(places)
        return not np.any((np.diff(places[order]) == 0) & (np.diff(targets[order]) != 0))

    @cached_property
    def _successors(self) -> dict[tuple[int, int], list[int]]:
        successors: dict[tuple[int, int], list[int]] = {}
        for source, column, target in self._graph.edges.tolist():
            successors.setdefault((source, column), []).append(target)
        return successors

    def accepts(self, word: WordLike) -> bool:
        """Whether some path spells the word. This follows the edges and builds no DFA."""
        successors = self._successors

        def closure(states: set[int]) -> set[int]:
            frontier = states
            while frontier:
                frontier = {t for s in frontier for t in successors.get((s, EMPTY_MOVE), ())} - states
                states |= frontier
            return states

        current = closure(set(self._graph.starts.tolist()))
        for column in self.alphabet.encode(word):
            current = closure({t for s in current for t in successors.get((s, column), ())})
        return bool(self._graph.accepting[list(current)].any())

    def determinize(self, max_states: int | None = None) -> DFA:
        """The DFA of the reachable subsets of states, not minimized. The empty subset is its dead state.

        There can be 2^n subsets, so past ``max_states`` this raises ``LimitError``. The default is a
        million, or one more than this NFA has, so a deterministic input always fits.
        """
        return DFA._adopt(*determinize(self._graph, max_states))

    def __repr__(self) -> str:
        return f"<NFA over {self.alphabet}: {len(self._states):,} states, {len(self._graph.edges):,} edges>"


def _numbers(role: str, names: object, number: dict[Hashable, int]) -> list[int]:
    """A state on no edge is added, unless it looks like a slip for one that is, as ``"1"`` does for ``1``."""
    listed = state_names(role, names, number)
    if new := [name for name in listed if name not in number]:
        spelled = {str(name): name for name in number}
        for name in new:
            if name is None:
                raise InputError(
                    f"{role} must name a state or a list of states, which may be empty, not None"
                )
            if str(name) in spelled:
                raise InputError(
                    f"the {role} state {name!r} is on no edge, but {spelled[str(name)]!r} is; use one type"
                )
    return [number.setdefault(name, len(number)) for name in listed]
