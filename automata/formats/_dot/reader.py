"""Reading the automaton in a DOT drawing."""

import re
from collections.abc import Collection

from automata.alphabet import Alphabet
from automata.formats._dot import marks
from automata.formats._dot.syntax import DotGraph, Edge, Html, check_edge_count, parse_dot
from automata.formats._dot.text import unescape
from automata.formats._dot.writer import DOT_VERSION
from automata.formats._edge_labels import UnreadableLabel, range_members, symbols_of
from automata.formats._empty_moves import check_doubtful_symbols, transducing
from automata.formats._json import check_version
from automata.formats._machine import ParsedAutomaton, declared_alphabet, texts_of
from automata.formats._text import Source, quoted

_FONT_TAG = re.compile(r"</?(?:i|b|u|font)\b[^<>]*>", re.IGNORECASE)


def read_dot(source: Source, given: Alphabet | None) -> ParsedAutomaton:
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

    counted = marks.has_class_counts(states)
    lines: dict[str, int] = {}  # Where each label first stands.
    for edge, label in zip(moves, labels, strict=True):
        lines.setdefault(label, edge.line)
    by_openfst = graph.name == "FST"
    meanings = _meanings(lines, known, counted, by_openfst, source)
    check_edge_count(sum(len(meanings[label]) for label in labels), source)
    _check_start_arrows(graph, arrows, moves, source)
    starts = marks.start_states(states, arrows, source)
    if counted:
        accepting = marks.accepting_by_counts(states, source)
    else:
        accepting = marks.accepting_states(states, [] if arrows else starts, source)
        if not accepting and not known:
            _check_outputs(moves, labels, meanings, source)
    if "__start0" in markers and any(node.get("shape") == "doublecircle" for node in states.values()):
        _check_ranges(moves, labels, lines, known, len(states), source)
    edges = [
        (edge.source, symbol, edge.target)
        for edge, label in zip(moves, labels, strict=True)
        for symbol in meanings[label]
    ]
    if not known:
        symbols = {s: lines[label] for label in reversed(lines) for s in meanings[label] if s is not None}
        check_doubtful_symbols(edges, symbols, source, zero_is_empty=by_openfst)
    return ParsedAutomaton([*states], [*edges], [*starts], {*accepting}, declared, declared is not None)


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
        if "<" in text:
            cause = "has several parts, as a Mealy machine's input and output do; a DFA's edge has a symbol"
            raise source.error(f"the HTML label {quoted(text)} {cause}", edge.line)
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


def _inputs(labels: Collection[str], by_openfst: bool) -> dict[str, str]:
    """The input in each label, where an acceptor is drawn OpenFst's way: ``a:a``, ``a:<eps>``, ``a/0``."""
    texts = {label: label.removesuffix("/0") if by_openfst else label for label in labels}
    pairs = {label: text.partition(":")[::2] for label, text in texts.items()}
    # Elsewhere, a:0 holds a probability.
    paired = all(all(pair) and (by_openfst or pair[1] != "0" or pair[0] == "0") for pair in pairs.values())
    if paired and not transducing(pairs.values()):
        return {label: pair[0] for label, pair in pairs.items()}
    return texts


def _meanings(
    lines: dict[str, int], known: Collection[str], counted: bool, by_openfst: bool, source: Source
) -> dict[str, list[str | None]]:
    inputs = _inputs(lines, by_openfst)
    meanings: dict[str, list[str | None]] = {}
    for label, line in lines.items():
        try:
            if counted and len(label.split()) > 1:
                raise UnreadableLabel(label, "holds a frequency, so this is a probabilistic machine")
            text = label if label in known else inputs[label]
            if by_openfst and text == "0" and known and text not in known:
                meanings[label] = [None]
            else:
                meanings[label] = [text.strip()] if counted else symbols_of(text, known)
        except UnreadableLabel as error:
            raise source.error(str(error), line) from None
    if all(label.count(",") == 2 for label in lines):
        for label, meaning in meanings.items():
            _, pop, push = map(str, meaning) if len(meaning) == 3 else ("", "", "")
            if None in meaning[1:] or (pop.isalpha() and push != pop and push.endswith(pop)):
                cause = "every label has three parts, as a pushdown automaton's input, pop and push do"
                raise source.error(cause, lines[label])
    symbols = {symbol for meaning in meanings.values() for symbol in meaning}
    for symbol in map(str, symbols):
        if symbol[:1] in ("!", "~") and symbol[1:] in symbols and symbol not in known:
            line = next(lines[label] for label, meaning in meanings.items() if symbol in meaning)
            raise source.error(str(UnreadableLabel(symbol, "is a condition on symbols, not a symbol")), line)
    if {None, "α"} <= symbols and not known:
        line = next(lines[label] for label, meaning in meanings.items() if None in meaning)
        raise source.error("among Greek symbols, this may be one or the empty move; give the alphabet", line)
    return meanings


def _check_outputs(
    moves: list[Edge], labels: list[str], meanings: dict[str, list[str | None]], source: Source
) -> None:
    """Where nothing accepts, two parts in every label may be an input and an output, with no slash."""
    if not moves or any(len(re.split(r"[\s,!]+", label.strip(" \n!"))) != 2 for label in meanings):
        return
    steps = [(edge.source, s) for edge, label in zip(moves, labels, strict=True) for s in meanings[label]]
    sources, symbols = ({*column} for column in zip(*steps, strict=True))
    if len(steps) == 2 * len(moves) and len(steps) == len({*steps}) == len(sources) * len(symbols):
        return  # As lists of symbols, they make a complete DFA.
    cause = "has two parts, as all do, and no state accepts, so this looks like a Mealy machine"
    raise source.error(str(UnreadableLabel(labels[0], cause)), moves[0].line)


def _check_strict(moves: list[Edge], labels: list[str], source: Source) -> None:
    seen: dict[tuple[str, str], str] = {}
    for edge, label in zip(moves, labels, strict=True):
        if seen.setdefault((edge.source, edge.target), label) != label:
            raise source.error(
                "in a strict graph this edge replaces an earlier one with another label; "
                "remove the word 'strict', or one of the edges",
                edge.line,
            )


def _check_ranges(
    moves: list[Edge],
    labels: list[str],
    lines: dict[str, int],
    known: Collection[str],
    n_states: int,
    source: Source,
) -> None:
    """AALpy and AutomataLib write one edge a symbol, so where every state has ``a-c``, it may be a symbol."""
    ranges = [
        label for label in lines if label not in known and any(m not in known for m in range_members(label))
    ]
    if not ranges:
        return
    steps = {(edge.source, label) for edge, label in zip(moves, labels, strict=True)}
    if len(steps) == n_states * len(lines):
        cause = f"{quoted(ranges[0])} may be a range or one symbol; give the alphabet"
        raise source.error(cause, lines[ranges[0]])
