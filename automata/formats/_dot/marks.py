"""Which nodes of a drawing start and which accept. DOT has no standard for it, only habits."""

import re
from collections import Counter

from automata.formats._dot.syntax import Attributes, DotGraph, Edge, Html
from automata.formats._dot.text import unescape
from automata.formats._labelled_words import UNLABELLED
from automata.formats._text import Source, quoted
from automata.formats._word_text import LABELS

_BARE_SHAPES = {"none", "point", "plain", "plaintext"}
_PLAIN_LOOKS = {"", "circle", "ellipse", "oval", "hexagon", "octagon", "black", "white", "1"}
_PLAIN_STYLES = {"", "solid", "dashed", "filled", "setlinewidth(3)"}
_ARROW_CAPTIONS = {"", "start", "initial", "init"}
_ACCEPTING_KEY = re.compile(r"(?:is_?)?(?:accept(?:ing)?|final)", re.IGNORECASE)
# A tuple or a set names a state of a construction, and DFA-Toolkit adds a state's rank to its name.
_COMPOUND_NAME = re.compile(r"[(\[{][^|/]*[)\]}]|\w+\n\(\d+\)")
_MORE_THAN_A_NAME = re.compile(r"[|/]|[,:\n]\s*\S|#\d|^\*|\b(?:accept(?:ing)?|final)\b", re.IGNORECASE)
_USUAL_NAME = re.compile(r".*\d.*|start|init(?:ial)?|sink|dead|trap", re.IGNORECASE | re.DOTALL)
_CLASS_COUNTS = re.compile(r"fin:(?P<ends>[^\n]*?)\s*+(?:path:[^\n]*+|$)(?P<rest>.*)", re.DOTALL)


def styles(attributes: Attributes) -> set[str]:
    return {style.strip() for style in attributes.get("style", "").lower().split(",")}


def is_hidden(attributes: Attributes) -> bool:
    return "style" in attributes and not styles(attributes).isdisjoint({"invis", "invisible"})


def start_arrows(graph: DotGraph) -> list[Edge]:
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


def accepting_states(
    states: dict[str, Attributes], styled_starts: list[str], source: Source, is_ours: bool
) -> set[str]:
    """The nodes with a double outline; failing those, the green ones.

    Where the states differ in some other way, that may be how the file marks acceptance, so it is refused.
    ``styled_starts`` are the states whose look may only say that they start.
    """
    for name, node in states.items():
        if has_fields(node):
            raise source.error(
                f"the label {quoted(node['label'])} of the state {quoted(name)} holds an output, "
                "so this is a Moore machine, not a DFA; use read_machine"
            )
    double = {name for name, node in states.items() if _is_double(node)}
    if double:
        return double
    green = {name for name, node in states.items() if _is_green(node)}
    if not green and not is_ours:  # Our labels are names, whatever they look like.
        _refuse_outputs(states, source)
    looks = {_look(node, name in styled_starts): name for name, node in states.items() if name not in green}
    if len(looks) > 1:
        first, second = list(looks.values())[:2]
        raise source.error(
            f"the states {quoted(first)} and {quoted(second)} are drawn differently, but not in a way that "
            "is known to mark acceptance; give the accepting states shape=doublecircle"
        )
    return green


def has_fields(node: Attributes) -> bool:
    """Whether the node is a record, as AALpy draws a name beside an output."""
    return "|" in node.get("label", "") and _value(node, "shape") in ("record", "mrecord")


def marks_acceptance(states: dict[str, Attributes]) -> bool:
    return any(_is_double(node) or _is_green(node) for node in states.values()) or has_class_counts(states)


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
        classes = {LABELS.get(kind.lower()) for kind, _, count in counts if count != "0"} - {UNLABELLED}
        if len(classes) > 1 or None in classes or not all(count.isdigit() for _, _, count in counts):
            raise source.error(
                f"the state {quoted(name)} has the class counts {quoted(match['ends'].strip())}; "
                "in a DFA, the words that end in one state are all of class 0 or all of class 1"
            )
        if 1 in classes:
            accepting.add(name)
    return accepting


def _refuse_outputs(states: dict[str, Attributes], source: Source) -> None:
    """A Moore machine would pass as a DFA that accepts nothing. Its state labels are not mere names."""
    labels = {name: caption(name, node) for name, node in states.items()}
    uses = Counter(labels.values())
    for name, label in labels.items():
        # AutomataLib numbers the nodes itself, and may label each with just its output.
        renamed = re.fullmatch("s[0-9]+", name) and not _USUAL_NAME.fullmatch(label)
        compound = _MORE_THAN_A_NAME.search(label) and not _COMPOUND_NAME.fullmatch(label)
        if label and (uses[label] > 1 or renamed or compound):
            raise source.error(
                f"no state is marked as accepting, and the label {quoted(label)} of the state {quoted(name)} "
                "seems to hold an output, as in a Moore machine (use read_machine); if this is a DFA, give "
                "the accepting states shape=doublecircle and label the others with plain names"
            )


def caption(name: str, node: Attributes) -> str:
    """All the text that is drawn in and beside a node."""
    lines = (node.get("label", "\\N").replace("\\N", name), node.get("xlabel", ""))
    return "\n".join(unescape(line).strip() for line in lines).strip()


def title(name: str, node: Attributes) -> str:
    """The text in a node, as one line. One that is set in HTML gives way to the node's name."""
    if isinstance(node.get("label"), Html):
        return name
    return unescape(node.get("label", "\\N").replace("\\N", name)).replace("\n", " ").strip()


def _value(node: Attributes, key: str) -> str:
    return node.get(key, "").strip().lower()


def _flag(node: Attributes, key: str) -> bool:
    return key in node and _value(node, key) in ("true", "yes", "1")


def _is_double(node: Attributes) -> bool:
    return (
        _value(node, "shape") in ("doublecircle", "doubleoctagon")
        or _value(node, "peripheries") in ("2", "3")
        or "accepting" in styles(node)  # TikZ's style, as dot2tex takes it.
        or any(_flag(node, key) for key in node if _ACCEPTING_KEY.fullmatch(key))
    )


def _is_green(node: Attributes) -> bool:
    return "green" in (_value(node, "color"), _value(node, "fillcolor"))


def _look(node: Attributes, starts: bool) -> frozenset[str]:
    values = {_value(node, key) for key in ("shape", "color", "fillcolor", "peripheries", "penwidth")}
    shaded = "filled" in styles(node) and (_value(node, "fillcolor") or _value(node, "color")) != "white"
    lines = styles(node) - _PLAIN_STYLES - ({"bold"} if starts else set())
    return frozenset((values - _PLAIN_LOOKS) | lines | ({"filled"} if shaded else set()))
