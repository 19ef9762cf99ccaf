"""What our other packages use of the readers beyond the public names. It may change."""

from automata.formats._automaton_files import SUFFIXES, read_automaton
from automata.formats._json import (
    check_document,
    check_version,
    dfa_from_dict,
    laid_out,
    member,
    moore_from_dict,
    parse_json,
    read_document,
)
from automata.formats._labelled_words import UNLABELLED, stack
from automata.formats._text import choose_format, quoted, read_source
