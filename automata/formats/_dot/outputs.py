"""Reading Moore and Mealy machines in DOT, as AALpy, LearnLib and the Automata Wiki draw them."""

import re
from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from automata._algorithms.tables import NFATables
from automata.formats._dot import marks
from automata.formats._dot.diagram import StateDiagram
from automata.formats._dot.syntax import Attributes, check_edge_count
from automata.formats._dot.text import unescape
from automata.formats._edge_labels import UnreadableLabel, symbols_of
from automata.formats._machine import ParsedAutomaton, declared_alphabet, deterministic_table
from automata.formats._text import composed, quoted
from automata.moore import Moore

_RECORD = re.compile(r"\s*+\{?+((?:[^\\|]|\\.)*+)\|((?:[^\\|{}]|\\.)*+)\}?\s*+", re.DOTALL)
_RECORD_ESCAPE = re.compile(r"(\\\\)|\\([|{}<> ])")
_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")
_NO_OUTPUT = re.compile(r":\s*(?:[01]|[0-9]*\.[0-9]+|[0-9.]+e-[0-9]+)$|^(?:push|pop)\(|[,;\n][^,;\n/]*/")


def shows_outputs(diagram: StateDiagram, expected: bool) -> bool:
    """Whether the drawing is of a machine with outputs. If one is ``expected``, any labels may be those."""
    states = diagram.states
    if any(map(marks.has_fields, states.values())):
        return not marks.has_class_counts(states)
    if diagram.declared is not None:
        return False
    with_slashes = all("/" in marks.caption(name, node) for name, node in states.items())
    if marks.marks_acceptance(states):
        return expected and with_slashes
    return expected or with_slashes or _is_mealy(diagram)


def read_outputs(diagram: StateDiagram) -> Moore:
    """The machine of a drawing whose edges hold outputs, or else whose states do."""
    in_states = any(map(marks.has_fields, diagram.states.values())) or not _is_mealy(diagram)
    return _moore(diagram) if in_states else _mealy(diagram)


def _is_mealy(diagram: StateDiagram) -> bool:
    return any("/" in label[1:] and label not in diagram.known for label in diagram.lines)


def _moore(diagram: StateDiagram) -> Moore:
    nfa, table, _ = _transitions(diagram, {label: label for label in diagram.lines})
    captions = [marks.caption(name, node) for name, node in diagram.states.items()]
    if any(map(marks.has_fields, diagram.states.values())):
        pairs = [_fields(name, node, diagram) for name, node in diagram.states.items()]
    elif all("/" in text for text in captions):
        pairs = [(name.strip(), output.strip()) for name, output in (text.split("/", 1) for text in captions)]
    elif any(re.search(r"[/|\n]", text) for text in captions):
        odd = next(text for text in captions if "/" not in text)
        raise diagram.source.error(
            f"the output in {quoted(odd)} is not certain; label each state name/output"
        )
    else:
        diagram.source.warn("no state is labelled name/output, so each whole label is read as an output")
        pairs = list(zip(diagram.states, captions, strict=True))
    named = ParsedAutomaton([*diagram.states], numbering=diagram.numbering)
    named.captions = {state: name for state, (name, _) in zip(diagram.states, pairs, strict=True)}
    outputs = _typed([output for _, output in pairs], diagram)
    return Moore(table, outputs, nfa.alphabet, int(nfa.starts[0]))._named(named.names(len(table)))


def _fields(name: str, node: Attributes, diagram: StateDiagram) -> tuple[str, str]:
    """The name and the output in a record."""
    fields = _RECORD.fullmatch(node.get("label", ""))
    if fields is None:
        raise diagram.source.error(f"the state {quoted(name)} needs a label of two fields: name|output")
    title, output = (unescape(_RECORD_ESCAPE.sub(r"\1\2", text.strip())) for text in fields.groups())
    return title, output


def _mealy(diagram: StateDiagram) -> Moore:
    parts = {label: _input_and_output(label, diagram) for label in diagram.lines}
    nfa, table, labels = _transitions(diagram, {label: part[0] for label, part in parts.items()})
    typed = dict(zip(parts, _typed([part[1] for part in parts.values()], diagram), strict=True))
    outputs: dict[tuple[int, int], int | str] = {}
    for (state, column, _), label in zip(nfa.edges.tolist(), labels, strict=True):
        if outputs.setdefault((state, column), typed[label]) != typed[label]:
            cause = f"{quoted(label)} gives a second output for one state and input; keep one"
            raise diagram.source.error(cause, diagram.lines[label])
    rows = [[outputs[state, column] for column in range(table.shape[1])] for state in range(len(table))]
    return Moore.from_mealy(table, rows, nfa.alphabet, int(nfa.starts[0]))


def _input_and_output(label: str, diagram: StateDiagram) -> tuple[str, str]:
    """Split at the first slash, unless the alphabet shows that it is a part of the input."""
    cuts = [match.start() for match in re.finditer("/", label) if match.start()]
    cuts.sort(key=lambda at: label[:at].strip() not in diagram.known)
    if not cuts or _NO_OUTPUT.search(output := label[cuts[0] + 1 :].strip()):
        cause = "is not one input and one output, such as coin/beep"
        raise diagram.source.error(f"the label {quoted(label)} {cause}", diagram.lines[label])
    return label[: cuts[0]].strip(), composed(output)


def _transitions(
    diagram: StateDiagram, inputs: dict[str, str]
) -> tuple[NFATables, NDArray[np.int32], list[str]]:
    """The edges, their table, and the label of each. A missing move has no output, so it is refused."""
    source = diagram.source
    meanings = {}
    for label, line in diagram.lines.items():
        try:
            meanings[label] = symbols_of(inputs[label], diagram.known)
        except UnreadableLabel as error:
            raise source.error(str(error), line) from None
    check_edge_count(sum(len(meanings[label]) for label in diagram.labels), source)
    edges: list[tuple[Hashable, str | None, Hashable]] = []
    labels = []
    for edge, label in zip(diagram.moves, diagram.labels, strict=True):
        edges += [(edge.source, symbol, edge.target) for symbol in meanings[label]]
        labels += [label] * len(meanings[label])
    names = list(diagram.states)
    starts = marks.start_states(diagram.states, diagram.arrows, source)
    nfa = ParsedAutomaton([*names], edges, [*starts], set(), diagram.declared).tables(source)
    table = deterministic_table(nfa)
    if table is None:
        raise source.error(
            "there are several start states, empty moves or a choice of moves, so a word has no one output"
        )
    if len(table) > len(names):
        state, column = np.argwhere(table == len(names))[0]
        raise source.error(
            f"the state {quoted(names[state])} has no move on {quoted(nfa.alphabet[column])}, "
            "so some words have no output; add the edge"
        )
    return nfa, table, labels


def _typed(texts: list[str], diagram: StateDiagram) -> list[int | str]:
    """Integers if all are. Our own files list the outputs, with their types."""
    if (listed := diagram.graph.attributes.get("nerode_outputs")) is not None:
        values = {str(value): value for value in declared_alphabet(unescape(listed), diagram.source)}
        return [values.get(text, text) for text in texts]
    return [*map(int, texts)] if all(map(_INTEGER.fullmatch, texts)) else [*texts]
