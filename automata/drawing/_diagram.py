"""State diagrams, laid out by the Graphviz that pygraphviz's wheel bundles."""

import functools
import os
import re
import threading
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from automata._shared.checks import whole_number
from automata._shared.extras import require
from automata._shared.files import PathLike, write_atomically
from automata._shared.notation import show_symbol
from automata._state_machine import StateMachine
from automata.alphabet import WordLike, brief
from automata.dfa import DFA
from automata.drawing._summary import summary
from automata.errors import InputError, MissingExtraError
from automata.formats._dot.text import quote
from automata.formats._text import choose_format, quoted

PICTURES = {".svg": "svg", ".png": "png", ".pdf": "pdf"}
MAX_STATES = 50
# Layout time grows much faster with the arrows than with the states.
_ARROWS_PER_STATE = 3
_MAX_LABEL_ITEMS = 24
_MAX_SYMBOL_WIDTH = 40
_LINE_WIDTH = 24
_CAPTION_WIDTH = 60
_LONGEST_NAME_IN_A_CIRCLE = 4
_COLUMN_GAP, _CHARACTER_INCHES = 0.5, 0.095  # Graphviz measures in inches.
_MARK = "#c2410c"

_graphviz = threading.Lock()  # Its parser and layouts keep global state.


def to_svg(
    dfa: StateMachine, word: WordLike | None = None, *, hide_dead: bool = False, max_states: int = MAX_STATES
) -> str:
    """The state diagram as an ``<svg>`` element, fit to stand in a page beside others.

    A state shows its name or else its number, and in a Moore machine its output. ``word`` marks that word's
    path, and ``hide_dead`` leaves out the states of a DFA that cannot lead to acceptance.
    Above ``max_states`` states, or three times as many arrows, the picture is the text of ``summary``,
    because layout would take minutes.
    """
    svg = _render(_picture(dfa, word, hide_dead, max_states), "svg").decode()
    # Ids would clash between the pictures of one page. Text cannot match here, as its < and " are escaped.
    return re.sub(r'<!--.*?-->\n?|<title>.*?</title>\n?|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :])


def draw(
    dfa: StateMachine,
    path: PathLike,
    word: WordLike | None = None,
    *,
    hide_dead: bool = False,
    max_states: int = MAX_STATES,
) -> None:
    """Save the picture of ``to_svg`` as SVG, PNG or PDF, by the path's suffix."""
    format = choose_format(path, None, PICTURES)
    if format == "svg":
        write_atomically(path, to_svg(dfa, word, hide_dead=hide_dead, max_states=max_states))
    else:
        write_atomically(path, _render(_picture(dfa, word, hide_dead, max_states), format))


def mimebundle(dfa: StateMachine) -> dict[str, str]:
    """What a notebook shows: the diagram, or the summary where that is too large or cannot be drawn."""
    if too_large(dfa, MAX_STATES):
        return {"text/plain": summary(dfa)}
    try:
        return {"text/plain": repr(dfa), "image/svg+xml": to_svg(dfa)}
    except MissingExtraError as error:
        return {"text/plain": f"{summary(dfa)}\nNo picture: {error}"}


def too_large(dfa: StateMachine, max_states: int, hide_dead: bool = False) -> str | None:
    """Why the machine is not laid out, if it is not."""
    if dfa.n_states > whole_number("max_states", max_states):
        return f"{dfa.n_states:,} states are more than the {max_states:,} that are drawn"
    shown = _shown(dfa, hide_dead)
    arrows = sum(len(shown.intersection(dfa.transitions[state].tolist()) - {state}) for state in shown)
    if arrows > _ARROWS_PER_STATE * max_states:
        return f"{arrows:,} arrows are more than the {_ARROWS_PER_STATE * max_states:,} that are drawn"
    return None


def _shown(dfa: StateMachine, hide_dead: bool) -> set[int]:
    if hide_dead and isinstance(dfa, DFA):
        return {dfa.start, *np.flatnonzero(dfa.live_states()).tolist()}
    return set(range(dfa.n_states))


def _outcome(machine: StateMachine, state: int) -> str:
    if isinstance(machine, DFA):
        return "is accepted" if machine.accepting[state] else "is rejected"
    return f"outputs {_clipped(show_symbol(machine._outputs.item(state)))}"


def _node(machine: StateMachine, state: int) -> str:
    name = str(state) if machine.state_names is None else _clipped(machine.state_names[state])
    if not isinstance(machine, DFA):
        label = f"{name} / {_clipped(show_symbol(machine._outputs.item(state)))}"
        return f"label={quote(label)}, shape=ellipse"
    if len(name) > _LONGEST_NAME_IN_A_CIRCLE:
        return f"label={quote(name)}, shape=ellipse, peripheries={2 if machine.accepting[state] else 1}"
    return f"label={quote(name)}, shape={'doublecircle' if machine.accepting[state] else 'circle'}"


def _clipped(text: str) -> str:
    return text if len(text) <= _MAX_SYMBOL_WIDTH else text[:_MAX_SYMBOL_WIDTH] + "…"


def _picture(dfa: StateMachine, word: WordLike | None, hide_dead: bool, max_states: int) -> str:
    if not isinstance(dfa, StateMachine):
        raise InputError(
            f"a state diagram needs a DFA or a Moore machine, not {quoted(dfa)}; rings() draws any oracle"
        )
    caption, path = "", []
    if word is not None:
        symbols = dfa.alphabet.decode(dfa.alphabet.encode(word))
        path = dfa.trace([symbols]).tolist()
        caption = f"{brief(symbols, dfa.alphabet, _CAPTION_WIDTH)} {_outcome(dfa, path[-1])}"
    reason = too_large(dfa, max_states, hide_dead)
    if reason is None:
        return _diagram(dfa, _shown(dfa, hide_dead), path, caption)
    lines = [*summary(dfa).split("\n"), caption, f"No diagram: {reason} (max_states)."]
    label = "".join(quote(line[:200])[1:-1] + "\\l" for line in lines)
    return f'digraph {{ summary [shape=box, fontname="Courier", margin=0.2, label="{label}"] }}'


def _diagram(dfa: StateMachine, shown: set[int], path: list[int], caption: str) -> str:
    visited, taken = set(path), set(pairwise(path))
    mark = f', color="{_MARK}", fontcolor="{_MARK}", penwidth=2'
    labels = _edge_labels(dfa, shown, taken)
    # Graphviz leaves no room beside a loop's label, so the columns are moved apart by the widest.
    loops = [
        line for (state, target), label in labels.items() if state == target for line in label.split("\n")
    ]
    gap = max(_COLUMN_GAP, _CHARACTER_INCHES * max(map(len, loops), default=0) - _COLUMN_GAP)
    lines = [
        "digraph {",
        f'graph [rankdir=LR, ranksep={gap:.2f}, fontname="Helvetica", label={quote(caption)}];',
        "graph [nslimit=4, mclimit=0.5];",
        'node [fontname="Helvetica", fontsize=12, width=0.45, margin=0.02];',
        'edge [fontname="Helvetica", fontsize=12, arrowsize=0.7];',
        'start [shape=none, label="", width=0, height=0];',
        f'start -> {dfa.start} [label=""{mark if path else ""}];',
    ]
    for state in sorted(shown | visited):
        style = mark if state in visited else ""
        if path[-1:] == [state]:
            style += ', style=filled, fillcolor="#ffedd5"'
        lines.append(f"{state} [{_node(dfa, state)}{style}];")
    for (state, target), label in labels.items():
        text = quote(label).replace("&#10;", "\\n")
        lines.append(f"{state} -> {target} [label={text}{mark if (state, target) in taken else ''}];")
    return "\n".join([*lines, "}"])


def _edge_labels(
    dfa: StateMachine, shown: set[int], taken: set[tuple[int, int]]
) -> dict[tuple[int, int], str]:
    texts = [show_symbol(symbol) for symbol in dfa.alphabet]
    return {
        (state, target): _edge_label([texts[column] for column in np.flatnonzero(row == target)])
        for state, row in enumerate(dfa.transitions)
        for target in np.unique(row).tolist()
        if {state, target} <= shown or (state, target) in taken
    }


def _edge_label(texts: list[str]) -> str:
    """The symbols of parallel transitions, with a run of four or more letters or digits as a range."""
    items: list[str] = []
    keys = [ord(text) - i if len(text) == 1 and text.isalnum() else None for i, text in enumerate(texts)]
    for key, group in groupby(zip(keys, texts, strict=True), lambda pair: pair[0]):
        run = [_clipped(text) for _, text in group]
        items += [f"{run[0]}–{run[-1]}"] if key is not None and len(run) > 3 else run
    if len(items) > _MAX_LABEL_ITEMS:
        items[_MAX_LABEL_ITEMS:] = [f"… ({len(texts):,} in all)"]
    lines = [items[0]]
    for item in items[1:]:
        if len(lines[-1]) + len(item) < _LINE_WIDTH:
            lines[-1] += ", " + item
        else:
            lines.append(item)
    return ",\n".join(lines)


@functools.cache
def _load() -> Any:
    """pygraphviz, after a first picture with stderr shut.

    Its bundled Fontconfig reads the system's settings once, and warns of each one that it does not know.
    """
    pygraphviz = require("pygraphviz")
    with open(os.devnull, "wb") as nowhere:
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            pygraphviz.AGraph().from_string("digraph { a [label=a] }").draw(format="svg", prog="dot")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
    return pygraphviz


def _render(dot: str, format: str) -> bytes:
    with _graphviz:
        graph = _load().AGraph().from_string(dot)
        try:
            if format == "png":  # Twice the screen's density, within a size that viewers open.
                graph.graph_attr.update(dpi=144, size="40,40")
            return bytes(graph.draw(format=format, prog="dot"))
        finally:
            graph.close()
