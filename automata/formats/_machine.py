"""What the readers of drawings and edge lists collect, and its way to a DFA."""

import json
from collections import Counter
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from automata._algorithms.determinize import determinize
from automata._algorithms.names import Names, names_of
from automata._algorithms.tables import EMPTY_MOVE, NFATables
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import FormatError, InputError, LimitError
from automata.formats._json import parse_json
from automata.formats._labelled_words import symbol_order
from automata.formats._text import Source, quoted

MAX_TABLE_ENTRIES = 2**28


@dataclass
class ParsedAutomaton:
    """A finite automaton as a file has it: perhaps partial, perhaps nondeterministic.

    An edge is (source, symbol, target), and the symbol ``None`` is the empty move. ``states`` holds every
    state, in the order in which they are to be numbered. ``alphabet`` is the one that the file declares.
    ``is_ours`` says that Nerode wrote the file, so that what looks like a slip is meant. ``captions`` holds
    what the file calls a state, where that is not its id. ``numbering`` is the letter that our writer put
    before the numbers of states without names.
    """

    states: list[Hashable] = field(default_factory=list)
    edges: list[tuple[Hashable, str | None, Hashable]] = field(default_factory=list)
    starts: list[Hashable] = field(default_factory=list)
    accepting: set[Hashable] = field(default_factory=set)
    alphabet: Alphabet | None = None
    is_ours: bool = False
    captions: dict[Hashable, str] = field(default_factory=dict)
    numbering: str | None = None

    def to_dfa(self, source: Source, max_states: int) -> DFA:
        """A deterministic machine keeps its states, and gains a dead one if it is partial."""
        nfa = self.tables(source)
        table = deterministic_table(nfa)
        if table is not None:
            accepting = np.append(nfa.accepting, False)[: len(table)]
            return DFA(table, accepting, nfa.alphabet, int(nfa.starts[0]))._named(self.names(len(table)))
        try:
            return DFA._adopt(*determinize(nfa, max_states))
        except LimitError as error:
            raise LimitError(f"{source.name}: the file holds an NFA, and {error}") from None

    def names(self, n_states: int) -> Names | None:
        """The captions if they are distinct, and otherwise the ids. Our own numbering names nothing."""
        captions = [self.captions.get(state) or str(state) for state in self.states]
        if self.numbering and captions == [f"{self.numbering}{state}" for state in range(n_states)]:
            return None
        return names_of(captions if len(set(captions)) == len(captions) else self.states, n_states)

    def tables(self, source: Source) -> NFATables:
        """The same automaton, with numbers for its states and symbols."""
        if not self.starts:
            raise source.error("no state is marked as the start state; mark one")
        alphabet = self._symbols()
        if len(self.states) * len(alphabet) > MAX_TABLE_ENTRIES:
            raise LimitError(
                f"{source.name}: {len(self.states):,} states and {len(alphabet):,} symbols need a table "
                f"larger than the limit of {MAX_TABLE_ENTRIES:,} entries"
            )
        number = {state: index for index, state in enumerate(self.states)}
        column = {None: EMPTY_MOVE} | {str(symbol): index for index, symbol in enumerate(alphabet)}
        edges = np.empty((len(self.edges), 3), np.int32)
        edges[:, 0] = [number[state] for state, _, _ in self.edges]
        edges[:, 1] = [column[symbol] for _, symbol, _ in self.edges]
        edges[:, 2] = [number[target] for _, _, target in self.edges]
        starts = np.unique(np.array([number[state] for state in self.starts], np.int32))
        accepting = np.array([state in self.accepting for state in self.states], np.bool_)
        return NFATables(edges, starts, accepting, alphabet)

    def reaches(self, goals: Container[Hashable]) -> bool:
        """Whether some word leads to one of these states."""
        targets: dict[Hashable, list[Hashable]] = {state: [] for state in self.states}
        for state, _, target in self.edges:
            targets[state].append(target)
        frontier = list(self.starts)
        while frontier:
            if (state := frontier.pop()) in goals:
                return True
            frontier += targets.pop(state, ())
        return False

    def report_slips(self, source: Source) -> None:
        """A mistyped name or an unknown mark leaves a legal automaton, which has lost some words or all."""
        if self.is_ours or not self.edges:
            return
        joined = {state for state, _, _ in self.edges} | {target for _, _, target in self.edges}
        for state in self.states:
            if state not in joined and (state in self.starts) != (state in self.accepting):
                role = "accepting" if state in self.accepting else "start"
                source.warn(f"the {role} state {quoted(state)} is on no edge; is its name mistyped?")
                return
        if not self.accepting:
            source.warn(
                "no state is marked as accepting, so the language is empty; "
                "if the states' labels are outputs, use read_machine"
            )
        elif not self.reaches(self.accepting):
            source.warn(
                f"the start state {quoted(self.starts[0])} leads to no accepting state, "
                "so the language is empty"
            )

    def _symbols(self) -> Alphabet:
        declared = self.alphabet or Alphabet(())
        used = {symbol for _, symbol, _ in self.edges if symbol is not None}
        return Alphabet([*declared, *sorted(used - texts_of(declared), key=symbol_order)])


def deterministic_table(nfa: NFATables) -> NDArray[np.int32] | None:
    """The transitions, with a dead state in a last row if some are missing, or ``None`` for a true NFA."""
    sources, columns, targets = nfa.edges.T
    if len(nfa.starts) > 1 or np.any(columns == EMPTY_MOVE):
        return None
    dead = len(nfa.accepting)
    table = np.full((dead + 1, len(nfa.alphabet)), dead, np.int32)
    table[sources, columns] = targets
    if np.any(table[sources, columns] != targets):
        return None
    return table if np.any(table[:dead] == dead) else table[:dead]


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
