"""The Moore machine: a DFA whose states have any outputs, such as the classes of a state-tracking task."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms import builders, product
from automata._algorithms.outputs import Output, OutputArray, distinct, output_array
from automata._shared.checks import whole_number
from automata._shared.results import counted
from automata._state_machine import StateMachine, checked_state, checked_table
from automata.alphabet import Alphabet, Symbol, WordLike
from automata.dfa import DFA
from automata.errors import InputError, LimitError
from automata.words import generator

__all__ = ["Moore"]

JSON_FORMAT = "nerode-moore"
JSON_VERSION = 1
_MAX_RANDOM_OUTPUTS = 2**27


class Moore(StateMachine):
    """An immutable, complete Moore machine. A word's output is that of the state in which it ends.

    ``transitions`` is a table as in a ``DFA``, and ``outputs`` holds an integer or a string for each state.
    The outputs ``1`` and ``"1"`` differ. ``==`` compares tables; ``counterexample`` and ``is_equivalent``
    compare the outputs of all words.

    >>> last = Moore([[1, 2], [1, 2], [1, 2]], ["none", "a", "b"], "ab")
    >>> last.output("aab"), last.query(["", "ba"]).tolist()
    ('b', ['none', 'a'])
    """

    __slots__ = ()

    def __init__(
        self, transitions: ArrayLike, outputs: Iterable[Output], alphabet: Iterable[Symbol], start: int = 0
    ) -> None:
        alphabet = Alphabet(alphabet)
        table, checked = checked_table(transitions, alphabet), output_array("outputs", outputs)
        if len(checked) != len(table):
            raise InputError(
                f"outputs must hold one output for each of the {len(table)} states, not {len(checked)}"
            )
        self._hold(table, checked, alphabet, checked_state("start", start, len(table)))

    @classmethod
    def from_dfa(cls, dfa: DFA) -> Moore:
        """The same states, with output 1 where the DFA accepts and 0 elsewhere."""
        product.require_dfa(dfa)
        outputs = dfa.accepting.astype(np.int64)
        return cls._adopt(dfa.transitions, outputs, dfa.alphabet, dfa.start)._named(dfa.state_names)

    @classmethod
    def from_mealy(
        cls,
        transitions: ArrayLike,
        outputs: Iterable[Iterable[Output]],
        alphabet: Iterable[Symbol],
        start: int = 0,
        *,
        empty_output: Output = "",
    ) -> Moore:
        """The minimal machine that gives each word the last output of a Mealy machine.

        ``outputs[s][c]`` is the output of the transition ``transitions[s][c]``. The empty word takes no
        transition, and gets ``empty_output``.

        >>> changed = Moore.from_mealy([[0, 1], [0, 1]], [[0, 1], [1, 0]], "ab", empty_output=0)
        >>> changed.query(["", "ab", "abb"]).tolist()
        [0, 1, 0]
        """
        alphabet = Alphabet(alphabet)
        table = checked_table(transitions, alphabet)
        listed = outputs if isinstance(outputs, Iterable) else ()
        rows = [output_array("a row of outputs", row) for row in listed]
        if len(rows) != len(table) or any(len(row) != len(alphabet) for row in rows):
            raise InputError(f"outputs must be a table of shape {table.shape}, like transitions")
        start, first = checked_state("start", start, len(table)), output_array("empty_output", [empty_output])
        return cls._adopt(
            *builders.from_mealy(table, np.concatenate(rows), start, first), alphabet
        ).minimize()

    @classmethod
    def random(
        cls,
        n_states: int,
        alphabet: Iterable[Symbol],
        outputs: int | Iterable[Output],
        seed: int | np.random.Generator = 0,
        *,
        minimal: bool = False,
    ) -> Moore:
        """A table as in ``DFA.random``, with outputs drawn uniformly from a list or ``range(outputs)``."""
        if isinstance(outputs, int | Integral):
            if whole_number("outputs", outputs, 1) > _MAX_RANDOM_OUTPUTS:
                raise LimitError(f"outputs must be at most {_MAX_RANDOM_OUTPUTS:,}")
            outputs = np.arange(outputs)
        alphabet, choices = Alphabet(alphabet), output_array("outputs", outputs)
        if not len(choices):
            raise InputError("outputs must hold at least one output to draw from")
        tables = builders.random_tables(n_states, len(alphabet), choices, generator(seed), minimal)
        return cls._adopt(*tables, alphabet)

    @property
    def outputs(self) -> OutputArray:
        """Each state's output: a read-only array of int64, or of objects where there are strings."""
        return self._outputs

    @property
    def output_alphabet(self) -> tuple[Output, ...]:
        """The outputs that occur, sorted, integers before strings."""
        return distinct(self._outputs)

    def output(self, word: WordLike) -> Output:
        """The output of one word. Use ``query`` for many."""
        output: Output = self._outputs.item(self._end_state(word))
        return output

    def is_equivalent(self, other: DFA | Moore) -> bool:
        """Whether the two give every word the same output. They must have the same symbols, in any order."""
        return self.counterexample(other) is None

    def with_alphabet(self, alphabet: Iterable[Symbol]) -> Moore:
        """The same machine with its symbols in another order. A new symbol would have no output."""
        alphabet = Alphabet(alphabet)
        try:
            columns = alphabet.columns_in(self._alphabet)
        except InputError as error:
            raise InputError(f"{error}; a Moore machine's symbols can only be reordered") from None
        table = self._transitions[:, columns]
        return Moore._adopt(table, self._outputs, alphabet, self._start)._named(self._names)

    def to_dfa(self, accepting: Output | Iterable[Output] = 1) -> DFA:
        """The same states, as the DFA of the words whose output is ``accepting``, or one of a list."""
        listed = (
            list(accepting)
            if isinstance(accepting, Iterable) and not isinstance(accepting, str)
            else [accepting]
        )
        wanted, known = set(output_array("accepting", listed).tolist()), self.output_alphabet
        # The DFA that accepts nothing has no 1. Any other output that never occurs is most likely a slip.
        unknown = wanted - {*known} - ({1} if known == (0,) else set())
        if unknown:
            raise InputError(f"no state outputs {unknown.pop()!r}; choose accepting= from {Alphabet(known)}")
        flags = np.array([output in wanted for output in self._outputs.tolist()])
        return DFA._adopt(self._transitions, flags, self._alphabet, self._start)._named(self._names)

    def to_dict(self) -> dict[str, Any]:
        """The machine in its versioned JSON format."""
        return self._document(JSON_FORMAT, JSON_VERSION, "outputs")

    def __repr__(self) -> str:
        states, outputs = counted(self.n_states, "state"), counted(len(self.output_alphabet), "output")
        return f"<Moore machine over {self._alphabet}: {states}, {outputs}>"
