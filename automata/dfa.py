"""The deterministic finite automaton."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from automata import _minimize, _product
from automata._arrays import BoolArray, IntArray, frozen
from automata._checks import whole_number
from automata._jit import kernel
from automata.alphabet import Alphabet, Symbol, Word, WordLike
from automata.errors import InputError
from automata.words import Words, WordsLike

JSON_FORMAT = "nerode-dfa"
JSON_VERSION = 1


class DFA:
    """An immutable, complete DFA.

    States are ``0`` to ``n - 1``. ``transitions[s, c]`` is the state after ``s`` on the alphabet's
    symbol ``c``: a read-only int32 table with no gaps, validated once. ``==`` compares tables;
    ``counterexample`` compares languages.

    >>> even = DFA([[1, 0], [0, 1]], [True, False], "ab")
    >>> even.accepts("aba"), even.query(["", "a"]).tolist()
    (True, [True, False])
    """

    __slots__ = ("_accepting", "_alphabet", "_start", "_transitions")

    def __init__(
        self, transitions: ArrayLike, accepting: ArrayLike, alphabet: Iterable[Symbol], start: int = 0
    ) -> None:
        self._alphabet = Alphabet(alphabet)
        self._transitions = frozen(_table(transitions, self._alphabet))
        self._accepting = frozen(_flags(accepting, self.n_states))
        self._start = whole_number("start", start)
        if self._start >= self.n_states:
            raise InputError(f"start is {start}, but the states are 0 to {self.n_states - 1}")

    @classmethod
    def _adopt(cls, transitions: IntArray, accepting: BoolArray, alphabet: Alphabet, start: int = 0) -> DFA:
        """Take over arrays that our own code made, with no check and no copy."""
        self = object.__new__(cls)
        self._transitions = frozen(np.ascontiguousarray(transitions, dtype=np.int32))
        self._accepting = frozen(np.ascontiguousarray(accepting, dtype=np.bool_))
        self._alphabet, self._start = alphabet, int(start)
        return self

    @property
    def transitions(self) -> IntArray:
        return self._transitions

    @property
    def accepting(self) -> BoolArray:
        return self._accepting

    @property
    def alphabet(self) -> Alphabet:
        return self._alphabet

    @property
    def start(self) -> int:
        return self._start

    @property
    def n_states(self) -> int:
        return len(self._transitions)

    def accepts(self, word: WordLike) -> bool:
        """Whether one word is in the language. Use ``query`` for many."""
        state = self._start
        for column in self._alphabet.encode(word):
            state = self._transitions[state, column]
        return bool(self._accepting[state])

    def query(self, words: WordsLike) -> BoolArray:
        """Whether each word is in the language, in time linear in their total length."""
        return self._accepting[self.run(words)]

    def run(self, words: WordsLike) -> IntArray:
        """The state in which each word ends."""
        batch = Words.of(words, self._alphabet)
        return _run(self._transitions, self._start, batch.symbols, batch.offsets)

    def trace(self, words: WordsLike) -> IntArray:
        """The state at every prefix of every word, end to end.

        Word ``i`` has one more state than symbols, and its first stands at ``words.offsets[i] + i``.
        """
        batch = Words.of(words, self._alphabet)
        return _trace(self._transitions, self._start, batch.symbols, batch.offsets)

    def minimize(self) -> DFA:
        """The minimal complete DFA of the same language, in O(k n log n) time and O(k n) memory.

        A dead state counts. States are numbered breadth-first in the alphabet's order, so two DFAs over
        one alphabet have the same language exactly if their minimal forms are ``==``.

        >>> DFA([[1], [2], [3], [0]], [True, False, True, False], "a").minimize().n_states
        2
        """
        return DFA._adopt(*_minimize.minimal(self._transitions, self._accepting, self._start), self._alphabet)

    def counterexample(self, other: DFA) -> Word | None:
        """A shortest word that just one of the two accepts, or ``None`` if their languages are equal.

        Of the shortest it is the first in this alphabet's order. The empty word is ``()``, so test the
        result with ``is None``. The time is near-linear in the sum of the two sizes, not their product.
        """
        return _product.first_difference(self, other)

    def with_alphabet(self, alphabet: Iterable[Symbol]) -> DFA:
        """The same language over these symbols, in their order. A new symbol leads to a dead state."""
        alphabet = Alphabet(alphabet)
        if alphabet == self._alphabet:
            return self
        columns = [alphabet.column(symbol) for symbol in self._alphabet]
        if len(set(columns)) < len(columns):
            raise InputError(f"the alphabet {alphabet} does not tell apart the symbols of {self._alphabet}")
        n, dead = self.n_states, int(len(alphabet) > len(columns))
        table = np.full((n + dead, len(alphabet)), n, np.int32)
        table[:n, columns] = self._transitions
        return DFA._adopt(table, np.append(self._accepting, np.zeros(dead, np.bool_)), alphabet, self._start)

    def to_dict(self) -> dict[str, Any]:
        """The DFA in the versioned JSON format that ``write_dfa`` saves."""
        return {
            "format": JSON_FORMAT,
            "version": JSON_VERSION,
            "alphabet": list(self._alphabet),
            "start": self._start,
            "accepting": self._accepting.tolist(),
            "transitions": self._transitions.tolist(),
        }

    def _key(self) -> tuple[Any, ...]:
        return self._alphabet, self._start, self._accepting.tobytes(), self._transitions.tobytes()

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, DFA) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        return DFA, (self._transitions, self._accepting, tuple(self._alphabet), self._start)

    def __repr__(self) -> str:
        states = f"{self.n_states:,} state{'s' * (self.n_states != 1)}"
        return f"<DFA over {self._alphabet}: {states}, {int(self._accepting.sum()):,} accepting>"


def _table(transitions: ArrayLike, alphabet: Alphabet) -> IntArray:
    try:
        table = np.asarray(transitions)
    except ValueError:
        raise InputError("the rows of transitions differ in length; each needs one state a symbol") from None
    if table.ndim != 2 or not len(table):
        raise InputError(f"transitions must be a table with a row for each state, not of shape {table.shape}")
    if table.shape[1] != len(alphabet):
        raise InputError(
            f"transitions has {table.shape[1]} columns, but the alphabet has {len(alphabet)} symbols"
        )
    if table.size and table.dtype.kind not in "iu":
        raise InputError(f"transitions must hold integers, not {table.dtype}")
    if table.size and not 0 <= table.min() <= table.max() < len(table):
        state, column = np.argwhere((table < 0) | (table >= len(table)))[0]
        raise InputError(
            f"state {state} goes to {table[state, column]} on {alphabet[column]!r}, "
            f"but the states are 0 to {len(table) - 1}"
        )
    return np.array(table, dtype=np.int32, order="C")


def _flags(accepting: ArrayLike, n: int) -> BoolArray:
    flags = np.asarray(accepting)
    if flags.shape != (n,) or (flags.dtype != np.bool_ and not np.isin(flags, (0, 1)).all()):
        raise InputError(f"accepting must hold one True or False for each of the {n} states")
    return flags.astype(np.bool_)


@kernel
def _run(table: IntArray, start: int, symbols: IntArray, offsets: IntArray) -> IntArray:
    ends = np.empty(len(offsets) - 1, np.int32)
    for word in range(len(ends)):
        state = start
        for at in range(offsets[word], offsets[word + 1]):
            state = table[state, symbols[at]]
        ends[word] = state
    return ends


@kernel
def _trace(table: IntArray, start: int, symbols: IntArray, offsets: IntArray) -> IntArray:
    states = np.empty(len(symbols) + len(offsets) - 1, np.int32)
    for word in range(len(offsets) - 1):
        state = start
        states[offsets[word] + word] = state
        for at in range(offsets[word], offsets[word + 1]):
            state = table[state, symbols[at]]
            states[at + word + 1] = state
    return states
