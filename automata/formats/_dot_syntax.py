"""DOT text as nodes and edges, with attributes resolved as Graphviz resolves them.

Lark's LALR(1) parser reads the language of https://graphviz.org/doc/info/lang.html in linear time.
"""

from __future__ import annotations

import functools
import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from automata.errors import LimitError
from automata.formats._text import Source, quoted

MAX_NESTING = 100
MAX_EDGES = 5_000_000

_GRAMMAR = r"""
start: graph
graph: [STRICT] (DIGRAPH | GRAPH) [id] "{" statements "}" ";"?
statements: (_statement ";"?)*
_statement: chain | defaults | assignment
defaults: (GRAPH | NODE | EDGE) attributes
chain: _end (ARROW _end)* [attributes]
_end: nodes | subgraph
nodes: node ("," node)*
?node: id | port
port: id ":" id [":" id]
subgraph: [_SUBGRAPH [id]] "{" statements "}"
attributes: ("[" (assignment ("," | ";")?)* "]")+
assignment: id "=" id
id: NAME | HTML | STRING ("+" STRING)*

STRICT: "strict"i
DIGRAPH: "digraph"i
GRAPH: "graph"i
NODE: "node"i
EDGE: "edge"i
_SUBGRAPH: "subgraph"i
ARROW: "->" | "--"
NAME: /-?(?:\.[0-9]++|[0-9]++\.[0-9]*+)|-[0-9]++|[^\0-\/:-@\[-^`{-\x7f\xa0]++/
STRING: /"(?:[^"\\]++|\\.)*+"/s
HTML: /<(?:[^<>]++|<[^<>]*+>)*+>/
%ignore /(?:[ \t\n\f\v\xa0]++|(?:\/\/|#)[^\n]*+|\/\*.*?\*\/)++/s
"""

# Some writers put a file's path there as it is. The name means nothing, so it cannot be misread.
_BARE_NAME = re.compile(r'\A(\s*+digraph )([^\s"{}<]++)(?= \{)')

Attributes: TypeAlias = dict[str, str]


class Html(str):
    """The text between the angle brackets of an HTML-like value."""

    __slots__ = ()


class Edge(NamedTuple):
    source: str
    target: str
    attributes: Attributes
    line: int


@dataclass
class DotGraph:
    """Nodes are in the order of their first mention. Values keep their backslash escapes."""

    name: str
    directed: bool
    strict: bool
    attributes: Attributes = field(default_factory=dict)
    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)


class _Subgraph(NamedTuple):
    name: str | None
    statements: list[Any]


class _Chain(NamedTuple):
    ends: list[list[str] | _Subgraph]
    arrows: list[Token]
    attributes: Attributes


class _Defaults(NamedTuple):
    kind: str
    attributes: Attributes


class _Statements(Transformer[Token, Any]):
    """Called by the parser at each reduction, so that no parse tree is built."""

    def id(self, tokens: list[Token]) -> str:
        if tokens[0].type == "NAME":
            return str(tokens[0])
        if tokens[0].type == "HTML":
            return Html(tokens[0][1:-1])
        text = "".join(token[1:-1] for token in tokens)
        # A backslash at the end of a line continues it, unless that backslash is itself escaped.
        return "\\\\".join(part.replace("\\\n", "") for part in text.split("\\\\")) if "\\" in text else text

    def assignment(self, pair: list[str]) -> _Defaults:
        return _Defaults("graph", {pair[0]: pair[1]})

    def attributes(self, assignments: list[_Defaults]) -> Attributes:
        return {key: value for each in assignments for key, value in each.attributes.items()}

    def defaults(self, parts: list[Any]) -> _Defaults:
        return _Defaults(parts[0].lower(), parts[1])

    def port(self, parts: list[str]) -> str:
        return parts[0]

    def chain(self, parts: list[Any]) -> _Chain:
        return _Chain(parts[0:-1:2], parts[1:-1:2], parts[-1] or {})

    def subgraph(self, parts: list[Any]) -> _Subgraph:
        return _Subgraph(parts[0], parts[-1])

    def nodes(self, parts: list[Any]) -> list[Any]:
        return parts

    start = graph = statements = nodes


@functools.cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Statements())


def parse_dot(source: Source) -> DotGraph:
    """The one graph in a file."""
    parser = _parser().parse_interactive()
    token = None
    try:
        for token in _tokens(source):
            parser.feed_token(token)
        ((strict, kind, name, statements),) = parser.feed_eof(token)  # type: ignore[no-untyped-call]
    except UnexpectedCharacters as error:
        found = "a quote that is never closed" if error.char == '"' else f"unexpected {error.char!r}"
        raise source.error(f"not valid DOT: {found} at column {error.column}", error.line) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise source.error("not valid DOT: the file ends before the graph does", error.line) from None
        cure = "; keep one graph in a file" if error.token.type == "DIGRAPH" else ""
        found = f"unexpected {quoted(str(error.token))} at column {error.column}"
        raise source.error(f"not valid DOT: {found}{cure}", error.line) from None
    graph = DotGraph(name or "", kind.type == "DIGRAPH", strict is not None)
    _DotGraphBuilder(graph, source).run(statements, _Scope(ChainMap(), ChainMap(), graph.attributes))
    return graph


def _quote_name(match: re.Match[str]) -> str:
    return match[0] if match[2].isidentifier() else f'{match[1]}"{match[2]} "'


def _tokens(source: Source) -> Iterator[Token]:
    depth = 0
    for token in _parser().lex(_BARE_NAME.sub(_quote_name, source.text)):
        depth += (token.type == "LBRACE") - (token.type == "RBRACE")
        if depth > MAX_NESTING:
            raise LimitError(f"{source.place(token.line)}: subgraphs are nested more than {MAX_NESTING} deep")
        yield token


@dataclass
class _Scope:
    node: ChainMap[str, str]
    edge: ChainMap[str, str]
    graph: Attributes = field(default_factory=dict)
    members: dict[str, None] = field(default_factory=dict)
    children: dict[str, _Scope] = field(default_factory=dict)


@dataclass
class _DotGraphBuilder:
    graph: DotGraph
    source: Source

    def run(self, statements: list[_Defaults | _Chain], scope: _Scope) -> None:
        defaults: dict[str, Attributes] = {"node": dict(scope.node), "edge": dict(scope.edge)}
        for statement in statements:
            if isinstance(statement, _Defaults):
                getattr(scope, statement.kind).update(statement.attributes)
                defaults.get(statement.kind, {}).update(statement.attributes)
                continue
            groups = [self._members(end, scope, defaults["node"]) for end in statement.ends]
            if statement.arrows:
                self._join(groups, statement.arrows, defaults["edge"] | statement.attributes)
            elif not isinstance(statement.ends[0], _Subgraph):
                for name in groups[0]:
                    self.graph.nodes[name].update(statement.attributes)

    def _members(self, end: list[str] | _Subgraph, scope: _Scope, defaults: Attributes) -> list[str]:
        if isinstance(end, _Subgraph):
            inner = _Scope(scope.node.new_child(), scope.edge.new_child())
            if end.name is not None:
                inner = scope.children.setdefault(end.name, inner)
            self.run(end.statements, inner)
            end = list(inner.members)
        for name in end:
            scope.members[name] = None
            if name not in self.graph.nodes:  # Defaults reach only the nodes that are made after them.
                self.graph.nodes[name] = defaults.copy()
        return end

    def _join(self, groups: list[list[str]], arrows: list[Token], attributes: Attributes) -> None:
        for (sources, targets), arrow in zip(pairwise(groups), arrows, strict=True):
            line = arrow.line or 0
            if (arrow == "->") != self.graph.directed:
                raise self.source.error(
                    f"not valid DOT: {str(arrow)!r} is the other kind of graph's edge", line
                )
            if len(self.graph.edges) + len(sources) * len(targets) > MAX_EDGES:
                raise LimitError(f"{self.source.place(line)}: the graph has more than {MAX_EDGES:,} edges")
            self.graph.edges += [Edge(tail, head, attributes, line) for tail in sources for head in targets]
