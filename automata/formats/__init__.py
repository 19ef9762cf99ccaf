"""The field's files: DFAs in JSON, DOT, AT&T text and JFLAP, Moore machines, and words with labels.

Readers tell the format from the content. What they cannot read with certainty they refuse, with a
``FormatError`` that names the line and the cause. docs/reference/formats.md has the dialects and limits.
"""

from automata.formats._automaton_files import read_dfa, read_machine, write_dfa, write_machine
from automata.formats._dot.writer import to_dot
from automata.formats._labelled_words import Samples
from automata.formats._sample_files import read_samples, write_samples

__all__ = [
    "Samples",
    "read_dfa",
    "read_machine",
    "read_samples",
    "to_dot",
    "write_dfa",
    "write_machine",
    "write_samples",
]
