"""The states and moves of a DOT graph, apart from the nodes and edges that only decorate it."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from automata.alphabet import Alphabet
from automata.formats._dot import marks
from automata.formats._dot.syntax import Attributes, DotGraph, Edge, Html, parse_dot
from automata.formats._dot.text import unescape
from automata.formats._dot.writer import DOT_VERSION
from automata.formats._json import check_version
from automata.formats._machine import declared_alphabet, texts_of
from automata.formats._text import Source, quoted

_FONT_TAG = re.compile(r"</?(?:i|b|u|font)\b[^<>]*>", re.IGNORECASE)
_TAGS = re.compile(r"(?:\s*+<[^<>]*+>)++\s*+")


@dataclass(frozen=True)
class StateDiagram:
    """What the drawings of DFAs and of machines with outputs share."""

    source: Source
    graph: DotGraph
    declared: Alphabet | None  # Only our own files declare one.
    known: frozenset[str]  # The symbols that are declared or given, which stand for themselves.
    states: dict[str, Attributes]
    arrows: list[Edge]  # Those that point at start states.
    moves: list[Edge]
    labels: list[str]  # One for each move.
    lines: dict[str, int]  # Where each label first stands.

    @property
    def numbering(self) -> str | None:
        """The letter before each state's number, if we wrote the file for a machine without names."""
        return None if self.declared is None or "nerode_named" in self.graph.attributes else "s"


def read_diagram(source: Source, given: Alphabet | None) -> StateDiagram:
    graph = parse_dot(source)
    if not graph.directed:
        raise source.error("the graph is undirected, so it is not an automaton; an automaton is a digraph")
    if graph.name == "MONA_DFA":
        raise source.error("MONA labels its edges with patterns of bits, which are not symbols")
    declared = _our_alphabet(graph, source)
    known = texts_of(declared, given)
    graph.edges = [_forward(edge, source) for edge in graph.edges]
    arrows = marks.start_arrows(graph)
    markers = {edge.source for edge in arrows}
    moves = [edge for edge in graph.edges if edge.source not in markers and not _is_scaffolding(edge)]
    joined = {edge.source for edge in moves} | {edge.target for edge in moves + arrows}
    states = {
        name: node
        for name, node in graph.nodes.items()
        if name in joined or not (name in markers or marks.is_hidden(node) or name.startswith("__start"))
    }
    labels = [_label(edge, known, source) for edge in moves]
    if graph.strict:
        _check_strict(moves, labels, source)
    _check_start_arrows(graph, arrows, moves, source)
    lines: dict[str, int] = {}
    for edge, label in zip(moves, labels, strict=True):
        lines.setdefault(label, edge.line)
    return StateDiagram(source, graph, declared, known, states, arrows, moves, labels, lines)


def _our_alphabet(graph: DotGraph, source: Source) -> Alphabet | None:
    if "nerode_version" in graph.attributes:
        version = graph.attributes["nerode_version"]
        number = int(version) if re.fullmatch("[0-9]{1,9}", version) else version
        check_version(number, "Nerode's DOT", DOT_VERSION, source.name)
    text = graph.attributes.get("nerode_alphabet")
    return None if text is None else declared_alphabet(unescape(text), source)


def _forward(edge: Edge, source: Source) -> Edge:
    """The edge as its arrowhead shows it."""
    direction = edge.attributes.get("dir")
    if direction == "both":
        raise source.error("the edge has an arrowhead at each end; write one edge each way", edge.line)
    return edge._replace(source=edge.target, target=edge.source) if direction == "back" else edge


def _is_scaffolding(edge: Edge) -> bool:
    """An invisible edge without a label only steers the layout."""
    return marks.is_hidden(edge.attributes) and not edge.attributes.get("label", "").strip()


def _label(edge: Edge, known: Collection[str], source: Source) -> str:
    text = edge.attributes.get("label") or edge.attributes.get("xlabel", "")
    if isinstance(text, Html):
        text = _FONT_TAG.sub("", text).replace("\\", "\\\\")
        # Lines or cells set a Mealy machine's input apart from its output.
        text = "/".join(part for part in _TAGS.split(text) if part not in ("", "/"))
    label = unescape(text)
    if label not in known and not label.strip():
        raise source.error(
            f"the edge from {quoted(edge.source)} to {quoted(edge.target)} has no label; "
            "label it with a symbol, or with ε for the empty move",
            edge.line,
        )
    return label


def _check_start_arrows(graph: DotGraph, arrows: list[Edge], moves: list[Edge], source: Source) -> None:
    """In DOT a mistyped name is a new node."""
    for arrow in arrows:
        if moves and arrow.target not in graph.declared and not any(arrow.target in e[:2] for e in moves):
            raise source.error(
                f"the start arrow points at {quoted(arrow.target)}, which occurs nowhere else; "
                "correct the name, or declare the node",
                arrow.line,
            )


def _check_strict(moves: list[Edge], labels: list[str], source: Source) -> None:
    seen: dict[tuple[str, str], str] = {}
    for edge, label in zip(moves, labels, strict=True):
        if seen.setdefault((edge.source, edge.target), label) != label:
            raise source.error(
                "in a strict graph this edge replaces an earlier one with another label; "
                "remove the word 'strict', or one of the edges",
                edge.line,
            )
