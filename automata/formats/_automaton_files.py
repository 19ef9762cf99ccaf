"""Automata in files: the content chooses the reader, and the file's name the writer."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

from automata._shared.checks import whole_number
from automata._shared.files import PathLike, write_atomically
from automata.alphabet import Alphabet, Symbol
from automata.dfa import DFA
from automata.errors import FormatError, InputError, InputWarning
from automata.formats._att import first_arc, needs_symbol_table, read_att, to_att, to_symbol_table
from automata.formats._dot.diagram import read_diagram
from automata.formats._dot.outputs import read_outputs, shows_outputs
from automata.formats._dot.reader import read_acceptor
from automata.formats._dot.writer import to_dot
from automata.formats._jflap import read_jflap, to_jflap
from automata.formats._json import laid_out, read_json
from automata.formats._machine import ParsedAutomaton
from automata.formats._text import (
    MAX_BYTES,
    Source,
    choose_format,
    path_name,
    quoted,
    read_source,
    write_text,
)
from automata.moore import Moore

MAX_STATES = 1_000_000
SUFFIXES = {
    ".json": "json",
    ".dot": "dot",
    ".gv": "dot",
    ".att": "att",
    ".fsm": "att",
    ".jff": "jflap",
    ".jflap": "jflap",
}


def read_dfa(
    path: PathLike,
    *,
    alphabet: Iterable[Symbol] | None = None,
    symbol_table: PathLike | None = None,
    max_states: int = MAX_STATES,
    max_bytes: int = MAX_BYTES,
) -> DFA:
    """Read an automaton in our JSON, DOT, AT&T text or JFLAP, whatever the file is called.

    A deterministic file keeps its states, and gains a dead one if it is partial; that takes time linear in
    the file. An NFA is determinized, up to ``max_states``. Nothing is minimized.

    The symbols are the ones that the file declares, or else those that occur, as sorted strings. With
    ``alphabet``, the DFA is over those symbols in that order, and a label that is one of them is never
    taken for a list, a range or an output. ``symbol_table`` is OpenFst's, for AT&T text.

    Raises ``FormatError`` for a damaged or ambiguous file and for any other kind of machine, and
    ``LimitError`` past ``max_bytes``. What is left out, guessed or likely a slip gives an ``InputWarning``.
    """
    found = read_automaton(path, DFA, alphabet, symbol_table, max_states, max_bytes)
    if isinstance(found, Moore):
        raise FormatError(f"{path_name(path)}: this is a Moore machine, not a DFA; use read_machine")
    return found


def read_machine(
    path: PathLike, *, alphabet: Iterable[Symbol] | None = None, max_bytes: int = MAX_BYTES
) -> Moore:
    """Read a Moore machine in our JSON, or a Moore or Mealy machine in AALpy's or LearnLib's DOT.

    A Moore machine keeps its states. A Mealy machine becomes the minimal Moore machine of each word's last
    output, in which the empty word has the output ``""``. The outputs of another tool's file are integers if
    they all are, and otherwise strings. Any file that holds a DFA gives the outputs 1 and 0.

    ``alphabet`` and ``max_bytes`` are as in ``read_dfa``. A machine that is partial or not deterministic
    raises ``FormatError``, as some word would have no output, or two.
    """
    found = read_automaton(path, Moore, alphabet, max_bytes=max_bytes)
    return found if isinstance(found, Moore) else Moore.from_dfa(found)


def read_automaton(
    path: PathLike,
    expected: type[DFA | Moore] | None = None,
    alphabet: Iterable[Symbol] | None = None,
    symbol_table: PathLike | None = None,
    max_states: int = MAX_STATES,
    max_bytes: int = MAX_BYTES,
) -> DFA | Moore:
    """What the file holds. ``expected`` settles how a drawing is read that could be either."""
    given = None if alphabet is None else Alphabet(alphabet)
    max_states = whole_number("max_states", max_states, 1)
    source = read_source(path, max_bytes)
    format = automaton_format(source)
    if format is None:
        line, text = next(source.lines(), (None, ""))
        cause = f"{quoted(text)} does not start an automaton" if text else "the file is empty"
        raise source.error(f"{cause}; expected JSON, DOT, AT&T text or JFLAP", line)
    if symbol_table is not None and format != "att":
        raise InputError(f"{source.name}: a symbol table goes with AT&T text, and this is {format}")
    found: DFA | Moore | ParsedAutomaton
    if format == "json":
        found = read_json(source)
    elif format == "att":
        found = read_att(
            source, given, None if symbol_table is None else read_source(symbol_table, max_bytes)
        )
    elif format == "jflap":
        found = read_jflap(source, given)
    else:
        diagram = read_diagram(source, given)
        has_outputs = expected is not DFA and shows_outputs(diagram, expected is Moore)
        found = read_outputs(diagram) if has_outputs else read_acceptor(diagram)
    if isinstance(found, ParsedAutomaton):
        parsed, found = found, found.to_dfa(source, max_states)
        parsed.report_slips(source)
    try:
        return found if given is None else found.with_alphabet(given)
    except InputError as error:
        raise type(error)(f"{source.name}: {error}") from None


def automaton_format(source: Source) -> str | None:
    """The reader that is due, by how the text starts."""
    first = next((text.strip() for _, text in source.lines() if not text.startswith("#")), "")
    if first.startswith(("{", "[")):
        return "json"
    if re.match(r"<(\?xml|!|[a-z]+[\s>]+(<|$|\w+=))", first):
        return "jflap"
    if re.match(r"[0-9]+(\s|$)", first) or first_arc(source):
        return "att"
    return "dot" if re.search(r"(?i)\b(di)?graph\b", source.text) else None


def write_dfa(
    dfa: DFA,
    path: PathLike,
    *,
    format: str | None = None,
    name: str | None = None,
    symbol_table: PathLike | None = None,
) -> None:
    """Save a DFA atomically, in time linear in its table.

    ``format`` is ``"json"``, ``"dot"``, ``"att"`` or ``"jflap"``, and defaults to the one that the suffix
    names. ``name`` is the DOT graph's, by default the file's. ``symbol_table`` is where to write OpenFst's
    table for AT&T text. Numbers that include 0 need one, which by default goes beside the file, with
    ``.syms`` added. A symbol that the format cannot hold raises ``FormatError`` before any writing.
    """
    if isinstance(dfa, Moore):
        raise InputError("write_dfa takes a DFA; for a Moore machine, use write_machine")
    if not isinstance(dfa, DFA):
        raise InputError(f"write_dfa takes a DFA and then a path, not {quoted(dfa)} first")
    format = choose_format(path, format, SUFFIXES)
    if symbol_table is not None and format != "att":
        raise InputError(f"a symbol table goes with AT&T text, not with {format}")
    if symbol_table is not None and Path(path_name(symbol_table)).resolve() == Path(path).resolve():
        raise InputError(f"the automaton and its symbol table need two files, not just {path_name(path)}")
    if format in ("json", "dot"):
        text = _json_or_dot(dfa, path, format, name)
    elif format == "att":
        text = to_att(dfa)
    else:
        text = to_jflap(dfa)
    if format == "att" and symbol_table is None and needs_symbol_table(dfa.alphabet):
        symbol_table = path_name(path) + ".syms"
        warnings.warn(
            f"{path_name(path)}: OpenFst takes the label 0 for the empty move, unless it is given the "
            f"symbol table, which is in {symbol_table}",
            InputWarning,
            stacklevel=2,
        )
    if symbol_table is not None:
        write_atomically(path_name(symbol_table), to_symbol_table(dfa.alphabet))
    write_text(path, text)


def write_machine(
    machine: Moore, path: PathLike, *, format: str | None = None, name: str | None = None
) -> None:
    """Save a Moore machine atomically, as ``"json"`` or as ``"dot"`` that AALpy reads.

    ``format`` and ``name`` are as in ``write_dfa``.
    """
    if not isinstance(machine, Moore):
        raise InputError(f"write_machine takes a Moore machine and then a path, not {quoted(machine)} first")
    format = choose_format(path, format, SUFFIXES)
    if format not in ("json", "dot"):
        raise InputError(f"{path_name(path)}: a Moore machine is saved as JSON or DOT, not as {format}")
    write_text(path, _json_or_dot(machine, path, format, name))


def _json_or_dot(machine: DFA | Moore, path: PathLike, format: str, name: str | None) -> str:
    if format == "json":
        return laid_out(machine.to_dict()) + "\n"
    return to_dot(machine, Path(path).stem if name is None else name)
