"""Reading the finite automaton in a DOT drawing."""

import re
from collections.abc import Collection, Hashable

from automata.formats._dot import marks
from automata.formats._dot.diagram import StateDiagram
from automata.formats._dot.syntax import check_edge_count
from automata.formats._edge_labels import UnreadableLabel, range_members, symbols_of
from automata.formats._empty_moves import check_doubtful_symbols, transducing
from automata.formats._machine import ParsedAutomaton
from automata.formats._text import Source, quoted


def read_acceptor(diagram: StateDiagram) -> ParsedAutomaton:
    source, states, lines, known = diagram.source, diagram.states, diagram.lines, diagram.known
    is_ours = diagram.declared is not None
    counted = marks.has_class_counts(states)
    by_openfst = diagram.graph.name == "FST"
    meanings = _meanings(lines, known, counted, by_openfst, source)
    check_edge_count(sum(len(meanings[label]) for label in diagram.labels), source)
    edges = [
        (edge.source, symbol, edge.target)
        for edge, label in zip(diagram.moves, diagram.labels, strict=True)
        for symbol in meanings[label]
    ]
    starts = marks.start_states(states, diagram.arrows, source)
    if counted:
        accepting = marks.accepting_by_counts(states, source)
    else:
        accepting = marks.accepting_states(states, [] if diagram.arrows else starts, source, is_ours)
        if not accepting and not known:
            _check_outputs(diagram, edges)
    _check_ranges(diagram)
    if not known:
        symbols = {s: lines[label] for label in reversed(lines) for s in meanings[label] if s is not None}
        check_doubtful_symbols(edges, symbols, source, zero_is_empty=by_openfst)
    captions: dict[Hashable, str] = (
        {} if counted else {name: marks.title(name, node) for name, node in states.items()}
    )
    return ParsedAutomaton(
        [*states], [*edges], [*starts], {*accepting}, diagram.declared, is_ours, captions, diagram.numbering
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


def _check_outputs(diagram: StateDiagram, edges: list[tuple[str, str | None, str]]) -> None:
    """Where nothing accepts, two parts in every label may be an input and an output, with no slash."""
    if not edges or any(len(re.split(r"[\s,!]+", label.strip(" \n!"))) != 2 for label in diagram.lines):
        return
    steps = {(state, symbol) for state, symbol, _ in edges}
    sources, symbols = ({*column} for column in zip(*steps, strict=True))
    if 2 * len(diagram.moves) == len(edges) == len(steps) == len(sources) * len(symbols):
        return  # As lists of symbols, they make a complete DFA.
    cause = (
        "has two parts, as all do, and no state accepts, so this looks like a Mealy machine "
        "(write input/output, and use read_machine)"
    )
    raise diagram.source.error(str(UnreadableLabel(diagram.labels[0], cause)), diagram.moves[0].line)


def _check_ranges(diagram: StateDiagram) -> None:
    """AALpy and AutomataLib write one edge a symbol, so where every state has ``a-c``, it may be a symbol."""
    known, lines = diagram.known, diagram.lines
    ranges = [text for text in lines if text not in known and not known.issuperset(range_members(text))]
    if not ranges or not any(arrow.source == "__start0" for arrow in diagram.arrows):
        return
    steps = {(edge.source, label) for edge, label in zip(diagram.moves, diagram.labels, strict=True)}
    is_complete = len(steps) == len(diagram.states) * len(lines)
    if is_complete and any(node.get("shape") == "doublecircle" for node in diagram.states.values()):
        cause = f"{quoted(ranges[0])} may be a range or one symbol; give the alphabet"
        raise diagram.source.error(cause, lines[ranges[0]])
