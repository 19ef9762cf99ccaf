"""DOT text as nodes and edges, with attributes resolved as Graphviz resolves them.

A recursive descent reads the language of https://graphviz.org/doc/info/lang.html in one pass. A whole list
of attributes is one token, and most edges of an automaton repeat a few lists, so each is taken apart once.
"""

from __future__ import annotations

import functools
import re
from collections import ChainMap
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from automata.errors import FormatError, LimitError
from automata.formats._text import Source, quoted

MAX_NESTING = 100
_MAX_IMPLIED_EDGES = 5_000_000

_GAP = r"(?:[ \t\n\f\v\xa0]++|(?://|#)[^\n]*+|/\*.*?\*/)*+"
_LETTER = r"[^\0-/:-@\[-^`{-\x7f\xa0]"
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_NAME = rf"-?(?:\.[0-9]++|[0-9]++\.[0-9]*+)|-[0-9]++|{_LETTER}++"
_ID = rf"(?>{_NAME}|{_STRING}(?:{_GAP}\+{_GAP}{_STRING})*+|<(?:[^<>]++|<[^<>]*+>)*+>)"
_OPEN_LIST = rf"\[{_GAP}(?:{_ID}{_GAP}={_GAP}{_ID}{_GAP}[,;]?{_GAP})*+"
_KEYWORD = rf"(?ai:strict|digraph|graph|node|edge|subgraph)(?!{_LETTER})"

_TOKEN = re.compile(
    rf"{_GAP}(?:(?P<sign>->|--|{_KEYWORD})|(?P<id>{_ID})|(?P<list>{_OPEN_LIST}\]);?|(.|\Z))", re.S
)
_NODE = rf"(?!{_KEYWORD})({_ID})"
_PLAIN_EDGE = re.compile(rf"{_NODE} *+-> *+{_NODE} *+({_OPEN_LIST}\])(?!{_GAP}\[);?{_GAP}", re.S)
_ASSIGNMENT = re.compile(rf"[\[,;]?{_GAP}({_ID}){_GAP}={_GAP}({_ID}){_GAP}|.+", re.S)
_UP_TO_A_FAULT = re.compile(rf"{_OPEN_LIST}(?:{_ID}{_GAP}(?:={_GAP})?)?", re.S)
_JOINED_STRING = re.compile(rf"{_GAP}\+?{_GAP}({_STRING})", re.S)
# Some writers put a file's path there as it is. The name means nothing, so it cannot be misread.
_BARE_NAME = re.compile(r'\A(\s*+digraph )([^\s"{}<]++)(?= \{)')

Attributes: TypeAlias = dict[str, str]


class Html(str):
    """The text between the angle brackets of an HTML-like value."""

    __slots__ = ()


class Edge(NamedTuple):
    source: str
    target: str
    attributes: Attributes  # Edges may share one dictionary.
    line: int


@dataclass
class DotGraph:
    """Nodes are in the order of their first mention. Values keep their backslash escapes.

    ``declared`` holds the nodes that have a statement of their own.
    """

    name: str = ""
    directed: bool = True
    strict: bool = False
    attributes: Attributes = field(default_factory=dict)
    nodes: dict[str, Attributes] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    edges: list[Edge] = field(default_factory=list)


def parse_dot(source: Source) -> DotGraph:
    """The one graph in a file."""
    return _DotParser(source).parse()


def check_edge_count(count: int, source: Source) -> None:
    """Subgraphs and ranges let a short text imply many edges. Edges that are written out always pass."""
    if count > _MAX_IMPLIED_EDGES and count > len(source.text):
        raise LimitError(
            f"{source.name}: its subgraphs or labels imply more than {_MAX_IMPLIED_EDGES:,} edges"
        )


def _quote_name(match: re.Match[str]) -> str:
    return match[0] if match[2].isidentifier() else f'{match[1]}"{match[2]} "'


def _value(token: str) -> str:
    """What an identifier stands for: a name, HTML, or strings joined by +."""
    if token[0] == "<":
        return Html(token[1:-1])
    if token[0] != '"':
        return token
    text = token[1:-1]
    if '"' in text:
        text = "".join(string[1:-1] for string in _JOINED_STRING.findall(token))
    # A backslash at the end of a line continues it, unless that backslash is itself escaped.
    return "\\\\".join(part.replace("\\\n", "") for part in text.split("\\\\")) if "\\" in text else text


def _attributes(token: str) -> Attributes:
    return {_value(key): _value(value) for key, value in _ASSIGNMENT.findall(token) if key}


@dataclass
class _Scope:
    """A graph or a subgraph: its defaults, and what it holds."""

    node: ChainMap[str, str]
    edge: ChainMap[str, str]
    graph: Attributes = field(default_factory=dict)
    depth: int = 1
    members: dict[str, None] = field(default_factory=dict)
    children: dict[str, _Scope] = field(default_factory=dict)


class _DotParser:
    """``kind`` is that of the next token: ``"id"``, ``"list"``, a sign or a keyword, or empty at the end."""

    def __init__(self, source: Source) -> None:
        self.source, self.graph = source, DotGraph()
        self.text = _BARE_NAME.sub(_quote_name, source.text)
        self.tokens = _TOKEN.finditer(self.text)
        self.attributes_of = functools.lru_cache(2**12)(_attributes)
        self.line, self.counted_to = 1, 0
        self.kind = self.token = ""
        self.advance()

    def advance(self) -> str:
        """Move to the next token, and return the text of the one that is passed."""
        passed = self.token
        self.match = next(self.tokens)
        sign, name, attributes, other = self.match.groups()
        self.token = name or attributes or sign or other
        self.kind = "id" if name else "list" if attributes else self.token.lower()
        return passed

    def skip(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def take(self, kind: str) -> str:
        if self.kind != kind:
            raise self.unexpected()
        return self.advance()

    def position(self) -> int:
        return self.match.start(self.match.lastindex or 0)

    def line_at(self, position: int) -> int:
        """Positions only grow, so each character is counted once."""
        self.line += self.text.count("\n", self.counted_to, position)
        self.counted_to = position
        return self.line

    def unexpected(self) -> FormatError:
        token, at = self.token, self.position()
        if token == "[" and (sound := _UP_TO_A_FAULT.match(self.text, at)):
            at = sound.end()
            token = self.text[at : at + 1]
        column = at - self.text.rfind("\n", 0, at)
        if not token:
            cause = "the file ends before the graph does"
        elif token == '"':
            cause = f"a quote that is never closed at column {column}"
        else:
            cure = "; keep one graph in a file" if self.kind == "digraph" else ""
            cause = f"unexpected {quoted(token)} at column {column}{cure}"
        return self.source.error(f"not valid DOT: {cause}", self.text.count("\n", 0, at) + 1)

    def parse(self) -> DotGraph:
        self.graph.strict = self.skip("strict")
        if self.skip("graph"):
            self.graph.directed = False
        else:
            self.take("digraph")
        if self.kind == "id":
            self.graph.name = _value(self.advance())
        self.block(_Scope(ChainMap(), ChainMap(), self.graph.attributes))
        self.skip(";")
        if self.kind:
            raise self.unexpected()
        return self.graph

    def block(self, scope: _Scope) -> None:
        if scope.depth > MAX_NESTING:
            place = self.source.place(self.line_at(self.position()))
            raise LimitError(f"{place}: subgraphs are nested more than {MAX_NESTING} deep")
        self.take("{")
        node_defaults, edge_defaults = dict(scope.node), dict(scope.edge)
        while self.kind != "}":
            if self.kind in ("graph", "node", "edge"):
                defaults = getattr(scope, self.advance().lower())
                defaults.update(self.attributes_of(self.take("list")) | self.attributes())
                node_defaults, edge_defaults = dict(scope.node), dict(scope.edge)
            elif not self.plain_edges(scope, node_defaults, edge_defaults):
                self.statement(scope, node_defaults, edge_defaults)
            if self.kind == ";":
                self.advance()
        self.advance()

    def plain_edges(self, scope: _Scope, node_defaults: Attributes, edge_defaults: Attributes) -> bool:
        """Take statements such as ``p -> q [label=a]``, the bulk of a large file, in one step each."""
        start = at = self.position()
        while self.graph.directed and (match := _PLAIN_EDGE.match(self.text, at)):
            tail, head = _value(match[1]), _value(match[2])
            self.mention([tail, head], scope, node_defaults)
            attributes = self.attributes_of(match[3])
            attributes = edge_defaults | attributes if edge_defaults else attributes
            self.graph.edges.append(Edge(tail, head, attributes, self.line_at(at)))
            at = match.end()
        if at > start:
            self.tokens = _TOKEN.finditer(self.text, at)
            self.advance()
        return at > start

    def statement(self, scope: _Scope, node_defaults: Attributes, edge_defaults: Attributes) -> None:
        """An attribute of the graph, some nodes, a subgraph, or a chain of edges between such."""
        first = _value(self.advance()) if self.kind == "id" else None
        if first is not None and self.kind == "=":
            self.advance()
            scope.graph[first] = _value(self.take("id"))
            return
        tails = self.subgraph(scope) if first is None else self.nodes(first, scope, node_defaults)
        links = []
        while self.kind in ("->", "--"):
            line = self.line_at(self.position())
            if (self.advance() == "->") != self.graph.directed:
                raise self.source.error("not valid DOT: the edge is of the other kind of graph", line)
            if self.kind == "id":
                heads = self.nodes(_value(self.advance()), scope, node_defaults)
            else:
                heads = self.subgraph(scope)
            links.append((tails, heads, line))
            tails = heads
        attributes = self.attributes()
        if links:
            self.join(links, edge_defaults | attributes if edge_defaults else attributes)
        elif first is not None:
            self.graph.declared.update(tails)
            for name in tails:
                self.graph.nodes[name].update(attributes)

    def nodes(self, first: str, scope: _Scope, defaults: Attributes) -> list[str]:
        names = [first]
        while self.kind in (",", ":"):
            is_port = self.advance() == ":"
            name = _value(self.take("id"))
            if not is_port:
                names.append(name)
        self.mention(names, scope, defaults)
        return names

    def mention(self, names: list[str], scope: _Scope, defaults: Attributes) -> None:
        for name in names:
            scope.members[name] = None
            if name not in self.graph.nodes:  # Defaults reach only the nodes that are made after them.
                self.graph.nodes[name] = defaults.copy()

    def subgraph(self, scope: _Scope) -> list[str]:
        inner = _Scope(scope.node.new_child(), scope.edge.new_child(), depth=scope.depth + 1)
        if self.skip("subgraph") and self.kind == "id":
            inner = scope.children.setdefault(_value(self.advance()), inner)
        self.block(inner)
        scope.members |= inner.members
        return list(inner.members)

    def attributes(self) -> Attributes:
        attributes = self.attributes_of(self.advance()) if self.kind == "list" else {}
        while self.kind == "list":
            attributes = attributes | self.attributes_of(self.advance())
        return attributes

    def join(self, links: list[tuple[list[str], list[str], int]], attributes: Attributes) -> None:
        edges = self.graph.edges
        for tails, heads, line in links:
            check_edge_count(len(edges) + len(tails) * len(heads), self.source)
            for tail in tails:
                for head in heads:
                    edges.append(Edge(tail, head, attributes, line))
