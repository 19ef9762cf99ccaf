"""Choosing the reader by a file's content, and the writer by its name."""

from pathlib import Path

from automata._files import PathLike, write_atomically
from automata.dfa import DFA
from automata.formats._dot_writer import to_dot
from automata.formats._json import read_json, to_json
from automata.formats._text import read_source


def read_dfa(path: PathLike) -> DFA:
    """Read an automaton."""
    return read_json(read_source(path))


def write_dfa(dfa: DFA, path: PathLike) -> None:
    """Write an automaton."""
    write_atomically(path, to_dot(dfa) if Path(path).suffix in (".dot", ".gv") else to_json(dfa))
