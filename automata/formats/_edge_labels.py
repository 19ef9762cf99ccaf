"""What the label of a drawn edge means: some symbols, the empty move, or another kind of machine."""

import re
import string
from collections.abc import Collection

from automata.formats._empty_moves import is_empty_move
from automata.formats._text import composed, quoted

_MAX_LENGTH = 10_000

_RANGE = re.compile(r"(\w) ?(?:-|–|\.\.\.?|…) ?(\w)")
_RANGE_FAMILIES = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_COMMA_LIST = re.compile(r"[^\s](?:,[^\s])+")
# A call such as SYN(V,0), a tuple such as (0, 1), or a closing tag: one symbol, whatever it holds.
_COMPOUND = re.compile(r"[A-Za-z_]\w+\([\w ,.]*\)|\([\w' ]+,[\w' ,]*\)|</\w+>")
_FRACTION = r"(?:\d*\.\d++|\d++\.?\d*[eE]-\d++|\d++%)"
_OTHER_MACHINES = [
    (re.compile(pattern, re.DOTALL), cause)
    for pattern, cause in (
        (
            rf"(?:^|[\s:/(\[=]){_FRACTION}|:\s*[01]$",
            "holds a probability, so this is a probabilistic machine",
        ),
        (
            r"->|→|⇒|;|\b(?:push|pop) ?\(",
            "holds a stack or tape action, so this is a pushdown or Turing machine",
        ),
        (
            r"/",
            "has an output after '/', so this is a transducer, a pushdown automaton or, where no state "
            "accepts, a Mealy machine, for read_machine",
        ),
        (r"(?<!:):(?!:)", "has an output after ':', so this is a transducer"),
        (r"[*+|∪∅()\[\]{}^]|.\?|^\\[dsw]$", "is a regular expression, not a symbol"),
        (r"[&∧∨¬≠∈]|Σ|^(?:otherwise|else|any)$| (?:or|and) ", "is a condition on symbols, not a symbol"),
        (
            r"\.\.|…|^(?:\d+ ?- ?\d+|(?:\w-\w){2,}|[^\W\x00-\x7f]-[^\W\x00-\x7f])$",
            "is a range whose members are not certain",
        ),
        (r"^\S(?:\s+\S)+$|\n", "may be one symbol or several"),
    )
]


class UnreadableLabel(Exception):
    """Says what is wrong with a label. The reader adds the place."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(
            f"the label {quoted(label)} {cause}; if it is one symbol of a finite automaton, give the alphabet"
        )


def symbols_of(label: str, known: Collection[str]) -> list[str | None]:
    """The symbols on which an edge is taken, with ``None`` for the empty move.

    A label or list item in ``known`` stands for itself.
    """
    if label in known:
        return [label]
    text = composed(label.strip())
    if len(text) > _MAX_LENGTH:
        raise UnreadableLabel(label, f"is longer than {_MAX_LENGTH:,} characters")
    if text in known or _COMPOUND.fullmatch(text):
        return [text]
    symbols: list[str | None] = []
    for item in _items(text):
        if item in known:
            symbols.append(item)
        elif is_empty_move(item):
            symbols.append(None)
        elif members := range_members(item):
            symbols.extend(members)
        else:
            _check_symbol(item, label)
            symbols.append(item)
    return symbols


def range_members(text: str) -> str:
    """The characters of a range such as ``a-c`` or ``0..9``, or none if the text is not one."""
    if match := _RANGE.fullmatch(text):
        for family in _RANGE_FAMILIES:
            if match[1] in family and match[2] in family and match[1] < match[2]:
                return family[family.index(match[1]) : family.index(match[2]) + 1]
    return ""


def _items(text: str) -> list[str]:
    if len(text) == 1:
        return [text]
    if _COMMA_LIST.fullmatch(text):  # The comma itself may be in the list.
        return list(text[::2])
    lines = [line.strip() for line in text.split("\n")]
    if all(len(line) == 1 or is_empty_move(line) for line in lines):
        return lines
    return [item.strip() for item in text.split(",")]


def _check_symbol(item: str, label: str) -> None:
    if not item:
        raise UnreadableLabel(label, "is a list with an empty item")
    if len(item) > 1 or item in "Σ∅…":
        for pattern, cause in _OTHER_MACHINES:
            if pattern.search(item):
                raise UnreadableLabel(label, cause)
