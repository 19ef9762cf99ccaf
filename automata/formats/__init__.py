"""The field's files: DFAs in JSON, DOT, AT&T text and JFLAP, Moore machines, and words with labels.

Readers tell the format from the content. What they cannot read with certainty they refuse, with a
``FormatError`` that names the line and the cause. docs/reference/formats.md has the dialects and limits.
"""

from typing import TYPE_CHECKING

from automata._shared.extras import lazy_exports

if TYPE_CHECKING:
    from automata.formats._automaton_files import read_dfa as read_dfa
    from automata.formats._automaton_files import read_machine as read_machine
    from automata.formats._automaton_files import write_dfa as write_dfa
    from automata.formats._automaton_files import write_machine as write_machine
    from automata.formats._dot.writer import to_dot as to_dot
    from automata.formats._labelled_words import Samples as Samples
    from automata.formats._sample_files import read_samples as read_samples
    from automata.formats._sample_files import write_samples as write_samples

# Names load on first use, since a command that reads no file should not wait for every parser.
_HOMES = {
    "Samples": "_labelled_words",
    "read_dfa": "_automaton_files",
    "read_machine": "_automaton_files",
    "read_samples": "_sample_files",
    "to_dot": "_dot.writer",
    "write_dfa": "_automaton_files",
    "write_machine": "_automaton_files",
    "write_samples": "_sample_files",
}

__all__ = sorted(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
