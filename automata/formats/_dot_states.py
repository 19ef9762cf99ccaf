"""Which nodes of a drawing start and which accept. DOT has no standard for it, only habits."""

import re
from collections import Counter

from automata.formats._dot_syntax import Attributes, Edge, Graph
from automata.formats._dot_text import unescape
from automata.formats._text import Source, quoted

_BARE_SHAPES = {"none", "point", "plain", "plaintext"}
_PLAIN_LOOKS = {"", "circle", "ellipse", "oval", "hexagon", "octagon", "black", "white", "1"}
_PLAIN_STYLES = {"", "solid", "dashed", "filled", "setlinewidth(3)"}
_ARROW_CAPTIONS = {"", "start", "initial", "init"}
_CLASS_COUNTS = re.compile(r"fin:(?P<ends>[^\n]*?)\s*+(?:path:[^\n]*+|$)(?P<rest>.*)", re.DOTALL)


def styles(attributes: Attributes) -> set[str]:
    return {style.strip() for style in attributes.get("style", "").lower().split(",")}


def is_hidden(attributes: Attributes) -> bool:
    return "style" in attributes and not styles(attributes).isdisjoint({"invis", "invisible"})


def start_arrows(graph: Graph) -> list[Edge]:
    """The edges that only point at a start state: they leave a node that nothing enters, with no symbol."""
    entered = {edge.target for edge in graph.edges if not is_hidden(edge.attributes)}
    leaving: dict[str, list[Edge]] = {}
    for edge in graph.edges:
        if edge.source not in entered:
            leaving.setdefault(edge.source, []).append(edge)
    from_nowhere: list[Edge] = []
    from_somewhere: list[Edge] = []
    for name, edges in leaving.items():
        node = graph.nodes[name]
        shown = [edge for edge in edges if not is_hidden(edge.attributes)]
        captions = {edge.attributes.get("label", "").strip().lower() for edge in shown}
        if is_hidden(node) or _value(node, "shape") in _BARE_SHAPES or name.startswith("__start"):
            from_nowhere += shown if captions <= _ARROW_CAPTIONS else []
        elif captions == {""} and not _is_double(node):
            from_somewhere += shown
    # A visible node counts only if it is the sole candidate, as FlexFringe's `I` is.
    return from_nowhere or (from_somewhere if len({edge.source for edge in from_somewhere}) == 1 else [])


def start_states(states: dict[str, Attributes], arrows: list[Edge], source: Source) -> list[str]:
    """The targets of start arrows and the nodes flagged as roots; failing those, one hexagon or bold node."""
    pointed = list(dict.fromkeys(edge.target for edge in arrows))
    flagged = [name for name, node in states.items() if _flag(node, "root") or _flag(node, "initial")]
    if pointed and flagged and set(pointed) != set(flagged):
        raise source.error(
            f"the start arrows point at {quoted(pointed)}, but {quoted(flagged)} are flagged as start states",
            arrows[0].line,
        )
    if pointed or flagged:
        return pointed or flagged
    hexagons = [name for name, node in states.items() if _value(node, "shape") == "hexagon"]
    marked = hexagons or [name for name, node in states.items() if "bold" in styles(node)]
    if len(marked) != 1:
        cause = f"{quoted(marked)} all look like the start state" if marked else "no start state is marked"
        raise source.error(f"{cause}; add an edge such as __start0 -> s0")
    return marked


def accepting_states(states: dict[str, Attributes], starts: list[str], source: Source) -> set[str]:
    """The nodes with a double outline; failing those, the green ones.

    Where the states differ in some other way, that may be how the file marks acceptance, so it is refused.
    """
    for name, node in states.items():
        if _value(node, "shape") in ("record", "mrecord") and "|" in node.get("label", ""):
            raise _moore(name, node, source)
    double = {name for name, node in states.items() if _is_double(node)}
    if double:
        return double
    green = {
        name for name, node in states.items() if "green" in (_value(node, "color"), _value(node, "fillcolor"))
    }
    if not green:
        _refuse_outputs(states, source)
    looks = {_look(node, name in starts): name for name, node in states.items() if name not in green}
    if len(looks) > 1:
        first, second = list(looks.values())[:2]
        raise source.error(
            f"the states {quoted(first)} and {quoted(second)} are drawn differently, but not in a way that "
            "is known to mark acceptance; give the accepting states shape=doublecircle"
        )
    return green


def has_class_counts(states: dict[str, Attributes]) -> bool:
    """Whether this is FlexFringe's output, whose states count the words of each class that end there."""
    return any("fin:" in node.get("label", "") and not _is_double(node) for node in states.values())


def accepting_by_counts(states: dict[str, Attributes], source: Source) -> set[str]:
    """The states in which words of class 1 end."""
    accepting = set()
    for name, node in states.items():
        match = _CLASS_COUNTS.search(unescape(node.get("label", "")))
        if match is None:
            continue
        if match["rest"].strip():
            raise source.error(
                f"the state {quoted(name)} holds frequencies, so this is a probabilistic machine"
            )
        counts = [entry.strip().rpartition(":") for entry in match["ends"].split(",") if entry.strip()]
        classes = {kind for kind, _, count in counts if count != "0" and kind != "-1"}
        if len(classes) > 1 or classes - {"0", "1"} or not all(count.isdigit() for _, _, count in counts):
            raise source.error(
                f"the state {quoted(name)} has the class counts {quoted(match['ends'].strip())}; "
                "in a DFA, the words that end in one state are all of class 0 or all of class 1"
            )
        if "1" in classes:
            accepting.add(name)
    return accepting


def _refuse_outputs(states: dict[str, Attributes], source: Source) -> None:
    """A Moore machine would pass as a DFA that accepts nothing. Its state labels are not mere names."""
    labels = {name: node.get("label", "").strip() for name, node in states.items()}
    uses = Counter(labels.values())
    for name, label in labels.items():
        if "|" in label or "/" in label or (uses[label] > 1 and label not in ("", "\\N")):
            raise _moore(name, states[name], source)


def _moore(name: str, node: Attributes, source: Source) -> Exception:
    return source.error(
        f"the label {quoted(node['label'])} of the state {quoted(name)} holds an output, "
        "so this is a Moore machine, not a DFA"
    )


def _value(node: Attributes, key: str) -> str:
    return node.get(key, "").strip().lower()


def _flag(node: Attributes, key: str) -> bool:
    return _value(node, key) in ("true", "yes", "1")


def _is_double(node: Attributes) -> bool:
    if _value(node, "shape") in ("doublecircle", "doubleoctagon") or _flag(node, "accepting"):
        return True
    return _value(node, "peripheries") in ("2", "3")


def _look(node: Attributes, starts: bool) -> frozenset[str]:
    values = {_value(node, key) for key in ("shape", "color", "fillcolor", "peripheries", "penwidth")}
    flags = {key for key in ("final", "accept", "is_final", "is_accepting") if _flag(node, key)}
    lines = styles(node) - _PLAIN_STYLES - ({"bold"} if starts else set())
    return frozenset((values - _PLAIN_LOOKS) | lines | flags)
