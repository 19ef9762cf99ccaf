"""Writing DOT, in the dialect that AALpy and AutomataLib read."""

import re

from automata._state_machine import require_machine
from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.formats._dot.text import quote
from automata.formats._machine import declare_alphabet, spellings
from automata.moore import Moore

DOT_VERSION = 1

# In a record these divide the fields, or would be trimmed from one.
_RECORD_SYNTAX = re.compile(r"[|{}<>]|^\s|\s$")
# In a state's name these would end the label, or pass for an edge or a mark with readers that go by lines.
_MISLEADING = re.compile(r'["\\&]|(?<=-)>|(?<=fin):|d(?=oublecircle)|_(?=_start0)')


def to_dot(dfa: DFA | Moore, name: str = "dfa") -> str:
    """A DFA or a Moore machine as DOT text, with one edge for each state and symbol.

    The graph attribute ``nerode_alphabet`` lists the symbols, so that reading the text back keeps their
    order and types, and takes a symbol such as ``a-c`` or ``p/q`` as it stands. ``nerode_outputs`` does
    the same for a Moore machine's outputs.

    >>> print(to_dot(DFA([[0]], [True], "a")), end="")
    digraph "dfa" {
    graph [rankdir=LR, nerode_version=1, nerode_alphabet="[\\"a\\"]"];
    s0 [label="s0", shape=doublecircle];
    s0 -> s0 [label="a"];
    __start0 [label="", shape=none];
    __start0 -> s0 [label=""];
    }
    """
    require_machine(dfa)
    labels = [quote(text) for text in spellings(dfa.alphabet, "DOT")]
    attributes = f"nerode_version={DOT_VERSION}, nerode_alphabet={quote(declare_alphabet(dfa.alphabet))}"
    if dfa.state_names is None:
        names = [f"s{state}" for state in range(dfa.n_states)]
    else:
        names = [_MISLEADING.sub(_entity, name) for name in dfa.state_names]
        attributes += ", nerode_named=true"
    if isinstance(dfa, Moore):
        outputs = Alphabet(dfa.output_alphabet)
        attributes += f", nerode_outputs={quote(declare_alphabet(outputs))}"
        fields = dict(zip(outputs, map(_field, spellings(outputs, "DOT")), strict=True))
        names = [_RECORD_SYNTAX.sub(_entity, name) for name in names]
        nodes = [
            f's{state} [label="{names[state]}|{fields[output]}", shape=record, style=rounded];'
            for state, output in enumerate(dfa.outputs.tolist())
        ]
    else:
        nodes = [
            f's{state} [label="{names[state]}", shape={"doublecircle" if accepts else "circle"}];'
            for state, accepts in enumerate(dfa.accepting.tolist())
        ]
    lines = [f"digraph {quote(name)} {{", f"graph [rankdir=LR, {attributes}];", *nodes]
    for state, row in enumerate(dfa.transitions.tolist()):
        lines.extend(f"s{state} -> s{to} [label={label}];" for to, label in zip(row, labels, strict=True))
    lines += ['__start0 [label="", shape=none];', f'__start0 -> s{dfa.start} [label=""];', "}\n"]
    return "\n".join(lines)


def _field(text: str) -> str:
    return _RECORD_SYNTAX.sub(_entity, quote(text)[1:-1])


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"
