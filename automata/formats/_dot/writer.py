"""Writing DOT, in the dialect that AALpy and AutomataLib read."""

from automata._algorithms.product import require_dfa
from automata.dfa import DFA
from automata.formats._dot.text import quote
from automata.formats._machine import declare_alphabet, spellings

DOT_VERSION = 1


def to_dot(dfa: DFA, name: str = "dfa") -> str:
    """The DFA as DOT text, with one edge for each state and symbol.

    The graph attribute ``nerode_alphabet`` lists the symbols, so that reading the text back keeps their
    order and types, and takes a symbol such as ``a-c`` or ``p/q`` as it stands.

    >>> print(to_dot(DFA([[0]], [True], "a")), end="")
    digraph "dfa" {
    graph [rankdir=LR, nerode_version=1, nerode_alphabet="[\\"a\\"]"];
    s0 [label="s0", shape=doublecircle];
    s0 -> s0 [label="a"];
    __start0 [label="", shape=none];
    __start0 -> s0 [label=""];
    }
    """
    require_dfa(dfa)
    labels = [quote(text) for text in spellings(dfa.alphabet, "DOT")]
    alphabet = quote(declare_alphabet(dfa.alphabet))
    lines = [
        f"digraph {quote(name)} {{",
        f"graph [rankdir=LR, nerode_version={DOT_VERSION}, nerode_alphabet={alphabet}];",
    ]
    for state, accepts in enumerate(dfa.accepting.tolist()):
        lines.append(f's{state} [label="s{state}", shape={"doublecircle" if accepts else "circle"}];')
    for state, row in enumerate(dfa.transitions.tolist()):
        lines.extend(f"s{state} -> s{to} [label={label}];" for to, label in zip(row, labels, strict=True))
    lines += ['__start0 [label="", shape=none];', f'__start0 -> s{dfa.start} [label=""];', "}\n"]
    return "\n".join(lines)
