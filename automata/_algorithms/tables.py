"""Automata as plain arrays: what the algorithms take and return."""

from typing import NamedTuple, Protocol

from automata._shared.arrays import BoolArray, IntArray
from automata.alphabet import Alphabet

EMPTY_MOVE = -1


class NFATables(NamedTuple):
    """An NFA with numbered states. A row of ``edges`` is (source, column or ``EMPTY_MOVE``, target)."""

    edges: IntArray
    starts: IntArray
    accepting: BoolArray
    alphabet: Alphabet


class Tables(NamedTuple):
    """What a DFA is made of."""

    transitions: IntArray
    accepting: BoolArray
    alphabet: Alphabet
    start: int = 0


class HasTransitions(Protocol):
    """A DFA or a Moore machine, apart from its outputs."""

    @property
    def transitions(self) -> IntArray: ...
    @property
    def alphabet(self) -> Alphabet: ...
    @property
    def start(self) -> int: ...


class HasTables(HasTransitions, Protocol):
    """``Tables``, or anything else with its fields, such as a DFA."""

    @property
    def accepting(self) -> BoolArray: ...
