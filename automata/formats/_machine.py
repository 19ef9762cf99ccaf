"""What the readers of drawings and edge lists collect, and its way to a DFA."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np

from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import FormatError, InputError, LimitError
from automata.formats._json import parse_json
from automata.formats._labelled_words import symbol_order
from automata.formats._text import Source, quoted
from automata.nfa import NFA

MAX_TABLE_ENTRIES = 2**28


@dataclass
class ParsedAutomaton:
    """A finite automaton as a file has it: perhaps partial, perhaps nondeterministic.

    An edge is (source, symbol, target), and the symbol ``None`` is the empty move. ``states`` holds every
    state, in the order in which they are to be numbered. ``alphabet`` is the one that the file declares.
    """

    states: list[Hashable] = field(default_factory=list)
    edges: list[tuple[Hashable, str | None, Hashable]] = field(default_factory=list)
    starts: list[Hashable] = field(default_factory=list)
    accepting: set[Hashable] = field(default_factory=set)
    alphabet: Alphabet | None = None

    def to_dfa(self, source: Source, max_states: int) -> DFA:
        """A deterministic machine keeps its states, and gains a dead one if it is partial."""
        if not self.starts:
            raise source.error("no state is marked as the start state; mark one")
        alphabet = self._symbols()
        if len(self.states) * len(alphabet) > MAX_TABLE_ENTRIES:
            raise LimitError(
                f"{source.name}: {len(self.states):,} states and {len(alphabet):,} symbols need a table "
                f"larger than the limit of {MAX_TABLE_ENTRIES:,} entries"
            )
        number = {state: index for index, state in enumerate(self.states)}
        dfa = self._as_written(alphabet, number)
        if dfa is not None:
            return dfa
        edges = ((number[state], symbol, number[target]) for state, symbol, target in self.edges)
        starts, accepting = ([number[state] for state in states] for states in (self.starts, self.accepting))
        try:
            return NFA(edges, starts, accepting, alphabet).determinize(max_states=max_states)
        except LimitError as error:
            raise LimitError(f"{source.name}: the file holds an NFA, and {error}") from None

    def _symbols(self) -> Alphabet:
        declared = self.alphabet or Alphabet(())
        used = {symbol for _, symbol, _ in self.edges if symbol is not None}
        return Alphabet([*declared, *sorted(used - texts_of(declared), key=symbol_order)])

    def _as_written(self, alphabet: Alphabet, number: dict[Hashable, int]) -> DFA | None:
        if len(set(self.starts)) > 1 or any(symbol is None for _, symbol, _ in self.edges):
            return None
        column = {str(symbol): index for index, symbol in enumerate(alphabet)}
        sources = np.array([number[edge[0]] for edge in self.edges], np.int32)
        columns = np.array([column[str(edge[1])] for edge in self.edges], np.int32)
        targets = np.array([number[edge[2]] for edge in self.edges], np.int32)
        dead = len(number)
        table = np.full((dead + 1, len(alphabet)), dead, np.int32)
        table[sources, columns] = targets
        if np.any(table[sources, columns] != targets):
            return None
        accepting = np.zeros(dead + 1, np.bool_)
        accepting[[number[state] for state in self.accepting]] = True
        size = dead + int(np.any(table[:dead] == dead))
        return DFA(table[:size], accepting[:size], alphabet, number[self.starts[0]])


def texts_of(*alphabets: Iterable[object] | None) -> frozenset[str]:
    """The symbols of some alphabets, as a file would spell them."""
    return frozenset(str(symbol) for alphabet in alphabets for symbol in alphabet or ())


def spellings(alphabet: Alphabet, format: str) -> list[str]:
    """Each symbol as text, for a format that has no other types."""
    texts = [str(symbol) for symbol in alphabet]
    for text, count in Counter(texts).items():
        if count > 1:
            raise FormatError(f"{format} cannot tell the symbols {text} and {text!r} apart; write JSON")
    return texts


def declare_alphabet(alphabet: Alphabet) -> str:
    """The value of the attribute ``nerode_alphabet``, which our DOT and JFLAP files carry."""
    return json.dumps(list(alphabet), ensure_ascii=False)


def declared_alphabet(text: str, source: Source) -> Alphabet:
    """The inverse of ``declare_alphabet``."""
    try:
        symbols = parse_json(Source(source.name, text))
        if isinstance(symbols, list):
            spellings(Alphabet(symbols), "The format")
            return Alphabet(symbols)
    except InputError:
        pass
    raise source.error(f"nerode_alphabet must be a JSON list of distinct symbols, not {quoted(text)}")
