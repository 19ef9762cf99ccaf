"""AT&T text, as OpenFst, foma and HFST print it, and OpenFst's symbol tables.

A line is an arc (source, target, input, and optionally output and weight) or an accepting state (and
optionally its weight). The first line starts at the start state.
"""

import math
import re
from collections.abc import Collection, Iterator
from itertools import islice, takewhile

from automata.alphabet import Alphabet
from automata.dfa import DFA
from automata.errors import FormatError, LimitError
from automata.formats._empty_moves import (
    check_doubtful_symbols,
    is_empty_move,
    is_epsilon,
    may_be_empty_move,
    transducing,
)
from automata.formats._machine import ParsedAutomaton, spellings, texts_of
from automata.formats._text import MAX_TITLE_LINES, Source, composed, quoted, split_quoted

MAX_ID = 2**31 - 1  # OpenFst's own limit.

_WITH_OUTPUT = re.compile(r"[^/:<]+[/:][^/:]+")
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # Not #REF! and its like, which stand for a lost cell.
_ARC = re.compile(r'\s*+("?)[0-9]++\1(\s++|[,;])\1[0-9]++\1(?:\s++|\2)[^\s,;]')
_HFST_SPELLINGS = {"@_SPACE_@": " ", "@_TAB_@": "\t", "@_COLON_@": ":"}
_SPECIAL = re.compile(r"@_[A-Z_]+_@|@[PNRDCU]\..+@|<(?:phi|rho|sigma)>")


def read_att(source: Source, given: Alphabet | None, table: Source | None) -> ParsedAutomaton:
    arcs: list[tuple[int, str, int]] = []
    lines: dict[str, int] = {}  # Where each label first stands.
    states: dict[int, None] = {}
    accepting: set[int] = set()
    outputs: dict[tuple[str, str], int] = {}  # Where each input first stands beside each output.
    for line, fields in _records(source):
        if len(fields) > 5:
            raise source.error(f"a line of AT&T text has 1 to 5 columns, and this has {len(fields)}", line)
        state = _number(fields[0], "a state", source, line)
        states[state] = None
        if len(fields) > 2:
            target = _number(fields[1], "a state", source, line)
            states[target] = None
            if len(fields) == 4 and fields[2] == fields[3]:
                outputs.setdefault((fields[2], fields[3]), line)
            elif len(fields) > 3:
                _take_output(fields[2], fields[3:], outputs, source, line)
            arcs.append((state, fields[2], target))
            lines.setdefault(fields[2], line)
        elif len(fields) == 2 and _weight(fields[1]) == math.inf:
            accepting.discard(state)
        else:
            _check_weights(fields[1:], source, line)
            accepting.add(state)
    if not arcs and (len(states) != 1 or re.match(r"\s*0[0-9]", source.text)):
        raise source.error("there is no transition, so this is not an automaton; is it a list of words?")
    if not accepting and not re.match(r"(\s|#.*)*+[0-9]+\s", source.text):
        raise source.error("no line names an accepting state, so this is a table, not an automaton")
    if pair := transducing(outputs):
        raise source.error(
            f"the labels {quoted(pair[0])} and {quoted(pair[1])} differ, so this is a transducer; "
            "project it onto one side first",
            outputs[pair],
        )

    known = texts_of(given)
    if table is None:
        alphabet, meanings = None, {label: _meaning(label, known, source, at) for label, at in lines.items()}
        if arcs and given is None and not outputs and all(map(_WITH_OUTPUT.fullmatch, lines)):
            raise source.error(
                f"like every label, {quoted(arcs[0][1])} has two parts, so this looks like a Mealy machine, "
                "a transducer or a probabilistic machine; if these are symbols, give the alphabet",
                lines[arcs[0][1]],
            )
        if given is None:
            symbols = {label: line for label, line in lines.items() if meanings[label] is not None}
            check_doubtful_symbols(arcs, symbols, source, zero_is_empty=True)
        elif all(map(str.isdigit, lines)) and "0" not in known:
            meanings["0"] = None
    else:
        alphabet, meanings = _through_table(lines, known, table, source)
    edges = [(state, meanings[label], target) for state, label, target in arcs]
    start, lowest = next(iter(states)), min(states)
    automaton = ParsedAutomaton([*sorted(states)], [*edges], [start], {*accepting}, alphabet)
    if start != lowest and not automaton.reaches({lowest}):
        source.warn(
            f"the first line makes {start} the start state, and state {lowest} cannot be reached from it; "
            f"if {lowest} is the start, put one of its lines first"
        )
    return automaton


def first_arc(source: Source) -> tuple[int, re.Match[str]] | None:
    """The first line and its form, if it is an arc that has only titles and headings above it."""
    for line, text in islice(source.lines(), MAX_TITLE_LINES):
        if match := _ARC.match(text):
            return line, match
        cells = re.findall(r'[^\s,;"]+', text)
        if not cells or _COMMENT.match(text):
            continue
        # A damaged arc would take the start state with it, and a heading may give another order.
        is_prose = re.search(r"[^\W\d]{3}", text) and not re.search(r"\{|/[/*]|^\W*\d", text)
        if not is_prose or (len(cells) > 2 and re.match(r"(?i)\d+$|sym|label|input|letter|read", cells[1])):
            break
    return None


def _records(source: Source) -> Iterator[tuple[int, list[str]]]:
    first, form = first_arc(source) or (0, None)
    delimiter = form[2][0] if form and (form[1] or form[2] in ",;") else None  # A spreadsheet's.
    above = takewhile(lambda each: each[0] < first, source.lines())
    titles = [line for line, text in above if text.strip(',; "') and not _COMMENT.match(text)]
    source.warn_skipped(titles, "the columns are read as source, target and symbol")
    for line, text in source.lines():
        if line < first or _COMMENT.match(text):
            continue
        if delimiter:
            if cells := _cells(text, delimiter, source, line):
                yield line, cells
            continue
        fields = text.split()
        if "\t" in text and " " in text:  # Between tabs, a space may be a symbol or a part of one.
            cells = [cell.strip() or cell for cell in text.strip().split("\t")]
            fields = (
                cells if all(cells) and cells[0] == fields[0] and " " not in "".join(cells[:2]) else fields
            )
        yield line, fields


def _cells(text: str, delimiter: str, source: Source, line: int) -> list[str]:
    cells = split_quoted(text, delimiter)
    if cells is None:
        raise source.error("not valid CSV: the quotes do not pair up", line)
    cells = [cell.strip() or cell for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    if "" in cells:
        raise source.error("a cell is empty; write <eps> for the empty move", line)
    return cells


def _number(text: str, what: str, source: Source, line: int) -> int:
    if not (text.isascii() and text.isdigit()):
        raise source.error(f"expected the number of {what}, not {quoted(text)}", line)
    if len(text) > 10 or int(text) > MAX_ID:
        raise LimitError(f"{source.place(line)}: the number {quoted(text)} is above the limit of {MAX_ID:,}")
    return int(text)


def _weight(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _take_output(
    label: str, rest: list[str], outputs: dict[tuple[str, str], int], source: Source, line: int
) -> None:
    """After an arc's input stand an output, a weight, or both. Beside a number, a number is an output."""
    if len(rest) == 2 or _weight(rest[0]) is None or (label + rest[0]).isdigit():
        outputs.setdefault((label, rest[0]), line)
        rest = rest[1:]
    _check_weights(rest, source, line)


def _check_weights(weights: list[str], source: Source, line: int) -> None:
    for text in weights:
        if _weight(text) != 0:
            raise source.error(
                f"{quoted(text)} stands in the place of a weight, so this is a weighted or probabilistic "
                "automaton, or no automaton; a DFA has no weights other than 0",
                line,
            )


def _meaning(label: str, known: Collection[str], source: Source, line: int | None) -> str | None:
    if label in known:
        return label
    if is_epsilon(label) or (known and is_empty_move(label)):
        return None
    if label not in _HFST_SPELLINGS and _SPECIAL.fullmatch(label):
        raise source.error(f"{quoted(label)} is a wildcard or a flag, not a symbol; expand it first", line)
    return _HFST_SPELLINGS.get(label) or composed(label)


def _through_table(
    lines: dict[str, int], known: Collection[str], table: Source, source: Source
) -> tuple[Alphabet, dict[str, str | None]]:
    """The table's alphabet, and the symbol of each label, whether labels are its names or its numbers."""
    names = _read_table(table)
    by_name = {name: number for number, name in names.items()}
    by_number = {str(number): number for number in names}
    numbers = next((found for found in (by_name, by_number) if lines.keys() <= found.keys()), None)
    if numbers is None:
        numbers = by_number if lines.keys() & by_number else by_name
        label = next(label for label in lines if label not in numbers)
        raise source.error(f"the label {quoted(label)} is not in the symbol table {table.name}", lines[label])
    used = {numbers[label]: line for label, line in lines.items()}
    zero = names.get(0, "<eps>")
    # Whoever numbers symbols from 0 has not meant the first one to vanish.
    may_be_symbol = not may_be_empty_move(zero) or (len(zero) == 1 and zero in "0eE#$&~")
    if may_be_symbol and (0 in used or len(zero) == 1):
        raise table.error(
            f"the number 0 is the empty move, but this gives it to {quoted(zero)}; "
            "number the symbols from 1, and call the empty move <eps>"
        )
    symbols: dict[int, str | None] = {0: None}
    for number, name in names.items():
        if 0 in names and is_epsilon(name):  # The empty move has its number, so this is a symbol.
            symbols.setdefault(number, name)
        elif number and (number in used or name in _HFST_SPELLINGS or not _SPECIAL.fullmatch(name)):
            symbols[number] = name if name in known else _meaning(name, (), source, used.get(number))
    alphabet = Alphabet(dict.fromkeys(symbol for symbol in symbols.values() if symbol is not None))
    return alphabet, {label: symbols[numbers[label]] for label in lines}


def _read_table(table: Source) -> dict[int, str]:
    """The name of each number, in the numbers' order."""
    names: dict[int, str] = {}
    for line, text in table.lines():
        fields = text.rsplit(None, 1)
        if len(fields) != 2:
            raise table.error("a line of a symbol table holds a symbol and its number", line)
        number = _number(fields[1], "a symbol", table, line)
        if names.setdefault(number, fields[0].strip()) != fields[0].strip():
            raise table.error(f"the number {number} is given to two symbols", line)
    return dict(sorted(names.items()))


def to_att(dfa: DFA) -> str:
    """Arcs with the symbol as both input and output, which ``fstcompile`` reads by default."""
    labels = _labels(dfa.alphabet)
    rows, accepting = dfa.transitions.tolist(), dfa.accepting.tolist()
    if not labels:  # Only the start state can be reached.
        return "0\n" if accepting[dfa.start] else "0\tInfinity\n"
    order = [dfa.start, *range(dfa.start), *range(dfa.start + 1, dfa.n_states)]
    arcs = [
        f"{s}\t{to}\t{label}\t{label}\n" for s in order for to, label in zip(rows[s], labels, strict=True)
    ]
    return "".join(arcs + [f"{state}\n" for state in order if accepting[state]])


def needs_symbol_table(alphabet: Alphabet) -> bool:
    """Whether OpenFst would take the labels for its own numbers, and so one of them for the empty move."""
    labels = list(map(str, alphabet))
    return all(re.fullmatch("[-+]?[0-9]+", label) for label in labels) and any(
        not label.strip("-+0") for label in labels
    )


def to_symbol_table(alphabet: Alphabet) -> str:
    return "".join(f"{label}\t{number}\n" for number, label in enumerate(["<eps>", *_labels(alphabet)]))


def _labels(alphabet: Alphabet) -> list[str]:
    labels = spellings(alphabet, "AT&T text")
    for label in labels:
        reserved = is_epsilon(label) or _SPECIAL.fullmatch(label) or composed(label) != label
        if reserved or label.split() != [label] or not label.isprintable():
            raise FormatError(f"AT&T text cannot hold the symbol {label!r}; write JSON or DOT")
    return labels
