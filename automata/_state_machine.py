"""What DFAs and Moore machines share: a complete table of transitions, and an output for each state."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from automata._algorithms import characterizing, minimize, product
from automata._algorithms.names import Names, name_of, names_of
from automata._algorithms.outputs import OutputArray
from automata._shared.arrays import IntArray, frozen
from automata._shared.checks import whole_number
from automata._shared.files import PathLike
from automata._shared.jit import kernel
from automata.alphabet import Alphabet, Symbol, Word, WordLike
from automata.errors import InputError
from automata.monoid import MAX_SIZE, SyntacticMonoid, transition_monoid
from automata.words import Words, WordsLike

MAX_SHOWN_ENTRIES = 10_000


class StateMachine:
    """An immutable machine that gives a word the output of its last state. A DFA's outputs are Booleans."""

    __slots__ = ("_alphabet", "_names", "_outputs", "_start", "_transitions")
    _output_type: ClassVar[type | None] = None

    def _hold(self, transitions: IntArray, outputs: OutputArray, alphabet: Alphabet, start: int) -> None:
        self._transitions: IntArray = frozen(np.ascontiguousarray(transitions, dtype=np.int32))
        self._outputs: OutputArray = frozen(np.ascontiguousarray(outputs, dtype=self._output_type))
        self._alphabet, self._start = alphabet, int(start)
        self._names: Names | None = None

    @classmethod
    def _adopt(cls, transitions: IntArray, outputs: OutputArray, alphabet: Alphabet, start: int = 0) -> Self:
        """Take over arrays that our own code made, with no check and no copy."""
        self = object.__new__(cls)
        self._hold(transitions, outputs, alphabet, start)
        return self

    def _named(self, names: Names | None) -> Self:
        """Name the states of a machine that was just made, and that nobody else holds yet."""
        self._names = names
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

    @property
    def state_names(self) -> Names | None:
        """What ``from_dict`` or a file called each state, or ``None``. Drawings and files show the names.

        ``==`` ignores them, and whatever renumbers the states drops them, as ``minimize`` does.
        """
        return self._names

    def with_state_names(self, names: Iterable[Hashable] | None) -> Self:
        """The same machine with a name for each state, or with none. A name is kept as printable text."""
        copy = self._adopt(self._transitions, self._outputs, self._alphabet, self._start)
        if names is None:
            return copy
        is_list = isinstance(names, Iterable) and not isinstance(names, set | frozenset | Mapping)
        texts = [name_of(name) for name in names] if is_list else []
        if not len(texts) == len(set(texts)) == self.n_states:
            raise InputError(
                f"state names must be a list of {self.n_states:,} distinct names, not {names!r:.60}"
            )
        return copy._named(names_of(texts, self.n_states))

    def _state(self, state: int | str) -> int:
        if not isinstance(state, str):
            return checked_state("state", state, self.n_states)
        if self._names is None or state not in self._names:
            known = "the states have only numbers" if self._names is None else f"see {Alphabet(self._names)}"
            raise InputError(f"no state is called {state!r}; {known}")
        return self._names.index(state)

    def step(self, state: int | str, symbol: Symbol) -> int:
        """The number of the state that follows on one symbol. ``state`` is a number, or a name."""
        return int(self._transitions[self._state(state), self._alphabet.column(symbol)])

    def _after(self, word: WordLike) -> IntArray:
        """Where a word leads from each state."""
        states: IntArray = np.arange(self.n_states)
        for column in self._alphabet.encode(word):
            states = self._transitions[states, column]
        return states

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

    def with_start(self, state: int | str) -> Self:
        """The same states, started from the one with this number or name. No copy."""
        start = self._state(state)
        return self._adopt(self._transitions, self._outputs, self._alphabet, start)._named(self._names)

    def access_words(self) -> dict[int, Word]:
        """The first shortest word that leads to each reachable state, in the order of those words."""
        found = characterizing.access_words(self._transitions, self._start)
        return {state: self._alphabet.decode(word) for state, word in found.items()}

    def characterizing_set(self) -> list[Word]:
        """At most n suffixes, of which some tells apart any two reachable states that are not equivalent.

        The empty word is the first, and every suffix of a word is in the list. Each costs O(k n) time.
        """
        minimal = self.minimize()
        return list(
            characterizing.CharacterizingSet(minimal._transitions, minimal._outputs, self._alphabet).words
        )

    def left_quotient(self, prefix: WordLike) -> Self:
        """The minimal machine that answers a word as this one answers ``prefix`` and then that word."""
        return self.with_start(self._end_state(prefix)).minimize()

    def right_quotient(self, suffix: WordLike) -> Self:
        """The minimal machine that answers a word as this one answers that word and then ``suffix``."""
        outputs = self._outputs[self._after(suffix)]
        return self._adopt(self._transitions, outputs, self._alphabet, self._start).minimize()

    def preimage(self, mapping: Mapping[Any, WordLike | int]) -> Self:
        """The inverse image under a homomorphism, which maps each new symbol to a word over this alphabet.

        The result is minimal, over the mapping's keys. It answers a word as this one answers its image.
        """
        alphabet, words = homomorphism(mapping)
        table = np.empty((self.n_states, len(alphabet)), np.int32)
        for column, word in enumerate(words):
            table[:, column] = self._after(word)
        return self._adopt(table, self._outputs, alphabet, self._start).minimize()

    def syntactic_monoid(self, max_size: int = MAX_SIZE) -> SyntacticMonoid:
        """The maps that words make of the minimal machine's states, and the groups among them.

        There can be n^n maps, so past ``max_size`` this raises ``LimitError``. It does so sooner where the
        states or the symbols are in the thousands, to keep within seconds and a gigabyte.
        """
        return transition_monoid(self.minimize().transitions, self._alphabet, max_size)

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

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._transitions, self._outputs, tuple(self._alphabet), self._start
        return type(self), arguments, None if self._names is None else (None, {"_names": self._names})

    def _document(self, format: str, version: int, outputs_key: str) -> dict[str, Any]:
        head = {"format": format, "version": version, "alphabet": list(self._alphabet), "start": self._start}
        names = {} if self._names is None else {"state_names": list(self._names)}
        return {
            **head,
            **names,
            outputs_key: self._outputs.tolist(),
            "transitions": self._transitions.tolist(),
        }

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


def homomorphism(mapping: object) -> tuple[Alphabet, list[WordLike]]:
    """A mapping's symbols, and the word for each. An integer is the word of that one symbol."""
    if not isinstance(mapping, Mapping):
        raise InputError(
            f"a homomorphism is a dict from symbols to words, such as {{'a': '01'}}, not {mapping!r:.60}"
        )
    words: list[WordLike] = [
        (int(word),) if isinstance(word, int | np.integer) else word for word in mapping.values()
    ]
    return Alphabet(list(mapping)), words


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
