"""Regular expressions in Python's syntax, compiled to an NFA by Thompson's construction.

This module parses the structure. Which symbols a character, an escape or a class stands for is left to
``re`` itself, so the two cannot disagree on it. Syntax that is not understood is refused.

Symbols that the pattern never tells apart are of one *kind*. The automaton is built over one symbol of each
kind, so a class of thousands of characters costs no more than a letter until the table is filled in.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from automata._algorithms.determinize import determinize
from automata._algorithms.minimize import minimal
from automata._algorithms.tables import EMPTY_MOVE, NFATables, Tables
from automata._shared.arrays import IntArray
from automata.alphabet import Alphabet, Symbol
from automata.errors import InputError, LimitError, UnknownSymbolError

MAX_NESTING = 100
MAX_EDGES = 2_000_000
MAX_INFERRED_SYMBOLS = 2**16
MAX_CLASS_MEMBERS = 2_000_000
MAX_TRANSITIONS = 2**27

_ESCAPE = r"\\(?:x..|u.{4}|U.{8}|N\{[^}]*\}|0[0-7]{0,2}|[0-7]{3}|.)"
_ATOM = re.compile(rf"\[\^?+\]?+(?:\\.|[^\]\\])*\]|{_ESCAPE}|[^\[\\]", re.DOTALL)
_QUANTIFIER = re.compile(r"[*+?]|\{(?:([0-9]+)|([0-9]*),([0-9]*))\}")
_GROUP = re.compile(r"\((?!\?)|\(\?:|\(\?P<[A-Za-z_][A-Za-z_0-9]*>")
_ANCHOR = re.compile(r"[$^]|\\[AZ]")
_SHORT_FORMS = {"*": (0, None), "+": (1, None), "?": (0, 1)}

# While the NFA is built, an anchor is an edge whose column is below that of every symbol and the empty move.
_AT_START, _AT_END, _AT_LINE_END = EMPTY_MOVE - 1, EMPTY_MOVE - 2, EMPTY_MOVE - 3
_ANCHOR_COLUMNS = {"^": _AT_START, r"\A": _AT_START, r"\Z": _AT_END, "$": _AT_LINE_END}


@dataclass
class _Atom:
    text: str
    position: int
    named: bool = False  # Written as <symbol>.


@dataclass
class _Choice:
    branches: list[list[_Node]]


@dataclass
class _Repeat:
    body: _Node
    least: int
    most: int | None


_Node = _Atom | _Choice | _Repeat


def compile_pattern(pattern: str, symbols: Iterable[Symbol] | None, max_states: int | None) -> Tables:
    """The minimal DFA of the words that match the whole pattern."""
    if not isinstance(pattern, str):
        raise InputError(f"a pattern is a string, not {pattern!r}")
    parser = _Parser(pattern, None if symbols is None else Alphabet(symbols))
    tree = parser.parse()
    alphabet, columns = parser.resolve()
    kinds, firsts = _kinds(alphabet, columns.values())
    builder = _NFABuilder(
        {text: np.unique(kinds[members]).tolist() for text, members in columns.items()}
        | {text: [column] for text, column in _ANCHOR_COLUMNS.items()}
    )
    if builder.size(tree) > MAX_EDGES:
        raise LimitError(f"{parser.name} expands to more than {MAX_EDGES:,} edges; use smaller repeat counts")
    subsets = determinize(builder.nfa(tree, Alphabet(alphabet.decode(firsts))), max_states)
    table, accepting = minimal(subsets.transitions, subsets.accepting, 0)
    if len(table) * len(alphabet) > MAX_TRANSITIONS and len(table) > (max_states or 0):
        raise LimitError(
            f"{parser.name} needs {len(table):,} states over {len(alphabet):,} symbols, which is more than "
            f"{MAX_TRANSITIONS:,} transitions; give a smaller alphabet, or allow it with max_states"
        )
    return Tables(table.take(kinds, axis=1), accepting, alphabet)


def _kinds(alphabet: Alphabet, classes: Iterable[list[int]]) -> tuple[IntArray, IntArray]:
    """The kind of each symbol, and the first symbol of each kind. Kinds are in the order of those."""
    labels, n_labels = np.zeros(len(alphabet), np.int64), 1
    newline = [alphabet.index("\n")] if "\n" in alphabet else []  # The anchor $ tells it apart.
    for members in (*classes, newline):
        old, ranks = np.unique(labels[members], return_inverse=True)
        labels[members] = n_labels + ranks
        n_labels += len(old)
    _, firsts, ranks = np.unique(labels, return_index=True, return_inverse=True)
    ordered = np.sort(firsts)
    return ordered.searchsorted(firsts[ranks]), ordered


class _Rest(IntEnum):
    """What the anchors that a path has passed allow in the rest of the word."""

    ANYTHING = 0
    NEWLINE = 1  # As in ``re``, $ also matches before a newline that ends the word.
    NOTHING = 2


def _without_anchors(nfa: NFATables) -> NFATables:
    """An equivalent NFA. Its states also know whether the word has begun, and what may still follow."""
    leaving: list[list[tuple[int, int]]] = [[] for _ in nfa.accepting]
    for source, column, target in nfa.edges.tolist():
        leaving[source].append((column, target))
    newline = next((column for column, symbol in enumerate(nfa.alphabet) if symbol == "\n"), None)

    def follow(column: int, begun: bool, rest: _Rest) -> tuple[bool, _Rest] | None:
        if column == EMPTY_MOVE or (column == _AT_START and not begun):
            return begun, rest
        if column in (_AT_END, _AT_LINE_END):
            return begun, _Rest.NOTHING if column == _AT_END else max(rest, _Rest.NEWLINE)
        if column != _AT_START and rest == _Rest.ANYTHING:
            return True, rest
        return (True, _Rest.NOTHING) if column == newline and rest == _Rest.NEWLINE else None

    states = [(0, (False, _Rest.ANYTHING))]
    numbers = {states[0]: 0}
    edges: list[int] = []
    for source, (state, knowledge) in enumerate(states):  # The list grows as states are reached.
        for column, target in leaving[state]:
            if (after := follow(column, *knowledge)) is not None:
                if (target, after) not in numbers:
                    numbers[target, after] = len(states)
                    states.append((target, after))
                edges += source, max(column, EMPTY_MOVE), numbers[target, after]
    accepting = nfa.accepting[[state for state, _ in states]]
    return NFATables(np.array(edges, np.int32).reshape(-1, 3), nfa.starts, accepting, nfa.alphabet)


class _Parser:
    def __init__(self, pattern: str, alphabet: Alphabet | None) -> None:
        self.pattern, self.alphabet, self.at = pattern, alphabet, 0
        self.name = f"the pattern {pattern if len(pattern) <= 60 else pattern[:60] + '...'!r}"
        self.atoms: dict[str, _Atom] = {}
        self.has_long_symbols = alphabet is not None and not alphabet._characters

    def error(self, cause: str, position: int | None = None) -> InputError:
        return InputError(f"{self.name}, position {self.at if position is None else position}: {cause}")

    def take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        match = token.match(self.pattern, self.at)
        if match:
            self.at = match.end()
        return match

    def skip(self, character: str) -> bool:
        found = self.pattern.startswith(character, self.at)
        self.at += found
        return found

    def parse(self) -> _Node:
        tree = self.choice(0)
        if self.at < len(self.pattern):
            raise self.error(r"this ) closes no group; write \) for the symbol")
        return tree

    def choice(self, depth: int) -> _Node:
        if depth > MAX_NESTING:
            raise LimitError(f"{self.name} nests groups more than {MAX_NESTING} deep")
        branches = [self.branch(depth)]
        while self.skip("|"):
            branches.append(self.branch(depth))
        return _Choice(branches)

    def branch(self, depth: int) -> list[_Node]:
        parts: list[_Node] = []
        while self.at < len(self.pattern) and self.pattern[self.at] not in "|)":
            if anchor := self.take(_ANCHOR):
                parts.append(_Atom(anchor[0], anchor.start()))
            else:
                parts.append(self.repeated(self.operand(depth)))
        return parts

    def operand(self, depth: int) -> _Node:
        position = self.at
        if _QUANTIFIER.match(self.pattern, position):
            raise self.error("there is nothing to repeat here; escape the sign, or group what comes before")
        if self.take(_GROUP):
            inside = self.choice(depth + 1)
            if not self.skip(")"):
                raise self.error(r"this ( is never closed; write \( for the symbol", position)
            return inside
        if self.pattern[position] == "(":
            raise self.error(
                "lookarounds, flags, comments, and atomic or conditional groups are not supported"
            )
        atom = self.named_symbol() or self.atom()
        return self.atoms.setdefault(atom.text, atom)

    def named_symbol(self) -> _Atom | None:
        if self.has_long_symbols and self.pattern[self.at] == "<":
            spellings = [f"<{symbol}>" for symbol in self.alphabet or ()]
            text = max((s for s in spellings if self.pattern.startswith(s, self.at)), key=len, default=None)
            if text is None:
                raise self.error(f"this < does not start <symbol> for a symbol of {self.alphabet}")
            self.at += len(text)
            return _Atom(text, self.at - len(text), named=True)
        return None

    def atom(self) -> _Atom:
        position, match = self.at, self.take(_ATOM)
        if match is None:
            raise self.error(f"this {self.pattern[position]} is left unfinished; escape it for the symbol")
        text = match[0]
        if re.fullmatch(r"\\[zbB]", text):
            raise self.error(rf"{text} is not supported; the anchors are ^, $, \A and \Z", position)
        if re.fullmatch(r"\\[1-9]", text):
            raise self.error("back references are not regular", position)
        if text[0] == "[" and re.search(r"^\[\[|\[:\w+:\]|--|&&|~~|\|\|", re.sub(r"\\.", "_", text)):
            raise self.error("nested sets and set operations are not supported; escape the signs", position)
        if text[0] == "[" and self.has_long_symbols and re.search("<.+>", text):
            raise self.error("a class holds single characters; write (<a>|<b>) for longer symbols", position)
        return _Atom(text, position)

    def repeated(self, body: _Node) -> _Node:
        position, match = self.at, self.take(_QUANTIFIER)
        if match is None:
            return body
        if len(match[0]) > 30:
            raise LimitError(f"{self.name}, position {position}: the repeat count is too large")
        if self.skip("+"):
            raise self.error("possessive repeats are not supported; group the inner repeat", position)
        self.skip("?")  # A lazy repeat matches the same words.
        if match[0] in _SHORT_FORMS:
            return _Repeat(body, *_SHORT_FORMS[match[0]])
        low, high = (match[1], match[1]) if match[1] else (match[2], match[3])
        if high and int(high) < int(low or 0):
            raise self.error(f"the counts in {match[0]} are in the wrong order", position)
        return _Repeat(body, int(low or 0), int(high) if high else None)

    def resolve(self) -> tuple[Alphabet, dict[str, list[int]]]:
        """The alphabet, and the columns that each atom stands for."""
        alphabet = self.inferred_alphabet() if self.alphabet is None else self.alphabet
        by_text: dict[str, list[int]] = {}
        for column, symbol in enumerate(alphabet):
            by_text.setdefault(str(symbol), []).append(column)
        characters = "".join(text for text in by_text if len(text) == 1)
        longer = [text for text in by_text if len(text) != 1]
        columns, n_members = {}, 0
        for text, atom in self.atoms.items():
            matches = [text[1:-1]] if atom.named else self.compiled(atom).findall(characters)
            if text == "." or text.startswith("[^"):
                matches += longer
            elif not matches and not _needs_alphabet(text):
                hint = "; write a longer symbol as <symbol>" if self.has_long_symbols else ""
                cause = f"{text!r} is no symbol of the alphabet {alphabet}{hint}"
                raise UnknownSymbolError(str(self.error(cause, atom.position)))
            columns[text] = [column for match in matches for column in by_text[match]]
            n_members += len(matches)
            self.check_members(n_members)
        return alphabet, columns

    def inferred_alphabet(self) -> Alphabet:
        symbols: set[str] = set()
        n_members = 0
        for atom in self.atoms.values():
            symbols.update(members := self.spelled_out(atom))
            n_members += len(members)
            self.check_members(n_members)
            if len(symbols) > MAX_INFERRED_SYMBOLS:
                raise LimitError(
                    f"{self.name} names more than {MAX_INFERRED_SYMBOLS:,} characters; give an alphabet"
                )
        return Alphabet(symbols)

    def check_members(self, n_members: int) -> None:
        if n_members > MAX_CLASS_MEMBERS:
            raise LimitError(
                f"the classes of {self.name} hold more than {MAX_CLASS_MEMBERS:,} symbols in all; "
                "give a smaller alphabet"
            )

    def compiled(self, atom: _Atom) -> re.Pattern[str]:
        try:
            return re.compile(atom.text)
        except (re.error, OverflowError) as error:
            raise self.error(getattr(error, "msg", str(error)), atom.position) from None

    def spelled_out(self, atom: _Atom) -> list[str]:
        if _needs_alphabet(atom.text):
            raise self.error(f"what {atom.text} matches depends on the alphabet; give one", atom.position)
        if len(atom.text) == 1:
            return [atom.text]
        is_wide = re.search(r"\\[UN]", atom.text) or ord(max(atom.text)) > 0xFFFF
        return self.compiled(atom).findall(_characters_up_to(sys.maxunicode if is_wide else 0xFFFF))


@functools.cache
def _characters_up_to(highest: int) -> str:
    return np.arange(highest + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _needs_alphabet(text: str) -> bool:
    escaped = set(re.findall(r"\\(.)", text))
    return text == "." or text.startswith("[^") or not escaped.isdisjoint("dDsSwW")


class _NFABuilder:
    """Adds each node after a given state. No edge ever leads back into that state, so nodes can share it."""

    def __init__(self, columns: dict[str, list[int]]) -> None:
        self.columns, self.n_states = columns, 1
        self.edges: list[int] = []

    def size(self, node: _Node) -> int:
        """A bound on the edges and the states that ``add`` makes."""
        if isinstance(node, _Atom):
            return max(len(self.columns[node.text]), 1)
        if isinstance(node, _Choice):
            return sum(1 + sum(map(self.size, branch)) for branch in node.branches)
        copies = max(node.least, 1) if node.most is None else node.most
        return copies * self.size(node.body) + max(copies - node.least, 0) + 4

    def nfa(self, tree: _Node, alphabet: Alphabet) -> NFATables:
        end = self.add(tree, 0)
        edges = np.array(self.edges, np.int32).reshape(-1, 3)
        nfa = NFATables(edges, np.zeros(1, np.int32), np.arange(self.n_states) == end, alphabet)
        return _without_anchors(nfa) if np.any(edges[:, 1] < EMPTY_MOVE) else nfa

    def join(self, sources: list[int], columns: Iterable[int] = (EMPTY_MOVE,)) -> int:
        """A new state, which each of the sources enters on each of the columns."""
        for source in sources:
            for column in columns:
                self.edges += source, column, self.n_states
        self.n_states += 1
        return self.n_states - 1

    def add(self, node: _Node, state: int) -> int:
        """Add a node's edges, and return the state in which its words end."""
        if isinstance(node, _Atom):
            return self.join([state], self.columns[node.text])
        if isinstance(node, _Repeat):
            return self.add_repeat(node, state)
        ends = []
        for branch in node.branches:
            end = state
            for part in branch:
                end = self.add(part, end)
            ends.append(end)
        return ends[0] if len(ends) == 1 else self.join(ends)

    def add_repeat(self, node: _Repeat, state: int) -> int:
        if node.most is None:
            for _ in range(node.least - 1):
                state = self.add(node.body, state)
            loop = self.join([state])
            end = self.add(node.body, loop)
            self.edges += end, EMPTY_MOVE, loop
            return self.join([end if node.least else loop])
        stops = [state]
        for _ in range(node.most):
            stops.append(self.add(node.body, stops[-1]))
        return self.join(stops[node.least :])
