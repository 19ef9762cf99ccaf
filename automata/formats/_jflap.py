"""JFLAP's XML: the ``.jff`` schema of versions 4 to 7, and the schema of version 8, which is only read."""

import math
import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from itertools import pairwise
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers.expat import ErrorString
from xml.sax.saxutils import escape, quoteattr

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import FormatError, LimitError
from automata.formats._edge_labels import UnreadableLabel, range_members, symbols_of
from automata.formats._empty_moves import EMPTY_WORD_SIGNS, check_doubtful_symbols
from automata.formats._machine import (
    ParsedAutomaton,
    declare_alphabet,
    declared_alphabet,
    spellings,
    texts_of,
)
from automata.formats._text import Source, quoted

MAX_NESTING = 100

# JFLAP 7 takes every label with a [ for a range, so that symbol is written as the range from [ to [.
_RANGE = re.compile(r"\[([ -~])-([ -~])\]")

_OTHER_TYPES = {
    "pda": "a pushdown automaton",
    "turing": "a Turing machine",
    "turingbb": "a Turing machine",
    "grammar": "a grammar",
    "mealy": "a Mealy machine",
    "moore": "a Moore machine",
    "re": "a regular expression",
    "regex": "a regular expression",
    "lsystem": "an L-system",
}


class _Document(TreeBuilder):
    """The element tree of a file, and the line of each element."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source, self._depth = source, 0
        self.lines: dict[Element, int] = {}
        self._parser = DefusedXMLParser(target=self, forbid_dtd=True)
        text = source.text.lstrip()  # XML allows nothing before its declaration, but editors do.
        self._skipped = source.line_at(len(source.text) - len(text)) - 1
        try:
            self._parser.feed(text)
            self.root: Element = self._parser.close()
        except ParseError as error:
            line = error.position[0] + self._skipped
            raise source.error(f"not valid XML: {ErrorString(error.code)}", line) from None
        except DefusedXmlException:
            raise source.error("JFLAP files have no DOCTYPE, and XML entities are never expanded") from None

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        line = self._parser.parser.CurrentLineNumber + self._skipped
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LimitError(f"{self.source.place(line)}: the XML is nested more than {MAX_NESTING} deep")
        element = super().start(tag, attrs)
        self.lines[element] = line
        return element

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)

    def error(self, message: str, element: Element) -> FormatError:
        return self.source.error(message, self.lines[element])

    def text(self, element: Element, path: str) -> str:
        """The text of the one child at ``path``."""
        found = element.findall(path)
        if len(found) != 1:
            raise self.error(f"<{element.tag}> needs one <{path}>, and has {len(found)}", element)
        return found[0].text or ""


@dataclass
class _Reader:
    document: _Document
    machine: ParsedAutomaton = field(default_factory=ParsedAutomaton)
    ids: set[str] = field(default_factory=set)
    lines: dict[str, int] = field(default_factory=dict)  # Where each symbol first stands.

    def declare(self, name: str | None, element: Element) -> str:
        name = (name or "").strip()
        if not name or name in self.ids:
            raise self.document.error(
                f"each state needs an id of its own, and this has {quoted(name)}", element
            )
        self.ids.add(name)
        self.machine.states.append(name)
        return name

    def state(self, element: Element, path: str) -> str:
        name = self.document.text(element, path).strip()
        if name not in self.ids:
            raise self.document.error(f"there is no state with the id {quoted(name)}", element)
        return name

    def transition(
        self, element: Element, paths: tuple[str, str, str], known: Collection[str], closed: bool
    ) -> None:
        source, target = self.state(element, paths[0]), self.state(element, paths[1])
        label = "" if element.find(paths[2]) is None else self.document.text(element, paths[2])
        try:
            words = _words(label, known, closed)
        except UnreadableLabel as error:
            raise self.document.error(str(error), element) from None
        for word in words:
            between: list[Hashable] = [len(self.machine.states) + step for step in range(len(word) - 1)]
            self.machine.states += between
            for symbol, (before, after) in zip(word, pairwise([source, *between, target]), strict=True):
                self.machine.edges.append((before, symbol, after))
                if symbol is not None:
                    self.lines.setdefault(symbol, self.document.lines[element])


def read_jflap(source: Source, given: Alphabet | None) -> ParsedAutomaton:
    document = _Document(source)
    root = document.root
    if root.tag != "structure":
        raise document.error(
            f"this XML is not JFLAP's, whose root is <structure>, not {quoted(root.tag)}", root
        )
    return _version_8(document, given) if "type" in root.attrib else _version_7(document, given)


def _version_7(document: _Document, given: Alphabet | None) -> ParsedAutomaton:
    root, reader = document.root, _Reader(document)
    kind = document.text(root, "type").strip()
    if kind != "fa":
        raise document.error(f"this is {_describe(kind)}, not a finite automaton", root)
    body = next(root.iterfind("automaton"), root)  # Version 4 has no <automaton>.
    if (declared := body.get("nerode_alphabet")) is not None:
        reader.machine.alphabet = declared_alphabet(declared, document.source)
        reader.machine.is_ours = True
        reader.machine.numbering = None if "nerode_named" in body.attrib else "q"
    for element in body:
        if element.tag in ("state", "block"):  # Version 6 wrote some states as blocks.
            name = reader.declare(element.get("id"), element)
            reader.machine.captions[name] = element.get("name", "").strip()
            if element.find("initial") is not None:
                if reader.machine.starts:
                    raise document.error("this is a second start state, and JFLAP keeps only one", element)
                reader.machine.starts.append(name)
            if element.find("final") is not None:
                reader.machine.accepting.add(name)
    known = texts_of(reader.machine.alphabet, given)
    for element in body.iterfind("transition"):
        if any(element.find(tag) is not None for tag in ("pop", "push", "write", "move", "transout")):
            raise document.error(
                "the transition has a stack, a tape or an output, and a DFA has none", element
            )
        reader.transition(element, ("from", "to", "read"), known, closed=False)
    if not known:
        check_doubtful_symbols(reader.machine.edges, reader.lines, document.source, zero_is_empty=False)
    return reader.machine


def _version_8(document: _Document, given: Alphabet | None) -> ParsedAutomaton:
    root, reader = document.root, _Reader(document)
    found = [element for element in root.iter("structure") if element.get("type") == "fsa"]
    if len(found) != 1:
        kinds = (element.get("type", "") for element in root.iter("structure"))
        kind = next((kind for kind in kinds if kind not in ("editor_panel", "transition_graph")), "")
        raise document.error(f"this is {_describe(kind)}, not one finite automaton", root)

    def part(kind: str, tag: str) -> list[Element]:
        section = found[0].find(f"structure[@type='{kind}']")
        if section is None:
            raise document.error(f"the automaton lacks its {kind}", found[0])
        return section.findall(tag)

    for element in part("state_set", "state"):
        name = reader.declare(document.text(element, "id"), element)
        reader.machine.captions[name] = element.findtext("name", "").strip()
    reader.machine.starts = [reader.state(element, "id") for element in part("start_state", "state[id]")]
    reader.machine.accepting = {reader.state(element, "id") for element in part("final_states", "state")}
    reader.machine.alphabet = Alphabet(dict.fromkeys(e.text for e in part("input_alph", "symbol") if e.text))
    known = texts_of(reader.machine.alphabet, given)
    for element in part("transition_set", "*"):
        reader.transition(element, ("from/id", "to/id", "input"), known, closed=True)
    return reader.machine


def _describe(kind: str) -> str:
    return _OTHER_TYPES.get(kind.lower(), f"a structure of type {quoted(kind)}")


def _words(label: str, known: Collection[str], closed: bool) -> list[list[str | None]]:
    """The words that a transition reads. ``closed`` says that ``known`` holds every symbol."""
    if label in known or (label == " " and not closed):
        return [[label]]
    if not label.strip():
        return [[None]]
    if not closed and (ends := _RANGE.fullmatch(label)) and ends[1] <= ends[2]:
        return [[chr(code)] for code in range(ord(ends[1]), ord(ends[2]) + 1)]
    if any(range_members(item.strip()) for item in label.split(",")):
        raise UnreadableLabel(label, "looks like a range, but JFLAP matches it letter by letter")
    words: list[list[str | None]] = []
    for symbol in symbols_of(label, known):
        if symbol is None or symbol in known or (len(symbol) == 1 and not closed):
            words.append([symbol])
        elif closed:
            raise UnreadableLabel(label, "is not in the alphabet that the file declares")
        elif symbol == label and symbol.isalnum() and EMPTY_WORD_SIGNS.isdisjoint(symbol):
            words.append([*symbol])
        else:
            raise UnreadableLabel(
                label, "may be one symbol, several, or a word that JFLAP matches as it stands"
            )
    return words


def to_jflap(dfa: DFA) -> str:
    """Version 7's XML, with the states on a circle."""
    labels = spellings(dfa.alphabet, "JFLAP")
    for label in labels:
        if len(label) != 1 or not label.isprintable():
            raise FormatError(
                f"JFLAP's symbols are single printable characters, not {label!r}; write JSON or DOT"
            )
    radius = max(100.0, 20.0 * dfa.n_states)
    named = "" if dfa.state_names is None else ' nerode_named="true"'
    lines = [
        '<?xml version="1.0" encoding="UTF-8" standalone="no"?>',
        "<structure>",
        "\t<type>fa</type>",
        f"\t<automaton nerode_alphabet={quoteattr(declare_alphabet(dfa.alphabet))}{named}>",
    ]
    for state, accepts in enumerate(dfa.accepting.tolist()):
        angle = 2 * math.pi * (state - dfa.start) / dfa.n_states
        x, y = 80 + radius * (1 - math.cos(angle)), 80 + radius * (1 - math.sin(angle))
        name = quoteattr(f"q{state}" if dfa.state_names is None else dfa.state_names[state])
        marks = ("<initial/>" if state == dfa.start else "") + ("<final/>" if accepts else "")
        lines.append(f'\t\t<state id="{state}" name={name}><x>{x:.1f}</x><y>{y:.1f}</y>{marks}</state>')
    reads = [f"<read>{'[[-[]' if label == '[' else escape(label)}</read>" for label in labels]
    for state, row in enumerate(dfa.transitions.tolist()):
        for target, read in zip(row, reads, strict=True):
            lines.append(f"\t\t<transition><from>{state}</from><to>{target}</to>{read}</transition>")
    return "\n".join([*lines, "\t</automaton>", "</structure>\n"])
