"""What DFAs and Moore machines share: a complete table of transitions, and an output for each state."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms import minimize, product
from automata._algorithms.outputs import OutputArray
from automata._shared.arrays import IntArray, frozen
from automata._shared.checks import whole_number
from automata._shared.files import PathLike
from automata._shared.jit import kernel
from automata.alphabet import Alphabet, Word, WordLike
from automata.errors import InputError
from automata.words import Words, WordsLike

MAX_SHOWN_ENTRIES = 10_000


class StateMachine:
    """An immutable machine that gives a word the output of its last state. A DFA's outputs are Booleans."""

    __slots__ = ("_alphabet", "_outputs", "_start", "_transitions")
    _output_type: ClassVar[type | None] = None

    def _hold(self, transitions: IntArray, outputs: OutputArray, alphabet: Alphabet, start: int) -> None:
        self._transitions: IntArray = frozen(np.ascontiguousarray(transitions, dtype=np.int32))
        self._outputs: OutputArray = frozen(np.ascontiguousarray(outputs, dtype=self._output_type))
        self._alphabet, self._start = alphabet, int(start)

    @classmethod
    def _adopt(cls, transitions: IntArray, outputs: OutputArray, alphabet: Alphabet, start: int = 0) -> Self:
        """Take over arrays that our own code made, with no check and no copy."""
        self = object.__new__(cls)
        self._hold(transitions, outputs, alphabet, start)
        return self

    @property
    def transitions(self) -> IntArray:
        return self._transitions

    @property
    def alphabet(self) -> Alphabet:
        return self._alphabet

    @property
    def start(self) -> int:
        return self._start

    @property
    def n_states(self) -> int:
        return len(self._transitions)

    def _end_state(self, word: WordLike) -> int:
        state = self._start
        for column in self._alphabet.encode(word):
            state = self._transitions[state, column]
        return state

    def query(self, words: WordsLike) -> OutputArray:
        """The output of each word, in time linear in their total length."""
        return self._outputs[self.run(words)]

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

    def minimize(self) -> Self:
        """The smallest complete machine with the same answers, in O(k n log n) time and O(k n) memory.

        A dead state counts. States are numbered breadth-first in the alphabet's order, so two machines over
        one alphabet answer alike exactly if their minimal forms are ``==``.
        """
        return self._adopt(*minimize.minimal(self._transitions, self._outputs, self._start), self._alphabet)

    def counterexample(self, other: StateMachine) -> Word | None:
        """A shortest word that the two answer differently, or ``None`` if there is none.

        Of the shortest it is the first in this alphabet's order. The empty word is ``()``, so test the
        result with ``is None``. The time is near-linear in the sum of the two sizes, not their product.
        Beside a Moore machine, a DFA outputs 1 for the words that it accepts and 0 for the others.
        """
        require_machine(other)
        return product.first_difference(self, other, np.concatenate([self._outputs, other._outputs]))

    def with_start(self, state: int) -> Self:
        """The same states, started from ``state``. No copy."""
        state = checked_state("state", state, self.n_states)
        return self._adopt(self._transitions, self._outputs, self._alphabet, state)

    def draw(
        self, path: PathLike, word: WordLike | None = None, *, hide_dead: bool = False, max_states: int = 50
    ) -> None:
        """Save the state diagram as SVG, PNG or PDF, as ``automata.drawing.draw`` does."""
        from automata.drawing import draw

        draw(self, path, word, hide_dead=hide_dead, max_states=max_states)

    def _key(self) -> tuple[Any, ...]:
        # A DFA never equals a Moore machine, as bytes never equal a tuple.
        outputs = (
            self._outputs.tobytes() if self._outputs.dtype == np.bool_ else tuple(self._outputs.tolist())
        )
        return self._alphabet, self._start, outputs, self._transitions.tobytes()

    def __eq__(self, other: object) -> bool:
        return self._key() == other._key() if isinstance(other, StateMachine) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._key())

    def _as_code(self) -> str:
        tables = f"{self._transitions.tolist()}, {self._outputs.tolist()}"
        return f"{type(self).__name__}({tables}, {list(self._alphabet)}, start={self._start})"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """How Hypothesis prints a failing case: as code that can be pasted back, unless it is huge."""
        printer.text(self._as_code() if self._transitions.size <= MAX_SHOWN_ENTRIES else repr(self))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        from automata.drawing._diagram import mimebundle

        return mimebundle(self)


def require_machine(value: object) -> None:
    if not isinstance(value, StateMachine):
        raise InputError(f"expected a DFA or a Moore machine, not a value of type {type(value).__name__}")


def checked_table(transitions: ArrayLike, alphabet: Alphabet) -> IntArray:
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


def checked_state(name: str, state: int, n: int) -> int:
    state = whole_number(name, state)
    if state >= n:
        raise InputError(f"{name} is {state}, but the states are 0 to {n - 1}")
    return state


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
